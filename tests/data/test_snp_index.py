"""SNPs are found by name and place, and their alleles aligned, in one way for every command."""

import numpy as np
import pytest

import episcan
from episcan.data.alleles import Evidence, align_alleles
from episcan.data.snp_index import ABSENT, Region, SnpIndex
from episcan.data.snps import Snps


def index_of(*snps):
    ids, chromosomes, positions = (np.array(column, object) for column in zip(*snps, strict=True))
    blank = np.full(len(snps), "", object)
    return SnpIndex(Snps.from_map(ids, chromosomes, positions, blank, blank))


INDEX = index_of((".", "chr2", 500), ("rs1", "1", 10), ("rs2", "1", 30), ("rs2", "1", 20), ("1:42:A:G,T", "1", 42))


@pytest.mark.parametrize(
    ("name", "place", "found"),
    [
        (".@1:840000", None, ABSENT),
        (".@2:500", None, 0),
        (".", ("1", 840000), ABSENT),
        (".", ("2", 500), 0),
        ("rs1", ("1", 99), 1),
        ("rs1@1:10", None, 1),
        ("rs1@1:11", None, ABSENT),
        ("rs1#2", None, ABSENT),
        ("rs2", None, ABSENT),
        ("rs2", ("chr1", 20), 3),
        ("rs2@01:30", None, 2),
    ],
)
def test_a_name_never_finds_a_snp_at_another_place(name, place, found):
    assert INDEX.find(name, place) == found


def test_lists_and_regions():
    assert INDEX.split_list("rs1, 1:42:A:G,T,nobody") == ["rs1", "1:42:A:G,T", "nobody"]
    assert INDEX.in_region(Region("chr1", 20, 42)).tolist() == [3, 2, 4]
    with pytest.raises(episcan.DataError, match=r"several SNPs named 'rs2'.*'rs2@1:30'"):
        INDEX.require(["rs2"], "the rules")


@pytest.mark.parametrize(
    "chosen", [[False, False, True, True, False], np.arange(5) // 2 == 1, [3, 2], "rs2", range(2, 4)]
)
def test_every_way_to_give_a_set(chosen):
    assert np.flatnonzero(INDEX.flags(chosen, "set1")).tolist() == [2, 3]


@pytest.mark.parametrize("chosen", [[True, False], [0.5], [-1], [5], [0, 0, 1, 1, 0], ["nobody"], [None]])
def test_a_doubtful_set_is_refused(chosen):
    with pytest.raises(episcan.EpiscanError, match="`set1`"):
        INDEX.flags(chosen, "set1")


def test_the_scan_and_power_take_a_mask(demo):
    data = episcan.read_dataset(demo)
    result = episcan.ii_scan(data, set1=np.isin(data.snps.ids, ["snp42"]), top=1)
    assert (result.record.tests, result.snps) == (data.n_snps - 1, [("snp42", "snp157")])
    designs = episcan.design_grid("xor", h2=0.05, cases=100, snps=10)
    by_mask, by_index = (
        episcan.power("ii-scan", designs, replicates=3, set1=s) for s in (np.arange(10) > 6, [7, 8, 9])
    )
    assert str(list(by_mask.table.rows())) == str(list(by_index.table.rows()))


@pytest.mark.parametrize(
    ("theirs", "ours", "is_swapped", "evidence"),
    [
        ("AG", "ag", False, Evidence.SAME_STRAND),
        ("AG", "GA", True, Evidence.SAME_STRAND),
        ("AG", "TC", False, Evidence.OTHER_STRAND),
        ("AG", "CT", True, Evidence.OTHER_STRAND),
        ("AT", "TA", True, Evidence.EITHER_STRAND),
        ("AG", "AC", False, Evidence.CONFLICT),
        (("A", ""), "GA", True, Evidence.SAME_STRAND),
        ("AG", ("", "A"), True, Evidence.SAME_STRAND),
        (("A", ""), "TC", False, Evidence.CONFLICT),
        ("AG", ("", ""), False, Evidence.NO_ALLELES),
    ],
)
def test_alleles(theirs, ours, is_swapped, evidence):
    assert align_alleles([tuple(theirs)], [tuple(ours)]) == [(is_swapped, evidence)]


def test_a_flip_at_one_snp_leaves_a_palindrome_in_doubt():
    alignments = align_alleles([("A", "G"), ("C", "G")], [("T", "C"), ("C", "G")])
    assert [each.evidence for each in alignments] == [Evidence.OTHER_STRAND, Evidence.UNKNOWN_STRAND]
