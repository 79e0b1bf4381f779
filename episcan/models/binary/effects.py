"""Effect sizes: the additive x additive odds ratio, the interaction terms, and the odds ratio of each genotype cell."""

import numpy as np

from episcan.data.factor import interaction_df
from episcan.data.table import Columns
from episcan.kernels.dense_logistic import Fits
from episcan.kernels.packing import Integers
from episcan.kernels.tables import Sets, Tables, cell_genotypes, order_of, product_terms
from episcan.models.base import CellGrid
from episcan.models.binary.regression import Regression
from episcan.models.binary.tables import margin, small_sample_factor
from episcan.models.terms import LARGEST_VARIANCE, estimated_terms, saturated_design, scored_terms, term_contrasts
from episcan.stats import Z_95, Floats, chi2_log10p, chi2_p

FULL_COLOUR_ODDS = 4

_TOLERANCE = 1e-14
_LARGEST_LEVERAGE = 0.5
"""That of two samples with a term of their own. One alone adds nothing to a score."""
_CERTAIN = 1e-6
"""A cell that is expected to hold fewer cases, or fewer controls, has nothing to add to a test."""


def _odds_ratios(estimates: Floats, variances: Floats) -> Columns:
    """Wald intervals, and NaN where the estimate is not finite."""
    finite = variances < LARGEST_VARIANCE
    centre, reach = np.where(finite, estimates, np.nan), Z_95 * np.sqrt(np.where(finite, variances, np.nan))
    with np.errstate(over="ignore"):
        return {"odds_ratio": np.exp(centre), "ci_low": np.exp(centre - reach), "ci_high": np.exp(centre + reach)}


def additive_effect(regression: Regression, sets: Sets) -> Columns:
    """The odds ratio of the product of the allele counts, given all shorter products, as in PLINK's --epistasis."""
    return _last_effect(regression.fit(sets, product_terms(sets.shape[1]), [], _TOLERANCE))


def last_term_effect(regression: Regression) -> Columns:
    return _last_effect(regression.fit_last_covariate(_TOLERANCE))


def _last_effect(fits: Fits) -> Columns:
    independent, converged = fits.independent[:, -1], ~np.isnan(fits.deviances[:, 0])
    variances = np.where(independent & converged, fits.variances[:, -1], np.inf)
    columns = _odds_ratios(fits.estimates[:, -1], variances)
    failed = np.isnan(columns["odds_ratio"])
    beta, se = (np.where(failed, np.nan, values) for values in (fits.estimates[:, -1], np.sqrt(variances)))
    wald = (beta / se) ** 2
    columns |= {"beta": beta, "se": se, "wald": wald, "p_additive": chi2_p(wald)}
    columns["note"] = np.select(
        [~independent, ~converged, failed],
        [
            "no odds ratio: empty cells or collinear terms leave it undetermined",
            "no odds ratio: the fit did not converge",
            "no odds ratio: genotypes separate cases from controls",
        ],
        "",
    ).astype(object)
    return columns


def terms_of(regression: Regression, sets: Sets, counts: Tables, n_covariates: int) -> Columns:
    terms, lower_terms = saturated_design(sets.shape[1])
    fits = regression.fit(sets, terms, [lower_terms], _TOLERANCE, described=terms.shape[1] - lower_terms)
    converged = ~np.isnan(fits.deviances)
    columns = estimated_terms(fits.corners[:, 1], fits.estimates[:, lower_terms:], converged[:, 1])
    residual_df = np.maximum(counts.sum((1, 2)) - 1 - n_covariates - fits.independent.sum(1), 0)
    return (
        columns
        | scored_terms(fits.corners[:, 0], converged[:, 0])
        | {"cell_counts": counts, "residual_df": residual_df}
    )


def _variance_regained(totals: Columns, genotypes: list[Floats]) -> Floats:
    """How much more each [set, cell] varies than the information says, beyond what one pooled fit would show.

    A fit shrinks each sample's variance by its leverage, and every cohort fits the lower-order terms again. This is
    the n / (n - 1) of Mantel and Haenszel. `genotypes` holds each SNP's summed counts [set, genotype].
    """
    n, cohorts = (np.maximum(totals[name], 1)[:, None] for name in ("n", "cohorts"))
    cells = cell_genotypes(len(genotypes))
    shares = np.array([np.maximum(own[:, at], 1) / n for own, at in zip(genotypes, cells.T, strict=True)])
    fitted = (totals["n"] - totals["residual_df"] - totals["df"])[:, None] / cohorts
    covariates = np.maximum(fitted - (len(cells) - 2 ** len(genotypes)), 0)
    leverages = ((1 / shares).prod(0) - (1 / shares - 1).prod(0) + covariates) / n
    pooled, apart = (1 - np.minimum(fits * leverages, _LARGEST_LEVERAGE) for fits in (1, cohorts))
    return pooled / apart


