"""Studies with an exposure, and their tests by statsmodels."""

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf

from episcan import Dataset

PLANTED = "snp1"


def genotypes_of(rng, n, snps, fst=0.0, maf=(0.1, 0.5), missing=0.0):
    """Allele counts [sample, SNP] in two populations, and each sample's population. The first SNP is common."""
    population, frequencies = rng.integers(2, size=n), rng.uniform(*maf, snps)
    frequencies[0] = 0.4
    both = np.tile(frequencies, (2, 1))
    if fst:
        both = rng.beta(both * (1 - fst) / fst, (1 - both) * (1 - fst) / fst)
    both = both.astype(np.float32)[population]
    calls = (rng.random((n, snps), np.float32) < both).astype(np.int8) + (rng.random((n, snps), np.float32) < both)
    return np.where(rng.random((n, snps), np.float32) < missing, np.int8(-1), calls) if missing else calls, population


def study_of(rng, calls, predictor, is_measured, spread=1.0):
    """A dataset whose trait has the mean, or the log odds, `predictor`."""
    if is_measured:
        return Dataset.from_arrays(calls, predictor + spread * rng.normal(size=len(calls)))
    return Dataset.from_arrays(calls, rng.logistic(size=len(calls)) < predictor)


def statsmodels_test(data, snp, exposure, covariates, is_measured, bands=None):
    """A SNP's `n`, `lrt`, `df`, `p`, `estimates` and `se`, and for a measured trait HC3's inflation."""
    codes = data.genotypes.codes([snp])[0]
    frame = pd.DataFrame(covariates | {"y": data.trait.values * 1.0, "e": exposure, "g": codes * 1.0})
    is_curved = frame["e"].dtype.kind == "f" and frame["e"].nunique() > 2
    if is_curved:
        from patsy import bs

        spline = np.asarray(bs(frame["e"].to_numpy(), df=6))
        frame = frame.assign(**{f"s{k}": spline[:, k] for k in range(1, 6)})
    without_snp = "y ~ " + " + ".join(
        ["e", *(f"s{k}" for k in range(1, 6) if is_curved), *(f"{c} * e" for c in covariates)]
    )
    reduced = " + ".join(
        [
            without_snp,
            "g",
            "I(1.0 * (g == 1))" if (codes < 3).any() and len(set(codes) - {3}) > 2 else "g",
            *(f"g:{c}" for c in covariates),
        ]
    )
    called = codes < 3
    if is_measured:
        plain = smf.ols(without_snp, frame).fit()
        parts = pd.DataFrame({"squares": plain.resid**2, "df": 1 - plain.get_influence().hat_matrix_diag})
        sums = parts.groupby(frame["e"] if bands is None else bands).transform("sum")
        weights = (sums["df"] / sums["squares"])[called]
        small, full = (
            smf.wls(formula, frame[called], weights=weights).fit() for formula in (reduced, f"{reduced} + g:e")
        )
        p = full.compare_f_test(small)[1]
    else:
        small, full = (
            smf.logit(formula, frame[called]).fit(disp=0, tol=1e-9) for formula in (reduced, f"{reduced} + g:e")
        )
    terms = [name for name in full.params.index if name not in small.params.index]
    found = {"n": called.sum(), "lrt": 2 * (full.llf - small.llf), "df": len(terms)}
    found |= {"estimates": full.params[terms].to_numpy(), "se": full.bse[terms].to_numpy()}
    if not is_measured:
        return found
    tested = np.eye(len(full.params))[full.params.index.get_indexer(terms)]
    plain, robust = (
        fit.wald_test(tested, use_f=False, scalar=True).statistic for fit in (full, full.get_robustcov_results("HC3"))
    )
    return found | {"p": p, "inflation": plain / robust}
