"""A case/control study: genotypes, what is known of its SNPs and samples, and where it came from."""

import hashlib
import re
from collections import Counter
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from episcan.data.arrays import as_codes, as_texts
from episcan.data.chromosomes import OFF_AUTOSOMES, off_autosomes
from episcan.data.genotypes import EVERY, MISSING, Genotypes, Selection, pack_bed, pack_bits
from episcan.errors import DataError
from episcan.kernels.packing import Words

CONTROL, CASE, UNKNOWN = 0, 1, -1
MAX_SAMPLES = 16_000_000

Texts = NDArray[np.object_]
"""An array of `str`, in which the empty string means "not known"."""

_DISTINCTION = re.compile(r"(@[^@]*:-?\d+)?(#\d+)?$")


def check_sample_count(n_samples: int, where: str) -> None:
    if n_samples > MAX_SAMPLES:
        raise DataError(f"{where} has more than {MAX_SAMPLES:,} samples, which is the limit. Use a part of them.")


def distinguish(names: list[str]) -> list[str]:
    """`names` made unique: the second `a` becomes `a#2`."""
    taken = set(names)
    if len(taken) == len(names):
        return names
    uses: Counter[str] = Counter()
    unique = []
    for name in names:
        uses[name] += 1
        while uses[name] > 1 and f"{name}#{uses[name]}" in taken:
            uses[name] += 1
        unique.append(f"{name}#{uses[name]}" if uses[name] > 1 else name)
    return unique


def original_name(name: str) -> str:
    """A SNP's ID as its file has it, without what was added to tell repeated IDs apart."""
    return _DISTINCTION.sub("", name) if "@" in name or "#" in name else name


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

    @classmethod
    def from_map(cls, ids: Texts, chromosomes: Texts, positions: NDArray[Any], counted: Texts, other: Texts) -> Self:
        """SNPs as PLINK lists them. Repeated IDs become `id@chromosome:position`, which other cohorts will share."""
        names, positions = ids.tolist(), positions.astype(np.int64)
        if len(set(names)) < len(names):
            uses = Counter(names)
            places = zip(names, chromosomes.tolist(), positions.tolist(), strict=True)
            names = distinguish([name if uses[name] == 1 else f"{name}@{on}:{at}" for name, on, at in places])
        counted, other = (np.where((alleles == "0") | (alleles == "."), "", alleles) for alleles in (counted, other))
        return cls(np.array(names, object), chromosomes.copy(), positions, counted, other)

    @cached_property
    def index(self) -> dict[str, int]:
        """Each ID's place."""
        return {name: snp for snp, name in enumerate(self.ids.tolist())}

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

    def __add__(self, later: "Origin") -> "Origin":
        return Origin(
            self.checksums | later.checksums,
            self.notes + later.notes,
            dict(Counter(self.dropped_samples) + Counter(later.dropped_samples)),
            dict(Counter(self.dropped_snps) + Counter(later.dropped_snps)),
        )