def joined_log10p(chi2: Floats, df: Integers, totals: Columns) -> Floats:
    """The score test, brought to the scale of the likelihood ratio.

    A score's tail is too heavy where a cell expects few cases. So it is multiplied by the ratio of G to Pearson's
    chi-square in the cohorts' summed cells, which for one cohort without covariates gives exactly `lrt`.
    """
    from scipy.special import kl_div

    counts, order = totals["cell_counts"], order_of(totals["cell_counts"])
    expected = counts - (totals["scores"] @ term_contrasts(order))[..., None] * [-1, 1]
    is_open = (expected > _CERTAIN).all(2, keepdims=True)
    observed, expected = np.where(is_open, counts, 1), np.where(is_open, expected, 1)
    pearson = ((observed - expected) ** 2 / expected).sum((1, 2))
    genotypes = [margin(counts, position).sum(2) for position in range(order)]
    g = (2 * kl_div(observed, expected).sum(2) / _variance_regained(totals, genotypes)).sum(1)
    # Terms in common cannot fit better than each cohort's own.
    lrt = np.fmin(chi2 * (g + _CERTAIN) / (pearson + _CERTAIN), totals["lrt"])
    levels = np.column_stack([np.count_nonzero(own, axis=1) for own in genotypes])
    return chi2_log10p(lrt / small_sample_factor(counts, np.maximum(interaction_df(levels), 1)), df)


def cell_effects(regression: Regression, sets: Sets, counts: Tables) -> Columns:
    """Each cell's counts, and its adjusted odds ratio against the set's reference cell.

    The reference is the largest cell that has both cases and controls.
    """
    genotypes = cell_genotypes(sets.shape[1])
    occupied, mixed = counts.any(2), counts.all(2)
    references = (counts.sum(2) * mixed).argmax(1)
    estimates, variances = np.zeros(occupied.shape), np.full(occupied.shape, np.inf)
    for reference in np.unique(references).tolist():
        rows, others = np.flatnonzero(references == reference), np.delete(np.arange(len(genotypes)), reference)
        fits = regression.fit(sets[rows], np.eye(len(genotypes))[:, others], [], _TOLERANCE)
        place = np.ix_(rows, others)
        determined = (fits.independent == occupied[place]).all(1) & ~np.isnan(fits.deviances[:, 0])
        estimates[place], variances[place] = fits.estimates, np.where(determined[:, None], fits.variances, np.inf)
    is_reference = mixed & (np.arange(len(genotypes)) == references[:, None])
    effects = _odds_ratios(estimates, np.where(mixed, variances, np.inf))
    notes = np.select(
        [is_reference, ~occupied, ~mixed, np.isnan(effects["odds_ratio"])],
        ["reference", "empty", "cases only or controls only", "not determined, given the covariates"],
        "",
    )
    effects["odds_ratio"][is_reference] = 1
    return {"cases": counts[..., 1], "controls": counts[..., 0], **effects, "note": notes.astype(object)}


def risk_grid(counts: Tables) -> CellGrid:
    """The share of cases in each cell of one table [cell, class], shaded by its odds against the whole study's."""
    controls, cases = counts.T
    # One sample, split as the whole study is, keeps a cell of one or two samples from taking full colour.
    overall = (cases.sum() + 0.5) / (controls.sum() + 0.5)
    odds = (cases + overall / (1 + overall)) / (controls + 1 / (1 + overall)) / overall
    cells = list(zip(cases.tolist(), (controls + cases).tolist(), strict=True))
    return CellGrid(
        values=[f"{n_cases / size:.0%}" if size else "" for n_cases, size in cells],
        sizes=[f"{n_cases:,} / {size - n_cases:,}" if size else "empty" for n_cases, size in cells],
        shades=np.log(odds) / np.log(FULL_COLOUR_ODDS),
        legend=f"share of cases ({overall / (1 + overall):.0%} overall); cases / controls",
    )
