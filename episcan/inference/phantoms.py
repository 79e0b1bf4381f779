"""The first check: whether a set still passes with the background in both models."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from episcan.data.factor import Factor
from episcan.data.genotypes import MISSING
from episcan.data.table import Texts
from episcan.inference.background import Background
from episcan.inference.panel import Panel
from episcan.inference.smaller_sets import smaller_sets_beside
from episcan.kernels.packing import Integers
from episcan.kernels.tables import Sets
from episcan.models.base import Residuals, TraitModel
from episcan.models.cell_scores import cell_sizes, score_terms
from episcan.stats import Floats, chi2_critical

SEX, ANCESTRY, POLYGENIC = "sex", "ancestry", "polygenic"

_TAGGING_P = 1e-5
"""A set is in LD with a lead if its cells predict the lead's allele count this surely; for one SNP, if n r2 > 20."""
_MOST_TAGGED_LEADS = 8
_PRODUCT_P = 0.01
"""The product of a SNP with sex or a component is fitted if it passes this level over all the products of its set."""


@dataclass(frozen=True)
class _Terms:
    """What one fit holds beside the covariates and the leads' summed effect. Sets with the same terms share a model."""

    leads: tuple[int, ...] = ()
    """The leads in LD with the set, which are refitted. Samples without a call at one of them are left out."""
    has_sex: bool = False
    apart_from: bytes | None = None
    """With ancestry, flags for the SNPs of the panel that the components are scored without."""
    products: tuple[tuple[int, int], ...] = ()
    """Pairs of a SNP and the number of a confounder, counting the terms of sex first."""
    smaller: tuple[tuple[int, ...], ...] = ()
    has_polygenic: bool = False


@dataclass(eq=False)
class _Progress:
    """How far the sets of one call have come."""

    sets: Sets
    cutoffs: Floats
    lrt: Floats
    explained_by: Texts
    terms: list[_Terms] = field(default_factory=list)

    @property
    def standing(self) -> Integers:
        """The rows that have passed every fit so far."""
        return np.flatnonzero(self.explained_by == "")


