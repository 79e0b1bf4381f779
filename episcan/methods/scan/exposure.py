"""From an exposure and covariates, as a user gives them, to the model that tests each SNP against it."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from episcan.data.dataset import Dataset
from episcan.data.exposure import Exposure
from episcan.data.genotypes import MISSING
from episcan.defaults import AUTO
from episcan.engine.runner import Runner
from episcan.errors import DataError
from episcan.inference.exposure_confounders import NEARLY_ALL, Confounders
from episcan.io.samples.covariates import read_covariates
from episcan.kernels.packing import Integers
from episcan.models.adjustment import MOST_TERMS, Adjustment, as_column, is_known
from episcan.models.base import TraitModel
from episcan.models.exposure.base import ExposureModel, share_explained
from episcan.models.exposure.binary import BinaryExposureModel
from episcan.models.exposure.linear import LinearExposureModel
from episcan.models.registry import model_of
from episcan.wording import counted, listed, option, quoted

ExposureLike = str | ArrayLike
"""The name of a covariate or of one of the dataset's columns, or else a value for each sample."""

FEWEST_IN_A_CATEGORY = 20
MOST_CATEGORIES = 20

_log = logging.getLogger("episcan")


def _named_values(data: Dataset, exposure: ExposureLike, covariates: Mapping[str, ArrayLike]) -> tuple[str, ArrayLike]:
    if not isinstance(exposure, str):
        return str(getattr(exposure, "name", None) or "exposure"), exposure
    if exposure in covariates:
        return exposure, covariates[exposure]
    return next(iter(read_covariates(data, names=exposure)[1].items()))


def kind_of_model(plain: TraitModel) -> type[ExposureModel]:
    """The class that adds an exposure to a trait's model."""
    return LinearExposureModel if plain.is_measured else BinaryExposureModel


def _usable_values(data: Dataset, name: str, values: NDArray[Any], complete: NDArray[np.bool_]) -> NDArray[Any]:
    """`values`, with those missing that are in a category too small to test, or in which the trait never varies."""
    levels, is_numeric = np.unique(values[complete]).tolist(), values.dtype.kind == "f"
    if is_numeric and len(levels) > 2:
        return values
    if len(levels) > MOST_CATEGORIES:
        raise DataError(
            f"The exposure {quoted(name)} has {len(levels):,} categories, such as {listed(levels, 3)}, and the limit "
            f"is {MOST_CATEGORIES}. Merge them, or write measurements as plain numbers."
        )
    members = {f"{level:g}" if is_numeric else level: complete & (values == level) for level in levels}
    unusable = {
        level: flags
        for level, flags in members.items()
        if flags.sum() < FEWEST_IN_A_CATEGORY or not data.trait.select(flags).varies
    }
    needs = f"at least {FEWEST_IN_A_CATEGORY} samples without a missing value, among whom the phenotype varies"
    if len(members) - len(unusable) < 2:
        sizes = ", ".join(f"{flags.sum():,} with {quoted(level)}" for level, flags in members.items())
        raise DataError(
            f"The exposure {quoted(name)} needs two values that each have {needs}. It has {sizes or 'no value'}. "
            f"Choose another {option('exposure')}."
        )
    if unusable:
        _log.warning(f"Left out of {quoted(name)}: {listed(unusable)}. A category needs {needs}.")
    return np.where(np.any([~complete, *unusable.values()], axis=0), np.nan if is_numeric else "", values)


def _with_confounders(
    model: ExposureModel, confounders: Confounders, has_components: bool
) -> tuple[ExposureModel, list[str]]:
    """The model with sex and the data's own ancestry components as covariates, and the names of those that are new."""
    with_sex = model.with_covariates(confounders.sex)
    names = ["sex"] if with_sex.n_covariates > model.n_covariates else []
    if has_components or not len(ancestry := confounders.ancestry):
        return with_sex, names
    return with_sex.with_covariates(ancestry), [*names, counted(len(ancestry), "ancestry component")]


def _check_model(model: ExposureModel, covariates: list[str]) -> None:
    name = quoted(model.exposure.name)
    if model.basis.df < model.exposure.df:
        raise DataError(
            f"The covariates ({listed(covariates)}) determine the exposure {name}, so a SNP's products with them leave "
            f"nothing to test. Choose others with {option('covariates')}."
        )
    if len(model.terms) > MOST_TERMS or 2 * len(model.basis.rows) > model.data.n_samples:
        raise DataError(
            f"The exposure {name}, the covariates and their products make {len(model.terms):,} terms, and the limit is "
            f"{min(MOST_TERMS, model.data.n_samples // 2 - 1)}. Merge categories, or choose fewer covariates with "
            f"{option('covariates')}."
        )
    if model.explains_trait:
        raise DataError(f"The phenotype is fully determined by {name} and the covariates, so no SNP could add to it.")
    if (share := share_explained(model.exposure.contrasts, model.covariates).max()) > NEARLY_ALL:
        _log.warning(
            f"The covariates ({listed(covariates)}) explain {share:.0%} of the exposure {name}, so its tests have "
            "little power."
        )


def exposure_adjustment(
    data: Dataset,
    exposure: ExposureLike,
    covariates: Mapping[str, ArrayLike] | None,
    condition: str | Sequence[str],
    pcs: int,
    adjust: str,
    runner: Runner,
) -> tuple[Adjustment, Confounders]:
    """The `Adjustment` whose model is an `ExposureModel`. Unless `adjust` is "none", it holds sex and ancestry too."""
    given = dict(() if covariates is None else covariates.items())
    name, values = _named_values(data, exposure, given)
    columns = {other: as_column(other, column, data.n_samples) for other, column in (given | {name: values}).items()}
    complete = np.all([is_known(column) for column in columns.values()], axis=0)
    values = _usable_values(data, name, columns.pop(name), complete)
    adjustment = Adjustment.of(data, {name: values} | columns, condition, pcs, runner)

    plain, tested, added = adjustment.model, Exposure.of(name, values[adjustment.kept]), list[str]()
    model = kind_of_model(plain).of(plain.data, tested, plain.terms[tested.df :])
    confounders = Confounders(model)
    if adjust == AUTO:
        model, added = _with_confounders(model, confounders, has_components=pcs > 0)
    if added:
        _log.info(f"Adjusting for {' and '.join(added)} too, unless you give {option('adjust', 'none')}.")
    _check_model(model, adjustment.described[1:] + added)
    return replace(adjustment, model=model, described=adjustment.described + added), confounders


def unadjusted_model(data: Dataset, exposure: ExposureLike) -> ExposureModel:
    """The model of the samples that have the exposure, without covariates."""
    name, given = _named_values(data, exposure, {})
    values = as_column(name, given, data.n_samples)
    kept = is_known(values := _usable_values(data, name, values, is_known(values)))
    plain = model_of(data).among(kept)
    return kind_of_model(plain).of(plain.data, Exposure.of(name, values[kept]), plain.terms)


def tell_of_rare_snps(model: TraitModel, snps: Integers) -> None:
    """Say how many of a scan's `snps` will get no test, and refuse a scan in which none would."""
    assert isinstance(model, ExposureModel)
    untested = np.count_nonzero(~model.has_enough_carriers(model.data.counts[snps].sum(1)[:, :MISSING]))
    cause = "too few carriers for the terms of the exposure and the covariates"
    if untested == len(snps):
        raise DataError(f"Every SNP has {cause}. Choose fewer covariates, or make the exposure two large categories.")
    if untested:
        _log.info(f"Not tested, and given df 0: {counted(int(untested), 'SNP')} with {cause}.")
