"""Effect sizes: the additive x additive odds ratio, and the odds ratio of each genotype cell."""

import numpy as np

from episcan.data.table import Columns
from episcan.kernels.dense_logistic import Fits
from episcan.kernels.tables import Sets, Tables, cell_genotypes, product_terms
from episcan.models.base import CellGrid
from episcan.models.binary.regression import Regression
from episcan.stats import Z_95, Floats, chi2_p

FULL_COLOUR_ODDS = 4

_TOLERANCE = 1e-14
_LARGEST_VARIANCE = 1e4
"""Under separation an estimate's variance grows until the fit stops, near the inverse of its tolerance."""


def _odds_ratios(estimates: Floats, variances: Floats) -> Columns:
    """Wald intervals, and NaN where the estimate is not finite."""
    finite = variances < _LARGEST_VARIANCE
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
    wald = np.where(failed, np.nan, fits.estimates[:, -1] ** 2 / variances)
    columns |= {"wald": wald, "p_additive": chi2_p(wald)}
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
