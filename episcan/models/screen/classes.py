"""Classes of samples that add the same two values to a genotype cell, and lists of samples in those classes."""

import itertools
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from episcan.data.genotypes import pack_bits, unpack_bits
from episcan.kernels.adder import ROW_STEP
from episcan.kernels.packing import Integers, Words
from episcan.kernels.panels import total_type
from episcan.kernels.row_lists import (
    ROWS_A_CLASS,
    SPARE_ROWS,
    SPARE_WORDS,
    Coding,
    RowLists,
    list_rows,
    split_by_class,
    word_spans,
)


class Classes(Protocol):
    @property
    def count(self) -> int: ...

    @property
    def sum_type(self) -> type:
        """An integer type that holds any sum of their values."""

    def lists(self, masks: Words, factors: Integers, parents: Integers, members: int) -> RowLists:
        """The lists that `list_rows` describes, for terms that have at most `members` samples between them."""


def empty_lists(terms: int, members: int, stretches: int, values: NDArray[np.integer]) -> RowLists:
    """Room for the lists of some terms, in classes with these `values` [class, 2]."""
    segments = min(members, terms * 2 * len(values)) + 2 * terms
    return RowLists(
        np.empty(members + segments * (ROW_STEP - 1) + SPARE_ROWS, np.uint32),
        np.empty((segments, 4), np.int32),
        np.empty((terms, stretches + 1), np.int64),
        np.stack([values, -values], 1).reshape(-1, 2).astype(np.int16),
        np.zeros((terms, 2), np.int64),
    )


def _listed(
    masks: Words, factors: Integers, parents: Integers, groups: Words, parts: Integers, out: RowLists
) -> RowLists:
    scratch = np.zeros(2 * masks.shape[1] + SPARE_WORDS, np.uint64)
    flat = np.append(groups, np.zeros(SPARE_WORDS, np.uint64))
    list_rows(masks, factors, parents, flat, parts, scratch, out)
    return out


@dataclass(frozen=True, eq=False)
class StatusClasses:
    """Controls and cases, each in as many classes as the adders need. The two sums count them."""

    groups: Words
    """The masks of the controls and of the cases."""

    @cached_property
    def _parts(self) -> Integers:
        parts = []
        for status, mask in enumerate(self.groups):
            spans = word_spans(mask).tolist()
            for first, stop in itertools.pairwise(spans):
                parts.append((status * len(mask), first, stop, 1 << status if first == 0 else 0))
        return np.array(parts)

    @property
    def count(self) -> int:
        return len(self._parts)

    @cached_property
    def sum_type(self) -> type:
        return total_type(int(unpack_bits(self.groups, 64 * self.groups.shape[1]).sum()))

    def lists(self, masks: Words, factors: Integers, parents: Integers, members: int) -> RowLists:
        values = np.eye(2, dtype=np.int16)[np.sign(self._parts[:, 0])]
        out = empty_lists(len(factors), members, self.count, values)
        return _listed(masks, factors, parents, self.groups, self._parts, out)


def _signed_digits(value: int) -> list[int]:
    """The fewest powers of two, each added or taken away, that make `value`."""
    digits = []
    while value:
        lowest = value & -value
        digits.append(-lowest if value & 2 * lowest else lowest)
        value -= digits[-1]
    return digits


@dataclass(frozen=True, eq=False)
class ValueClasses:
    """Samples with the same rounded weight and residual."""

    of_sample: NDArray[np.uint32]
    values: NDArray[np.int16]
    """[class, 2]: the weight and the residual that its samples share."""
    stretches: Integers
    """The bounds of runs of classes whose sums fit in 16 bits, and whose samples stay in the second-level cache."""

    @property
    def count(self) -> int:
        return len(self.values)

    @cached_property
    def sum_type(self) -> type:
        added = self.values * np.bincount(self.of_sample)[:, None]
        return total_type(int(max(np.maximum(added, 0).sum(0).max(), -np.minimum(added, 0).sum(0).min())))

    @cached_property
    def _coding(self) -> tuple[Coding, Integers]:
        """The coding, and the values of its classes followed by those of its digits."""
        numbers: dict[tuple[int, int], int] = {}
        of_class = [
            [
                2 * (self.count + numbers.setdefault((run, abs(digit)), len(numbers))) + (digit < 0)
                for run, value in enumerate(values)
                for digit in _signed_digits(value)
            ]
            for values in self.values.tolist()
        ]
        digits = np.zeros((self.count, 2, 1 + max(map(len, of_class))), np.int64)
        for both_signs, own in zip(digits, of_class, strict=True):
            both_signs[:, : 1 + len(own)] = [len(own), *own], [len(own), *(digit ^ 1 for digit in own)]
        of_row = np.append(0, 2 * self.of_sample).astype(np.uint32)
        values = np.vstack([self.values, *(np.eye(2, dtype=int)[run] * size for run, size in numbers)])
        return Coding(of_row, 2 * self.stretches, digits.reshape(2 * self.count, -1)), values

    def lists(self, masks: Words, factors: Integers, parents: Integers, members: int) -> RowLists:
        everyone, one_part = pack_bits(np.ones(len(self.of_sample), bool)), np.array([[0, 0, masks.shape[1], 0]])
        whole, (coding, values) = empty_lists(len(factors), members, 1, np.ones((1, 2), np.int16)), self._coding
        _listed(masks, factors, parents, everyone, one_part, whole)
        listed = int(whole.segments[: whole.starts[-1, -1], 1].sum())
        # Digits are chosen only where their further rows cost less than the segments that they save.
        most = min(listed * (coding.digits.shape[1] - 1), listed + len(factors) * 2 * self.count * ROWS_A_CLASS)
        out = empty_lists(len(factors), most, len(self.stretches) - 1, values)
        split_by_class(whole, parents, coding, np.empty(len(out.values), np.int64), out)
        return out