class Phantoms:
    """The background is added step by step, cheapest first, and the step at which a set fails is what explains it."""

    def __init__(self, model: TraitModel, background: Background, panel: Panel, alpha: float) -> None:
        self._model, self._background, self._panel, self._alpha = model, background, panel, alpha
        self._data, self._ids = model.data, model.data.snps.ids
        self._product_scores: dict[int, Floats] = {}

    def __call__(
        self, sets: Sets, lrt: Floats, cutoffs: Floats, passes_unadjusted: NDArray[np.bool_]
    ) -> tuple[Floats, Texts]:
        """Each set's `lrt` in the last model that was fitted, and what explains it if it failed there."""
        state, background = _Progress(sets, cutoffs, lrt.copy(), np.full(len(sets), "", object)), self._background
        tagged = self._tagged_leads(sets)
        state.terms = [_Terms(tuple(lead for lead in row if lead >= 0)) for row in tagged.tolist()]
        # Most phantoms fall to one lead, which a table shows without a pass over the samples.
        for leads in tagged.T:
            rows = np.flatnonzero((state.explained_by == "") & (leads >= 0) & passes_unadjusted)
            given = self._model.lrt_given_last(np.column_stack([sets[rows], leads[rows]]))
            failed = rows[given <= cutoffs[rows]]
            state.lrt[failed], state.explained_by[failed] = given[given <= cutoffs[rows]], self._ids[leads[failed]]
        if len(background.leads):
            self._refit(state, state.standing, lambda rows: self._most_explaining_leads(sets[rows], tagged[rows]))
        if len(background.sex):
            self._add_confounders(state, range(len(background.sex)), SEX)
        if len(background.ancestry):
            self._add_confounders(state, range(len(background.sex), len(self._confounders)), ANCESTRY)
        if self._model.is_measured:
            state.terms = [replace(terms, has_polygenic=True) for terms in state.terms]
            self._refit(state, state.standing, lambda _: POLYGENIC)
        if sets.shape[1] > 2 and len(state.standing):
            self._add_smaller_sets(state)
        return state.lrt, state.explained_by

    def _tagged_leads(self, sets: Sets) -> Integers:
        """For each set, the strongest leads of its chromosomes that its cells predict; -1 where there are no more."""
        tagged, filled = np.full((len(sets), _MOST_TAGGED_LEADS), -1), np.zeros(len(sets), np.int64)
        threshold = chi2_critical(_TAGGING_P, 3 ** sets.shape[1] - 1)
        for lead in self._background.leads:
            is_near = self._panel.linkage.may_be_linked(sets, lead).any(1) & (sets != lead).all(1)
            rows = np.flatnonzero(is_near & (filled < _MOST_TAGGED_LEADS))
            with_lead = np.column_stack([sets[rows], np.full(len(rows), lead)])
            counts, copies = cell_sizes(self._data, with_lead).reshape(len(rows), 3 ** sets.shape[1], 3), np.arange(3.0)
            sizes, sums = counts.sum(2), counts @ copies
            n = np.maximum(sizes.sum(1), 1)
            correction = sums.sum(1) ** 2 / n
            between, total = (
                (sums**2 / np.maximum(sizes, 1)).sum(1) - correction,
                (counts @ copies**2).sum(1) - correction,
            )
            rows = rows[n * between > threshold * total]
            tagged[rows, filled[rows]] = lead
            filled[rows] += 1
        return tagged[:, : filled.max(initial=0)]

    def _most_explaining_leads(self, sets: Sets, tagged: Integers) -> Texts:
        """For sets that only several leads explain, the one that alone lowers the test most."""
        strongest = self._background.leads[:_MOST_TAGGED_LEADS]
        candidates = np.column_stack([tagged, np.tile(strongest, (len(sets), 1))])
        candidates[(tagged >= 0).any(1), tagged.shape[1] :] = -1
        rows, columns = np.nonzero(candidates >= 0)
        given = np.full(candidates.shape, np.inf)
        given[rows, columns] = self._model.lrt_given_last(np.column_stack([sets[rows], candidates[rows, columns]]))
        return self._ids[candidates[np.arange(len(sets)), given.round(2).argmin(1)]]

    @cached_property
    def _confounders(self) -> Floats:
        return np.concatenate([self._background.sex, self._background.ancestry.scores])

    @cached_property
    def _residuals(self) -> Residuals:
        return self._model.residuals(self._background.predictor)

    def _allele_counts(self, snp: int) -> Floats:
        return self._panel.standardised(np.array([snp]))[0].astype(np.float64)

    def _scores_of_products(self, snp: int) -> Floats:
        """The score test of a SNP's product with each confounder (Keller 2014)."""
        if snp not in self._product_scores:
            counts = self._allele_counts(snp)
            given = np.vstack([np.ones_like(counts), counts, self._confounders])
            self._product_scores[snp] = score_terms(self._residuals, given, counts * self._confounders)
        return self._product_scores[snp]

    def _add_confounders(self, state: _Progress, numbers: range, name: str) -> None:
        rows, threshold = state.standing, chi2_critical(_PRODUCT_P, 1, state.sets.shape[1] * len(self._confounders))
        for row in rows.tolist():
            snps, terms = state.sets[row], state.terms[row]
            products = [
                (snp, k) for snp in snps.tolist() for k in numbers if self._scores_of_products(snp)[k] > threshold
            ]
            terms = replace(terms, products=terms.products + tuple(products))
            if name == SEX:
                state.terms[row] = replace(terms, has_sex=True)
            else:
                state.terms[row] = replace(terms, apart_from=self._panel.beside(snps).tobytes())
        self._refit(state, rows, lambda _: name)

    def _add_smaller_sets(self, state: _Progress) -> None:
        rows = state.standing
        found = smaller_sets_beside(self._model, self._panel.linkage, state.sets[rows], self._alpha)
        beside = {row: own for row, own in zip(rows.tolist(), found, strict=True) if own}

        def strongest(rows: Integers) -> list[str]:
            return [",".join(self._ids[list(beside[row][0])]) for row in rows.tolist()]

        # The strongest alone explains most sets, and makes a far smaller model than all of them do.
        for most in (1, None):
            rows = np.array([row for row in state.standing.tolist() if len(beside.get(row, ())) > (most is None)], int)
            for row in rows.tolist():
                state.terms[row] = replace(state.terms[row], smaller=tuple(beside[row][:most]))
            self._refit(state, rows, strongest)

    def _model_with(self, terms: _Terms) -> TraitModel:
        background, confounders = self._background, self._confounders
        blocks = [background.lead_score[None]] if len(background.leads) else []
        if terms.has_sex:
            blocks.append(background.sex)
        if terms.apart_from is not None:
            blocks.append(background.ancestry.without(self._panel, np.frombuffer(terms.apart_from, bool)))
            confounders = np.concatenate([background.sex, blocks[-1]])
        blocks += [self._allele_counts(snp) * confounders[k : k + 1] for snp, k in terms.products]
        called = np.ones(self._data.n_samples, bool)
        for snps in (*([lead] for lead in terms.leads), *map(list, terms.smaller)):
            codes = self._data.genotypes.codes(snps)
            is_called = (codes != MISSING).all(0)
            called &= is_called
            blocks.append(Factor("", [], np.where(is_called, 3 ** np.arange(len(snps)) @ codes, 0)).indicators())
        model = self._model.less(background.predictor) if terms.has_polygenic else self._model
        return model.with_terms(*blocks).among(called if called.any() else ~called)

    def _refit(self, state: _Progress, rows: Integers, explain: Callable[[Integers], object]) -> None:
        """Test `rows` given their terms, and let `explain` name the cause for those that fail."""
        groups = defaultdict(list)
        for row in rows.tolist():
            groups[state.terms[row]].append(row)
        for terms, members in groups.items():
            state.lrt[members] = self._model_with(terms).rough_lrt(state.sets[members])
        # A fit that did not converge is no evidence.
        if len(failed := rows[~(state.lrt[rows] > state.cutoffs[rows])]):
            state.explained_by[failed] = explain(failed)
