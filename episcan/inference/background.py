"""What explains a trait without any interaction: covariates, sex, ancestry, lead SNPs and a polygenic term."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from episcan.data.arrays import short_id
from episcan.data.dataset import Dataset
from episcan.data.factor import Factor
from episcan.data.sex import UNKNOWN_SEX, sex_codes
from episcan.engine.resources import Footprint
from episcan.engine.runner import Runner
from episcan.errors import DataError
from episcan.inference.ancestry import MOST_COMPONENTS, Ancestry
from episcan.inference.leads import LeadFit, genotype_indicators, select_leads
from episcan.inference.linkage import Linkage
from episcan.inference.panel import PANEL_SAMPLES, PANEL_SNPS, Panel
from episcan.kernels.packing import Integers
from episcan.models.base import TraitModel
from episcan.models.linear.polygenic import polygenic_bytes
from episcan.models.linear_algebra import orthogonal_basis, orthogonalise
from episcan.models.statistics import Statistic
from episcan.stats import Floats
from episcan.wording import counted, joined, option

_TYPICAL_PASSES, _NANOSECONDS_A_CALL = 3, 0.8
_WORTH_A_MESSAGE = 0.5
"""Seconds. A power study would otherwise announce each of thousands of small fits."""
_MOST_TURNS, _LEADS_REFITTED = 3, 20
_WORTH_A_TURN = 0.01
"""The polygenic term is fitted again if new fixed effects explain this share of what it left."""
_POLYGENIC_NANOSECONDS_A_CALL = 5
_TYPICAL_TERMS = 60
"""The most that one fit usually has beside the covariates: nearby leads, components and their products with SNPs."""


def sex_terms(data: Dataset) -> Floats:
    """Sex as terms [term, sample], in which an unknown sex is a level of its own; none if it is not known."""
    codes = sex_codes(data.samples.columns, data.n_samples)
    if 2 <= len(np.unique(codes[codes != UNKNOWN_SEX])) <= 3:
        return Factor("sex", [], codes).indicators()
    return np.empty((0, data.n_samples))


def confounders(data: Dataset) -> Floats:
    """Sex and the ancestry components that the data has, as terms [term, sample]. There may be none."""
    return np.concatenate([sex_terms(data), Ancestry.of(Panel(Linkage(data.whole))).scores])


def background_seconds(model: TraitModel) -> float:
    """A rough figure for fitting the background on one core."""
    each = _TYPICAL_PASSES * _NANOSECONDS_A_CALL + _POLYGENIC_NANOSECONDS_A_CALL * model.is_measured
    return 0.3 + each * 1e-9 * model.data.whole.n_snps * model.data.n_samples


def background_footprint(model: TraitModel) -> Footprint:
    """The panel and the background's own terms, and for each thread the copies that one fit makes of its terms."""
    n, terms = model.data.n_samples, len(model.terms) + MOST_COMPONENTS
    panel = 4 * PANEL_SNPS * (2 * min(n, PANEL_SAMPLES) + 3 * PANEL_SNPS) + PANEL_SNPS * n // 4
    if model.is_measured:
        panel += polygenic_bytes(model.data.whole)
    return Footprint(panel + 8 * n * 3 * terms, 8 * n * (terms + _TYPICAL_TERMS))


def background_id(model: TraitModel, alpha: float) -> str:
    """A hash of everything that a background depends on, by which a stored one is matched to a scan."""
    data = model.data.whole
    names = np.frombuffer("\n".join([data.fingerprint, *data.snps.chromosomes]).encode(), np.uint8)
    return short_id(names, model.terms.astype(np.float32), sex_terms(data), np.array(alpha))


def _explains_more(fit: LeadFit, model: TraitModel, fixed: Floats) -> bool:
    values = model.data.trait.values - model.data.trait.values.mean()
    return bool(
        np.var(values - fit.predictor) < (1 - _WORTH_A_TURN) * np.var(values - fixed @ values @ fixed / len(values))
    )


