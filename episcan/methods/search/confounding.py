"""How a search avoids credit for predicting covariates, sex or ancestry.

A rule's score cannot be adjusted, so two other things are done. Labels are shuffled only among samples that the
confounders give nearly the same risk, which makes `p_search` valid. And the default searches use a subsample in which
the confounders do not predict the status, since rules for them would otherwise hide the real ones.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from episcan.data.dataset import Dataset
from episcan.data.genotypes import MISSING
from episcan.inference.background import confounders
from episcan.inference.leads import fit_leads
from episcan.kernels.packing import Integers
from episcan.kernels.search.draws import random_words
from episcan.kernels.tables import joint_g
from episcan.methods.search.study import check_labels
from episcan.models.adjustment import Adjustment
from episcan.models.base import TraitModel
from episcan.models.linear_algebra import orthogonal_basis
from episcan.stats import Floats, chi2_critical

_ALPHA = 0.01
_MOST_STRATA, _STRATUM_SIZE = 100, 20
_FEWEST_OF_A_CLASS = 10


def _log_odds(model: TraitModel) -> Floats:
    return fit_leads(model, orthogonal_basis(model.terms)[0], np.empty(0, np.int64)).predictor


def _predicted_by_snps(data: Dataset, terms: Floats) -> Floats:
    """The terms whose high and low values some SNP tells apart. No rule can gain from any other."""
    if not len(terms):
        return terms
    is_high = terms > terms.mean(axis=1, keepdims=True)
    groups, largest = np.stack([~is_high, is_high], axis=1).reshape(-1, data.n_samples), np.zeros(len(terms))
    for block in data.genotypes.blocks():
        counts = data.genotypes.select(block).count(groups)[..., :MISSING].reshape(-1, 2, MISSING)
        g = joint_g(np.ascontiguousarray(counts.transpose(0, 2, 1)))
        largest = np.maximum(largest, g.reshape(-1, len(terms)).max(axis=0))
    return terms[largest > chi2_critical(_ALPHA, 2, data.n_snps)]


def balanced_samples(log_odds: Floats, is_case: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Flag a subsample in which everyone has the same odds (local case-control sampling, Fithian and Hastie 2014).

    Cases are thinned where the odds are above some level, and controls where they are below it. The level is the one
    that leaves the most information. The draws take no seed, so that a null made with any seed fits the search.
    """

    def chances(level: float) -> Floats:
        return np.exp(np.minimum(np.where(is_case, level - log_odds, log_odds - level), 0))

    def variance(level: float) -> float:
        return float((1 / np.maximum(np.bincount(is_case, chances(level)), 1e-9)).sum())

    low, high = np.quantile(log_odds, [0.01, 0.99]).tolist()
    level = min(np.linspace(low, high, 41).tolist(), key=variance)
    return np.asarray(random_words(0, len(is_case)) * 2.0**-64 < chances(level))


def _unconfounded_samples(model: TraitModel) -> NDArray[np.bool_]:
    """Flag the samples to search: all of them, unless some of the model's terms go with both status and genotypes."""
    data, everyone = model.data, np.ones(model.data.n_samples, bool)
    terms = _predicted_by_snps(data, model.terms)
    if not len(terms):
        return everyone
    log_odds, overall = _log_odds(type(model)(data, terms)), math.log(data.n_cases / data.n_controls)
    gain = model.residuals(np.full(data.n_samples, overall)).deviance - model.residuals(log_odds).deviance
    if gain < chi2_critical(_ALPHA, len(terms)):
        return everyone
    kept = balanced_samples(log_odds, data.classes[1])
    # Where the terms all but determine the status, the shuffles are left to show that no rule adds to them.
    return kept if (data.classes & kept).sum(axis=1).min() >= _FEWEST_OF_A_CLASS else everyone


def risk_strata(log_odds: Floats) -> Integers:
    """Number groups of samples of nearly the same risk. Those of equal risk always share a group."""
    rounded, count = log_odds.round(6), min(max(len(log_odds) // _STRATUM_SIZE, 2), _MOST_STRATA)
    if len(edges := np.unique(rounded)) > count:
        edges = np.quantile(rounded, np.arange(1, count) / count, method="lower")
    return np.unique(np.searchsorted(edges, rounded), return_inverse=True)[1]


@dataclass(frozen=True, eq=False)
class Confounding:
    adjustment: Adjustment
    """The covariates that the user gave."""
    model: TraitModel
    """The model with those, and with sex and ancestry where some SNP predicts them."""
    searched: NDArray[np.bool_]
    """Flags for the samples that the search uses."""
    strata: Integers | None
    """For each of those, its group of equal risk; None if there is nothing to allow for."""

    @classmethod
    def of(
        cls,
        data: Dataset,
        covariates: Mapping[str, ArrayLike] | None,
        may_subsample: bool,
        condition: str | Sequence[str] = (),
        pcs: int = 0,
    ) -> Self:
        check_labels(data)
        adjustment, background = Adjustment.of(data, covariates, condition, pcs), confounders(data)
        model = adjustment.model.with_terms(_predicted_by_snps(data, background)[:, adjustment.kept])
        if not len(model.terms):
            return cls(adjustment, model, adjustment.kept, None)
        kept = _unconfounded_samples(model) if may_subsample else np.ones(model.data.n_samples, bool)
        searched = adjustment.kept.copy()
        searched[adjustment.kept] = kept
        return cls(adjustment, model, searched, risk_strata(_log_odds(model.among(kept))))

    @property
    def background_terms(self) -> int:
        return len(self.model.terms) - len(self.adjustment.model.terms)

    def identity(self) -> dict[str, Any]:
        """What a null must share with it; nothing if there are no confounders."""
        return {} if self.strata is None else {"covariates": self.adjustment.id, "terms": len(self.model.terms)}

    def sentences(self) -> list[str]:
        """What was done about the confounders, if there are any."""
        if self.strata is None:
            return []
        kinds = {"the covariates": self.adjustment, "ancestry or sex": self.background_terms}
        sentence = f"The search gets no credit for predicting {' or for predicting '.join(filter(kinds.get, kinds))}"
        if (count := np.count_nonzero(self.searched)) < self.model.data.n_samples:
            sentence += (
                f". It used {count:,} of {self.model.data.n_samples:,} samples, in which cases and controls are alike "
                "in that respect; the rules' counts are of all the samples"
            )
        return [f"{sentence}."]

    def strata_within(self, given: Integers | None) -> Integers | None:
        """The searched samples' strata for shuffling, inside those that are `given` for all the samples."""
        if given is None:
            return self.strata
        own = 0 if self.strata is None else self.strata
        return np.unique(given[self.searched] * _MOST_STRATA + own, return_inverse=True)[1]
