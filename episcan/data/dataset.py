"""A study: its genotypes, its trait, what is known of its SNPs and samples, and where it came from."""

import hashlib
import itertools
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from episcan.data.arrays import as_codes, as_texts
from episcan.data.factor import Factor
from episcan.data.genotypes import EVERY, MISSING, Genotypes, Selection, pack_bed, pack_bits
from episcan.data.inheritance import OFF_AUTOSOMES, Inheritance, find_inheritance
from episcan.data.rules import Locus
from episcan.data.sex import Sexes, recorded_sexes
from episcan.data.snp_index import SnpIndex
from episcan.data.snps import Snps, distinguish
from episcan.data.table import Texts
from episcan.data.trait import CASE, CONTROL, UNKNOWN, CaseControl, Quantitative, Trait
from episcan.errors import DataError
from episcan.kernels.packing import Words

MAX_SAMPLES = 16_000_000


def check_sample_count(n_samples: int, where: str) -> None:
    if n_samples > MAX_SAMPLES:
        raise DataError(f"{where} has more than {MAX_SAMPLES:,} samples, which is the limit. Use a part of them.")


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

    @property
    def has_families(self) -> bool:
        """Whether there are family IDs. PLINK 2 writes 0 where there are none."""
        return any(family not in ("", "0") for family in self.family_ids)

    @property
    def sexes(self) -> Sexes:
        return recorded_sexes(self.columns, len(self.ids))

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
    filters: tuple[str, ...] = ()
    """What quality control was asked to leave out, whether or not there was any."""

    def __add__(self, later: "Origin") -> "Origin":
        return Origin(
            self.checksums | later.checksums,
            self.notes + later.notes,
            dict(Counter(self.dropped_samples) + Counter(later.dropped_samples)),
            dict(Counter(self.dropped_snps) + Counter(later.dropped_snps)),
            self.filters + later.filters,
        )


