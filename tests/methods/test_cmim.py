import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from episcan import Dataset, cmim
from tests.reference.simulation import cmim_scores


@given(st.integers(0, 10**6), st.integers(30, 150), st.sampled_from([0, 0.1]))
def test_each_pick_has_the_best_score_of_the_reference(seed, n_samples, missing):
    rng = np.random.default_rng(seed)
    codes = np.where(rng.random((8, n_samples)) < missing, 3, rng.integers(0, 3, (8, n_samples)))
    status = np.arange(n_samples) % 2
    picks = cmim(Dataset.from_arrays(np.where(codes == 3, -1, codes).T, status), 20)
    order = picks["index"].tolist()
    assert sorted(order) == list(range(8))
    for step, pick in enumerate(order):
        scores = cmim_scores(codes, status, order[:step])
        assert picks["g"][step] == pytest.approx(scores[pick], abs=1e-6)
        assert scores[pick] >= scores[order[step:]].max() - 1e-6


def test_a_copy_of_a_picked_snp_gives_way_to_a_weaker_independent_one():
    rng = np.random.default_rng(1)
    strong, weak, noise = rng.integers(0, 3, (3, 2000))
    status = rng.random(2000) < 0.1 + 0.25 * strong + 0.1 * weak
    picks = cmim(Dataset.from_arrays(np.stack([noise, strong, strong, weak], 1), status), 2)
    assert picks["snp"].tolist() == ["snp2", "snp4"]
    assert (picks["p_fwer"] < 1e-6).all()
