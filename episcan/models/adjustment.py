"""What a refit adjusts for: covariates, conditioning SNPs and ancestry components, as the columns of a model."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from episcan.data.dataset import CASE, Dataset
from episcan.engine.runner import Runner
from episcan.errors import DataError
from episcan.inference.null import short_id
from episcan.io.samples.covariates import MOST_CODES
from episcan.kernels.dense_logistic import DenseModel
from episcan.models.ancestry import ancestry_components
from episcan.stats import Floats, numbered
from episcan.wording import listed, option, quoted

MOST_TERMS = 250
"""A fit's time grows with the square of this."""

_REDUNDANT = 1e-7
_PERFECT_FIT = 0.1


@dataclass(frozen=True, eq=False)
class Adjustment:
    data: Dataset
    """The samples that have every covariate."""
    kept: NDArray[np.bool_]
    """Which samples of the whole dataset those are."""
    terms: Floats
    """[term, sample], without the intercept."""
    described: list[str]
    """Each covariate's name and kind."""
    id: str
    """A name for the covariates' values, by which shards tell that they belong together."""

    @classmethod
    def of(
        cls,
        data: Dataset,
        covariates: Mapping[str, ArrayLike],
        condition: str | Sequence[str] = (),
        pcs: int = 0,
        runner: Runner | None = None,
    ) -> Self:
        """Adjust for `covariates`, each numbers or categories by sample; for the SNPs `condition`; and for `pcs`.

        A missing covariate is NaN, None or "", and leaves its sample out.
        """
        columns = {name: _column(name, values, data.n_samples) for name, values in covariates.items()}
        kept = _complete_samples(data, columns)
        is_case = data.status[kept] == CASE
        blocks = {}
        for name, values in columns.items():
            if values.dtype.kind == "f":
                blocks[name] = values[None, kept]
                _tell_of_codes(name, values[kept])
            else:
                terms = _indicators(name, values[kept])
                blocks[f"{name} ({len(terms) + 1} categories)"] = terms
                _tell_of_separation(name, values[kept], is_case)
        snps = np.atleast_1d(condition).tolist()
        for name, codes in zip(snps, _codes_of(data, snps), strict=True):
            blocks[f"{name} (genotypes)"] = _indicators(name, codes[kept])
        values_id = short_id(kept, *blocks.values())
        if pcs:
            blocks[f"{pcs} ancestry component{'s' * (pcs > 1)}"] = ancestry_components(data, pcs, runner)[:, kept]
        terms = np.concatenate([np.empty((0, len(is_case))), *blocks.values()])
        if len(terms) > MOST_TERMS:
            raise DataError(
                f"The covariates make {len(terms):,} terms; the limit is {MOST_TERMS}. Use {option('covariates')}."
            )
        adjustment = cls(data if kept.all() else data.select(samples=kept), kept, terms, list(blocks), values_id)
        if adjustment:
            left_out = f"; samples left out for a missing value: {np.count_nonzero(~kept):,}" * (not kept.all())
            adjustment._check(blocks)
            logging.getLogger("episcan").info(f"Adjusting for {', '.join(blocks)}{left_out}.")
        return adjustment

    def __bool__(self) -> bool:
        return bool(self.described)

    @cached_property
    def model(self) -> DenseModel:
        return self.model_with(())

    def model_with(self, snps: Iterable[NDArray[np.uint8]]) -> DenseModel:
        """The model with some SNPs' genotype codes added, each a factor whose missing calls are a level."""
        return _fitted(np.concatenate([self.terms, *(_indicators("", codes) for codes in snps)]), self.data)

    def details(self) -> dict[str, Any]:
        return {"names": self.described, "id": self.id, "samples_left_out": int(np.count_nonzero(~self.kept))}

    def _check(self, blocks: dict[str, Floats]) -> None:
        if self.model.deviance < _PERFECT_FIT:
            culprits = [name for name, terms in blocks.items() if _fitted(terms, self.data).deviance < _PERFECT_FIT]
            raise DataError(
                f"The phenotype is fully determined by {listed(culprits or blocks)}, so no SNP could add to it. "
                f"Choose other covariates with {option('covariates')}."
            )
        owners = np.repeat(list(blocks), [len(terms) for terms in blocks.values()])[_orthogonal(self.terms)[1]]
        if idle := [name for name in blocks if name not in owners]:
            logging.getLogger("episcan").warning(
                f"Constant, or collinear with earlier covariates, and so adjusted for already: {listed(idle)}."
            )