@dataclass(frozen=True, eq=False)
class Dataset:
    genotypes: Genotypes
    snps: Snps
    samples: Samples
    trait: Trait
    """Known for every sample, unless the data was read without requiring a phenotype."""
    origin: Origin = field(default_factory=Origin)
    unnarrowed: "Dataset | None" = None
    """The same samples with every SNP that passed quality control, where options have left some out."""
    includes_x: bool = False
    """Whether a sex chromosome is among the SNPs. Every sample then has a sex, which every test must allow for."""

    @classmethod
    def unphenotyped(cls, genotypes: Genotypes, snps: Snps, samples: Samples, origin: Origin) -> Self:
        return cls(genotypes, snps, samples, CaseControl.unknown(genotypes.n_samples), origin)

    @classmethod
    def from_arrays(
        cls,
        genotypes: ArrayLike,
        status: ArrayLike,
        *,
        snp_ids: ArrayLike | None = None,
        sample_ids: ArrayLike | None = None,
    ) -> Self:
        """A dataset from allele counts [sample, SNP] and a status for each sample (1 or True for cases, else 0).

        A `status` with over ten different values is a quantitative trait, in which -1 is a value like any other.
        Otherwise NaN, -1 and masked entries are missing. Samples without a status and monomorphic SNPs are left out.
        """
        calls = np.asanyarray(genotypes)
        if calls.ndim != 2 or not calls.size:
            raise DataError(f"The genotypes have shape {calls.shape}. Give an array of samples by SNPs.")
        n_samples, n_snps = calls.shape
        names = [f"snp{at}" for at in range(1, n_snps + 1)] if snp_ids is None else as_texts(snp_ids, n_snps, "SNP IDs")
        samples = Samples.anonymous(n_samples)
        if sample_ids is not None:
            samples = replace(samples, ids=np.array(as_texts(sample_ids, n_samples, "sample IDs"), object))
        return cls._from_calls(calls, status, Snps.named(distinguish(names)), samples, samples.sexes)

    @classmethod
    def from_pandas_plink(cls, genotypes: Any, status: ArrayLike | None = None, *, ref: str = "a1") -> Self:
        """A dataset from the array of `pandas_plink.read_plink1_bin`, called with the same `ref`.

        Unless `status` is given, it is the .fam's phenotype: 2 for cases and 1 for controls. X, Y and MT are left out.
        """
        if ref not in ("a0", "a1"):
            raise DataError(f"ref is {ref!r}. Give 'a0' or 'a1', as to read_plink1_bin.")
        calls = genotypes.transpose("sample", "variant")

        def column(name: str) -> Texts:
            return np.array([str(value) for value in calls[name].values], object)

        if status is None:
            traits = [trait.removesuffix(".0") for trait in column("trait")]
            if unusual := set(traits) - {"1", "2", "0", "-9", "NA", "nan"}:
                raise DataError(f"The .fam's phenotype holds {min(unusual)!r}, not 1 and 2. Give `status`.")
            status = [{"1": CONTROL, "2": CASE}.get(trait, UNKNOWN) for trait in traits]
        alleles = column(ref), column("a0" if ref == "a1" else "a1")
        snps = Snps.from_map(column("snp"), column("chrom"), calls["pos"].values, *alleles)
        samples = Samples(column("fid"), column("iid"))
        sexes = recorded_sexes({"sex": np.where(column("gender") == "0", "", column("gender"))}, len(samples.ids))
        dataset = cls._from_calls(calls.data, status, snps, samples, sexes)
        return dataset.without_snps({"with a negative position": dataset.snps.positions < 0})

    @classmethod
    def _from_calls(cls, calls: Any, status: ArrayLike, snps: Snps, samples: Samples, sexes: Sexes) -> Self:
        n_samples, n_snps = calls.shape
        check_sample_count(n_samples, "The array")
        if np.shape(status) != (n_samples,):
            raise DataError(
                f"The status has shape {np.shape(status)}, and the genotypes have {n_samples:,} rows. "
                "Give one status and one row for each sample."
            )
        trait = _as_trait(status)
        rows = np.empty((n_snps, -(-n_samples // 4)), np.uint8)
        step = max(1, (1 << 23) // n_samples)
        for start in range(0, n_snps, step):
            codes = as_codes(calls[:, start : start + step], 2, MISSING, "genotypes", "allele counts 0, 1 or 2", start)
            rows[start : start + step] = pack_bed(codes.T)
        dataset = cls(Genotypes.from_bed(rows, n_snps, n_samples), snps, samples, trait)
        kinds, notes = find_inheritance(dataset.genotypes, snps, sexes, may_assume_human=True)
        dataset = dataset.noting(Origin(notes=tuple(notes))).without_samples({"without a phenotype": ~trait.known})
        dataset.require_trait()
        monomorphic = is_monomorphic(dataset.counts.sum(axis=1))
        return dataset.without_snps({OFF_AUTOSOMES: kinds != Inheritance.AUTOSOMAL, "monomorphic": monomorphic})

    @property
    def n_snps(self) -> int:
        return self.genotypes.n_snps

    @property
    def n_samples(self) -> int:
        return len(self.trait.values)

    @cached_property
    def index(self) -> SnpIndex:
        return SnpIndex(self.snps)

    @cached_property
    def counts(self) -> NDArray[np.int32]:
        """Counts [SNP, group of the trait, genotype code]."""
        return self.genotypes.count(self.trait.groups)

    @cached_property
    def levels(self) -> NDArray[np.int8]:
        """How many genotypes each SNP has: 3, or 2 as in inbred lines and for most rare alleles."""
        return np.maximum(np.count_nonzero(self.counts[:, :, :MISSING].any(1), axis=1), 2).astype(np.int8)

    def common_snps(self, most: int) -> NDArray[np.int64]:
        """Up to `most` SNPs from all over the genome: of each of so many stretches, the one that varies most."""
        calls = self.counts.sum(1)[:, :MISSING]
        spread, ends = calls.sum(1) - calls.max(1), np.linspace(0, self.n_snps, min(most, self.n_snps) + 1).astype(int)
        return np.array([start + spread[start:stop].argmax() for start, stop in itertools.pairwise(ends.tolist())])

    def in_whole(self, snps: NDArray[np.int64]) -> NDArray[np.int64]:
        """The indices that some SNPs have in `whole`."""
        if self.unnarrowed is None:
            return snps
        rows = self.unnarrowed.genotypes.rows
        ascending = np.argsort(rows, kind="stable")
        return ascending[np.searchsorted(rows, self.genotypes.rows[snps], sorter=ascending)]

    def genotype_names(self, snp: int) -> list[str]:
        """What to call 0, 1 and 2 copies of a SNP's counted allele."""
        locus = Locus(self.snps.ids[snp], self.snps.counted_alleles[snp], self.snps.other_alleles[snp])
        return list(map(locus.genotype, range(MISSING)))

    def factor(self, snp: int) -> Factor:
        """A SNP as a factor whose levels are the genotype codes, so that a missing call is a level too."""
        return Factor(self.snps.ids[snp], [*self.genotype_names(snp), "missing"], self.genotypes.codes([snp])[0])

    @property
    def status(self) -> NDArray[np.int8]:
        """CASE, CONTROL or UNKNOWN for each sample. This is for the methods that take no other kind of trait."""
        if not isinstance(self.trait, CaseControl):
            raise DataError("This analysis needs cases and controls. Choose a phenotype with two groups.")
        return self.trait.values

    @property
    def classes(self) -> NDArray[np.bool_]:
        """Flags [class, sample] for the controls and the cases."""
        return CaseControl(self.status).groups

    @property
    def n_cases(self) -> int:
        return int(np.count_nonzero(self.status == CASE))

    @property
    def n_controls(self) -> int:
        return int(np.count_nonzero(self.status == CONTROL))

    @cached_property
    def everyone(self) -> Words:
        """A packed flag for each sample."""
        return pack_bits(np.ones(self.n_samples, bool))

    @property
    def whole(self) -> "Dataset":
        """With every SNP that passed quality control, also those that are left out of the analysis."""
        return self.unnarrowed or self

    def require_trait(self) -> None:
        if not (self.trait.known.all() and self.trait.varies):
            raise DataError(
                f"There are {self.trait.describe()} among {self.n_samples:,} samples. "
                "Give a phenotype that varies, and that every sample has."
            )

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the genotypes and trait in use, whatever file and filters they came through."""
        digest = hashlib.sha256(self.trait.values.tobytes())
        for block in self.genotypes.blocks():
            digest.update(self.genotypes.planes(block).data)
        return digest.hexdigest()

    def select(self, snps: Selection = EVERY, samples: NDArray[np.bool_] | None = None) -> Self:
        """Some SNPs and the samples flagged in `samples`, as if the rest had never been read."""
        chosen: Any = EVERY if samples is None else samples
        whole = self.unnarrowed
        selected = replace(
            self,
            genotypes=self.genotypes.select(snps, samples),
            snps=self.snps.select(snps),
            samples=self.samples.select(chosen),
            trait=self.trait.select(chosen),
            unnarrowed=whole.select(samples=samples) if whole and samples is not None else whole,
        )
        if samples is None and "counts" in vars(self):
            vars(selected)["counts"] = self.counts[snps]
        return selected

    def updated(
        self,
        *,
        samples: Samples | None = None,
        origin: Origin | None = None,
        unnarrowed: "Dataset | None" = None,
        trait: Trait | None = None,
    ) -> Self:
        """A copy with some of its descriptions replaced. It keeps the genotype counts, which take a pass to make.

        A new `trait` must therefore have the groups of the old one.
        """
        if trait and self.unnarrowed:
            unnarrowed = self.unnarrowed.updated(trait=trait)
        changed = replace(
            self,
            trait=trait or self.trait,
            samples=samples or self.samples,
            origin=origin or self.origin,
            unnarrowed=unnarrowed or self.unnarrowed,
        )
        if "counts" in vars(self):
            vars(changed)["counts"] = self.counts
        return changed

    def noting(self, origin: Origin) -> Self:
        """The same data, with `origin` added to the account of where it came from."""
        return self.updated(origin=self.origin + origin)

    def without_snps(self, reasons: dict[str, NDArray[np.bool_]]) -> Self:
        """Leave out the SNPs flagged for any reason, and record each under the first that applies."""
        kept, dropped = _tally(reasons, self.n_snps)
        return self.select(kept).noting(Origin(dropped_snps=dropped)) if dropped else self

    def without_samples(self, reasons: dict[str, NDArray[np.bool_]]) -> Self:
        """Leave out the samples flagged for any reason, and record each under the first that applies."""
        kept, dropped = _tally(reasons, self.n_samples)
        return self.select(samples=kept).noting(Origin(dropped_samples=dropped)) if dropped else self


def _as_trait(values: ArrayLike) -> Trait:
    """Measurements if there are many different values, and otherwise cases and controls."""
    numbers = np.ma.asanyarray(values)
    if (
        numbers.dtype.kind in "iuf"
        and len(np.unique(np.ma.masked_invalid(numbers).compressed())) >= Quantitative.FEWEST_VALUES
    ):
        measured = numbers.astype(np.float64).filled(np.nan)
        if np.isinf(measured).any():
            raise DataError("The trait has an infinite value. Write NaN if it is missing.")
        return Quantitative(measured)
    return CaseControl(as_codes(values, CASE, UNKNOWN, "status", "1 for cases, 0 for controls"))


def is_monomorphic(counts: NDArray[Any]) -> NDArray[np.bool_]:
    """Flag the rows of counts [SNP, genotype code] in which all calls are alike."""
    return np.asarray(np.count_nonzero(counts[:, :MISSING], axis=1) < 2)


def _tally(reasons: dict[str, NDArray[np.bool_]], size: int) -> tuple[NDArray[np.bool_], dict[str, int]]:
    kept, dropped = np.ones(size, bool), {}
    for reason, flags in reasons.items():
        if count := int(np.count_nonzero(flags & kept)):
            dropped[reason] = count
            kept &= ~flags
    return kept, dropped
