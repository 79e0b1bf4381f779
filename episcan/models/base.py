"""What a trait model offers. The scan, its permutations, follow-up and the report know no more of a trait than this."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from episcan.data.dataset import Dataset
from episcan.data.factor import Factor
from episcan.data.table import Columns
from episcan.engine.resources import Footprint
from episcan.engine.runner import Runner
from episcan.engine.space import Tile
from episcan.kernels.packing import Integers
from episcan.kernels.tables import Sets
from episcan.models.design import ScanDesign
from episcan.models.statistics import LRT, Statistic
from episcan.stats import Floats, allele_r2

Floors = Callable[[], NDArray[np.float32]]
"""The scores that a set must be able to reach. They rise as candidates are scored, so a screen keeps asking."""


class SetTests(ABC):
    """The tests of some SNP sets, an entry for each. A value is worked out when it is first asked for."""

    sets: Sets
    statistic: Statistic
    levels: NDArray[np.int8]
    """How many genotypes each SNP of `sets` has in the study."""

    def full_df(self, statistic: Statistic) -> Integers:
        """The degrees of freedom of a statistic if every cell that the SNPs' genotypes can form is occupied."""
        return statistic.df(self.levels)

    @cached_property
    def scores(self) -> Floats:
        """The values of the statistic that the sets are ranked by."""
        return self.score(self.statistic)

    @property
    def unadjusted(self) -> "SetTests":
        """The tests of the same samples without the model's terms."""
        return self

    @property
    def rough(self) -> Self:
        """The same tests, with an `lrt` that is only good enough for its distribution if that is quicker."""
        return self

    @property
    @abstractmethod
    def n(self) -> Integers:
        """The number of samples that are called at all the set's SNPs."""

    @property
    @abstractmethod
    def lrt(self) -> Floats:
        """The likelihood-ratio statistic of the set's highest-order interaction."""

    @property
    @abstractmethod
    def df(self) -> Integers:
        """The degrees of freedom that the occupied genotype cells leave to `lrt`."""

    @abstractmethod
    def score(self, statistic: Statistic) -> Floats:
        """Any statistic, rounded as it is printed."""

    @abstractmethod
    def cutoffs(self, statistic: Statistic, chi2: Floats) -> Floats:
        """Each set's critical value, from the chi-square value at its `full_df`. It is never below that value."""

    @abstractmethod
    def log10p(self, statistic: Statistic, values: Floats, df: Integers) -> Floats:
        """Minus log10 p of some values of a statistic with `df` degrees of freedom."""

    @abstractmethod
    def cell_means(self) -> Floats:
        """For each [set, cell], the trait's estimate on the model's scale times its weight, and that weight."""

    @abstractmethod
    def pair_counts(self, first: int, second: int) -> Floats:
        """Counts [set, genotype, genotype, group of the trait] for the SNPs at two positions of each set."""

    @abstractmethod
    def take(self, rows: NDArray[Any]) -> Self:
        """The tests of some of the sets."""

    def lrt_reaches(self, threshold: float) -> NDArray[np.bool_]:
        """Flags for `lrt >= threshold`. A model may know of a way round most of the fits."""
        return self.lrt >= threshold

    def largest_r2(self) -> Floats:
        """The largest squared correlation between the allele counts of two SNPs of a set; NaN for a single SNP."""
        pairs = itertools.combinations(range(self.sets.shape[1]), 2)
        return np.fmax.reduce(
            [np.full(len(self.sets), np.nan), *(allele_r2(self.pair_counts(*p).sum(3)) for p in pairs)]
        )


class ScanScreen(Protocol):
    @property
    def tile_shape(self) -> tuple[int, int]: ...

    def candidates(self, tile: Tile, floors: Floors) -> Iterator[Sets]:
        """Batches of a tile's sets, which include every set that reaches the floors."""


class NullScreen(Protocol):
    @property
    def tile_shape(self) -> tuple[int, int]: ...

    @property
    def batch_size(self) -> int:
        """How many permutations go through a tile together."""

    def candidates(self, tile: Tile, batch: range, traits: Any, floors: Floors, /) -> Iterator[tuple[Sets, Integers]]:
        """Batches of a tile's sets, each with the row of the resampled `traits` under which it may reach the floor."""


class Screening(Protocol):
    """How a model screens the sets of one scan by upper bounds, and what that costs."""

    def for_scan(self, runner: Runner) -> ScanScreen: ...

    def for_permutations(self, permutations: int, runner: Runner) -> NullScreen: ...

    def floors(self, scores: Any) -> NDArray[np.float32]:
        """Exact scores as floors for a screen, lowered by all that its arithmetic can lose."""

    def expected_seconds(self, permutations: int) -> float:
        """A rough figure for the scan and so many permutations of it, on one core."""

    def scan_footprint(self) -> Footprint: ...

    def null_footprint(self, permutations: int) -> Footprint: ...


class EffectScale(NamedTuple):
    """The scale on which a model states an effect."""

    column: str
    label: str
    no_effect: float
    reverse: Callable[[Floats], Floats]
    """Restates an effect for the other allele."""
    of_beta: Callable[[Floats], Floats]
    """The effect that a coefficient of the model stands for."""


class Residuals(NamedTuple):
    scores: Floats
    """For each sample, the derivative of its log-likelihood with respect to its predictor."""
    weights: Floats
    """The variance of each score."""
    deviance: float


class Polygenic(NamedTuple):
    heritability: float
    prediction: Floats
    rest: "TraitModel"
    """The model of the trait less the prediction."""


