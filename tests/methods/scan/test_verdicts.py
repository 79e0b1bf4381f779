import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

import episcan
from episcan.data.genotypes import MISSING
from episcan.methods.scan import retention
from episcan.models.binary.tables import count_tables, score_tables, small_sample_factor
from episcan.models.statistics import STATISTICS
from tests.reference import scan as reference
from tests.reference.scan import random_study, study


def verdicts_of(result):
    return dict(zip(map(tuple, result.sets.tolist()), result.table["verdict"], strict=True))


def mixed_study(seed, n=2500, missing=0.02):
    """s0 x s1 interact; s2 and s3 tag s4; s5 and s6 are linked with opposite effects; linked s7 and s8 interact."""
    rng = np.random.default_rng(seed)
    haplotypes = rng.random((10, 2, n)) < 0.45
    haplotypes[4] = haplotypes[2] ^ haplotypes[3]
    for snp in (6, 8):
        haplotypes[snp] = np.where(rng.random((2, n)) < 0.6, haplotypes[snp - 1], haplotypes[snp])
    codes = haplotypes.sum(1)
    logit = 1.2 * ((codes[0] == 1) ^ (codes[1] == 1)) + 1.2 * codes[4] + 1.1 * (codes[5] - codes[6]) - 2.3
    status = rng.random(n) < expit(logit + 1.5 * ((codes[7] == 1) ^ (codes[8] == 1)))
    codes[rng.random(codes.shape) < missing] = MISSING
    return codes, status.astype(np.int8), ["1", "2", "3", "3", "3", "4", "4", "5", "5", "6"]


@settings(max_examples=3)
@given(st.integers(0, 1000))
def test_verdicts_equal_the_reference(seed):
    codes, status, chromosomes = mixed_study(seed, 1200)
    result = episcan.ii_scan(study(codes, status, chromosomes), top=10)
    expected_leads = reference.select_leads(codes, status)
    assert set(result.record.leads) == {f"s{lead}" for lead in expected_leads}
    for pair, row in zip(result.sets.tolist(), result.table.rows(), strict=True):
        verdict, lead = reference.pair_verdict(codes, status, chromosomes, pair, expected_leads)
        assert (row["verdict"], row["explained_by"]) == (verdict, "" if lead is None else f"s{lead}")


@pytest.mark.parametrize("placed", [True, False])
def test_each_artefact_is_named(placed):
    codes, status, chromosomes = mixed_study(1, 5000)
    result = episcan.ii_scan(study(codes, status, chromosomes if placed else None))
    found = verdicts_of(result)
    assert [found[pair] for pair in [(0, 1), (2, 3), (5, 6), (7, 8), (0, 9)]] == [
        "interaction",
        "phantom",
        "main-effects",
        "linked",
        "not-significant",
    ]
    assert result.table["explained_by"][list(found).index((2, 3))] == "s4"


def test_unplaced_snps_are_linked_when_both_classes_show_it():
    codes, _ = random_study(4, 2, 6000, maf=(0.5, 0.5), linkage=0.7)
    status = np.random.default_rng(0).random(6000) < np.where((codes[0] == 1) ^ (codes[1] == 1), 0.7, 0.45)
    assert verdicts_of(episcan.ii_scan(study(codes, status))) == {(0, 1): "linked"}
    assert verdicts_of(episcan.ii_scan(study(codes, status, ["1", "chr1"]))) == {(0, 1): "linked"}
    assert verdicts_of(episcan.ii_scan(study(codes, status, ["1", "2"]))) == {(0, 1): "interaction"}


def test_the_correlation_that_an_interaction_induces_is_no_linkage():
    codes, _ = random_study(4, 2, 2000, maf=(0.3, 0.3))
    assert verdicts_of(episcan.ii_scan(study(codes, (codes[0] > 0) == (codes[1] > 0)))) == {(0, 1): "interaction"}


def test_a_lead_outside_the_scanned_snps_still_explains():
    whole = study(*mixed_study(1, 5000))
    data = whole.select([2, 3]).updated(unnarrowed=whole)
    (row,) = episcan.ii_scan(data).table.rows()
    assert (row["verdict"], row["explained_by"]) == ("phantom", "s4")


