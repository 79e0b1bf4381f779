"""The fixed-effect meta-analysis of aligned cohorts."""

from collections.abc import Iterable
from functools import reduce

import numpy as np

from episcan.data.table import Columns
from episcan.io.number_lists import write_lists
from episcan.kernels.packing import Integers
from episcan.models.base import TraitModel
from episcan.models.terms import are_estimable, pseudo_inverse, times
from episcan.stats import Z_95, Floats, chi2_log10p, f_log10p, p_from_log10p
from episcan.workflows.meta.alignment import Aligned

_DIGITS = 6


def _wald_log10p(model: type[TraitModel], chi2: Floats, df: Integers, totals: Columns, usual_df: Floats) -> Floats:
    """Where the cohorts estimated their variances, each on about `usual_df` degrees of freedom, by the F test."""
    if not model.is_measured:
        return chi2_log10p(chi2, df)
    # Meier's correction for weights that are themselves estimates.
    chi2 = chi2 / (1 + 4 * (1 - 1 / np.maximum(totals["cohorts"], 1)) / np.maximum(usual_df, 1))
    return f_log10p(np.log1p(chi2 / np.maximum(totals["residual_df"], 1)), df, totals["residual_df"])


def _single_terms(estimates: Floats, covariance: Floats, precision: Floats) -> tuple[Floats, Floats]:
    """The estimates and standard errors [row, term], with NaN for a term that is not estimable on its own."""
    is_known = are_estimable(covariance, precision)
    return np.where(is_known, estimates, np.nan), np.sqrt(np.where(is_known, np.einsum("rii->ri", covariance), np.nan))


def _weighted(columns: Columns) -> Columns:
    """One cohort's columns, with what inverse-variance weighting adds up."""
    precision, rank = pseudo_inverse(columns["covariance"])
    weighted = times(precision, columns["estimates"])
    weight = np.nan_to_num(columns["se"] ** -2.0) * ~np.isnan(columns["beta"])
    estimates, errors = _single_terms(columns["estimates"], columns["covariance"], precision)
    return columns | {
        "cohorts": np.ones(len(rank)),
        "precision": precision,
        "rank": rank,
        "inverse_df": 1 / np.maximum(columns["residual_df"], 1),
        "weighted": weighted,
        "wald": (weighted * columns["estimates"]).sum(1),
        "weight": weight,
        "weighted_beta": weight * np.nan_to_num(columns["beta"]),
        "estimates": estimates,
        "standard_errors": errors,
    }


def _joint_test(model: type[TraitModel], totals: Columns) -> Columns:
    inverse, df = pseudo_inverse(totals["information"])
    chi2 = (times(inverse, totals["scores"]) * totals["scores"]).sum(1)
    log10p = np.where(df > 0, model.joined_log10p(chi2, df, totals), np.nan)
    return {"df": df, "p": p_from_log10p(log10p), "log10p": log10p}


def _common_terms(model: type[TraitModel], totals: Columns) -> Columns:
    """The terms by generalised least squares, and Cochran's Q of the cohorts about them."""
    covariance, rank = pseudo_inverse(totals["precision"])
    estimates, df = times(covariance, totals["weighted"]), totals["rank"].astype(np.int64) - rank
    q = np.maximum(totals["wald"] - (estimates * totals["weighted"]).sum(1), 0)
    # The smallest cohorts weigh as much in Q as the largest.
    usual_df = totals["cohorts"] / np.maximum(totals["inverse_df"], 1e-12)
    columns = {"q": q, "p_heterogeneity": p_from_log10p(_wald_log10p(model, q, df, totals, usual_df))}
    columns["i2"] = 1 - np.maximum(df, 1) / np.maximum(q, np.maximum(df, 1))
    columns = {name: np.where(df > 0, values, np.nan) for name, values in columns.items()} | {"df_heterogeneity": df}
    estimates, errors = _single_terms(estimates, covariance, totals["precision"])
    return columns | {"estimates": write_lists(estimates, _DIGITS), "standard_errors": write_lists(errors, _DIGITS)}


def _additive_term(model: type[TraitModel], order: int, totals: Columns) -> Columns:
    effect, weight = model.effect, np.where(totals["weight"] > 0, totals["weight"], np.nan)
    beta, se = totals["weighted_beta"] / weight, weight**-0.5
    chi2 = np.nan_to_num(beta / se) ** 2
    if not model.is_measured:
        # Logistic estimates from sparse cells are biased alike in every cohort, and the score is not.
        products = reduce(np.kron, [np.array([1.0, 2.0])] * order)
        chi2 = np.minimum(
            chi2, (totals["scores"] @ products) ** 2 / (totals["information"] @ products @ products + 1e-12)
        )
    usual_df = totals["residual_df"] / np.maximum(totals["cohorts"], 1)
    p = p_from_log10p(_wald_log10p(model, chi2, np.ones(len(beta), np.int64), totals, usual_df))
    with np.errstate(over="ignore"):
        centre, low, high = (effect.of_beta(beta + side * Z_95 * se) for side in (0, -1, 1))
    columns = {effect.column: centre, "beta": beta, "se": se, "ci_low": low, "ci_high": high}
    return columns | {"p_additive": np.where(np.isnan(beta), np.nan, p)}


def pool(parts: list[Aligned], n_rows: int) -> Columns:
    """The statistics of each joined row, and lists of each cohort's own."""
    model, order = parts[0].cohort.model, parts[0].cohort.hits.order
    of_cohorts = [_weighted(part.columns) for part in parts]

    def spread(name: str, blank: float) -> Iterable[Floats]:
        for part, columns in zip(parts, of_cohorts, strict=True):
            values = np.full((n_rows, *columns[name].shape[1:]), blank)
            values[part.rows] = columns[name]
            yield values

    shown = "n", "log10p", "beta", "se", "estimates", "standard_errors"
    summed = of_cohorts[0].keys() - {*shown[1:], "verdict", "close", "covariance"}
    totals: Columns = {name: np.asarray(sum(spread(name, 0.0))) for name in summed}
    columns: Columns = {name: totals[name].astype(np.int64) for name in ("cohorts", "n")}
    columns |= _joint_test(model, totals) | _common_terms(model, totals) | _additive_term(model, order, totals)
    for name in shown:
        columns[f"cohort_{name}"] = write_lists(np.stack(list(spread(name, np.nan)), 1), 9 if name == "n" else _DIGITS)
    return columns
