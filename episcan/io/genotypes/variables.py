"""The variables of a genotype table, whichever way round it is, and their packing into .bed rows."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from episcan.data.genotypes import MISSING, DosageReader, Dosages, Genotypes, pack_bed
from episcan.data.table import Texts
from episcan.errors import DataError
from episcan.io.genotypes.calls import Coding, find_coding
from episcan.io.genotypes.grid import Grid
from episcan.io.genotypes.plink_columns import parse_position
from episcan.io.genotypes.table_dosages import TableDosages, read_table_dosages
from episcan.kernels.tokens import TEXT, Bytes, mark_tokens, pack_tokens
from episcan.wording import quoted

_CELLS_AT_ONCE = 1 << 21


@dataclass(frozen=True, eq=False)
class Variables:
    grid: Grid
    names: list[str]
    first_sample_column: int | None = None
    """Where each row is a variable, the column in which the samples start."""
    find_coding: Callable[[Iterable[str]], Coding | None] = find_coding

    @property
    def n_samples(self) -> int:
        if self.first_sample_column is None:
            return self.grid.n_rows
        return len(self.grid.header) - self.first_sample_column

    def texts(self, variables: list[int]) -> Iterator[tuple[int, Texts]]:
        """The cells of each of some ascending variables."""
        samples, step = np.arange(self.n_samples), max(1, _CELLS_AT_ONCE // self.n_samples)
        for start in range(0, len(variables), step):
            batch = np.array(variables[start : start + step])
            if self.first_sample_column is None:
                cells = self.grid.cut(samples, batch).T
            else:
                cells = self.grid.cut(batch, samples + self.first_sample_column)
            yield from zip(batch.tolist(), cells, strict=True)

    def error(self, variable: int, sample: int, problem: str) -> DataError:
        """An error that names the place of one cell."""
        name = quoted(self.names[variable])
        if self.first_sample_column is None:
            place = f"line {self.grid.line(sample)}, column {name}"
        else:
            place = f"line {self.grid.line(variable)} (SNP {name}), column {self.first_sample_column + sample + 1}"
        return DataError(f"{self.grid.name}, {place}: {problem}")

    def pack(self) -> tuple[Bytes, list[Coding | None]]:
        """A .bed row and a coding for each variable; the rows of those without a coding mean nothing."""
        (patterns, token_sets), vocabulary = self._patterns, self.grid.vocabulary
        codes = np.full((len(token_sets), TEXT + 1, 1), MISSING, np.uint8)
        shared = []
        for number, tokens in enumerate(token_sets):
            coding = None if TEXT in tokens else self.find_coding(vocabulary[token] for token in tokens)
            if coding:
                codes[number, tokens, 0] = [coding.codes[vocabulary[token]] for token in tokens]
            shared.append(coding)
        bed_codes = pack_bed(codes.reshape(-1, 1)).reshape(len(token_sets), -1)
        rows = np.zeros((len(self.names), -(-self.n_samples // 4)), np.uint8)
        for first_sample, variables, cells in self._blocks():
            pack_tokens(cells, first_sample, patterns[variables], bed_codes, rows[variables])
        codings = [shared[number] for number in patterns.tolist()]
        for variable, texts in self.texts(np.setdiff1d(self._with_text, self.dosages.variables).tolist()):
            if self.find_coding(texts[:20]) and (coding := self.find_coding(set(texts))):
                codings[variable] = coding
                rows[variable] = pack_bed(np.array([[coding.codes[cell] for cell in texts]]))
        return rows, codings

    @cached_property
    def dosages(self) -> TableDosages:
        """The variables that could be dosages. `pack` gives them no coding."""
        candidates = self._with_text
        if self.first_sample_column is None and len(candidates):  # for speed, as IDs show in the first row
            ((_, first),) = self.grid.numbers(np.arange(1), candidates)
            candidates = candidates[~(first[0] > 3)]
        return TableDosages.find(self._number_blocks, candidates, self.n_samples)

    def dosage_reader(self, dosages: TableDosages) -> DosageReader | None:
        """What reads these dosages again, if there are any."""
        reader = partial(read_table_dosages, self._number_blocks, dosages.variables, self.n_samples)
        return reader if len(dosages.variables) else None

    def _number_blocks(self, variables: NDArray[np.intp]) -> Iterator[tuple[int, slice, Dosages]]:
        samples = np.arange(self.n_samples)
        if self.first_sample_column is None:
            for part, numbers in self.grid.numbers(samples, variables):
                yield part.start, slice(None), numbers
        else:
            for part, numbers in self.grid.numbers(variables, samples + self.first_sample_column):
                yield 0, part, np.ascontiguousarray(numbers.T)

    @cached_property
    def _patterns(self) -> tuple[NDArray[np.intp], list[list[int]]]:
        """The number of each variable's set of tokens, and those sets. A million SNPs have a few hundred."""
        numbers: dict[bytes, int] = {}
        patterns = np.fromiter((numbers.setdefault(key, len(numbers)) for key in self._token_sets()), np.intp)
        bits = (np.unpackbits(np.frombuffer(key, np.uint8), bitorder="little") for key in numbers)
        return patterns, [np.flatnonzero(flags).tolist() for flags in bits]

    @cached_property
    def _with_text(self) -> NDArray[np.intp]:
        patterns, token_sets = self._patterns
        return np.flatnonzero(np.array([TEXT in tokens for tokens in token_sets])[patterns])

    def _token_sets(self) -> Iterator[bytes]:
        """For each variable, a bit for each token that it has."""
        seen = np.zeros((len(self.names), 4), np.uint64)
        for _, variables, cells in self._blocks():
            mark_tokens(cells, seen[variables])
        for part in np.array_split(seen.view("V32").ravel(), len(seen) // 10_000 + 1):
            yield from part.tolist()

    def _blocks(self) -> Iterator[tuple[int, slice, Bytes]]:
        """Tokens [sample, variable], after their first sample and their variables."""
        for first, cells in self.grid.blocks():
            if self.first_sample_column is None:
                yield first, slice(None), cells
            else:
                yield 0, slice(first, first + len(cells)), np.ascontiguousarray(cells[:, self.first_sample_column :].T)


def row_positions(grid: Grid, cells: Texts) -> NDArray[np.int64]:
    """The positions in a column of a table that has a SNP a row."""
    positions = np.array(list(map(parse_position, cells.tolist())), float)
    for row in np.flatnonzero(np.isnan(positions))[:1].tolist():
        raise DataError(
            f"{grid.name}, line {grid.line(row)}: the position is {quoted(cells[row])}. Write a base-pair number."
        )
    return positions.astype(np.int64)


def count_genotypes(rows: Bytes, n_samples: int) -> NDArray[np.int32]:
    """Counts [variable, genotype code]."""
    return Genotypes.from_bed(rows, len(rows), n_samples).count(np.ones((1, n_samples), bool))[:, 0]


def count_minor_alleles(rows: Bytes, codings: list[Coding | None], counts: NDArray[np.int32]) -> tuple[Texts, Texts]:
    """Recode the rows of letter genotypes to count the rarer allele, as PLINK does; the counted and other alleles."""
    names = {c: (*(c.alleles or ()), "", "")[:2] if c and c.has_letters else ("", "") for c in set(codings)}
    other, counted = (np.array([names[coding][at] for coding in codings], object) for at in range(2))
    flip = (counted != "") & (counts[:, 2] > counts[:, 0])
    # In a .bed, the homozygotes are 00 and 11.
    byte = np.arange(256, dtype=np.uint8)
    flipped = byte ^ (~(byte ^ byte >> 1) & 0x55) * np.uint8(3)
    indices = np.flatnonzero(flip)
    for part in np.array_split(indices, len(indices) * rows.shape[1] // _CELLS_AT_ONCE + 1):
        rows[part] = flipped[rows[part]]
    return np.where(flip, other, counted), np.where(flip, counted, other)
