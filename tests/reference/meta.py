"""Cohorts to join, and their interaction terms by statsmodels."""

import itertools
import json

import numpy as np
import statsmodels.api as sm

import episcan
from tests.reference.follow_up import dataset, draw_status, independent_columns


def cohort(rng, n, effect=0.0, maf=0.35, snps=2, measured=False, intercept=-0.5, missing=0.02):
    """Codes [SNP, sample], a trait and a covariate. All SNPs but the first two are null."""
    codes, age = rng.binomial(2, maf, (snps, n)).astype(np.uint8), rng.normal(size=n)
    predictor = intercept + 0.5 * age + 0.2 * codes[0] + effect * (codes[0] - 2 * maf) * (codes[1] - 2 * maf)
    trait = predictor + rng.normal(size=n) if measured else draw_status(rng, predictor)
    codes[rng.random(codes.shape) < missing] = 3
    return codes, trait, age


def followed(codes, trait, age=None, sets=(("rs0", "rs1"),)):
    return episcan.follow_up(dataset(codes, trait), sets, covariates=None if age is None else {"age": age})


def design(codes, covariates):
    """The columns below the highest order, and those of that order."""
    lower, top = list(covariates), []
    for term in itertools.product(range(3), repeat=len(codes)):
        (top if all(term) else lower).append(np.all([(t == 0) | (c == t) for c, t in zip(codes, term, strict=True)], 0))
    return np.column_stack(lower) * 1.0, np.column_stack(top) * 1.0


def fit(trait, columns):
    columns = independent_columns(columns)
    if trait.dtype == bool:
        return sm.GLM(trait * 1.0, columns, sm.families.Binomial()).fit(tol=1e-13)
    return sm.OLS(trait, columns).fit()


def joint_lrt(cohorts):
    """From all the samples: the likelihood ratio of terms in common, with each cohort's own lower terms; and its df."""
    from scipy.linalg import block_diag

    designs = [design(codes, [] if age is None else [age]) for codes, _, age in cohorts]
    lower, top = block_diag(*(own for own, _ in designs)), np.vstack([own for _, own in designs])
    trait = np.concatenate([trait for _, trait, _ in cohorts])
    reduced, full = fit(trait, lower), fit(trait, np.hstack([lower, top]))
    return 2 * (full.llf - reduced.llf), len(full.params) - len(reduced.params)


def numbers(cell):
    return np.array(json.loads(cell), float)
