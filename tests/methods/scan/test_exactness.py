import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import episcan
from episcan.data.genotypes import MISSING
from episcan.methods.scan import head_start
from episcan.models.binary import cpu
from episcan.models.binary.tables import count_tables, score_tables
from episcan.models.statistics import STATISTICS
from tests.reference import scan as reference
from tests.reference.scan import random_study, study

ONE_THREAD = episcan.Runner(threads=1)

shapes = st.fixed_dictionaries(
    {
        "seed": st.integers(0, 10**6),
        "n_samples": st.sampled_from([2, 3, 17, 64, 65, 200, 700, 4100]),
        "missing": st.sampled_from([0, 0.01, 0.3, 0.8]),
        "case_share": st.sampled_from([0.02, 0.3, 0.5, 0.9]),
        "maf": st.sampled_from([(0.0, 0.05), (0.05, 0.95), (0.4, 0.5)]),
        "linkage": st.sampled_from([0, 0.8]),
    }
)


def rows_of(result):
    return list(map(tuple, result.sets.tolist()))


def assert_best(result, expected, stat, top):
    assert len(result.table) == min(top, len(expected))
    found = result.table[reference.COLUMNS[stat]]
    np.testing.assert_allclose(found, [expected[row] for row in rows_of(result)], atol=2e-6, rtol=1e-9)
    np.testing.assert_allclose(found, sorted(expected.values(), reverse=True)[:top], atol=2e-6, rtol=1e-9)
    keys = list(zip((-found).tolist(), rows_of(result), strict=True))
    assert keys == sorted(set(keys))


@pytest.mark.parametrize("stat", reference.SCORES)
@pytest.mark.parametrize(("order", "n_snps"), [(1, 9), (2, 7), (3, 5)])
@settings(max_examples=8)
@given(shapes)
def test_each_order_and_statistic_equals_the_reference(order, n_snps, stat, shape):
    codes, status = random_study(n_snps=n_snps, **shape)
    result = episcan.ii_scan(study(codes, status), order=order, stat=stat, top=6, runner=ONE_THREAD)
    assert_best(result, reference.scores(codes, status, reference.all_sets(n_snps, order), stat), stat, 6)


@given(shapes, st.sampled_from([2, 3]))
def test_every_column_equals_the_reference(shape, order):
    codes, status = random_study(n_snps=4, **shape)
    result = episcan.ii_scan(study(codes, status), order=order, runner=ONE_THREAD)
    for snps, row in zip(rows_of(result), result.table.rows(), strict=True):
        genotypes, labels = reference.called(codes, status, snps)
        lrt, df = reference.likelihood_ratio(genotypes, labels)
        full_df = np.prod([max(len(set(codes[snp].tolist()) - {3}) - 1, 1) for snp in snps])
        corrected = row["lrt"] / reference.williams(genotypes, labels, full_df)
        assert (row["n"], row["df"]) == (len(labels), df)
        assert row["lrt"] == pytest.approx(lrt, abs=2e-6)
        assert row["joint_g"] == pytest.approx(reference.association_g(genotypes, labels), abs=1e-6)
        assert row["ii"] * 2 * len(labels) * np.log(2) == pytest.approx(row["g"], abs=1e-5)
        assert row["p"] == pytest.approx(stats.chi2.sf(corrected, df) if df else 1)
        assert row["p_fwer"] == pytest.approx(min(1, result.record.tests * stats.chi2.sf(corrected, full_df)))
        if order == 2 and len(labels) and genotypes.std(1).all():
            assert row["r2"] == pytest.approx(np.corrcoef(genotypes)[0, 1] ** 2, abs=1e-9)


@pytest.mark.parametrize("stat", reference.SCORES)
@pytest.mark.parametrize(("order", "n_snps"), [(2, 150), (3, 26)])
@settings(max_examples=10)
@given(shapes, st.booleans())
def test_the_screens_lose_nothing(order, n_snps, stat, shape, main_effects):
    """There are more sets than one batch of candidates, so the floors rise and the bounds decide."""
    codes, status = random_study(n_snps=n_snps, **shape)
    if main_effects:
        status[2:] |= (codes[3, 2:] == 1) & (codes[5, 2:] > 0)
    data, sets = study(codes, status), reference.all_sets(n_snps, order)
    expected = dict(zip(sets, score_tables(STATISTICS[stat], count_tables(data, np.array(sets))), strict=True))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cpu, "_CANDIDATES", 1)
        result = episcan.ii_scan(data, order=order, stat=stat, top=40, runner=ONE_THREAD)
    assert rows_of(result) == sorted(sets, key=lambda snps: (-expected[snps], snps))[:40]


