"""The follow-up's statistics by statsmodels and plain NumPy, and small studies to try them on."""

import itertools
import warnings

import numpy as np
import statsmodels.api as sm

from episcan.data.dataset import Dataset
from episcan.data.genotypes import BED_MAGIC, pack_bed


def independent_columns(design):
    kept = []
    for column in range(design.shape[1]):
        if np.linalg.matrix_rank(design[:, [*kept, column]]) > len(kept):
            kept.append(column)
    return design[:, kept]


def logit(status, columns):
    """Iteratively reweighted least squares, which also reaches the likelihood's limit under separation."""
    design = independent_columns(np.column_stack([np.ones(len(status)), *columns]))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return sm.GLM(status * 1.0, design, sm.families.Binomial()).fit(tol=1e-11, maxiter=100)


def dummies(values):
    return [values == level for level in np.unique(values)[1:]]


def _called(codes, status, covariates):
    called = (codes < 3).all(0)
    return codes[:, called], status[called], [column[called] * 1.0 for column in covariates]


def interaction_test(codes, status, covariates=()):
    """n, the likelihood ratio of the top-order terms of the SNPs `codes` [SNP, sample], and its df."""
    codes, status, covariates = _called(codes, status, covariates)
    lower, top = [], []
    for term in itertools.product(range(3), repeat=len(codes)):
        (top if all(term) else lower).append(np.all([(t == 0) | (c == t) for c, t in zip(codes, term, strict=True)], 0))
    reduced, full = logit(status, covariates + lower), logit(status, covariates + lower + top)
    return len(status), reduced.deviance - full.deviance, len(full.params) - len(reduced.params)


def additive_effect(codes, status, covariates=()):
    """The odds ratio of the product of two allele counts, its interval and its p."""
    (first, second), status, covariates = _called(codes, status, covariates)
    fit = logit(status, [*covariates, first, second, first * second])
    return [*np.exp([fit.params[-1], *fit.conf_int()[-1]]), fit.pvalues[-1]]


def principal_components(codes, count):
    calls = np.where(codes < 3, codes, np.nan)
    frequencies = np.nanmean(calls, axis=1, keepdims=True) / 2
    standardised = np.nan_to_num((calls - 2 * frequencies) / np.sqrt(2 * frequencies * (1 - frequencies)))
    return np.linalg.svd(standardised, full_matrices=False)[2][:count]


def dataset(codes, status):
    """From genotype codes [SNP, sample]; the SNPs are rs0, rs1, ..."""
    calls = np.where(codes < 3, codes.astype(int), -1).T
    return Dataset.from_arrays(calls, status, snp_ids=[f"rs{snp}" for snp in range(len(codes))])


def draw_status(rng, log_odds):
    return rng.random(len(log_odds)) < 1 / (1 + np.exp(-log_odds))


def structured_study(seed, n=2400, snps=400):
    """Four populations whose risks make rs0 x rs1 look like an interaction, and a true one at rs2 x rs3."""
    rng = np.random.default_rng(seed)
    population = rng.integers(4, size=n)
    frequencies = np.clip(rng.uniform(0.3, 0.7, (snps, 1)) + rng.normal(0, 0.08, (snps, 4)), 0.05, 0.95)
    frequencies[:4] = [0.1, 0.1, 0.9, 0.9], [0.1, 0.9, 0.1, 0.9], [0.4] * 4, [0.4] * 4
    codes = rng.binomial(2, frequencies[:, population]).astype(np.uint8)
    log_odds = np.array([0.6, -0.6, -0.6, 0.6])[population] + 0.9 * (codes[2] - 0.8) * (codes[3] - 0.8)
    return codes, draw_status(rng, log_odds), population


def write_fileset(prefix, codes, status, alleles=None, ids=None):
    """SNP k lies on chromosome k % 4 + 1 at 1000 (k + 1), and counts A against G unless `alleles` has it."""
    prefix.with_suffix(".bed").write_bytes(BED_MAGIC + pack_bed(codes).tobytes())
    snps = (
        f"{k % 4 + 1}\t{(ids or {}).get(k, f'rs{k}')}\t0\t{1000 * (k + 1)}\t" + "\t".join((alleles or {}).get(k, "AG"))
        for k in range(len(codes))
    )
    prefix.with_suffix(".bim").write_text("\n".join(snps) + "\n")
    prefix.with_suffix(".fam").write_text("".join(f"s{k} s{k} 0 0 1 {1 + case}\n" for k, case in enumerate(status)))
    return prefix


def rows_of(tsv):
    header, *lines = (line.split("\t") for line in tsv.splitlines())
    return [dict(zip(header, line, strict=True)) for line in lines]
