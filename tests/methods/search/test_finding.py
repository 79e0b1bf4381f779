"""The searches find what is there, with no SNP to spare, and say whether it is epistasis."""

from itertools import combinations

import numpy as np
import pytest

import episcan
from episcan import DataError, Runner, dbmpso, gaba, gearm
from episcan.methods.search import starts
from episcan.methods.search.study import split, study_of
from tests.reference import searches as slow

QUICK = {gearm: {"generations": 5, "folds": 2}, dbmpso: {"iterations": 5}, gaba: {"patience": 5, "folds": 2}}
every_search = pytest.mark.parametrize("search", QUICK)


def study(effect, n_snps=20, n_samples=800, seed=1):
    rng = np.random.default_rng(seed)
    codes = rng.binomial(2, 0.5, (n_snps, n_samples))
    return slow.drawn(rng, codes, effect(codes))


def run(search, data, **options):
    return search(data, **QUICK[search] | {"permutations": 0} | options)


@pytest.fixture(scope="module")
def hidden_pair():
    return study(lambda codes: 2 * slow.xor(codes, 700, 1400), n_snps=1500, n_samples=900)


@pytest.mark.parametrize(("order", "n_snps"), [(2, 90), (3, 18)])
@pytest.mark.parametrize("missing", [0, 0.1])
def test_a_fold_starts_from_the_best_sets_of_its_own_samples(order, n_snps, missing):
    codes, status = slow.random_study(1, n_snps, 150, missing)
    data = slow.dataset(codes, status)
    train = split(study_of(data), 3, 1)[0].train
    (found,) = starts.StartingScan(data, [order]).starts(train, threads=2)
    used = np.unpackbits((train.labels[0] | train.labels[1]).view(np.uint8), count=150, bitorder="little") == 1
    scan = episcan.ii_scan(slow.dataset(codes[:, used], status[used]), order=order, top=len(found))
    assert len(found) > 10 and found.tolist() == scan.sets.tolist()


@every_search
def test_a_pair_without_main_effects_is_found_among_many_snps(search, hidden_pair):
    result = run(search, hidden_pair)
    best, scan = next(result.table.rows()), next(episcan.ii_scan(hidden_pair, top=1).table.rows())
    assert (best["snps"], best["verdict"], best["interaction_snps"]) == ("s700,s1400", "interaction", "s700,s1400")
    assert best["p_interaction"] == scan["p"] and result.summary()[-1].endswith("a scan of all pairs.")
    assert search is dbmpso or result.cv_accuracy > 0.6


def test_a_large_study_is_scanned_only_on_request(hidden_pair, monkeypatch):
    monkeypatch.setattr(starts, "MOST_PAIR_SAMPLES", 10**6)
    partial, forced = (run(dbmpso, hidden_pair, exhaustive=exhaustive) for exhaustive in (False, True))
    assert "Not every pair was tried" in partial.summary()[-1] and "`exhaustive`" in partial.summary()[-1]
    assert (700, 1400) not in partial.sets and forced.sets[0] == (700, 1400)
    assert (partial.details()["scanned_orders"], forced.details()["scanned_orders"]) == ([], [2])
    null = episcan.permute(hidden_pair, 19, method="dbmpso", **QUICK[dbmpso])
    with pytest.raises(DataError, match="other search options"):
        run(dbmpso, hidden_pair, exhaustive=True, null=null)


@every_search
def test_the_scan_is_part_of_every_fold_and_permutation(search):
    """If only the real labels were scanned, or the folds shared their scan, noise would look like a finding."""
    results = [run(search, study(lambda codes: 0, 40, 60, seed), permutations=19, seed=seed) for seed in range(4)]
    assert max(result.table["p_search"][0] for result in results) > 0.5
    assert search is dbmpso or np.mean([result.cv_accuracy for result in results]) < 0.6


@every_search
def test_a_triple_without_lower_effects_is_found(search):
    result = run(search, study(lambda codes: 2.5 * slow.xor(codes, 3, 17, 40), n_snps=50, n_samples=1500))
    assert (result.sets[0], result.table["verdict"][0]) == ((3, 17, 40), "interaction")


