"""What a search is to the code that runs it, tests it and reports it."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from episcan.data.arrays import ID_LENGTH, short_id
from episcan.data.dataset import Dataset
from episcan.kernels.packing import Integers
from episcan.kernels.search.evaluate import SIZE, SNP_SHIFT, TESTS, PackedStudy
from episcan.methods.parameters import SearchParameters
from episcan.stats import DECIMALS, Floats


class Found(NamedTuple):
    """Packed rules and their scores, best first."""

    rules: list[Integers]
    scores: Floats

    @classmethod
    def ranked(cls, rules: Iterable[Integers], scores: Iterable[float]) -> "Found":
        """Scores are rounded as in a null file. Ties go to the shorter rule, and then to the earlier SNPs."""
        rows, rounded = list(rules), np.array(list(scores), np.float64).round(DECIMALS)
        keys = [(-score, rule[SIZE], snps_of(rule)) for rule, score in zip(rows, rounded.tolist(), strict=True)]
        order = sorted(range(len(rows)), key=keys.__getitem__)
        return cls([rows[at] for at in order], rounded[order])


def tests_of(rule: Integers) -> list[int]:
    return rule[TESTS : TESTS + rule[SIZE]].tolist()


def snps_of(rule: Integers) -> tuple[int, ...]:
    return tuple(sorted({test >> SNP_SHIFT for test in tests_of(rule)}))


class Search(SearchParameters, ABC):
    """A method's algorithm. A subclass also inherits from the class of that method's parameters."""

    @abstractmethod
    def fit(self, study: PackedStudy, seed: int) -> Found:
        """One run on the labelled samples."""

    @abstractmethod
    def fitness(self, measures: dict[str, Floats], scores: Floats) -> Floats:
        """The paper's fitness, from rules' accuracies or their scores."""

    def find(self, study: PackedStudy, seed: int, in_folds: list[Found] | None = None) -> Found:
        """The whole search, as every permutation repeats it. `in_folds` are the fits to the folds, if known."""
        return self.fit(study, seed)

    def report(self, study: PackedStudy, found: Found, most: int | None) -> Found:
        """The best `most` of what was found, as the rules that users get."""
        return Found(found.rules[:most], found.scores[:most])

    def describe(self, data: Dataset) -> dict[str, str]:
        """What a null must share with this search."""
        options = np.frombuffer(json.dumps(self.options()).encode(), np.uint8)
        return {"statistic": self.name, "data": "x" + data.fingerprint[:ID_LENGTH], "options": short_id(options)}
