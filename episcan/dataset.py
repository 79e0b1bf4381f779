"""A case/control study: genotypes, what is known of its SNPs and samples, and where it came from."""

import hashlib
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from episcan.genotypes import EVERY, Genotypes, Selection

CONTROL, CASE, UNKNOWN = 0, 1, -1

Texts = NDArray[np.object_]
"""An array of `str`, in which the empty string means "not known"."""


@dataclass(frozen=True, eq=False)
class Snps:
    ids: Texts
    """Unique within a dataset."""
    chromosomes: Texts
    positions: NDArray[np.int64]
    """UNKNOWN where the input has none."""
    counted_alleles: Texts
    other_alleles: Texts

    @classmethod
    def named(cls, ids: list[str]) -> Self:
        """SNPs of which only the names are known."""
        blank = np.full(len(ids), "", object)
        return cls(np.array(ids, object), blank, np.full(len(ids), UNKNOWN, np.int64), blank, blank)

    def select(self, snps: Selection) -> Self:
        return type(self)(*(getattr(self, column.name)[snps] for column in fields(self)))


@dataclass(frozen=True, eq=False)
class Samples:
    family_ids: Texts
    ids: Texts
    columns: dict[str, Texts] = field(default_factory=dict)
    """The input's other columns, by name: candidates for covariates and strata."""

    @classmethod
    def anonymous(cls, size: int) -> Self:
        blank = np.full(size, "", object)
        return cls(blank, blank)

    def select(self, samples: Selection) -> Self:
        columns = {name: values[samples] for name, values in self.columns.items()}
        return type(self)(self.family_ids[samples], self.ids[samples], columns)


@dataclass(frozen=True)
class Origin:
    """What was read, for the summary and the provenance record."""

    checksums: dict[str, str] = field(default_factory=dict)
    """SHA-256 of each input file, by path."""
    notes: tuple[str, ...] = ()
    """Sentences for the user: who counted as a case, how files were joined, which columns were set aside."""
    dropped_samples: dict[str, int] = field(default_factory=dict)
    """How many were left out, by reason."""
    dropped_snps: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Dataset:
    genotypes: Genotypes
    snps: Snps
    samples: Samples
    status: NDArray[np.int8]
    """CASE or CONTROL for each sample; UNKNOWN only in data that was read without requiring a phenotype."""
    origin: Origin = field(default_factory=Origin)
    unnarrowed: "Dataset | None" = None
    """The same samples with every SNP that passed quality control, where `narrow` has left some out."""

    @property
    def n_snps(self) -> int:
        return self.genotypes.n_snps

    @property
    def n_samples(self) -> int:
        return len(self.status)

    @property
    def n_cases(self) -> int:
        return int(np.count_nonzero(self.status == CASE))

    @property
    def n_controls(self) -> int:
        return int(np.count_nonzero(self.status == CONTROL))

    @property
    def classes(self) -> NDArray[np.bool_]:
        """Flags [class, sample], controls first."""
        return np.stack([self.status == CONTROL, self.status == CASE])

    @cached_property
    def counts(self) -> NDArray[np.int32]:
        """Counts [SNP, class, genotype code], controls first."""
        return self.genotypes.count(self.classes)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the genotypes and status in use, whatever file and filters they came through."""
        digest = hashlib.sha256(self.status.tobytes())
        for block in self.genotypes.blocks():
            digest.update(self.genotypes.planes(block).data)
        return digest.hexdigest()

    def select(self, snps: Selection = EVERY, samples: NDArray[np.bool_] | None = None) -> Self:
        """Some SNPs and the samples flagged in `samples`, as if the rest had never been read."""
        chosen: Any = EVERY if samples is None else samples
        whole = self.unnarrowed
        return replace(
            self,
            genotypes=self.genotypes.select(snps, samples),
            snps=self.snps.select(snps),
            samples=self.samples.select(chosen),
            status=self.status[chosen],
            unnarrowed=whole.select(samples=samples) if whole else None,
        )

    def narrow(self, snps: Selection) -> Self:
        """Some SNPs to analyse, while the others can still explain a result as lead SNPs."""
        return replace(self.select(snps), unnarrowed=self.unnarrowed or self)
