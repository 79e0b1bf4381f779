"""Scans with X: what sex must not fake, and what must still be found."""

from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm

import episcan
from episcan.data.trait import CaseControl
from tests.reference.reading import write_fileset

N = 1500
IS_MALE = np.arange(N) % 2 == 0


def with_risk(data, log_odds, seed):
    is_case = np.random.default_rng(seed).random(data.n_samples) < 1 / (1 + np.exp(-log_odds))
    return replace(data, trait=CaseControl(is_case.astype(np.int8)))


def interactions(result):
    return [
        set(snps)
        for snps, verdict in zip(result.snps, result.table["verdict"], strict=True)
        if verdict == "interaction"
    ]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """rs1 to rs3 are autosomal, and rs4 and rs5 lie on X."""
    first, second = np.random.default_rng(1).random((2, 5, N)) < 0.4
    second[3:, IS_MALE] = first[3:, IS_MALE]
    codes = np.where(np.random.default_rng(2).random((5, N)) < 0.02, 3, first * 1 + second)
    prefix = write_fileset(tmp_path_factory.mktemp("x") / "s", codes, 1 + np.arange(N) // 2 % 2, list("123XX"))
    data = episcan.read_dataset(prefix, include_x=True)
    return with_risk(data, IS_MALE * 2.0 * (codes[0] % 3 - 0.5), 3)


def logistic(status, *terms):
    design = np.column_stack([np.ones(len(status)), *terms])
    return sm.GLM(status, design, sm.families.Binomial()).fit()


@pytest.mark.filterwarnings("ignore:The design matrix is rank-deficient")
@pytest.mark.parametrize("pair", [(0, 1), (0, 3), (3, 4)])
def test_both_models_hold_sex_and_sex_by_each_snp(study, pair):
    codes = study.genotypes.codes(list(pair))
    called = (codes != 3).all(0)
    (a, b), male, status = codes[:, called] * 1.0, IS_MALE[called], study.status[called]
    mains = [snp == copies for snp in (a, b) for copies in (1, 2)]
    reduced = logistic(status, male, *mains, *(male * term for term in mains))
    full = logistic(status, reduced.model.exog[:, 1:], *(x * y for x in mains[:2] for y in mains[2:]))
    additive = logistic(status, male, a, b, male * a, male * b, a * b)
    row = next(episcan.follow_up(study, [study.snps.ids[list(pair)]]).table.rows())
    assert (row["lrt"], row["df"]) == (pytest.approx(reduced.deviance - full.deviance, abs=1e-4), 4)
    assert row["odds_ratio"] == pytest.approx(np.exp(additive.params[-1]), rel=1e-5)
    joint = episcan.ii_scan(study, stat="joint").table
    (at,) = np.flatnonzero((joint["snp1"] == row["snp1"]) & (joint["snp2"] == row["snp2"]))
    cells = logistic(status, male, *mains, *(x * y for x in mains[:2] for y in mains[2:]))
    assert joint["joint_g"][at] == pytest.approx(logistic(status, male).deviance - cells.deviance, abs=1e-4)


def test_an_effect_in_one_sex_is_no_interaction_with_x(study):
    result = episcan.ii_scan(study)
    assert result.table["lrt_unadjusted"].max() > 30 > 15 > result.table["lrt"].max()
    assert not interactions(result)


def test_real_x_genotypes(shared_data):
    folder = shared_data / "formats"
    files = [folder / "chr22.vcf.gz", folder / "chrX.vcf.gz"]
    data = episcan.read_dataset(files, pheno=folder / "samples.tsv", pheno_name="status", include_x=True, maf=0.1)
    is_male, frequencies = data.samples.sexes == 1, data.counts.sum(1)[:, :3] @ np.arange(3) / 2 / data.n_samples
    nearness = np.abs(frequencies - 0.5) + (np.abs(data.snps.positions - 8e7) > 7e7)
    snps = [np.where(data.snps.chromosomes == name, nearness, 9).argmin() for name in ("22", "X")]
    a, x = data.genotypes.codes(snps) - 1.0
    assert not interactions(episcan.ii_scan(with_risk(data, 3.0 * is_male - 1.5, 1)))
    assert not interactions(episcan.ii_scan(with_risk(data, 2.5 * is_male * a, 2)))
    assert interactions(episcan.ii_scan(with_risk(data, 1.5 * a * x, 3)))[0] == set(data.snps.ids[snps])
