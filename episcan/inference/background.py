"""What explains a trait without any interaction: its covariates, sex, ancestry and lead SNPs."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from episcan.data.arrays import short_id
from episcan.data.dataset import Dataset
from episcan.data.factor import Factor
from episcan.engine.resources import Footprint
from episcan.engine.runner import Runner
from episcan.inference.ancestry import MOST_COMPONENTS, Ancestry
from episcan.inference.leads import select_leads
from episcan.inference.linkage import Linkage
from episcan.inference.panel import PANEL_SAMPLES, PANEL_SNPS, Panel
from episcan.kernels.packing import Integers
from episcan.models.base import TraitModel
from episcan.models.linear_algebra import orthogonal_basis
from episcan.stats import Floats
from episcan.wording import counted

_SEX_COLUMNS = ("sex", "gender")
_TYPICAL_PASSES, _NANOSECONDS_A_CALL = 3, 0.8
_TYPICAL_TERMS = 60
"""The most that one fit usually has beside the covariates: nearby leads, components and their products with SNPs."""


def sex_terms(data: Dataset) -> Floats:
    """Sex as terms [term, sample], in which an unknown sex is a level of its own; none if it is not known."""
    for name, cells in data.samples.columns.items():
        if name.lower() in _SEX_COLUMNS:
            sex = Factor.of(name, np.array([cell.casefold() for cell in cells.tolist()], object))
            if 2 <= len(set(sex.levels) - {""}) <= 3:
                return sex.indicators()
    return np.empty((0, data.n_samples))


def confounders(data: Dataset, runner: Runner | None = None) -> Floats:
    """Sex and the ancestry components that the data has, as terms [term, sample]. There may be none."""
    return np.concatenate([sex_terms(data), Ancestry.of(Panel(Linkage(data.whole))).scores])


def background_seconds(data: Dataset) -> float:
    """A rough figure for fitting the background on one core."""
    return 0.3 + _TYPICAL_PASSES * _NANOSECONDS_A_CALL * 1e-9 * data.whole.n_snps * data.n_samples


def background_footprint(model: TraitModel) -> Footprint:
    """The panel and the background's own terms, and for each thread the copies that one fit makes of its terms."""
    n, terms = model.data.n_samples, len(model.terms) + MOST_COMPONENTS
    panel = 4 * PANEL_SNPS * (2 * min(n, PANEL_SAMPLES) + 3 * PANEL_SNPS) + PANEL_SNPS * n // 4
    return Footprint(panel + 8 * n * 3 * terms, 8 * n * (terms + _TYPICAL_TERMS))


def background_id(model: TraitModel, alpha: float) -> str:
    """A hash of everything that a background depends on, by which a stored one is matched to a scan."""
    data = model.data.whole
    names = np.frombuffer("\n".join([data.fingerprint, *data.snps.chromosomes]).encode(), np.uint8)
    return short_id(names, model.terms.astype(np.float32), sex_terms(data), np.array(alpha))


@dataclass(frozen=True, eq=False)
class Background:
    sex: Floats
    """Its terms [term, sample]; none if it is not known."""
    ancestry: Ancestry
    leads: Integers
    """Indices into the dataset that has every SNP which passed quality control, strongest first."""
    lead_score: Floats
    """The sum of the leads' effects in each sample."""
    predictor: Floats
    """Each sample's linear predictor, from every term."""
    id: str = ""
    """Its `background_id`, if it is meant to be stored."""

    @classmethod
    def fit(cls, model: TraitModel, panel: Panel, alpha: float, runner: Runner, known: Sequence[int] = ()) -> Self:
        """Fit the background of a model of the whole dataset, with the `known` leads and any more that it has."""
        logging.getLogger("episcan").info("Fitting the background: sex, ancestry and lead SNPs.")
        sex, ancestry = sex_terms(model.data), Ancestry.of(panel)
        basis = orthogonal_basis(np.concatenate([model.terms, sex, ancestry.scores]))[0]
        fit = select_leads(model, panel.linkage, basis, alpha, runner, known)
        return cls(sex, ancestry, fit.leads, fit.lead_score, fit.predictor)

    def details(self) -> dict[str, Any]:
        """What a result's record says of it, beside the names of the leads."""
        return {"sex": bool(len(self.sex)), "components": len(self.ancestry)}


def describe_background(details: dict[str, Any], leads: list[str], most_named: int) -> str:
    """What a recorded background holds, as a list for a sentence."""
    parts = ["sex"] if details.get("sex") else []
    if components := details.get("components"):
        parts.append(counted(components, "ancestry component"))
    more = f" and {len(leads) - most_named:,} more" if len(leads) > most_named else ""
    parts.append(
        f"{counted(len(leads), 'lead SNP')} ({', '.join(leads[:most_named])}{more})" if leads else "no lead SNP"
    )
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
