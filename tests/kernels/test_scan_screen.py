"""The sums behind the scan's screen equal plain counts, whichever way they are found."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from episcan.data.genotypes import MISSING
from episcan.engine.job import Shard
from episcan.kernels.adder import COLUMNS, STRIDE
from episcan.kernels.bounds import INTERACTION, CountBound, chords, screening_floors
from episcan.kernels.term_sums import GROUP, PLANE_SIZE
from episcan.models.binary.cpu import CpuScanScreen
from episcan.models.binary.tables import count_tables, score_tables
from episcan.models.design import ScanDesign
from episcan.models.screen import tiles
from episcan.models.screen.stripes import Stripes
from episcan.models.screen.terms import Terms
from episcan.models.statistics import STATISTICS
from episcan.models.weighted.rounding import Rounding
from tests.reference.scan import random_study, study


def first_tile(design, n_prefixes):
    return max(design.space.tiles(n_prefixes, 4 * COLUMNS, Shard()), key=lambda tile: tile[1])[0]


@pytest.mark.parametrize("n_samples", [700, 34_000])
@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("transposes", [False, True])
def test_sums_from_neighbours_and_lists_of_missing_calls_equal_plain_ones(
    monkeypatch, n_samples, is_weighted, transposes
):
    codes, status = random_study(1, 70, n_samples, missing=0.02, maf=(0.2, 0.3), linkage=0.95)
    design = ScanDesign.of(study(codes, status), 2, "ii", None, None)
    classes, values = CpuScanScreen.of(design).counter.classes, np.eye(2)[status]
    if is_weighted:
        rng = np.random.default_rng(0)
        classes = Rounding.of(rng.normal(size=n_samples), np.ones(n_samples)).classes
        values = classes.values[classes.of_sample] * 1.0
    monkeypatch.setattr(tiles, "_LEAST_COLUMNS_FOR_LD", 0)
    monkeypatch.setattr(tiles, "_ROWS_A_SEGMENT", 0)
    monkeypatch.setattr(tiles, "_ROWS_A_TRANSPOSED_TERM", -(10**6) if transposes else 10**6)
    tile = first_tile(design, GROUP - 3)
    prepared = tiles.TileCounter(Stripes(design), classes).prepare(tile)
    assert (prepared.terms.parents >= 0).sum() > 20 and bool(len(prepared.state.missing.panels)) == transposes
    # One group of prefixes meets one panel, so the kernel leaves all their sums behind.
    facts = np.zeros((len(prepared.prefixes), 20), np.float32), np.empty((70, 0), np.float32)
    list(prepared.screen(CountBound(INTERACTION), *facts, lambda: np.zeros(5, np.float32), COLUMNS))

    has_rank = codes[:, None] == design.ranking[:, 1:, None]
    for snp, first, places in zip(
        prepared.prefixes[:, 0], design.space.prefixes(tile)[1], prepared.state.prefixes.places, strict=True
    ):
        for rank, plane, run in itertools.product(range(MISSING), range(MISSING), range(2)):
            expected = (
                has_rank[prepared.lasts[first:], plane][:, has_rank[snp, rank]] @ values[has_rank[snp, rank], run]
            )
            end = places[1 + rank] + plane * PLANE_SIZE + run * STRIDE + COLUMNS
            np.testing.assert_array_equal(prepared.state.sums[end - len(expected) : end], expected)


@pytest.mark.parametrize(
    ("order", "n_snps", "missing"), [(2, 1_100, 0), (2, 1_100, 0.01), (3, 70, 0), (3, 70, 0.01), (4, 24, 0.01)]
)
def test_the_candidates_are_the_sets_that_reach_the_floor_and_few_others(order, n_snps, missing):
    data = study(*random_study(order, n_snps, 2_500, missing, maf=(0.2, 0.5), linkage=0.7 if order == 2 else 0))
    design, sets = (
        ScanDesign.of(data, order, "ii", None, None),
        np.array(list(itertools.combinations(range(n_snps), order))),
    )
    g = score_tables(STATISTICS["ii"], count_tables(data, sets))
    floor, screen = np.sort(g)[-200], CpuScanScreen.of(design)
    floors = screening_floors(INTERACTION, [floor, np.inf, floor], 2_500)
    batches = [
        found
        for tile, _ in design.space.tiles(*screen.tile_shape, Shard())
        for found in screen.candidates(tile, lambda: floors)
    ]
    found = set(map(tuple, np.sort(np.concatenate(batches), axis=1).tolist()))
    assert found >= set(map(tuple, sets[g >= floor].tolist())) and len(found) < 400


def test_very_rare_snps_in_a_large_study_are_screened_too():
    rng = np.random.default_rng(0)
    codes = np.zeros((120, 60_000), np.uint8)
    for carriers in codes:
        carriers[rng.integers(60_000, size=rng.integers(1, 12))] = 1
    data, sets = study(codes, rng.integers(2, size=60_000)), np.column_stack(np.triu_indices(120, 1))
    g, design = score_tables(STATISTICS["ii"], count_tables(data, sets)), ScanDesign.of(data, 2, "ii", None, None)
    floor = np.sort(g)[-100]
    floors, tile = screening_floors(INTERACTION, [floor, np.inf, floor], 60_000), first_tile(design, 120)
    found = np.sort(np.concatenate(list(CpuScanScreen.of(design).candidates(tile, lambda: floors))), axis=1)
    assert set(map(tuple, found.tolist())) >= set(map(tuple, sets[g >= floor].tolist())) and len(found) < 200


@settings(max_examples=15)
@given(st.integers(0, 999), st.integers(2, 4), st.sampled_from([0, 0.1]), st.integers(1, 9))
def test_no_two_terms_in_use_share_a_slot(seed, order, missing, group):
    design = ScanDesign.of(study(*random_study(seed, 14, 200, missing, linkage=0.9)), order, "ii", None, None)
    terms = Terms.of(design, design.space.prefixes(first_tile(design, 60))[0])
    terms = terms.with_parents(0) if order == 2 else terms
    (slots, count), held = terms.slots(group), {}
    for first in range(0, len(terms.of_prefix), group):
        new = np.flatnonzero(terms.first_prefixes // group == first // group)
        held |= dict(zip(slots[new].tolist(), new.tolist(), strict=True))
        needed = {*terms.of_prefix[first : first + group].ravel(), *terms.parents[new]} - {-1}
        assert all(held[slots[term]] == term for term in needed)
    assert count == slots.max() + 1


@given(st.integers(0, 5_000), st.integers(0, 5_000))
def test_chords_lie_above_the_divergence(controls, cases):
    share, steepest, centre, below, above = chords(controls, cases).astype(np.float64)
    other = np.linspace(1e-9, 1 - 1e-9, 1_000)
    gap = other - share
    divergence = 2 * (other * np.log(other / share) + (1 - other) * np.log((1 - other) / (1 - share)))
    assert (gap**2 * np.minimum(steepest, centre + np.maximum(gap * below, gap * above)) >= divergence - 1e-15).all()