def _leads_and_polygenic(
    model: TraitModel, linkage: Linkage, basis: Floats, alpha: float, runner: Runner, known: Sequence[int]
) -> tuple[LeadFit, float]:
    """Fit the polygenic term and the leads by turns, and return them with the heritability given the covariates.

    Without that term, hundreds of SNPs would pass for leads among relatives; with it, a true lead's effect is partly
    absorbed. So the first leads are those that pass under genomic control, and the term is fitted beside them.
    """
    data, fixed = model.data, orthogonal_basis(model.terms)[0]
    first = polygenic = model.polygenic(fixed, runner)
    fit = select_leads(model, linkage, basis, alpha, runner, known, with_genomic_control=True)
    is_worth_a_turn = len(fit.leads) > 0 or _explains_more(fit, model, fixed)
    for _ in range(_MOST_TURNS):
        if is_worth_a_turn:
            strongest = genotype_indicators(data.genotypes.planes(fit.leads[:_LEADS_REFITTED]), data.n_samples)
            lead_score = fit.lead_score / (fit.lead_score.std() or 1)
            fixed = orthogonalise(np.vstack([basis, strongest, lead_score]))
            polygenic = model.polygenic(fixed, runner)
        fit = select_leads(polygenic.rest, linkage, basis, alpha, runner, fit.leads.tolist())
        if not (is_worth_a_turn := _explains_more(fit, polygenic.rest, fixed)):
            break
    return replace(fit, predictor=fit.predictor + polygenic.prediction), first.heritability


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
    heritability: float | None = None
    """Of a quantitative trait, given the covariates alone."""
    id: str = ""
    """Its `background_id`, if it is meant to be stored."""
    panel: Panel | None = None
    """The panel that it was fitted with, which the checks would otherwise have to make again."""

    @classmethod
    def fit(cls, model: TraitModel, panel: Panel, alpha: float, runner: Runner, known: Sequence[int] = ()) -> Self:
        """Fit the background of a model of the whole dataset, with the `known` leads and any more that it has."""
        if background_seconds(model) > _WORTH_A_MESSAGE:
            polygenic = ", a polygenic term" if model.is_measured else ""
            logging.getLogger("episcan").info(f"Fitting the background: sex, ancestry{polygenic} and lead SNPs.")
        sex, ancestry = sex_terms(model.data), Ancestry.of(panel)
        basis = orthogonal_basis(np.concatenate([model.terms, sex, ancestry.scores]))[0]
        if model.is_measured:
            fit, heritability = _leads_and_polygenic(model, panel.linkage, basis, alpha, runner, known)
        else:
            fit, heritability = select_leads(model, panel.linkage, basis, alpha, runner, known), None
        return cls(sex, ancestry, fit.leads, fit.lead_score, fit.predictor, heritability, panel=panel)

    @classmethod
    def of(cls, model: TraitModel, alpha: float, runner: Runner) -> Self:
        """The same for a model of any of the SNPs."""
        return cls.fit(model.whole, Panel(Linkage(model.data.whole)), alpha, runner)

    def require_match(self, model: TraitModel, alpha: float) -> None:
        """Refuse a stored background that belongs to another analysis."""
        if self.id and self.id != background_id(model, alpha):
            raise DataError(
                f"{option('background')} was fitted to other genotypes, phenotypes, filters or covariates, or with "
                "another alpha. Fit it again with the options of this analysis."
            )

    def taken_from(self, model: TraitModel, order: int, statistic: Statistic) -> TraitModel:
        """The model of what this leaves of a measured trait. A test of association keeps the leads' effects."""
        tests_interaction = order > 1 and statistic.tests_interaction
        return model.less(self.predictor if tests_interaction else self.predictor - self.lead_score)

    def details(self) -> dict[str, Any]:
        """What a result's record says of it, beside the names of the leads."""
        details = {"sex": bool(len(self.sex)), "components": len(self.ancestry)}
        return details if self.heritability is None else details | {"heritability": self.heritability}


def describe_background(details: dict[str, Any], leads: list[str], most_named: int) -> str:
    """What a recorded background holds, as a list for a sentence."""
    parts = ["sex"] if details.get("sex") else []
    if components := details.get("components"):
        parts.append(counted(components, "ancestry component"))
    if "heritability" in details:
        parts.append(f"a polygenic term (heritability {details['heritability']:.2f})")
    more = f" and {len(leads) - most_named:,} more" if len(leads) > most_named else ""
    parts.append(
        f"{counted(len(leads), 'lead SNP')} ({', '.join(leads[:most_named])}{more})" if leads else "no lead SNP"
    )
    return joined(parts)