@every_search
@pytest.mark.parametrize("snps", [(4,), (4, 11)])
def test_main_effects_give_a_significant_rule_of_just_their_snps_and_no_interaction(search, snps):
    result = run(search, study(lambda codes: 1.2 * (codes[list(snps)] - 1).sum(axis=0)), permutations=19)
    assert result.sets[0] == snps and result.significant[0] and result.table["verdict"][0] == "main-effects"
    assert "interaction" not in result.table["verdict"] and np.isnan(result.table["p_interaction"][0]) == (snps == (4,))
    assert result.summary()[0].startswith("Significant") and "No rule holds an interaction" in result.summary()[1]


def test_an_explicit_order_is_never_pruned():
    data = study(lambda codes: 3 * ((codes[2] == 1) & (codes[9] == 1)) - 0.7)
    assert all(not {2, 9} < set(snps) for snps in run(dbmpso, data).sets)
    asked = run(dbmpso, data, order=range(2, 6), direction="risk")
    assert asked.table["order"].tolist() == [2, 3, 4, 5] and all({2, 9} <= set(snps) for snps in asked.sets)
    assert set(asked.table["verdict"]) == {"interaction"} and set(asked.table["interaction_snps"]) == {"s2,s9"}


def test_dbmpso_lists_copies_of_a_snp_once():
    rng = np.random.default_rng(1)
    codes = rng.binomial(2, 0.5, (8, 500))
    codes[1] = codes[0]
    sets = run(dbmpso, slow.drawn(rng, codes, 2 * (codes[0] == 2) - 0.5), direction="risk").sets
    assert sets[0] == (0,) and (1,) not in sets


@every_search
def test_a_strong_snp_does_not_crowd_out_a_pair(search):
    data = study(lambda codes: 2 * (codes[0] - 1) + 2 * slow.xor(codes, 200, 400), n_snps=500, n_samples=1000)
    result = run(search, data)
    assert "s200,s400" in result.table["interaction_snps"][result.table["verdict"] == "interaction"]


@every_search
def test_the_public_pair_among_a_thousand_snps(search, shared_data):
    data = episcan.read_dataset(shared_data / "gametes" / "2way_1000atts_0.4H.tsv.gz")
    best = next(run(search, data).table.rows())
    assert (best["snps"], best["verdict"]) == ("P1,P2", "interaction")


@pytest.mark.parametrize(("name", "sets"), [("3way_20atts_0.2H", {"P1,P2,P3"}), ("het_50", {"M0P0,M0P1", "M1P0,M1P1"})])
def test_gearm_finds_the_public_triple_and_both_pairs(name, sets, shared_data):
    table = run(gearm, episcan.read_dataset(shared_data / "gametes" / f"{name}.tsv.gz")).table
    assert set(table["snps"][: len(sets)]) == set(table["snps"][table["verdict"] == "interaction"]) == sets


def test_follow_up_takes_a_search_s_result(caplog):
    data = study(lambda codes: 2.5 * (slow.xor(codes, 1, 2) + slow.xor(codes, 5, 6, 7)), n_snps=12, n_samples=1500)
    result = run(gearm, data, permutations=19)
    pairs, triples = episcan.follow_up(data, result), episcan.follow_up(data, result, order=3, runner=Runner(1))
    assert "For those, give `order=3`" in caplog.text and (pairs.record.tests, triples.record.tests) == (66, 220)
    assert sorted(map(tuple, pairs.sets.tolist())) == sorted({p for snps in result.sets for p in combinations(snps, 2)})
    for refit, snps in ((pairs, (1, 2)), (triples, (5, 6, 7))):
        (row,) = np.flatnonzero(refit.table["verdict"] == "interaction")
        assert tuple(refit.sets[row]) == snps
        assert refit.table["p"][row] == result.table["p_interaction"][result.sets.index(snps)]
    assert episcan.follow_up(data.select([1, 2]), result).record.tests == 66
    with pytest.raises(episcan.UsageError, match="for a search's rules"):
        episcan.follow_up(data, pairs, order=3)


def test_follow_up_of_a_rule_of_one_snp():
    data = study(lambda codes: 2 * (codes[4] == 2) - 0.5)
    assert episcan.follow_up(data, run(gaba, data)).table["verdict"].tolist() == ["associated"]
