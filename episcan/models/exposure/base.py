"""What the exposure models of both kinds of trait share: their terms, their permutations and their tables."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from episcan.data.dataset import Dataset
from episcan.data.exposure import Exposure
from episcan.data.genotypes import MISSING
from episcan.data.table import Columns
from episcan.kernels.exposure_squares import ExposureFits, WeightedColumns
from episcan.kernels.packing import Integers, Words, count_codes
from episcan.kernels.tables import Sets
from episcan.models.base import CellGrid, Screening, TraitModel
from episcan.models.batches import with_planes
from episcan.models.design import ScanDesign
from episcan.models.exposure.screen import ExposureScreening
from episcan.models.exposure.tests import ExposureTests
from episcan.models.linear_algebra import orthogonal_basis
from episcan.models.registry import model_of
from episcan.models.statistics import LRT, Statistic
from episcan.stats import Floats, numbered

_NO_SINGLE_EFFECT = "no single effect size: there is an estimate for each category"
_UNDETERMINED = "no effect size: too few carriers, or they separate the trait"


class Basis(NamedTuple):
    """Orthogonal rows that span the model's terms: the intercept, the covariates, the contrasts, and the rest."""

    rows: Floats
    multipliers: int
    """How many of them a SNP multiplies."""
    df: int
    """How many of those are the contrasts'."""
    of_contrasts: Floats
    """[row, contrast]: the coefficients of the exposure's own contrasts on their rows."""


def share_explained(targets: Floats, terms: Floats) -> Floats:
    """The share of the variance of each of `targets` that an intercept and `terms` explain; 1 if it has none."""
    basis, centred = orthogonal_basis(terms)[0], targets - targets.mean(1, keepdims=True)
    left_over = centred - centred @ basis.T @ basis / basis.shape[1]
    return 1 - (left_over**2).sum(1) / np.maximum((centred**2).sum(1), 1e-300)


