"""What a test adjusts for: covariates, conditioning SNPs and ancestry components, as the columns of a model."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from episcan.data.arrays import short_id
from episcan.data.dataset import Dataset
from episcan.data.factor import Factor
from episcan.engine.runner import Runner
from episcan.errors import DataError
from episcan.models.ancestry import ancestry_components
from episcan.models.base import TraitModel
from episcan.models.linear_algebra import orthogonal_basis
from episcan.models.registry import model_of
from episcan.models.sex_terms import SEX_TERMS, males_to_allow_for
from episcan.stats import Floats
from episcan.wording import counted, listed, option, quoted

MOST_TERMS = 250
"""A fit's time grows with the square of this."""

MOST_CODES = 10
"""So many different whole numbers in a column may be codes of categories. More are measurements."""

_log = logging.getLogger("episcan")


@dataclass(frozen=True, eq=False)
class Adjustment:
    model: TraitModel
    """The trait's model with the covariates, for the samples that have all of them."""
    kept: NDArray[np.bool_]
    """Which samples of the whole dataset those are."""
    described: list[str]
    """Each covariate's name and kind."""
    id: str
    """A hash of the covariates' values, by which shards tell that they belong together."""

    @classmethod
    def of(
        cls,
        data: Dataset,
        covariates: Mapping[str, ArrayLike] | None,
        condition: str | Sequence[str] = (),
        pcs: int = 0,
        runner: Runner | None = None,
    ) -> Self:
        """Adjust for `covariates`, for the genotypes of the SNPs `condition`, and for `pcs` ancestry components.

        A covariate has a number or a category for each sample. NaN, None and "" are missing, and leave the sample out.
        """
        given = () if covariates is None else covariates.items()
        columns = {name: as_column(name, values, data.n_samples) for name, values in given}
        kept = _complete_samples(data, columns)
        plain = model_of(data if kept.all() else data.select(samples=kept))
        blocks = {}
        for name, values in columns.items():
            if values.dtype.kind == "f":
                blocks[name] = values[None, kept]
                _tell_of_codes(name, values[kept])
                continue
            factor = _categories(name, values[kept])
            blocks[f"{name} ({counted(len(factor.levels), 'category')})"] = factor.indicators()
            if remark := plain.data.trait.remark_on(factor):
                _log.info(f"{name}: {remark}")
        for snp in data.whole.index.require(np.atleast_1d(condition).tolist(), option("condition")):
            factor = data.whole.factor(snp).select(kept)
            blocks[f"{factor.name} (genotypes)"] = factor.indicators()
        if (is_male := males_to_allow_for(plain.data)) is not None:
            blocks[SEX_TERMS] = is_male[None] * 1.0
        values_id = short_id(kept, *blocks.values())
        if pcs:
            blocks[counted(pcs, "ancestry component")] = ancestry_components(data, pcs, runner)[:, kept]
        model = plain.with_terms(*blocks.values())
        if blocks:
            _check_terms(plain, model, blocks)
            left_out = "" if kept.all() else f"; samples left out for a missing value: {np.count_nonzero(~kept):,}"
            _log.info(f"Adjusting for {', '.join(blocks)}{left_out}.")
        return cls(model, kept, list(blocks), values_id)

    def __bool__(self) -> bool:
        return bool(self.described)

    def details(self) -> dict[str, Any]:
        """What a result's record says of the adjustment; nothing if there is none."""
        left_out = int(np.count_nonzero(~self.kept))
        return {"names": self.described, "id": self.id, "samples_left_out": left_out} if self else {}


def _check_terms(plain: TraitModel, adjusted: TraitModel, blocks: dict[str, Floats]) -> None:
    """Refuse covariates that are too many or that determine the trait, and warn of those that add nothing."""
    if len(adjusted.terms) > MOST_TERMS:
        raise DataError(
            f"The covariates make {len(adjusted.terms):,} terms, and the limit is {MOST_TERMS}. "
            f"Choose fewer with {option('covariates')}."
        )
    if adjusted.explains_trait:
        culprits = [name for name, terms in blocks.items() if plain.with_terms(terms).explains_trait]
        raise DataError(
            f"The phenotype is fully determined by {listed(culprits or blocks)}, so no SNP could add to it. "
            f"Choose other covariates with {option('covariates')}."
        )
    owners = np.repeat(list(blocks), [len(terms) for terms in blocks.values()])[orthogonal_basis(adjusted.terms)[1]]
    if idle := [name for name in blocks if name not in owners and name != SEX_TERMS]:
        _log.warning(f"Constant, or collinear with earlier covariates, and so adjusted for already: {listed(idle)}.")


def as_column(name: str, values: ArrayLike, size: int) -> NDArray[Any]:
    """Floats with NaN, or text with "", for missing values."""
    array = np.asarray(values)
    if array.shape != (size,):
        raise DataError(
            f"The covariate {quoted(name)} has shape {array.shape}. Give one value for each of {size:,} samples."
        )
    if array.dtype.kind not in "biuf":
        cells = [
            np.nan if cell is None or str(cell) == "<NA>" else cell for cell in np.asarray(values, object).tolist()
        ]
        if not all(isinstance(cell, int | float | np.number) for cell in cells):
            return np.array(["" if cell != cell else str(cell) for cell in cells], object)
        array = np.array(cells)
    if np.isinf(array).any():
        raise DataError(f"The covariate {quoted(name)} has an infinite value. Write NaN if it is missing.")
    return np.where(np.ma.getmask(values), np.nan, array.astype(np.float64))


def is_known(column: NDArray[Any]) -> NDArray[np.bool_]:
    return ~np.isnan(column) if column.dtype.kind == "f" else column != ""


def _complete_samples(data: Dataset, columns: dict[str, NDArray[Any]]) -> NDArray[np.bool_]:
    kept = np.ones(data.n_samples, bool)
    for name, values in columns.items():
        kept &= is_known(values)
        if not (left := data.trait.select(kept)).varies:
            raise DataError(
                f"With the covariate {quoted(name)}, only {left.describe()} have no missing value. "
                f"Fill it in, or choose others with {option('covariates')}."
            )
    return kept


def _categories(name: str, values: NDArray[Any]) -> Factor:
    factor = Factor.of(name, values)
    if len(factor.levels) > max(4, min(MOST_TERMS, len(values) // 2)):
        raise DataError(
            f"The covariate {quoted(name)} has {len(factor.levels):,} categories among {len(values):,} samples, such "
            f"as {listed(factor.levels, 3)}, which is too many to fit. Merge them, or change {option('covariates')}."
        )
    return factor


def _tell_of_codes(name: str, values: Floats) -> None:
    if not (values % 1).any() and 2 < (levels := len(np.unique(values))) <= MOST_CODES:
        _log.info(
            f"{name}: its {levels} values are fitted as one linear trend. If they code categories, start each with a "
            "letter."
        )