class CellGrid(NamedTuple):
    """The genotype cells of one set, as a figure shows them."""

    values: list[str]
    """The trait in each cell; empty for a cell without samples."""
    sizes: list[str]
    shades: Floats
    """From -1 for a cell far below the whole study to 1 for one far above it."""
    legend: str


@dataclass(frozen=True, eq=False)
class TraitModel(ABC):
    """A trait with the terms that every test is adjusted for, fitted once."""

    data: Dataset
    terms: Floats
    """The covariates [term, sample], without the intercept."""

    description: ClassVar[str]
    """The model and its test in the words of a methods paragraph, with {df} for the degrees of freedom."""
    effect: ClassVar[EffectScale]
    kind: ClassVar[str]
    """The kind of trait, as a message names it."""
    n_groups: ClassVar[int]
    """How many `Trait.groups` such a trait has."""
    grid_title: ClassVar[str]
    grid_caption: ClassVar[str]
    is_measured: ClassVar[bool] = False
    """Whether the trait has a scale of its own. Such a model must offer `less`, `polygenic` and `on_normal_scores`."""

    def with_terms(self, *terms: Floats) -> Self:
        """The model with further covariates [term, sample]."""
        return replace(self, terms=np.concatenate([self.terms, *terms]))

    def among(self, samples: NDArray[np.bool_]) -> Self:
        """The model of some of the samples."""
        if samples.all():
            return self
        return replace(self, data=self.data.select(samples=samples), terms=self.terms[:, samples])

    @property
    def whole(self) -> Self:
        """The model on the dataset that has every SNP which passed quality control."""
        return self if self.data.unnarrowed is None else replace(self, data=self.data.whole)

    def given(self, factors: Iterable[Factor]) -> Self:
        """The model with the main effects of some factors added."""
        return self.with_terms(*(factor.indicators() for factor in factors))

    def less(self, predictor: Floats) -> Self:
        """The model whose tests are of what `predictor` leaves of the trait."""
        raise NotImplementedError

    def polygenic(self, fixed: Floats, runner: Runner) -> "Polygenic":
        """The mixed model's fit, beside the fixed effects of an `orthogonal_basis`."""
        raise NotImplementedError

    def on_normal_scores(self) -> Self:
        """The model of the normal quantiles of the trait's ranks."""
        raise NotImplementedError

    @property
    @abstractmethod
    def explains_trait(self) -> bool:
        """Whether the terms determine the trait, so that no SNP could add to them."""

    @abstractmethod
    def test(self, sets: Sets, statistic: Statistic) -> SetTests:
        """Test sets of the dataset's SNPs, with the terms in both models, and with any that `sex_terms` calls for."""

    def test_for_calibration(self, sets: Sets) -> SetTests:
        """Tests by `lrt` that have the distribution of `test`'s, though not its exact values."""
        return self.test(sets, LRT)

    @abstractmethod
    def rough_lrt(self, sets: Sets) -> Floats:
        """The `lrt` of `test`, right to about three decimals."""

    @abstractmethod
    def lrt_given_last(self, sets: Sets) -> Floats:
        """A quick `lrt` of all but the last SNP of each set, given that SNP's main effect. It may ignore the terms."""

    @abstractmethod
    def contrast_z(self, snps: Integers, contrast: Floats) -> float:
        """The signed root of the likelihood ratio of one interaction term of a set, with these values in its cells."""

    @abstractmethod
    def residuals(self, predictor: Floats) -> Residuals:
        """How far the trait is from a linear predictor on the model's scale."""

    @cached_property
    @abstractmethod
    def null_residuals(self) -> Residuals:
        """The residuals of the model with its terms alone."""

    @abstractmethod
    def screening(self, design: ScanDesign) -> Screening: ...

    @abstractmethod
    def resample(self, seed: int, permutations: range, strata: Integers | None) -> Any:
        """The trait under the null, in the form that the model's screen takes for a batch of permutations.

        Each depends only on `seed` and its number.
        """

    @abstractmethod
    def score_resampled(self, sets: Sets, statistic: Statistic, traits: Any, rows: Integers) -> Floats:
        """The score of each set under its row of the resampled `traits`."""

    @abstractmethod
    def additive_effect(self, sets: Sets) -> Columns:
        """The effect of the allele counts' product: `effect.column` with ci_low and ci_high, and on the model's scale
        beta, se, wald and p_additive; and a note.
        """

    @abstractmethod
    def terms_of(self, sets: Sets) -> Columns:
        """The highest-order terms, as `models/terms.py` defines them.

        The columns are estimates and scores [set, term], their covariance and information [set, term, term],
        cell_counts [set, cell, group] and residual_df.
        """

    @staticmethod
    @abstractmethod
    def joined_log10p(chi2: Floats, df: Integers, totals: Columns) -> Floats:
        """Minus log10 p of the score statistic of several cohorts.

        `totals` holds the number of `cohorts`, and the sums of their `terms_of`, `n`, `lrt` and `df`.
        """

    @abstractmethod
    def last_term_effect(self) -> Columns:
        """The columns of `additive_effect`, with one row, for the last of the model's own terms."""

    @abstractmethod
    def cell_effects(self, sets: Sets) -> Columns:
        """Columns [set, cell] that describe the trait in each genotype cell, adjusted for the terms."""

    @abstractmethod
    def cell_grid(self, snps: tuple[int, ...]) -> CellGrid: ...
