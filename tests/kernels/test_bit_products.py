import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from episcan.data.genotypes import Genotypes
from episcan.engine.runner import Runner
from episcan.kernels.bit_products import VECTORS, add_sums_by_sample, empty_vectors, padded_vectors, sums_by_snp
from episcan.models import relationship


@given(st.integers(1, 300), st.sampled_from([1, 64, 200, 8300]))
def test_the_products_equal_those_of_the_matrices(n_snps, n_samples):
    rng = np.random.default_rng(n_snps)
    codes, values = rng.integers(4, size=(n_snps, n_samples)), rng.integers(-2, 3, (n_snps, 4)).astype(np.float32)
    planes, matrix = Genotypes.from_codes(codes).planes(), np.take_along_axis(values, codes, 1)
    vectors, out = rng.integers(-2, 3, (n_samples, VECTORS)).astype(np.float32), empty_vectors(n_samples) + 1
    loadings = sums_by_snp(planes, values, padded_vectors(vectors))
    assert np.array_equal(loadings, matrix @ vectors)
    loadings[rng.random(n_snps) < rng.random()] = 0
    add_sums_by_sample(planes, values, loadings, out)
    assert np.array_equal(out[:n_samples], 1 + matrix.T @ loadings)


def test_blocks_and_threads_change_nothing(monkeypatch):
    rng = np.random.default_rng(0)
    codes, means = rng.integers(4, size=(2500, 90)), rng.uniform(0, 2, 2500)
    vectors, loadings = rng.normal(size=(90, 5)), rng.normal(size=(2500, 5))
    matrix = np.where(codes == 3, 0, codes - means[:, None]) / 2
    products = []
    for runner, size in (Runner(1), 1 << 20), (Runner(2), 10_000):
        monkeypatch.setattr(relationship, "BLOCK_BYTES", size)
        own = relationship.Relationship(Genotypes.from_codes(codes), means, np.full(2500, 0.5), size)
        products += [np.vstack([own.times(vectors, runner), own.times_among_snps(loadings, runner)]) for _ in range(2)]
    expected = np.vstack([matrix.T @ matrix @ vectors, matrix @ (matrix.T @ loadings)])
    assert products[0] == pytest.approx(expected, abs=0.02)
    assert all(np.array_equal(product, products[0]) for product in products)
