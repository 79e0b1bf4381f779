"""What a simulated study should look like."""

from dataclasses import dataclass
from typing import NamedTuple

from episcan.checks import check_choice
from episcan.errors import UsageError
from episcan.simulate.published import BREAST_CANCER
from episcan.wording import counted, option

DEFAULT_H2, DEFAULT_MAF, DEFAULT_SNPS, DEFAULT_CASES = 0.1, 0.4, 1000, 1000
MOST_SNPS, MOST_INTERACTIONS, LONGEST_BLOCK = 100_000_000, 1000, 1000
DEFAULT_FST, DEFAULT_FAMILY_SIZE, DEFAULT_EXPOSED, DEFAULT_VARIANCE = 0.05, 2, 0.3, 0.05
EXPOSURES = BINARY, CONTINUOUS = "binary", "continuous"
FEWEST_SAMPLES = 11
"""With fewer measurements, a written study would not be read back as quantitative."""

MODELS = (
    *("xor", "box", "mod", "velez", "hybrid", "multiplicative", "interaction", "threshold"),
    *("pure", "boolean", "exposure", "table", "breast-cancer", "frequencies", "null"),
)

_ODDS_MODELS = ("multiplicative", "interaction", "threshold", "exposure")
_TAKEN_BY = {
    "odds_ratio": _ODDS_MODELS,
    "rule": ("boolean",),
    "label_noise": ("boolean",),
    "order": ("pure", "boolean"),
    "table": ("table",),
    "frequencies": ("frequencies",),
}
_CASE_CONTROL_ONLY = ("cases", "controls", "prevalence", "odds_ratio", "label_noise")
_NUMBERED = ("velez", "pure", "boolean", "table")
_NEEDS = {
    "fst": ("ancestries",),
    "ancestry_variance": ("ancestries",),
    "family_size": ("relatives",),
    "exposed": ("exposure",),
    "exposure_variance": ("exposure",),
    "exposure_ancestry_r2": ("exposure", "ancestries"),
}

Counts = tuple[float, float, float]


@dataclass(frozen=True)
class SnpCounts:
    snp: str
    counted_allele: str
    other_allele: str
    controls: Counts
    """How many, or what share, have 0, 1 and 2 copies of the counted allele."""
    cases: Counts


Frequencies = tuple[SnpCounts, ...]


class GametesModel(NamedTuple):
    penetrances: tuple[float, ...]
    mafs: tuple[float, ...]
    """In the order of the table, in which the last SNP's genotype changes fastest."""


@dataclass(frozen=True)
class GametesFile:
    models: tuple[GametesModel, ...]


_BREAST_CANCER: Frequencies = tuple(SnpCounts(snp, *row) for snp, row in BREAST_CANCER.items())


def _own_sizes(frequencies: Frequencies) -> tuple[int, int]:
    """The numbers of controls and cases that were counted; the default if the figures are shares."""
    if any(count % 1 for snp in frequencies for count in snp.controls + snp.cases):
        return DEFAULT_CASES, DEFAULT_CASES
    return int(max(sum(snp.controls) for snp in frequencies)), int(max(sum(snp.cases) for snp in frequencies))


def family_of(model: str) -> str:
    """A model's name without its number."""
    family, colon, number = model.strip().lower().partition(":")
    if family not in MODELS or (colon and not (family in _NUMBERED and number.isdecimal() and len(number) < 9)):
        choices = ", ".join([*MODELS, *(f"{name}:K" for name in _NUMBERED)])
        raise UsageError(f"There is no model {model!r}. Choose from {choices}.")
    return family


def takes(model: str, name: str) -> bool:
    """Whether a field of `StudyDesign` applies to a model."""
    return family_of(model) in _TAKEN_BY.get(name, MODELS)