@dataclass(frozen=True, eq=False, kw_only=True)
class ExposureModel(TraitModel):
    """A model whose `test` of a SNP is of its allele count x the exposure.

    Both models of that test hold the SNP's genotypes, the exposure's main effect, the covariates, and the covariates'
    products with the exposure and with the allele count (Keller 2014). `with_terms` adds terms without products.
    """

    exposure: Exposure
    n_covariates: int
    """The first so many `terms` are the covariates. The exposure's contrasts come next."""

    @classmethod
    def of(cls, data: Dataset, exposure: Exposure, covariates: Floats) -> Self:
        """A covariate that is a function of the exposure is left out, since its products would absorb the test's."""
        main_effect = np.concatenate([exposure.contrasts, exposure.curves])
        covariates = orthogonal_basis(covariates[share_explained(covariates, main_effect) < 1 - 1e-9])[0][1:]
        products = (covariates[:, None] * exposure.contrasts).reshape(-1, data.n_samples)
        terms = np.concatenate([covariates, main_effect, products])
        return cls(data, terms, exposure=exposure, n_covariates=len(covariates))

    @property
    def covariates(self) -> Floats:
        return self.terms[: self.n_covariates]

    def with_covariates(self, more: Floats) -> Self:
        """The model with further covariates and their products. It loses what `with_terms` added."""
        return self.of(self.data, self.exposure, np.concatenate([self.covariates, more])) if len(more) else self

    def among(self, samples: NDArray[np.bool_]) -> Self:
        return self if samples.all() else replace(super().among(samples), exposure=self.exposure.select(samples))

    @cached_property
    def basis(self) -> Basis:
        (rows, adds), first = orthogonal_basis(self.terms), self.n_covariates
        multipliers, df = 1 + int(adds[: first + self.exposure.df].sum()), int(adds[first:][: self.exposure.df].sum())
        of_contrasts = rows[multipliers - df : multipliers] @ self.exposure.contrasts.T / rows.shape[1]
        return Basis(rows, multipliers, df, of_contrasts)

    @cached_property
    @abstractmethod
    def _columns(self) -> WeightedColumns:
        """The basis and the residuals, weighted as in the fit without a SNP."""

    def _fit(self, sets: Sets, fit: Callable[[Words, Integers], ExposureFits]) -> tuple[ExposureFits, Integers]:
        """The fits of the SNPs of `sets`, and their counts [SNP, genotype]."""
        parts = []
        for planes, some, _ in with_planes(self.data, sets):
            counts = np.empty((len(planes), 1, MISSING + 1), np.int32)
            count_codes(planes, self.data.everyone[None], counts)
            called = counts[:, 0, :MISSING].astype(np.int64)
            parts.append([values[some[:, 0]] for values in (*fit(planes, called.argmax(1)), called)])
        *of_fits, called = map(np.concatenate, zip(*parts, strict=True))
        return ExposureFits(*of_fits), called

    def _in_contrasts(self, fits: ExposureFits, df: Integers, unit: float, dispersion: Floats) -> tuple[Floats, Floats]:
        """The estimates and their information for the exposure's own contrasts, from fits whose trait has a `unit`."""
        transform = self.basis.of_contrasts / unit
        factors = transform.T @ fits.corners[:, :-1]
        estimates = np.where((df == self.exposure.df)[:, None], fits.estimates @ np.linalg.pinv(transform).T, np.nan)
        return estimates, factors @ factors.transpose(0, 2, 1) / dispersion[:, None, None]

    @abstractmethod
    def test(self, sets: Sets, statistic: Statistic = LRT) -> ExposureTests: ...

    @abstractmethod
    def upper_bounds(self, sets: Sets) -> Floats:
        """Quick values that the SNPs' `lrt` do not exceed."""

    @abstractmethod
    def _effects(self, tests: Any, variances: Floats) -> Columns:
        """The columns of `effects` but for the note, from the variance of each test's first estimate."""

    def has_enough_carriers(self, counts: Integers) -> NDArray[np.bool_]:
        """Flag the SNPs whose `counts` [SNP, genotype] can support a test with the model's terms."""
        return counts.sum(1) - counts.max(1) >= self.basis.multipliers

    def robust_inflation(self, snp: int) -> float:
        """How many times the SNP's Wald statistic exceeds one that assumes nothing about the trait's variance."""
        return 1.0

    def effects(self, tests: ExposureTests) -> Columns:
        """The columns of `additive_effect`, for an exposure with one contrast."""
        has_one, information = self.exposure.df == 1, tests.information[:, 0, 0]
        is_known = has_one & (information > 0) & np.isfinite(tests.estimates[:, 0] + tests.lrt)
        columns = self._effects(tests, np.where(is_known, 1 / np.where(is_known, information, 1), np.inf))
        notes = np.where(np.isnan(columns["se"]), _UNDETERMINED if has_one else _NO_SINGLE_EFFECT, "")
        return columns | {"note": notes.astype(object)}

    def additive_effect(self, sets: Sets) -> Columns:
        return self.effects(self.test(sets))

    def terms_of(self, sets: Sets) -> Columns:
        """Only the estimates, one for each contrast, and their covariance."""
        tests = self.test(sets)
        is_known = np.isfinite(tests.estimates).all(1)[:, None, None]
        covariance = np.where(is_known, np.linalg.pinv(tests.information, hermitian=True), 0)
        return {"estimates": tests.estimates, "covariance": covariance}

    def contrast_z(self, snps: Integers, contrast: Floats) -> float:
        """Wald's z along the last row of `contrast` [genotype, contrast of the exposure]; 0 without estimates."""
        tests, direction = self.test(snps[None]), contrast[-self.exposure.df :]
        weights = tests.information[0] @ direction
        return float(np.nan_to_num(weights @ tests.estimates[0] / np.sqrt(max(weights @ direction, 1e-300))))

    def screening(self, design: ScanDesign) -> Screening:
        return ExposureScreening(design, self)

    def resample(self, seed: int, permutations: range, strata: Integers | None) -> Any:
        """The trait moves only among samples with a like exposure, so its spread still depends on that."""
        bands = self.exposure.bands
        within = bands if strata is None else numbered(strata * (bands.max() + 1) + bands)
        return super().resample(seed, permutations, within)  # type: ignore[safe-super]

    def _by_group(self, covariates: Floats) -> list[TraitModel]:
        model, groups = model_of(self.data).with_terms(covariates), self.exposure.groups()
        return [model.among(groups.codes == code) for code in range(len(groups.levels))]

    def cell_effects(self, sets: Sets) -> Columns:
        """Each group of the exposure is fitted alone. The genotype changes fastest."""
        parts = [model.cell_effects(sets) for model in self._by_group(self.covariates)]
        return {name: np.concatenate([part[name] for part in parts], axis=1) for name in parts[0]}

    def cell_grid(self, snps: tuple[int, ...]) -> CellGrid:
        """A row for each group of the exposure, shaded against that group as a whole."""
        grids = [model.cell_grid(snps) for model in self._by_group(self.covariates[:0])]
        values, sizes = ([text for grid in grids for text in grid[at]] for at in range(2))
        legend = model_of(self.data).cell_grid(snps).legend
        return CellGrid(values, sizes, np.concatenate([grid.shades for grid in grids]), legend)
