"""Effect sizes in the trait's units: the allele counts' product, the interaction terms, and each cell's mean."""

from typing import Any

import numpy as np

from episcan.data.table import Columns
from episcan.kernels.packing import Integers
from episcan.kernels.tables import Sets, product_terms
from episcan.models.base import CellGrid
from episcan.models.linear.regression import LeastSquares
from episcan.models.terms import estimated_terms, saturated_design, scored_terms
from episcan.stats import Floats, f_log10p, p_from_log10p

_UNDETERMINED = "no effect size: empty cells or collinear terms leave it undetermined"


def _with_intervals(name: str, estimates: Floats, variances: Floats, residual_df: Integers) -> Columns:
    """Student's 95% intervals, and NaN where the estimate is not determined."""
    from scipy.special import stdtrit

    known = np.isfinite(variances) & (residual_df > 0)
    centre, se = np.where(known, estimates, np.nan), np.sqrt(np.where(known, variances, np.nan))
    reach = stdtrit(np.maximum(residual_df, 1), 0.975) * se
    return {name: centre, "se": se, "ci_low": centre - reach, "ci_high": centre + reach}


def student_effect(estimates: Floats, variances: Floats, residual_df: Integers) -> Columns:
    """The columns of `additive_effect`, from estimates and their variances."""
    columns = _with_intervals("beta", estimates, variances, residual_df)
    failed, wald = np.isnan(columns["beta"]), (columns["beta"] / columns["se"]) ** 2
    p = p_from_log10p(f_log10p(np.log1p(np.nan_to_num(wald) / np.maximum(residual_df, 1)), 1, residual_df))
    notes = np.where(failed, _UNDETERMINED, "").astype(object)
    return columns | {"wald": wald, "p_additive": np.where(failed, np.nan, p), "note": notes}


def _estimates(regression: LeastSquares, sets: Sets, terms: Floats, **options: bool) -> tuple[Any, ...]:
    """The estimates and their variances [set, term], the residual df [set, 1], and the cells' sizes."""
    fits, cells = regression.fit(sets, terms, [], **options)
    residual_df = (cells.sums[..., 1].sum(1) - cells.rank)[:, None]
    noise = regression.scale**2 * fits.deviances / np.maximum(residual_df, 1)
    return fits.estimates * regression.scale, fits.variances * noise, residual_df, cells.sums[..., 1]


def additive_effect(regression: LeastSquares, sets: Sets) -> Columns:
    """The coefficient of the product of the allele counts, given all shorter products, as in PLINK's --epistasis."""
    return student_effect(*(values[:, -1] for values in _estimates(regression, sets, product_terms(sets.shape[1]))[:3]))


def last_term_effect(regression: LeastSquares, term: Floats) -> Columns:
    """The effect of one more `term`, beside the regression's covariates."""
    own = LeastSquares(regression.data, term, regression.basis[1:]).left_over
    size, residual_df = own @ own, np.array([len(term) - len(regression.basis) - 1])
    if size <= 1e-12 * len(term) * term.var():
        return student_effect(np.zeros(1), np.full(1, np.inf), residual_df)
    estimate = own @ regression.left_over / size
    noise = ((regression.left_over - estimate * own) ** 2).sum() / np.maximum(residual_df, 1)
    return student_effect(np.array([estimate]), noise / size, residual_df)


def terms_of(regression: LeastSquares, sets: Sets) -> Columns:
    """The estimates rest on the residual variance of the model with the terms, and the scores on that without."""
    terms, lower_terms = saturated_design(sets.shape[1])
    fits, cells = regression.fit(sets, terms, [lower_terms], described=terms.shape[1] - lower_terms)
    sizes = cells.sums[..., 1:].astype(np.int64)
    residual_df = sizes.sum((1, 2)) - cells.rank
    both_df = np.column_stack([residual_df + fits.independent[:, lower_terms:].sum(1), residual_df])
    noise_without, noise_with = (regression.scale**2 * fits.deviances / np.maximum(both_df, 1)).T
    columns = estimated_terms(fits.corners[:, 0], fits.estimates[:, lower_terms:] * regression.scale, residual_df > 0)
    columns |= scored_terms(fits.corners[:, 0], residual_df > 0)
    columns["covariance"] *= noise_with[:, None, None]
    columns["scores"] *= regression.scale / noise_without[:, None]
    columns["information"] /= noise_without[:, None, None]
    return columns | {"cell_counts": sizes, "residual_df": residual_df}


def joined_log10p(chi2: Floats, df: Integers, totals: Columns) -> Floats:
    """The F test of the share of the residual variance that the terms explain. For one cohort it is that of `lrt`."""
    null_df = totals["residual_df"] + totals["df"]
    explained = np.minimum(chi2 / np.maximum(null_df, 1), 1 - 1e-12)
    return f_log10p(-np.log1p(-explained), df, null_df - df)


def cell_effects(regression: LeastSquares, sets: Sets) -> Columns:
    """Each cell's size, and its mean at the covariates' means, with an interval from the pooled variance."""
    cells = np.eye(3 ** sets.shape[1])
    means, variances, residual_df, sizes = _estimates(regression, sets, cells, by_sex=False, intercept=False)
    determined = (np.isfinite(variances) == (sizes > 0)).all(1, keepdims=True)
    columns = _with_intervals("mean", regression.mean + means, np.where(determined, variances, np.inf), residual_df)
    notes = np.select([sizes == 0, np.isnan(columns["mean"])], ["empty", "not determined, given the covariates"], "")
    return {"samples": sizes.astype(np.int64), **columns, "note": notes.astype(object)}


def mean_grid(regression: LeastSquares, snps: tuple[int, ...]) -> CellGrid:
    """The mean of each cell of one set, shaded by its distance from the whole study's."""
    cells = {name: values[0] for name, values in cell_effects(regression, np.array([snps])).items()}
    means, sizes, reach = cells["mean"], cells["samples"], cells["ci_high"] - cells["mean"]
    decimals = int(np.clip(1 - np.floor(np.log10(regression.scale)), 0, 12))
    return CellGrid(
        values=["" if np.isnan(mean) else f"{mean:,.{decimals}f}" for mean in means],
        sizes=[
            f"±{half:,.{decimals}f}; {size:,}" if size else "empty" for half, size in zip(reach, sizes, strict=True)
        ],
        # One sample at the overall mean keeps a cell of one or two samples from taking full colour.
        shades=np.nan_to_num(means - regression.mean) * sizes / (sizes + 1) / regression.scale,
        legend=f"mean ({regression.mean:z,.{decimals}f} overall); 95% interval; samples",
    )
