"""Runs a search on a dataset, with its held-out folds and permutations, and describes the rules."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from episcan.checks import check_significance
from episcan.data.dataset import Dataset
from episcan.data.fingerprint import cohort_fingerprint
from episcan.data.hits import UNITS, AdjustedFor, Record
from episcan.data.rules import CLASSES, Condition, Locus, Rule, quote
from episcan.data.table import Columns, Table
from episcan.defaults import DEFAULT_ALPHA, DEFAULT_SEARCH_PERMUTATIONS, DEFAULT_SEED
from episcan.engine.runner import Runner
from episcan.inference.null import Null
from episcan.inference.shuffling import describe_permutations, warn_of_shuffled_labels
from episcan.kernels.packing import Integers
from episcan.kernels.search.evaluate import GENOTYPES, PREDICTS, SNP_SHIFT, PackedStudy
from episcan.methods.search.base import Found, Search, snps_of, terms_of
from episcan.methods.search.confounding import Confounding
from episcan.methods.search.result import SearchResult
from episcan.methods.search.significance import Shuffles, permute_until_settled, sequential_p
from episcan.methods.search.statistics import accuracies, association, balanced_accuracy, chi_square, confusion
from episcan.methods.search.study import Fold, split, study_of, tables
from episcan.methods.search.verdicts import judge_rules
from episcan.stats import Floats
from episcan.wording import option

SomeSearch = TypeVar("SomeSearch", bound=Search)


def _locus(data: Dataset, snp: int) -> Locus:
    none, one, two, _ = data.counts[snp].sum(axis=0).tolist()
    alleles = data.index.alleles(snp)
    if not all(alleles) or alleles[0] == alleles[1]:
        alleles = "", ""
    return Locus(data.index.portable_name(snp), *alleles, (one + 2 * two) / max(2 * (none + one + two), 1))


def unpack(data: Dataset, rule: Integers) -> Rule:
    """A packed rule in the dataset's names, in the order of its SNPs, with a term's tests of one SNP joined."""
    terms: list[list[tuple[int, int]]] = []
    for tests in terms_of(rule):
        terms.append([])
        for snp, genotypes in ((test >> SNP_SHIFT, test & GENOTYPES) for test in tests):
            for earlier in [pair for pair in terms[-1] if pair[0] == snp and pair[1] & genotypes][:1]:
                terms[-1].remove(earlier)
                genotypes &= earlier[1]
            terms[-1].append((snp, genotypes))
    conditions = tuple(
        tuple(Condition(_locus(data, snp), frozenset(n for n in range(3) if bits >> n & 1)) for snp, bits in term)
        for term in sorted({tuple(sorted(term)) for term in terms})
    )
    return Rule(conditions, CLASSES[rule[PREDICTS]])


def _confusions(study: PackedStudy, rules: list[Integers]) -> Integers:
    return confusion(tables(study, rules), np.array([rule[PREDICTS] for rule in rules], bool))


class SearchRun(Generic[SomeSearch]):
    """One search of one dataset: `found`, and the fit to each fold's training samples in `in_folds`."""

    def __init__(
        self,
        method: type[SomeSearch],
        data: Dataset,
        *,
        covariates: Mapping[str, ArrayLike] | None = None,
        condition: str | Sequence[str] = (),
        pcs: int = 0,
        permutations: int | None = None,
        null: Null | None = None,
        within: NDArray[Any] | None = None,
        alpha: float = DEFAULT_ALPHA,
        seed: int = DEFAULT_SEED,
        runner: Runner | None = None,
        **parameters: Any,
    ) -> None:
        """Run `method` with its `parameters`.

        `p_search` comes from a `null`, or from up to `permutations` searches of shuffled labels; 0 skips the test.
        `within` gives each sample's stratum, and labels then move only inside strata. A rule gets no credit for
        predicting ancestry, sex, or the `covariates`, `condition` and `pcs` that `Adjustment.of` describes.
        """
        self.search = search = method(**parameters)
        if permutations is None:
            permutations = DEFAULT_SEARCH_PERMUTATIONS if null is None else 0
        check_significance(alpha, permutations, null, within is not None)
        self._confounding = Confounding.of(data, covariates, not search.as_published, condition, pcs)
        self._adjusted_for = AdjustedFor(data, covariates, condition, pcs)
        self._most_permutations, self._shuffles = (
            permutations,
            Shuffles.of(search, data, seed, within, self._confounding),
        )
        scan = self._shuffles.scan
        if null is not None:
            null.check_design(search.describe(data, self._confounding.identity()))
            warn_of_shuffled_labels(null, scan.data)
        self._data, self._null, self._alpha, self._runner = data, null, alpha, runner or Runner()
        self.study = study_of(data)
        self._searched = self.study if scan.data is data else study_of(scan.data)
        self._folds = split(self._searched, getattr(search, "folds", 0), seed)
        self.in_folds: list[Found] = []
        self._runner.progress("searches", 0, len(self._folds) + 1)
        side_by_side, threads = scan.share_threads(self._runner)

        def fit(fold: Fold) -> Found:
            return search.fit(fold.train, fold.seed, scan.starts(fold.train, threads))

        for found in side_by_side.map(fit, self._folds):
            self.in_folds.append(found)
            self._runner.progress("searches", len(self.in_folds), len(self._folds) + 1)
        self.found = search.find(self._searched, seed, scan.starts(self._searched, self._runner.threads), self.in_folds)
        self._runner.progress("searches", len(self._folds) + 1, len(self._folds) + 1)

    def cv_accuracy(self, count: int) -> Floats:
        """For each of `count` ranks, the balanced accuracy of the folds' rules of that rank on their test samples."""
        pooled = np.zeros((4, count), np.int64)
        for fold, found in zip(self._folds, self.in_folds, strict=True):
            rules = self.search.report(fold.train, found, count).rules
            pooled[:, : len(rules)] += _confusions(fold.test, rules)
        return balanced_accuracy(pooled)

    def result(self, most: int | None = None, pad_chi2: bool = False) -> SearchResult:
        """The best rules, at most `most`, with their statistics and significance."""
        search = self.search
        packed, scores, _ = search.report(self._searched, self.found, most)
        sets, fingerprint = [snps_of(rule) for rule in packed], cohort_fingerprint(self._data)
        # A file that `predict` is given may hold no other SNPs than the rules'.
        cohort = fingerprint + cohort_fingerprint(self._data.select(list(sets[0][:2]))) if sets else []
        rules = [replace(unpack(self._data, rule), cohort=cohort) for rule in packed]
        counts, measures = tables(self.study, packed), accuracies(_confusions(self.study, packed))
        p_search, permutations = self._significance(scores)
        columns: dict[str, NDArray[Any]] = {
            "rule": np.array([str(rule) for rule in rules], object),
            "snps": np.array([",".join(map(_list_item, self._data.snps.ids[list(snps)])) for snps in sets], object),
            "order": np.array([len(snps) for snps in sets], np.int64),
            "predicts": np.array([rule.predicts for rule in rules], object),
            "fitness": search.fitness(measures | {"chi2": chi_square(counts)}, scores),
            "score": scores,
            "cases": counts[:, 1],
            "controls": counts[:, 0],
            "n": counts[:, 2] + counts[:, 3],
        }
        columns |= measures | association(counts, pad_chi2) | {"p_search": p_search} | self._verdict_columns(sets)
        ranking = list(dict.fromkeys(snp for snps in sets for snp in snps))
        record = Record(method=search.name, options=search.options(), alpha=self._alpha, permutations=permutations)
        if permutations:
            design = self._null.design if self._null else self._shuffles.describe()
            alike_in = "" if self._confounding.strata is None else "the risk that covariates, sex and ancestry predict"
            record = replace(record, permuted=describe_permutations(design, None, alike_in))
        covariates = self._confounding.adjustment.details()
        return SearchResult(
            table=Table(columns, {"score": ".6f"}),
            snps=[rule.snps for rule in rules],
            record=replace(record, fingerprint=fingerprint, covariates=covariates, searched_snps=self._data.n_snps),
            adjusted_for=self._adjusted_for,
            rules=rules,
            sets=sets,
            ranking=ranking,
            scanned_orders=self._shuffles.scan.orders,
            searched_samples=self._shuffles.data.n_samples,
            notes=self._confounding.sentences() + self._coverage(),
        )

    def _verdict_columns(self, sets: list[tuple[int, ...]]) -> Columns:
        confounding = self._confounding
        judged = judge_rules(confounding.adjustment.model, confounding.model, sets, self._alpha, self._runner)
        return {
            "p_interaction": np.array([found.p for found in judged], np.float64),
            "verdict": np.array([found.verdict for found in judged], object),
            "interaction_snps": np.array([",".join(self._data.snps.ids[list(found.snps)]) for found in judged], object),
            "explained_by": np.array([found.explained_by for found in judged], object),
        }

    def _coverage(self) -> list[str]:
        """A sentence on which sets the search is sure to have tried."""
        if min(self.search.most_tests, self._data.n_snps) < 2:
            return []
        if orders := self._shuffles.scan.orders:
            return [f"The search started from a scan of all {' and '.join(UNITS[order] for order in orders)}."]
        if self.search.as_published:
            return ["Not every pair was tried: the published algorithm can miss a pair that has no main effects."]
        return [
            "Not every pair was tried, as the study is large, so a pair that has no main effects can be missed. "
            f"{option('exhaustive')} tries them all."
        ]

    def _significance(self, scores: Floats) -> tuple[Floats, int]:
        if self._null is not None:
            return self._null.p_fwer(scores), len(self._null)
        if not (self._most_permutations and len(scores)):
            return np.full(len(scores), np.nan), 0
        maxima = permute_until_settled(self._shuffles, self._searched, scores[0], self._most_permutations, self._runner)
        return sequential_p(maxima, scores), len(maxima)


def _list_item(name: str) -> str:
    return quote(name) if "," in name else name
