"""The statistics of rules' 2 x 2 tables."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from episcan.kernels.packing import Integers
from episcan.stats import Z_95, Floats, chi2_p


def _ratio(top: NDArray[Any], bottom: NDArray[Any]) -> Floats:
    return top / np.where(bottom > 0, bottom, np.nan)


def _cells(counts: Integers) -> Floats:
    """Cases and controls in whom each rule holds, then those in whom it does not."""
    in_controls, in_cases, controls, cases = counts.T
    return np.array([in_cases, in_controls, cases - in_cases, controls - in_controls], np.float64)


def confusion(counts: Integers, predicts_case: NDArray[np.bool_]) -> Integers:
    """True positives, false positives, false negatives and true negatives [4, rule]. Positive means case."""
    cells = _cells(counts).astype(np.int64)
    return np.where(predicts_case, cells, cells[[2, 3, 0, 1]])


def accuracies(confusions: Integers) -> dict[str, Floats]:
    tp, fp, fn, tn = confusions
    return {
        "sensitivity": _ratio(tp, tp + fn),
        "specificity": _ratio(tn, tn + fp),
        "ppv": _ratio(tp, tp + fp),
        "npv": _ratio(tn, tn + fn),
    }


def balanced_accuracy(confusions: Integers) -> Floats:
    measures = accuracies(confusions)
    return (measures["sensitivity"] + measures["specificity"]) / 2


def _pearson(cells: Floats) -> Floats:
    a, b, c, d = cells
    return _ratio((a + b + c + d) * (a * d - b * c) ** 2, (a + b) * (c + d) * (a + c) * (b + d))


def chi_square(counts: Integers) -> Floats:
    return _pearson(_cells(counts))


def mantel_haenszel(counts: Integers) -> Floats:
    """The Cochran-Mantel-Haenszel chi-square of tables [stratum, rule, 4], without a continuity correction."""
    a, b, c, d = _cells(counts)
    n = np.maximum(a + b + c + d, 2)
    variances = (a + b) * (c + d) * (a + c) * (b + d) / (n * n * (n - 1))
    return _ratio(((a * d - b * c) / n).sum(axis=1) ** 2, variances.sum(axis=1))


def association(counts: Integers, pad_chi2: bool = False) -> dict[str, Floats]:
    """Pearson's chi-square, and the odds ratio with Woolf's interval and the Wald p of its logarithm.

    Where a cell is empty the odds ratio adds 1 to all four, as Yang et al. (2014) do, and with `pad_chi2` so does the
    chi-square. A table with an empty row or column has no statistics.
    """
    cells = _cells(counts)
    chi2 = _pearson(cells)
    padded = np.where(np.isnan(chi2), np.nan, cells + (cells == 0).any(axis=0))
    a, b, c, d = padded
    odds_ratio, error = a * d / (b * c), np.sqrt((1 / padded).sum(axis=0))
    return {
        "chi2": _pearson(padded) if pad_chi2 else chi2,
        "odds_ratio": odds_ratio,
        "ci_low": odds_ratio * np.exp(-Z_95 * error),
        "ci_high": odds_ratio * np.exp(Z_95 * error),
        "p_nominal": chi2_p((np.log(odds_ratio) / error) ** 2),
    }
