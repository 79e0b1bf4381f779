import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from episcan import Shard
from episcan.engine.space import SetSpace


def space_of(order, n_snps, n_first):
    first = np.arange(n_snps) < n_first
    return SetSpace.of(order, np.zeros(n_snps, int), first, first if order == 1 else np.ones(n_snps, bool))


@given(st.integers(1, 4), st.integers(4, 24), st.integers(1, 24), st.integers(1, 30), st.integers(1, 5))
def test_shards_hold_every_set_once(order, n_snps, n_first, count, side):
    space, found = space_of(order, n_snps, n_first), []
    for shard in (Shard(number, count) for number in range(1, count + 1)):
        before = len(found)
        for tile, size in space.tiles(side, side + 1, shard):
            lasts = space.last_snps(tile.columns)
            sets = [
                (*prefix, last) for prefix, start in zip(*space.prefixes(tile), strict=True) for last in lasts[start:]
            ]
            assert len(sets) == size
            found += sets
        assert len(found) - before == space.size(shard)
    assert sorted(found) == [snps for snps in itertools.combinations(range(n_snps), order) if snps[0] < n_first]


@pytest.mark.parametrize(
    ("order", "n_snps", "n_first"),
    [
        (1, 1000, 1000),
        (2, 1000, 1000),
        (2, 50_000, 50_000),
        (2, 5000, 1),
        (2, 5000, 100),
        (3, 200, 200),
        (3, 900, 2),
        (4, 100, 100),
        (2, 300_000, 300_000),
    ],
)
def test_64_shards_are_of_one_size(order, n_snps, n_first):
    space = space_of(order, n_snps, n_first)
    assert max(space.size(Shard(number, 64)) for number in range(1, 65)) <= 1.1 * space.size() / 64
