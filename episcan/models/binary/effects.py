"""Effect sizes: the additive x additive odds ratio, and the odds ratio of each genotype cell."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from episcan.data.dataset import Snps
from episcan.data.rules import Locus
from episcan.kernels.tables import Sets, cell_genotypes
from episcan.models.adjustment import Adjustment
from episcan.models.binary.tables import count_tables
from episcan.stats import Z_95, Floats, chi2_p
from episcan.workflows.follow_up.refit import Columns, fit_sets

_TOLERANCE = 1e-14
_LARGEST_VARIANCE = 1e4
"""Under separation an estimate's variance grows until the fit stops, near the inverse of its tolerance."""


def _odds_ratios(estimates: Floats, variances: Floats) -> Columns:
    """Wald intervals, and NaN where the estimate is not finite."""
    finite = variances < _LARGEST_VARIANCE
    centre, reach = np.where(finite, estimates, np.nan), Z_95 * np.sqrt(np.where(finite, variances, np.nan))
    with np.errstate(over="ignore"):
        return {"odds_ratio": np.exp(centre), "ci_low": np.exp(centre - reach), "ci_high": np.exp(centre + reach)}


def additive_effect(adjustment: Adjustment, sets: Sets) -> Columns:
    """The odds ratio of the product of the allele counts, given all shorter products, as in PLINK's --epistasis."""
    genotypes = cell_genotypes(sets.shape[1])
    factors = sorted(genotypes[1:][genotypes[1:].max(1) == 1].tolist(), key=sum)
    fits = fit_sets(adjustment, sets, np.prod(genotypes[:, None] ** np.array(factors), axis=2), [], _TOLERANCE)
    independent, converged = fits.independent[:, -1], ~np.isnan(fits.deviances[:, 0])
    variances = np.where(independent & converged, fits.variances[:, -1], np.inf)
    columns = _odds_ratios(fits.estimates[:, -1], variances)
    failed = np.isnan(columns["odds_ratio"])
    wald = np.where(failed, np.nan, fits.estimates[:, -1] ** 2 / variances)
    columns |= {
        "wald": wald,
        "p_additive": chi2_p(wald),
    }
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


def genotype_names(snps: Snps, snp: int) -> list[str]:
    """What to call 0, 1 and 2 copies of a SNP's counted allele."""
    return list(map(Locus(snps.ids[snp], snps.counted_alleles[snp], snps.other_alleles[snp]).genotype, range(3)))


def cell_effects(adjustment: Adjustment, sets: Sets) -> Columns:
    """A row for each cell of each set: its counts, and its adjusted odds ratio against the set's reference cell.

    The reference is the largest cell that has both cases and controls.
    """
    data, genotypes = adjustment.data, cell_genotypes(sets.shape[1])
    counts = count_tables(data, sets)
    occupied, mixed = counts.any(2), counts.all(2)
    references = (counts.sum(2) * mixed).argmax(1)
    estimates, variances = np.zeros(occupied.shape), np.full(occupied.shape, np.inf)
    for reference in np.unique(references).tolist():
        rows, others = np.flatnonzero(references == reference), np.delete(np.arange(len(genotypes)), reference)
        fits = fit_sets(adjustment, sets[rows], np.eye(len(genotypes))[:, others], [], _TOLERANCE)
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
    columns: dict[str, NDArray[Any]] = {}
    for position, snps in enumerate(sets.T):
        columns[f"snp{position + 1}"] = np.repeat(data.snps.ids[snps], len(genotypes))
    for position, snps in enumerate(sets.T):
        names = np.array([genotype_names(data.snps, snp) for snp in snps.tolist()], object).reshape(-1, 3)
        columns[f"genotype{position + 1}"] = names[:, genotypes[:, position]]
    columns |= {"cases": counts[..., 1], "controls": counts[..., 0], **effects, "note": notes.astype(object)}
    return {name: values.ravel() for name, values in columns.items()}