def test_every_one_of_many_causal_snps_becomes_a_lead():
    codes, _ = random_study(11, 130, 5000, missing=0.01, maf=(0.3, 0.5))
    status = np.random.default_rng(11).random(5000) < expit(0.5 * (codes[:14] % 3).sum(0) - 5.6)
    assert set(episcan.fit_background(study(codes, status)).leads.tolist()) == set(range(14))


def test_no_pair_whose_lrt_passes_is_missed():
    """With main effects in the same direction, `g` of an interacting pair is far below the best 1,000."""
    codes, _ = random_study(5, 200, 6000, missing=0.01, maf=(0.3, 0.5), linkage=0.0)
    rng = np.random.default_rng(5)
    codes[1] = np.where(rng.random(6000) < 0.6, codes[0], codes[1])
    status = rng.random(6000) < np.where((codes[0] % 3 > 0) & (codes[1] % 3 > 0), 0.8, 0.3)
    data, sets = study(codes, status), np.array(reference.all_sets(200, 2))
    result, counts = episcan.ii_scan(data), count_tables(data, sets)
    passing = score_tables(STATISTICS["lrt"], counts) > result.record.threshold * small_sample_factor(counts, 4)
    assert passing[0]
    assert set(map(tuple, sets[passing].tolist())) <= set(verdicts_of(result))
    assert list(verdicts_of(result)).index((0, 1)) >= 1000


def test_missing_calls_that_cluster_in_cases_are_no_signal():
    codes, status = random_study(6, 6, 3000)
    codes[:2, (status == 1) & (np.arange(3000) % 3 == 0)] = MISSING
    assert set(episcan.ii_scan(study(codes, status)).table["verdict"]) == {"not-significant"}


def test_a_triple_that_only_holds_a_strong_pair_is_no_interaction():
    codes, _ = random_study(7, 12, 3000, missing=0.01, maf=(0.3, 0.5))
    status = np.random.default_rng(7).random(3000) < np.where((codes[0] == 1) ^ (codes[1] == 1), 0.8, 0.2)
    assert "interaction" not in episcan.ii_scan(study(codes, status), order=3).table["verdict"]
    by_joint = verdicts_of(episcan.ii_scan(study(codes, status), order=3, stat="joint"))
    assert {by_joint[0, 1, third] for third in range(2, 12)} == {"associated"}


def test_artefacts_are_cut_first_and_counted(monkeypatch):
    codes, status, chromosomes = mixed_study(1, 5000)
    data = study(np.tile(codes, (3, 1)), status, chromosomes * 3)
    whole = episcan.ii_scan(data).verdict_counts
    monkeypatch.setattr(retention, "MOST_ROWS", 15)
    result = episcan.ii_scan(data, least_rows=2)
    assert len(result.table) == 15
    assert result.verdict_counts["interaction"] == whole["interaction"] == 9
    for verdict in ("phantom", "linked", "main-effects"):
        assert result.verdict_counts[verdict] + result.record.cut.get(verdict, 0) == whole[verdict]


def test_p_is_never_zero():
    codes, _ = random_study(8, 2, 20_000, maf=(0.5, 0.5))
    (row,) = episcan.ii_scan(study(codes, (codes[0] == 1) ^ (codes[1] == 1))).table.rows()
    assert row["p"] == row["p_fwer"] == 1e-300
    assert row["log10p"] > 5000


def test_min_ii_only_filters():
    data = study(*mixed_study(3))
    whole, some = episcan.ii_scan(data), episcan.ii_scan(data, min_ii=0.005)
    assert verdicts_of(some) == {
        pair: v for (pair, v), ii in zip(verdicts_of(whole).items(), whole.table["ii"], strict=True) if ii >= 0.005
    }
    assert 0 < len(some.table) < len(whole.table)


def test_a_job_of_more_than_a_week_is_refused_at_once():
    data = study(*random_study(9, 100_000, 8))
    with pytest.raises(episcan.UsageError, match=r"days.*`set1`.*`shard`.*`force`"):
        episcan.ii_scan(data, order=3, runner=episcan.Runner(threads=1))