@dataclass(frozen=True)
class StudyDesign:
    """A genetic model and the study drawn from it. None leaves a choice to the model."""

    model: str
    h2: float | None = None
    """The heritability of each interaction: for a quantitative trait, the share of its variance."""
    maf: float | None = None
    """The minor allele frequency of the causal SNPs."""
    prevalence: float | None = None
    snps: int | None = None
    cases: int | None = None
    controls: int | None = None
    """As many as the cases, unless given."""
    samples: int | None = None
    """In place of cases and controls, the number of people in whom a quantitative trait is measured."""
    interactions: int | None = None
    order: int | None = None
    """The SNPs in a `pure` or random `boolean` model."""
    odds_ratio: float | None = None
    """1 + theta of the odds models, in place of `h2`."""
    rule: str | None = None
    """The rule of a `boolean` model, as in "A dominant AND B = 1 OR C recessive"."""
    label_noise: float | None = None
    """The chance that a person's status contradicts the rule."""
    table: tuple[float, ...] | GametesFile | None = None
    """Penetrances for the model `table`, the last SNP's genotype changing fastest; or models for `table:K`."""
    frequencies: Frequencies | None = None
    """Genotype counts for the model `frequencies`."""
    noise_maf: tuple[float, float] = (0.05, 0.5)
    missing: float = 0.0
    error: float = 0.0
    ld_block: int = 1
    """SNPs in an LD block."""
    ld_r2: float = 0.8
    """Between neighbours in a block."""
    tag_r2: float = 1.0
    """Between each causal SNP and the typed SNP that stands for it. Below 1, the causal SNP is not in the study."""
    ancestries: int | None = None
    """Populations of equal size, which differ in allele frequencies and in the trait."""
    fst: float | None = None
    ancestry_variance: float | None = None
    """The share of the trait's variance, or of the liability's, that lies between the ancestries."""
    relatives: float | None = None
    """The share of the samples that have siblings in the study."""
    family_size: int | None = None
    polygenic: float | None = None
    """The share of that variance which the small additive effects of other SNPs explain."""
    exposure: str | None = None
    """One of EXPOSURES. The model `exposure` makes it binary unless it is given."""
    exposed: float | None = None
    """The share of the population that has a binary exposure."""
    exposure_variance: float | None = None
    """The share of that variance which the exposure explains by itself."""
    exposure_ancestry_r2: float | None = None
    """How much of a continuous exposure, or of the liability to a binary one, ancestry explains."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "model", self.model.strip().lower())
        if self.table is not None and not isinstance(self.table, GametesFile):
            object.__setattr__(self, "table", tuple(map(float, self.table)))
        if self.family == "exposure" and self.exposure is None:
            object.__setattr__(self, "exposure", BINARY)
        if self.is_quantitative:
            self._check_quantitative()
        for name, models in _TAKEN_BY.items():
            if getattr(self, name) is not None and self.family not in models:
                raise UsageError(f"{option(name)} does not apply to {self.model}, only to {', '.join(models)}.")
        if self.family in ("table", "frequencies") and getattr(self, self.family) is None:
            raise UsageError(f"The model {self.family} needs {option(self.family)}.")
        for name in ("odds_ratio", "label_noise"):
            if getattr(self, name) is not None and self.h2 is not None:
                raise UsageError(
                    f"{option(name)} and {option('h2')} both set the size of the effect. Give one of them."
                )
        self._check_ranges()
        self._check_table_number()
        self._check_population()

    def _check_table_number(self) -> None:
        count = len(self.table.models) if isinstance(self.table, GametesFile) else 1
        if self.family == "table" and self.number is not None and not 1 <= self.number <= count:
            raise UsageError(f"There is no {self.model}: {option('table')} holds {counted(count, 'model')}.")

    def _check_population(self) -> None:
        for name, needed in _NEEDS.items():
            if getattr(self, name) is not None and any(getattr(self, other) is None for other in needed):
                raise UsageError(f"{option(name)} needs {' and '.join(map(option, needed))}.")
        if self.exposure is not None:
            check_choice("exposure", self.exposure, EXPOSURES)
        if self.exposure == CONTINUOUS and self.exposed is not None:
            raise UsageError(f"{option('exposed')} is for a binary exposure. Leave it out.")
        if self.counts is not None and self.is_structured:
            raise UsageError(
                f"{self.model} has fixed genotype counts, so it takes no ancestries, relatives, polygenic background "
                "or exposure. Choose another model."
            )
        if sum(self.variances) >= 1:
            raise UsageError(
                f"{option('polygenic')}, {option('ancestry_variance')} and {option('exposure_variance')} add up to "
                f"{sum(self.variances):g}, which leaves no variance for noise. Lower them."
            )

    def _check_quantitative(self) -> None:
        asked = f"{option('samples')} asks for a quantitative trait"
        for name in _CASE_CONTROL_ONLY:
            if getattr(self, name) is not None:
                raise UsageError(f"{asked}, and {option(name)} is for case/control studies. Give one of them.")
        if self.counts is not None:
            raise UsageError(f"{asked}, and {self.model} holds counts of cases and controls. Choose another model.")

    def _check_ranges(self) -> None:
        lowest, highest = self.noise_maf
        limits = {
            "h2": (lambda value: 0 <= value <= 1, "from 0 to 1"),
            "maf": (lambda value: 1e-4 <= value <= 0.5, "from 0.0001 to 0.5"),
            "prevalence": (lambda value: 1e-9 <= value <= 1 - 1e-9, "between 0 and 1"),
            "snps": (lambda value: 1 <= value <= MOST_SNPS, f"from 1 to {MOST_SNPS:,}"),
            "cases": (lambda value: value >= 1, "at least 1"),
            "controls": (lambda value: value >= 1, "at least 1"),
            "samples": (lambda value: value >= FEWEST_SAMPLES, f"at least {FEWEST_SAMPLES}"),
            "interactions": (lambda value: 1 <= value <= MOST_INTERACTIONS, f"from 1 to {MOST_INTERACTIONS:,}"),
            "odds_ratio": (lambda value: 1e-6 <= value <= 1e6, "from 0.000001 to 1,000,000"),
            "label_noise": (lambda value: 0 <= value <= 0.5, "from 0 to 0.5"),
            "noise_maf": (lambda _: 0 < lowest <= highest <= 0.5, "LOW,HIGH with 0 < LOW <= HIGH <= 0.5"),
            "ld_block": (lambda value: 1 <= value <= LONGEST_BLOCK, f"from 1 to {LONGEST_BLOCK:,}"),
            "tag_r2": (lambda value: 0 < value <= 1, "above 0 and at most 1"),
            "ancestries": (lambda value: 1 <= value <= 100, "from 1 to 100"),
            "fst": (lambda value: 0 <= value <= 0.5, "from 0 to 0.5"),
            "relatives": (lambda value: 0 <= value <= 1, "from 0 to 1"),
            "family_size": (lambda value: 2 <= value <= 1000, "from 2 to 1,000"),
            "exposed": (lambda value: 0 < value < 1, "between 0 and 1"),
            **dict.fromkeys(
                (
                    "missing",
                    "error",
                    "ld_r2",
                    "polygenic",
                    "ancestry_variance",
                    "exposure_variance",
                    "exposure_ancestry_r2",
                ),
                (lambda value: 0 <= value < 1, "at least 0 and below 1"),
            ),
        }
        for name, (allows, allowed) in limits.items():
            if (value := getattr(self, name)) is not None and not allows(value):
                raise UsageError(f"{option(name)} must be {allowed}, not {value}.")

    @property
    def family(self) -> str:
        return family_of(self.model)

    @property
    def number(self) -> int | None:
        """The K of velez:K, pure:K, boolean:K or table:K."""
        return int(self.model.partition(":")[2]) if ":" in self.model else None

    @property
    def is_quantitative(self) -> bool:
        return self.samples is not None

    @property
    def gametes(self) -> GametesModel | None:
        """The chosen model of a GAMETES file: the first, unless the model is table:K."""
        return self.table.models[(self.number or 1) - 1] if isinstance(self.table, GametesFile) else None

    @property
    def penetrances(self) -> tuple[float, ...] | None:
        """Those of the model `table`."""
        return (
            self.table.models[(self.number or 1) - 1].penetrances if isinstance(self.table, GametesFile) else self.table
        )

    @property
    def n_ancestries(self) -> int:
        return self.ancestries or 1

    @property
    def has_genetic_structure(self) -> bool:
        """Whether it has ancestries, relatives or a polygenic background."""
        return bool(self.n_ancestries > 1 or self.relatives or self.polygenic)

    @property
    def is_structured(self) -> bool:
        """Whether it has ancestries, relatives, a polygenic background or an exposure."""
        return self.has_genetic_structure or self.exposure is not None

    @property
    def variances(self) -> tuple[float, float, float]:
        """The shares of the variance that the polygenic background, ancestry and the exposure explain."""
        ancestry, exposure = (
            DEFAULT_VARIANCE if share is None else share for share in (self.ancestry_variance, self.exposure_variance)
        )
        return self.polygenic or 0.0, ancestry if self.n_ancestries > 1 else 0.0, exposure if self.exposure else 0.0

    @property
    def plants(self) -> bool:
        """Whether the model has causal SNPs."""
        return self.family not in ("null", "breast-cancer", "frequencies")

    @property
    def counts(self) -> Frequencies | None:
        """The genotype counts of a model that is made from them."""
        return _BREAST_CANCER if self.family == "breast-cancer" else self.frequencies

    @property
    def n_snps(self) -> int:
        return len(self.counts) if self.counts else self.snps or DEFAULT_SNPS

    @property
    def n_samples(self) -> int:
        return self.samples or sum(self.sizes())

    def sizes(self, default: int = DEFAULT_CASES) -> tuple[int, int]:
        """The numbers of controls and of cases, in a case/control study."""
        controls, cases = _own_sizes(self.counts) if self.counts else (default, default)
        return self.controls or self.cases or controls, self.cases or self.controls or cases
