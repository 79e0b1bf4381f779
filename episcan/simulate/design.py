"""What a simulated study should look like."""

from dataclasses import dataclass

from episcan.errors import UsageError
from episcan.simulate.published import BREAST_CANCER
from episcan.wording import option

DEFAULT_H2, DEFAULT_MAF, DEFAULT_SNPS, DEFAULT_CASES = 0.1, 0.4, 1000, 1000
MOST_SNPS, MOST_INTERACTIONS, LONGEST_BLOCK = 100_000_000, 1000, 1000
FEWEST_SAMPLES = 11
"""With fewer measurements, a written study would not be read back as quantitative."""

MODELS = (
    *("xor", "box", "mod", "velez", "hybrid", "multiplicative", "interaction", "threshold"),
    *("pure", "boolean", "table", "breast-cancer", "frequencies", "null"),
)

_ODDS_MODELS = ("multiplicative", "interaction", "threshold")
_TAKEN_BY = {
    "odds_ratio": _ODDS_MODELS,
    "rule": ("boolean",),
    "label_noise": ("boolean",),
    "order": ("pure", "boolean"),
    "table": ("table",),
    "frequencies": ("frequencies",),
}
_CASE_CONTROL_ONLY = ("cases", "controls", "prevalence", "odds_ratio", "label_noise")
_NUMBERED = ("velez", "pure", "boolean")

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
        raise UsageError(f"There is no model {model!r}. Choose from {', '.join(MODELS)}, velez:K, pure:K, boolean:K.")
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
    table: tuple[float, ...] | None = None
    """Penetrances for the model `table`, the last SNP's genotype changing fastest."""
    frequencies: Frequencies | None = None
    """Genotype counts for the model `frequencies`."""
    noise_maf: tuple[float, float] = (0.05, 0.5)
    missing: float = 0.0
    error: float = 0.0
    ld_block: int = 1
    """SNPs in an LD block."""
    ld_r2: float = 0.8
    """Between neighbours in a block."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "model", self.model.strip().lower())
        if self.table is not None:
            object.__setattr__(self, "table", tuple(map(float, self.table)))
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
            "missing": (lambda value: 0 <= value < 1, "at least 0 and below 1"),
            "error": (lambda value: 0 <= value < 1, "at least 0 and below 1"),
            "ld_block": (lambda value: 1 <= value <= LONGEST_BLOCK, f"from 1 to {LONGEST_BLOCK:,}"),
            "ld_r2": (lambda value: 0 <= value < 1, "at least 0 and below 1"),
        }
        for name, (allows, allowed) in limits.items():
            if (value := getattr(self, name)) is not None and not allows(value):
                raise UsageError(f"{option(name)} must be {allowed}, not {value}.")

    @property
    def family(self) -> str:
        return family_of(self.model)

    @property
    def number(self) -> int | None:
        """The K of velez:K, pure:K or boolean:K."""
        return int(self.model.partition(":")[2]) if ":" in self.model else None

    @property
    def is_quantitative(self) -> bool:
        return self.samples is not None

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
