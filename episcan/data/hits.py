"""What a scan, a follow-up or a search found, whether it is still in memory or was read from a file."""

import itertools
import math
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from episcan.data.dataset import Dataset
from episcan.data.fingerprint import Fingerprint
from episcan.data.provenance import Provenance
from episcan.data.snp_index import ABSENT, Place
from episcan.data.snps import NO_POSITION, Snps
from episcan.data.table import Columns, Table
from episcan.defaults import DEFAULT_ALPHA, DEFAULT_STATISTIC
from episcan.errors import DataError
from episcan.kernels.tables import Sets
from episcan.stats import DECIMALS
from episcan.wording import listed

UNITS = {1: "SNPs", 2: "pairs", 3: "triples", 4: "quadruples"}
"""What sets of each order are called. No larger set can be tested."""


@dataclass(frozen=True, kw_only=True)
class Record:
    """How some hits were found. The fields are keys of FILE.json, and one that is not known has its default."""

    alpha: float = DEFAULT_ALPHA
    permutations: int = 0
    """How many permutations the family-wise p values rest on; 0 for Bonferroni's correction."""
    permuted: str = ""
    """What each of those permutations did, in the words of a methods paragraph."""
    fingerprint: Fingerprint = field(default_factory=list)
    """Identifies the cohort in which the hits were found."""

    statistic: str = DEFAULT_STATISTIC
    """What a scan ranked its sets by."""
    tests: int = 0
    """How many sets the threshold corrects for."""
    threshold: float = math.inf
    """The family-wise threshold of the ranked statistic, before any correction for a small sample."""
    lrt_threshold: float = math.inf
    leads: list[str] | None = None
    """The lead SNPs that the verdicts were given; None if no row needed the background."""
    background: dict[str, Any] = field(default_factory=dict)
    """What else was in the background, if it was fitted."""
    calibration: dict[str, Any] = field(default_factory=dict)
    """The test in a fixed sample of unlinked sets: their number, lambda, and minus log10 p at some `ranks`."""
    cut: dict[str, int] = field(default_factory=dict)
    """By verdict, how many sets pass but are not among the rows."""
    unlisted: dict[str, Any] = field(default_factory=dict)
    """The `snps` and `log10p` of the strongest real finding among those sets."""
    covariates: dict[str, Any] = field(default_factory=dict)
    adjust: str = ""
    """For a quantitative trait or an exposure: "auto" if the tests allow for the background, or else "none"."""
    exposure: dict[str, Any] = field(default_factory=dict)
    """The `name` and `categories` of what each SNP was tested against; empty for tests among SNPs."""
    replication: bool = False
    scan: dict[str, Any] | None = None
    """For a follow-up, the version, command, seed, covariates and method of the run that its rows came from."""
    samples_used: dict[str, str] = field(default_factory=dict)
    """For a follow-up, which samples of its genotype file it used."""
    trait_sd: float = 0.0
    """For a follow-up of a quantitative trait, the standard deviation, by which `meta` notices other units."""
    cohorts: list[str] = field(default_factory=list)
    """For a meta-analysis, the names of the results that it joined."""

    method: str = ""
    """The name of a search."""
    options: dict[str, Any] = field(default_factory=dict)
    """The parameters of a search."""
    searched_snps: int = 0
    """How many SNPs a search chose from."""

    def entries(self, *names: str) -> dict[str, Any]:
        """Some fields as FILE.json holds them. A threshold is rounded as scores are, and is None if it is infinite."""
        entries = {name: getattr(self, name) for name in names}
        for name in entries.keys() & {"threshold", "lrt_threshold"}:
            entries[name] = round(entries[name], DECIMALS) if math.isfinite(entries[name]) else None
        return entries


class AdjustedFor(NamedTuple):
    """The arguments that an analysis in memory was adjusted with. A follow-up of the same `data` inherits them."""

    data: Dataset | None = None
    covariates: Mapping[str, ArrayLike] | None = None
    condition: str | Sequence[str] = ()
    pcs: int = 0


@dataclass(frozen=True, eq=False, kw_only=True)
class Hits:
    """Sets of SNPs of any order, each a row of a table, with the record of how they were found."""

    table: Table
    snps: list[tuple[str, ...]]
    """Each row's SNP IDs."""
    record: Record = field(default_factory=Record)
    provenance: Provenance | None = field(default_factory=Provenance)
    """None if it is not known what made the hits, as for a file without its FILE.json."""
    name: str = "the results"
    """What messages call the hits."""
    adjusted_for: AdjustedFor = field(default_factory=AdjustedFor, repr=False)

    def __len__(self) -> int:
        return len(self.snps)

    @property
    def order(self) -> int:
        """How many SNPs a row has; 0 for the rules of a search, whose sizes differ."""
        return len(id_columns(self.table.columns))

    @property
    def exposure(self) -> str:
        """The name of what each SNP was tested against; empty for tests among SNPs."""
        if self.record.exposure:
            return str(self.record.exposure["name"])
        names = dict.fromkeys(self.table.columns["exposure"].tolist()) if "exposure" in self.table.columns else {}
        if len(names) > 1:
            raise DataError(f"The rows of {self.name} have several exposures: {listed(names)}. Give one at a time.")
        return next(iter(names), "")

    @property
    def source_run(self) -> dict[str, Any]:
        """The version, command and seed of the scan or search behind the hits; empty if they are not known."""
        if self.record.scan is not None or self.provenance is None:
            return self.record.scan or {}
        return {name: getattr(self.provenance, name) for name in ("episcan_version", "command", "seed")}

    def locate(self, data: Dataset) -> list[tuple[int, ...]]:
        """Each row's SNPs as indices in `data`, or ABSENT. Hits that share no SNP with it are refused."""
        places = [self._places(number) for number in range(1, self.order + 1)]
        located = [
            tuple(data.index.find(name, places[at][row] if places else None) for at, name in enumerate(names))
            for row, names in enumerate(self.snps)
        ]
        if any(located) and max(map(max, filter(None, located))) == ABSENT:
            raise DataError(
                f"No SNP of {self.name} is in use in the data. It has {listed((row[0] for row in self.snps if row), 3)}"
                f", and the data has {listed(data.snps.ids, 3)}. Check the IDs and the filters."
            )
        return located

    def _places(self, number: int) -> list[Place | None]:
        """Where the table says that SNP `number` of each row lies."""
        chromosomes, positions = (self.table.columns.get(f"{kind}{number}") for kind in ("chr", "pos"))
        if chromosomes is None or positions is None:
            return [None] * len(self)
        places = zip(chromosomes.tolist(), positions.tolist(), strict=True)
        return [(str(on), int(at)) if on and math.isfinite(at) else None for on, at in places]


def id_columns(names: Container[str]) -> list[str]:
    """As many of the columns snp1, snp2, ... as stand in `names`."""
    return list(itertools.takewhile(names.__contains__, (f"snp{number}" for number in itertools.count(1))))


def ids_by_row(columns: Columns) -> list[tuple[str, ...]]:
    return list(zip(*(columns[name].tolist() for name in id_columns(columns)), strict=True))


def snp_columns(snps: Snps, members: Sets, number: int) -> Columns:
    """The ID, chromosome and position of SNP `number` of some sets. Its indices `members` may be ABSENT."""
    is_absent, positions = members == ABSENT, snps.positions[members]
    return {
        f"snp{number}": snps.ids[members],
        f"chr{number}": np.where(is_absent, "", snps.chromosomes[members]),
        f"pos{number}": np.where(is_absent | (positions == NO_POSITION), np.nan, positions),
    }
