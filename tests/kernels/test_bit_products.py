import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from episcan.data.genotypes import Genotypes
from episcan.engine.runner import Runner
from episcan.kernels.bit_products import VECTORS, add_relationship_product, empty_vectors
from episcan.models import relationship


@given(st.integers(1, 150), st.sampled_from([1, 64, 200, 4200]))
def test_the_product_equals_that_of_the_matrices(n_snps, n_samples):
    rng = np.random.default_rng(n_snps)
    codes, values = rng.integers(4, size=(n_snps, n_samples)), rng.integers(-2, 3, (n_snps, 4)).astype(np.float32)
    vectors, out = empty_vectors(n_samples), empty_vectors(n_samples) + 1
    vectors[:n_samples] = rng.integers(-2, 3, (n_samples, VECTORS))
    add_relationship_product(Genotypes.from_codes(codes).planes(), values, vectors, out)
    matrix = np.take_along_axis(values, codes, 1)
    assert np.array_equal(out[:n_samples], 1 + matrix.T @ (matrix @ vectors[:n_samples]))


def test_blocks_and_threads_change_nothing(monkeypatch):
    rng = np.random.default_rng(0)
    codes, means, vectors = rng.integers(4, size=(2500, 90)), rng.uniform(0, 2, 2500), rng.normal(size=(90, 5))
    matrix = np.where(codes == 3, 0, codes - means[:, None]) / 2
    products = []
    for threads, size in (1, 1 << 20), (2, 10_000):
        monkeypatch.setattr(relationship, "KEPT_BYTES", size)
        monkeypatch.setattr(relationship, "BLOCK_BYTES", size)
        own = relationship.Relationship(Genotypes.from_codes(codes), means, np.full(2500, 0.5))
        products += [own.times(vectors, Runner(threads)) for _ in range(2)]
    assert products[0] == pytest.approx(matrix.T @ matrix @ vectors, abs=0.01)
    assert all(np.array_equal(product, products[0]) for product in products)
