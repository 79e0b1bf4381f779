"""Distributions and small statistics that several methods share."""

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

DECIMALS = 6
"""Scores are ranked, compared and stored as they are printed, so that rounding error cannot break a tie."""

Z_95 = 1.959963984540054
"""The half-width of a 95% interval, in standard errors."""

SMALLEST_P = 1e-300
"""A smaller p is reported as this, never as 0; `log10p` holds its size."""


def numbered(values: NDArray[Any]) -> NDArray[np.intp]:
    """Number the distinct values from 0, in the order in which they first appear."""
    _, firsts, numbers = np.unique(values, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[numbers]


def rounded(scores: Floats) -> Floats:
    return np.round(scores, DECIMALS) + 0.0


def _scaled_erfc(x: float) -> float:
    if x < 25:
        return math.exp(x * x) * math.erfc(x)
    step = 1 / (2 * x * x)
    return (1 - step * (1 - 3 * step * (1 - 5 * step * (1 - 7 * step)))) / (x * math.sqrt(math.pi))


def chi2_log10p(statistic: Any, df: Any) -> Floats:
    """Minus log10 of the chi-square tail, exact at any size for a small whole `df`; 0 where `df` is 0."""
    half, df = np.broadcast_arrays(np.maximum(np.atleast_1d(statistic), 0) / 2, df)
    odd = df % 2 == 1
    # The tail is exp(-half) times a finite series, so it never underflows.
    series, term = np.zeros(half.shape), np.where(odd, 2 * np.sqrt(half / math.pi), 1.0)
    series[odd] = [_scaled_erfc(root) for root in np.sqrt(half[odd]).tolist()]
    for k in range(int(df.max(initial=0)) // 2):
        series += np.where(k < df // 2, term, 0)
        term = term * half / (k + 1 + odd / 2)
    return np.where(df > 0, np.maximum(half - np.log(np.where(df > 0, series, 1)), 0) / math.log(10), 0.0)


def f_log10p(log_ratio: Floats, df: Any, residual_df: Any) -> Floats:
    """Minus log10 of the F test's p, from the logarithm of the ratio of two residual sums of squares; 0 without df."""
    from scipy import special

    a, b = np.maximum(residual_df, 1) / 2, np.maximum(df, 1) / 2
    a, b, log_ratio = np.broadcast_arrays(a, b, np.maximum(log_ratio, 0))
    p = special.betainc(a, b, np.exp(-log_ratio))
    log_p, far = np.log(np.maximum(p, SMALLEST_P)), p < 1e-250
    # Beyond the range of a float, a few terms of the tail's hypergeometric series are exact.
    a, b, log_ratio = a[far], b[far], log_ratio[far]
    term = series = np.ones(len(a))
    for k in range(12):
        term = term * (b - 1 - k) / (a + 1 + k) / np.expm1(log_ratio)
        series = series + term
    log_p[far] = (b - 1) * np.log(-np.expm1(-log_ratio)) - a * log_ratio + np.log(series / a) - special.betaln(a, b)
    return np.where((df > 0) & (residual_df > 0), -log_p / math.log(10), 0.0) + 0.0


def p_from_log10p(log10p: Any) -> Floats:
    return np.maximum(10.0 ** -np.clip(log10p, 0, 301), SMALLEST_P)


def chi2_p(chi2: Floats) -> Floats:
    """The p of a 1-df statistic; NaN stays NaN."""
    return np.where(np.isnan(chi2), np.nan, p_from_log10p(chi2_log10p(np.nan_to_num(chi2), 1)))


@functools.lru_cache
def chi2_critical(alpha: float, df: int, tests: int = 1) -> float:
    """The chi-square value whose tail is `alpha` / `tests`, even if that is too small for a float."""
    target, low, high = math.log10(tests) - math.log10(alpha), 0.0, 4000.0
    for _ in range(6):
        grid = np.linspace(low, high, 257)
        above = max(1, int(np.searchsorted(chi2_log10p(grid, df), target)))
        low, high = grid[above - 1], grid[above]
    return float(high)


def williams_factor(margins: list[NDArray[Any]], df: Any, cap: float) -> Floats:
    """Williams' (1976) divisor of a G statistic, from each variable's totals [table, level].

    The cap keeps the power of rare genotypes, for which the formula overcorrects.
    """
    n = np.maximum(margins[0].sum(1), 1)
    spreads = [n * ((totals > 0) / np.maximum(totals, 1)).sum(1) - 1 for totals in margins]
    return np.clip(1 + np.prod(spreads, axis=0) / (6.0 * df * n), 1, cap)


def allele_correlation(counts: NDArray[Any]) -> Floats:
    """The correlation of allele counts in tables [table, 3, 3]; NaN where a SNP does not vary."""
    counts, copies = counts.astype(np.float64), np.arange(3.0)
    n, first, second = counts.sum((1, 2)), counts.sum(2), counts.sum(1)
    covariance = n * (counts @ copies @ copies) - (first @ copies) * (second @ copies)
    variances = (n * (first @ copies**2) - (first @ copies) ** 2) * (n * (second @ copies**2) - (second @ copies) ** 2)
    return covariance / np.sqrt(np.where(variances > 0, variances, np.nan))


def allele_r2(counts: NDArray[Any]) -> Floats:
    return allele_correlation(counts) ** 2
