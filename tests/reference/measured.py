"""Studies with a measured trait, and their statistics by statsmodels."""

import itertools

import numpy as np
import statsmodels.api as sm

import episcan
from episcan.io.output import tsv_chunks
from tests.reference import traps

NOISE = {
    "normal": lambda rng, n: rng.normal(size=n),
    "heavy tails": lambda rng, n: rng.standard_t(1.5, n),
    "skewed": lambda rng, n: np.exp(2 * rng.normal(size=n)),
    "large offset": lambda rng, n: 1e9 + rng.normal(size=n),
    "tiny units": lambda rng, n: 1e-12 * rng.normal(size=n),
}


def dataset(codes, trait):
    return episcan.Dataset.from_arrays(np.where(codes == 3, -1, codes.astype(int)).T, trait)


def study(seed, n_snps, n_samples, missing=0.0, noise="normal"):
    """Rare and common SNPs, of which the second nearly copies the first and the third has a main effect."""
    rng = np.random.default_rng(seed)
    codes = traps.draw(rng, n_snps, n_samples, rng.uniform(0.05, 0.5, (n_snps, 1)))
    codes[1] = np.where(rng.random(n_samples) < 0.8, codes[0], codes[1])
    values = NOISE[noise](rng, n_samples)
    return dataset(
        traps.with_gaps(rng, codes, missing), values + 0.5 * np.median(abs(values - np.median(values))) * codes[2]
    )


def _independent(columns):
    kept = []
    for column in columns:
        if np.linalg.matrix_rank(np.array([*kept, column])) > len(kept):
            kept.append(column)
    return np.array(kept).T


def cell_fit(data, snps, subsets, covariates=()):
    """The regression on the covariates and the cells of each of `subsets`, among the samples called at all `snps`."""
    codes = data.genotypes.codes(list(snps))
    called = (codes != 3).all(0)
    columns = [np.ones(called.sum()), *(values[called] for values in covariates)]
    for subset in subsets:
        cells = 3 ** np.arange(len(subset)) @ codes[list(subset)][:, called]
        columns += [1.0 * (cells == cell) for cell in np.unique(cells)]
    values = data.trait.values[called]
    return sm.OLS(values - np.median(values), _independent(columns)).fit()


def statistics(data, snps, covariates=()):
    positions = range(len(snps))
    lower = list(itertools.combinations(positions, len(snps) - 1)) if len(snps) > 1 else []
    none, main, full = (cell_fit(data, snps, subsets, covariates) for subsets in ([], lower, [positions]))
    df = main.df_resid - full.df_resid
    return {
        "n": full.nobs,
        "df": df,
        "lrt": 2 * (full.llf - main.llf),
        "joint_g": 2 * (full.llf - none.llf),
        "p": full.compare_f_test(main)[1] if df else 1.0,
    }


def adjusted_scan(is_measured, runner):
    """The bytes of a scan with a covariate, missing calls and permutations."""
    data, rng = study(0, 60, 300, 0.02), np.random.default_rng(1)
    age = data.trait.values + 3 * rng.normal(size=data.n_samples)
    if not is_measured:
        data = dataset(data.genotypes.codes(), data.trait.values > 0.3)
    result = episcan.ii_scan(data, top=30, covariates={"age": age}, permutations=20, runner=runner)
    return b"".join(tsv_chunks(result.table))
