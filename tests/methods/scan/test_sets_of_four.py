"""Sets of four SNPs get verdicts, permutations and shards as smaller ones do."""

import itertools

import numpy as np
import pytest

import episcan
from episcan.io.output import tsv_chunks
from episcan.models.registry import model_of
from episcan.models.statistics import LRT
from tests.reference import measured, traps
from tests.reference import scan as reference


def parity_study(order, is_measured=False, n_samples=2_000):
    """The first `order` of 12 SNPs act through the parity of their heterozygotes, and no fewer of them act."""
    rng = np.random.default_rng(order)
    codes = traps.draw(rng, 12, n_samples, np.float32(0.5))
    values = 1.5 * ((codes[:order] == 1).sum(0) % 2 - 0.5) + rng.logistic(size=n_samples)
    return measured.dataset(traps.with_gaps(rng, codes, 0.01), values if is_measured else values > 0)


def interactions(result):
    return result.sets[result.table["verdict"] == "interaction"].tolist()


def test_four_snps_that_act_together_are_the_only_interaction():
    result = episcan.ii_scan(parity_study(4), order=4)
    assert interactions(result) == [[0, 1, 2, 3]]
    assert {"snp4", "chr4", "pos4"} <= set(result.table.columns) and result.table["df"][0] == 16


def test_an_interacting_triple_makes_no_set_of_four():
    assert interactions(episcan.ii_scan(parity_study(3), order=4)) == []


def test_the_best_sets_of_a_measured_trait_are_the_true_best():
    data = parity_study(4, is_measured=True, n_samples=600)
    lrt = model_of(data).test(np.array(list(itertools.combinations(range(12), 4))), LRT).lrt
    assert episcan.ii_scan(data, order=4, top=5, adjust="none").table["lrt"] == pytest.approx(np.sort(lrt)[:-6:-1])


def test_shards_merge_into_the_single_run():
    data = parity_study(4)
    merged = episcan.merge([episcan.ii_scan(data, order=4, top=20, shard=episcan.Shard(k, 3)) for k in (2, 1, 3)])
    assert list(tsv_chunks(merged.table)) == list(tsv_chunks(episcan.ii_scan(data, order=4, top=20).table))


def test_each_permutation_is_the_maximum_of_a_plain_scan():
    data = parity_study(4, n_samples=500)
    null = episcan.permute(data, 30, order=4)
    for number in (1, 30):
        status = reference.shuffled_cases(data.status == 1, 1, number, np.zeros(500, int))
        plain = episcan.ii_scan(reference.study(data.genotypes.codes(), status), order=4, top=1)
        assert null.maxima[number - 1] == plain.table["g"][0]
