import pytest

from episcan.wording import counted, joined


@pytest.mark.parametrize(
    ("one", "several"),
    [("pair", "pairs"), ("SNP", "SNPs"), ("shuffled search", "shuffled searches"), ("locus", "loci")],
)
def test_a_noun_in_either_form_agrees_with_its_number(one, several):
    for noun in (one, several):
        assert [counted(number, noun) for number in (0, 1, 2000)] == [f"0 {several}", f"1 {one}", f"2,000 {several}"]


def test_lists_read_as_in_a_sentence():
    assert [joined("abc"[:size]) for size in range(4)] == ["", "a", "a and b", "a, b and c"]