def _column(name: str, values: ArrayLike, size: int) -> NDArray[Any]:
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


def _complete_samples(data: Dataset, columns: dict[str, NDArray[Any]]) -> NDArray[np.bool_]:
    kept = np.ones(data.n_samples, bool)
    for name, values in columns.items():
        kept &= ~np.isnan(values) if values.dtype.kind == "f" else values != ""
        cases, controls = (int(np.count_nonzero(kept & group)) for group in data.classes[::-1])
        if not (cases and controls):
            raise DataError(
                f"With the covariate {quoted(name)}, only {cases:,} cases and {controls:,} controls have no missing "
                f"value. Fill it in, or choose others with {option('covariates')}."
            )
    return kept


def _codes_of(data: Dataset, names: Sequence[str]) -> NDArray[np.uint8]:
    study = data.whole
    index = study.snps.index if names else {}
    if absent := [name for name in names if name not in index]:
        raise DataError(
            f"{option('condition')} names {listed(absent)}, not among the SNPs in use. Check the IDs and filters."
        )
    return study.genotypes.codes([index[name] for name in names])


def _indicators(name: str, values: NDArray[Any]) -> Floats:
    """A term for each category but the first sample's."""
    numbers: dict[Any, int] = {}
    levels = np.array([numbers.setdefault(value, len(numbers)) for value in values.tolist()])
    if len(numbers) > max(4, min(MOST_TERMS, len(values) // 2)):
        raise DataError(
            f"The covariate {quoted(name)} has {len(numbers):,} categories among {len(values):,} samples, such as "
            f"{listed(numbers, 3)}, which is too many to fit. Merge them, or choose covariates with "
            f"{option('covariates')}."
        )
    return (levels == np.arange(1, len(numbers))[:, None]) * 1.0


def _tell_of_codes(name: str, values: Floats) -> None:
    if not (values % 1).any() and 2 < (levels := len(np.unique(values))) <= MOST_CODES:
        logging.getLogger("episcan").info(
            f"{name}: its {levels} values are fitted as one linear trend. If they code categories, start each with a "
            "letter."
        )


def _tell_of_separation(name: str, values: NDArray[Any], is_case: NDArray[np.bool_]) -> None:
    if one_sided := sorted(set(values[is_case].tolist()) ^ set(values[~is_case].tolist())):
        logging.getLogger("episcan").info(
            f"{name}: {listed(one_sided)} hold cases only or controls only, so those samples bear on no test."
        )


def _orthogonal(terms: Floats) -> tuple[Floats, NDArray[np.bool_]]:
    """Orthogonal rows with the span of the intercept and `terms`, so that units cannot matter; and which terms add."""
    basis, size = np.empty((len(terms) + 1, terms.shape[1])), 1
    basis[0] = 1 / np.sqrt(terms.shape[1])
    adds = np.zeros(len(terms), bool)
    for number, term in enumerate(terms):
        shifted = term / 2 - term[0] / 2
        rest = shifted / (np.abs(shifted).max() or 1)
        whole = np.linalg.norm(rest)
        for _ in range(2):
            rest = rest - basis[:size] @ rest @ basis[:size]
        if (length := np.linalg.norm(rest)) > _REDUNDANT * whole:
            basis[size], adds[number], size = rest / length, True, size + 1
    return basis[:size] / basis[0, 0], adds


def _fitted(terms: Floats, data: Dataset) -> DenseModel:
    patterns = np.zeros(data.n_samples, np.int64)
    for term in terms:
        if patterns.max() + 1 < len(patterns):
            levels = np.unique(term, return_inverse=True)[1]
            patterns = np.unique(patterns * (levels.max() + 1) + levels, return_inverse=True)[1]
    # Numbered by their first sample, distinct patterns are read from memory in order.
    patterns = numbered(patterns)
    firsts = np.unique(patterns, return_index=True)[1]
    return DenseModel.fitted(_orthogonal(terms[:, firsts])[0], patterns, data.status == CASE)