@pytest.mark.parametrize("stat", ["ii", "joint"])
def test_sets_of_four_equal_the_reference(stat):
    codes, status = random_study(4, 7, 900, missing=0.02)
    result = episcan.ii_scan(study(codes, status), order=4, stat=stat, top=6, runner=ONE_THREAD)
    assert_best(result, reference.scores(codes, status, reference.all_sets(7, 4), stat), stat, 6)


def test_several_panels_stripes_and_threads_give_one_result(monkeypatch):
    data = study(*random_study(1, 1100, 150, missing=0.02))
    sets = np.column_stack(np.triu_indices(1100, 1))
    g = score_tables(STATISTICS["ii"], count_tables(data, sets))
    expected = sets[np.argsort(-g, kind="stable")[:1000]]
    np.testing.assert_array_equal(episcan.ii_scan(data, runner=ONE_THREAD).sets, expected)
    monkeypatch.setattr(cpu.CpuScanScreen, "tile_shape", (97, 512))
    np.testing.assert_array_equal(episcan.ii_scan(data, runner=episcan.Runner(threads=5)).sets, expected)


@pytest.mark.parametrize("guess", [-np.inf, 30.0])
def test_a_guessed_floor_changes_nothing_even_if_it_is_too_high(monkeypatch, guess):
    data = study(*random_study(5, 500, 1_500, maf=(0.2, 0.5)))
    guesses, guess_floor = [], head_start.guess_floor
    monkeypatch.setattr(head_start, "guess_floor", lambda job: guesses.append(guess_floor(job)) or guesses[-1])
    usual = episcan.ii_scan(data, runner=ONE_THREAD)
    assert 8 < guesses[0] < usual.table["g"][-1] < 30
    monkeypatch.setattr(head_start, "guess_floor", lambda job: guess)
    np.testing.assert_array_equal(episcan.ii_scan(data, runner=ONE_THREAD).sets, usual.sets)


@pytest.mark.parametrize("missing", [0, 0.01])
def test_more_than_65535_samples_in_a_class(missing):
    codes, status = random_study(2, 70, 150_000, missing, case_share=0.9, maf=(0.3, 0.5))
    data, sets = study(codes, status), reference.all_sets(70, 2)
    result = episcan.ii_scan(data, top=3, runner=ONE_THREAD)
    g = score_tables(STATISTICS["ii"], count_tables(data, np.array(sets)))
    assert rows_of(result) == [sets[at] for at in np.argsort(-g)[:3]]
    assert_best(result, reference.scores(codes, status, rows_of(result), "ii"), "ii", 3)


@settings(max_examples=10)
@given(shapes)
def test_flipping_alleles_and_shuffling_samples_changes_nothing(shape):
    codes, status = random_study(n_snps=30, **shape)
    rng = np.random.default_rng(0)
    flipped = np.where((rng.random((30, 1)) < 0.5) & (codes != MISSING), 2 - codes.astype(int), codes)
    shuffle = rng.permutation(len(status))
    before, after = (
        episcan.ii_scan(data) for data in (study(codes, status), study(flipped[:, shuffle], status[shuffle]))
    )
    assert rows_of(before) == rows_of(after)
    for column in ("n", "ii", "g", "joint_g", "lrt", "df", "verdict"):
        np.testing.assert_array_equal(before.table[column], after.table[column])
    np.testing.assert_allclose(before.table["r2"], after.table["r2"], atol=1e-12)


members = st.sets(st.integers(0, 8), min_size=1)


@given(st.sampled_from([2, 3, 4]), members, st.none() | members)
def test_sets_hold_each_combination_once(order, first, second):
    codes, status = random_study(3, 9, 120, missing=0.05)
    sets = reference.all_sets(9, order, first, second)
    options = {"order": order, "set1": [f"s{snp}" for snp in first], "set2": second and list(second)}
    if not sets:
        with pytest.raises(episcan.DataError, match="There are no"):
            episcan.ii_scan(study(codes, status), **options)
        return
    result = episcan.ii_scan(study(codes, status), **options)
    assert result.record.tests == len(sets)
    assert result.record.threshold == pytest.approx(stats.chi2.isf(0.05 / len(sets), 2**order))
    assert_best(result, reference.scores(codes, status, sets, "ii"), "ii", 1000)


def test_shards_merge_whichever_way_round_the_sets_were_given():
    data, first, second = study(*random_study(4, 12, 100)), range(6), range(6, 12)
    shards = [
        episcan.ii_scan(data, set1=a, set2=b, shard=episcan.Shard(k, 2))
        for k, a, b in ((1, first, second), (2, second, first))
    ]
    assert sorted(rows_of(episcan.merge(shards))) == reference.all_sets(12, 2, first, second)
