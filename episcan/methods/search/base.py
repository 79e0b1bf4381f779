"""What a search is to the code that runs it, tests it and reports it."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from episcan.data.arrays import ID_LENGTH, short_id
from episcan.data.dataset import Dataset
from episcan.kernels.packing import Integers
from episcan.kernels.search.evaluate import OPENS_TERM, SIZE, SNP_SHIFT, TESTS, PackedStudy
from episcan.methods.parameters import SearchParameters
from episcan.methods.search.starts import StartingScan, Starts, affordable_orders
from episcan.methods.search.study import Rules
from episcan.stats import DECIMALS, Floats


class Found(NamedTuple):
    """Packed rules and their scores, best first."""

    rules: list[Integers]
    scores: Floats
    rule_set: Rules = ()
    """For GEARM as published, the rules that its rankings count, with their repeats."""

    @classmethod
    def ranked(cls, rules: Iterable[Integers], scores: Iterable[float]) -> "Found":
        """Scores are rounded as in a null file. Ties go to the shorter rule, and then to the earlier SNPs."""
        rows, rounded = list(rules), np.array(list(scores), np.float64).round(DECIMALS)
        keys = [(-score, rule[SIZE], snps_of(rule)) for rule, score in zip(rows, rounded.tolist(), strict=True)]
        order = sorted(range(len(rows)), key=keys.__getitem__)
        return cls([rows[at] for at in order], rounded[order])


def tests_of(rule: Integers) -> list[int]:
    return rule[TESTS : TESTS + rule[SIZE]].tolist()


def terms_of(rule: Integers) -> list[list[int]]:
    """A packed rule's tests, without their flags, in a list for each OR term."""
    terms: list[list[int]] = []
    for test in tests_of(rule):
        if test & OPENS_TERM:
            terms.append([])
        terms[-1].append(test & ~OPENS_TERM)
    return terms


def packed(terms: Iterable[Sequence[int]], predicts: int) -> Integers:
    """The packed rule with these terms."""
    tests = [test for first, *others in terms for test in (first | OPENS_TERM, *others)]
    return np.array([len(tests), predicts, *tests], np.int64)


def snps_of(rule: Integers) -> tuple[int, ...]:
    return tuple(sorted({test >> SNP_SHIFT for test in tests_of(rule)}))


class Search(SearchParameters, ABC):
    """A method's algorithm. A subclass also inherits from the class of that method's parameters."""

    @abstractmethod
    def fit(self, study: PackedStudy, seed: int, starts: Starts) -> Found:
        """One run on the labelled samples, which starts from the best sets of their exhaustive scan."""

    @property
    @abstractmethod
    def most_tests(self) -> int:
        """The most tests that a rule can have in the search, and so the most SNPs."""

    @abstractmethod
    def fitness(self, measures: dict[str, Floats], scores: Floats) -> Floats:
        """The paper's fitness, from rules' accuracies and chi-square, or from their scores."""

    @property
    def revision(self) -> int:
        """Raise this when the search's scores change, so that a null from an earlier release is refused."""
        return 2

    def find(self, study: PackedStudy, seed: int, starts: Starts, in_folds: list[Found] | None = None) -> Found:
        """The whole search, as every permutation repeats it. `in_folds` are the fits to the folds, if known."""
        return self.fit(study, seed, starts)

    def report(self, study: PackedStudy, found: Found, most: int | None) -> Found:
        """The best `most` of what was found, as the rules that users get."""
        return Found(found.rules[:most], found.scores[:most])

    def starting_scan(self, data: Dataset) -> StartingScan:
        orders = [] if self.as_published else affordable_orders(data, self.exhaustive)
        return StartingScan(data, [order for order in orders if order <= self.most_tests])

    def describe(self, data: Dataset, confounders: dict[str, Any]) -> dict[str, str]:
        """What a null must share with this search. `confounders` identifies what the search allows for."""
        options = {name: value for name, value in self.options().items() if name != "exhaustive"}
        if not self.as_published:
            options["scanned_orders"] = self.starting_scan(data).orders
        if self.revision > 1:
            options["revision"] = self.revision
        options_id = short_id(np.frombuffer(json.dumps(options | confounders).encode(), np.uint8))
        return {"statistic": self.name, "data": "x" + data.fingerprint[:ID_LENGTH], "options": options_id}
