import pytest
from scipy import stats

import episcan
from tests.methods.scan.test_peers import boost, by_names


def test_stat_lrt_finds_every_pair_that_plink_finds_in_the_mice(plink, shared_data, tmp_path):
    theirs = boost(plink, shared_data / "mice/mice", tmp_path, 1e-9)
    ours = by_names(episcan.ii_scan(episcan.read_dataset(shared_data / "mice/mice"), stat="lrt", top=15_000))
    # PLINK's cut-off applies to its screen, and it prints p = 0 for four statistics just below zero.
    real = {pair: statistic for pair, (statistic, _) in theirs.items() if statistic > stats.chi2.isf(1e-9, 4)}
    assert len(real) > 11_500
    assert {pair: ours[pair]["lrt"] for pair in real} == pytest.approx(real, abs=1e-3)