@dataclass(frozen=True, eq=False)
class Dataset:
    genotypes: Genotypes
    snps: Snps
    samples: Samples
    status: NDArray[np.int8]
    """CASE or CONTROL for each sample; UNKNOWN only in data that was read without requiring a phenotype."""
    origin: Origin = field(default_factory=Origin)
    unnarrowed: "Dataset | None" = None
    """The same samples with every SNP that passed quality control, where options have left some out."""

    @classmethod
    def unphenotyped(cls, genotypes: Genotypes, snps: Snps, samples: Samples, origin: Origin) -> Self:
        return cls(genotypes, snps, samples, np.full(genotypes.n_samples, UNKNOWN, np.int8), origin)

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

        NaN, -1 and masked entries are missing. Samples without a status and monomorphic SNPs are left out.
        """
        calls = np.asanyarray(genotypes)
        if calls.ndim != 2 or not calls.size:
            raise DataError(f"The genotypes have shape {calls.shape}. Give an array of samples by SNPs.")
        n_samples, n_snps = calls.shape
        names = [f"snp{at}" for at in range(1, n_snps + 1)] if snp_ids is None else as_texts(snp_ids, n_snps, "SNP IDs")
        samples = Samples.anonymous(n_samples)
        if sample_ids is not None:
            samples = replace(samples, ids=np.array(as_texts(sample_ids, n_samples, "sample IDs"), object))
        return cls._from_calls(calls, status, Snps.named(distinguish(names)), samples)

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
        return cls._from_calls(calls.data, status, snps, Samples(column("fid"), column("iid")))

    @classmethod
    def _from_calls(cls, calls: Any, status: ArrayLike, snps: Snps, samples: Samples) -> Self:
        n_samples, n_snps = calls.shape
        check_sample_count(n_samples, "The array")
        if np.shape(status) != (n_samples,):
            raise DataError(
                f"The status has shape {np.shape(status)}, and the genotypes have {n_samples:,} rows. "
                "Give one status and one row for each sample."
            )
        classes = as_codes(status, CASE, UNKNOWN, "status", "1 for cases, 0 for controls")
        rows = np.empty((n_snps, -(-n_samples // 4)), np.uint8)
        step = max(1, (1 << 23) // n_samples)
        for start in range(0, n_snps, step):
            codes = as_codes(calls[:, start : start + step], 2, MISSING, "genotypes", "allele counts 0, 1 or 2", start)
            rows[start : start + step] = pack_bed(codes.T)
        dataset = cls(Genotypes.from_bed(rows, n_snps, n_samples), snps, samples, classes)
        dataset = dataset.without_samples({"without a phenotype": classes == UNKNOWN})
        if not (dataset.n_cases and dataset.n_controls):
            raise DataError(f"There are {dataset.n_cases:,} cases and {dataset.n_controls:,} controls. Give both.")
        monomorphic = is_monomorphic(dataset.counts.sum(axis=1))
        return dataset.without_snps({OFF_AUTOSOMES: off_autosomes(snps.chromosomes), "monomorphic": monomorphic})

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

    @property
    def tables(self) -> NDArray[np.int32]:
        """Each SNP's counts [SNP, genotype, class], without the missing calls."""
        return np.ascontiguousarray(self.counts[:, :, :MISSING].transpose(0, 2, 1))

    @cached_property
    def everyone(self) -> Words:
        """A packed flag for each sample."""
        return pack_bits(np.ones(self.n_samples, bool))

    @property
    def whole(self) -> "Dataset":
        """With every SNP that passed quality control, also those that are left out of the analysis."""
        return self.unnarrowed or self

    def require_two_classes(self) -> None:
        if (self.status == UNKNOWN).any() or not self.n_cases or not self.n_controls:
            raise DataError("The analysis needs cases and controls, and a status for every sample.")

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
        selected = replace(
            self,
            genotypes=self.genotypes.select(snps, samples),
            snps=self.snps.select(snps),
            samples=self.samples.select(chosen),
            status=self.status[chosen],
            unnarrowed=whole.select(samples=samples) if whole and samples is not None else whole,
        )
        if samples is None and "counts" in vars(self):
            vars(selected)["counts"] = self.counts[snps]
        return selected

    def updated(
        self, *, samples: Samples | None = None, origin: Origin | None = None, unnarrowed: "Dataset | None" = None
    ) -> Self:
        """The same genotypes and status, with their counts if those are known, otherwise described."""
        changed = replace(
            self,
            samples=samples or self.samples,
            origin=origin or self.origin,
            unnarrowed=unnarrowed or self.unnarrowed,
        )
        if "counts" in vars(self):
            vars(changed)["counts"] = self.counts
        return changed

    def noting(self, origin: Origin) -> Self:
        """The same data, with more in its record."""
        return self.updated(origin=self.origin + origin)

    def without_snps(self, reasons: dict[str, NDArray[np.bool_]]) -> Self:
        """Leave out the SNPs flagged for any reason, and record each under the first that applies."""
        kept, dropped = _tally(reasons, self.n_snps)
        return self.select(kept).noting(Origin(dropped_snps=dropped)) if dropped else self

    def without_samples(self, reasons: dict[str, NDArray[np.bool_]]) -> Self:
        """Leave out the samples flagged for any reason, and record each under the first that applies."""
        kept, dropped = _tally(reasons, self.n_samples)
        return self.select(samples=kept).noting(Origin(dropped_samples=dropped)) if dropped else self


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
