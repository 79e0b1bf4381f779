"""The kernels behind the background and the checks, against plain NumPy and statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st

from episcan.inference.linkage import r2_between
from episcan.kernels.genotype_sums import add_by_genotype, in_pairs, sum_by_genotype
from episcan.kernels.shuffle import reassign_calls, shuffled_samples
from episcan.kernels.tables import cell_genotypes
from episcan.models.cell_scores import cell_sums, interaction_part
from tests.reference.scan import random_study, study

studies = st.builds(
    random_study, st.integers(0, 999), st.just(5), st.sampled_from([9, 64, 200]), st.sampled_from([0, 0.2])
)


@given(studies)
def test_sums_by_genotype(drawn):
    codes, rng = drawn[0], np.random.default_rng(0)
    planes, masks = study(*drawn).genotypes.planes(), codes[:, None] == np.arange(1, 4)[:, None]
    values, effects = rng.normal(size=(codes.shape[1], 3)), rng.normal(size=(5, 3))
    sum_by_genotype(planes, in_pairs(values), sums := np.zeros((5, 3, 3)))
    add_by_genotype(planes, effects, added := np.zeros(codes.shape[1]))
    assert sums == pytest.approx(masks @ values)
    assert added == pytest.approx(np.einsum("scn,sc->n", masks, effects))


@given(studies, st.sampled_from([[[0, 1], [0, 2], [3, 2]], [[0, 1, 2], [0, 1, 4], [0, 2, 4]], [[3], [1]]]))
def test_cell_sums_and_their_interaction(drawn, sets):
    codes, data, rng = drawn[0], study(*drawn), np.random.default_rng(0)
    values, cells = (
        np.c_[rng.normal(size=data.n_samples), 0.1 + rng.random(data.n_samples)],
        cell_genotypes(len(sets[0])),
    )
    sums = cell_sums(data.genotypes.planes(), np.array(sets), data.everyone, in_pairs(values))
    for snps, own, left_over, df in zip(sets, sums, *interaction_part(sums), strict=True):
        assert own == pytest.approx((cells[:, None] == codes[snps].T).all(2) @ values)
        if (seen := own[:, 1] > 0).any():
            lower = ((cells[:, None] == cells) | (cells == 0)).all(2)[seen][:, ~cells.all(1)] * 1.0
            fit = sm.WLS(own[seen, 0] / own[seen, 1], lower, own[seen, 1]).fit()
            assert left_over[seen] == pytest.approx(fit.resid, abs=1e-7)
            assert df == seen.sum() - np.linalg.matrix_rank(lower)


@given(studies)
def test_r2(drawn):
    codes, data = drawn[0], study(*drawn)
    r2 = r2_between(data, data.genotypes.planes([0]), data.genotypes.planes())[0]
    for snp, own in enumerate(r2):
        pair = codes[[0, snp]][:, (codes[[0, snp]] < 3).all(0)]
        assert own == pytest.approx(np.corrcoef(pair)[0, 1] ** 2 if pair.size and pair.std(1).all() else 0, abs=1e-12)


def test_samples_are_shuffled_evenly_within_their_strata():
    strata = np.array([0, 1, 0, 1, 0, 2])
    drawn = np.array([shuffled_samples(strata, 7, number) for number in range(2400)])
    assert (np.sort(drawn) == np.arange(6)).all() and (strata[drawn] == strata).all()
    counts = np.unique(drawn, axis=0, return_counts=True)[1]
    assert len(counts) == 12 and counts.min() > 150


@given(studies)
def test_missing_calls_stay_when_genotypes_move(drawn):
    codes = np.ascontiguousarray(drawn[0], np.uint8)
    n = codes.shape[1]
    donors = np.random.default_rng(0).permutation(n)
    reassign_calls(codes, donors, (np.arange(n) + 1) % n, moved := np.empty_like(codes))
    for own, found in zip(codes.tolist(), moved.tolist(), strict=True):
        expected = [
            3 if call == 3 else next(c for c in own[donor:] + own if c < 3)
            for call, donor in zip(own, donors, strict=True)
        ]
        assert found == expected
