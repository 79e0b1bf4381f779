import gzip

import numpy as np
import pytest

from episcan.errors import DataError
from episcan.io.cells import tidy
from episcan.io.delimited import read_delimited


@pytest.mark.parametrize(
    ("content", "lines"),
    [
        ("gene,p\nA B,0.5\nC,NA\n", [2, 3]),
        ('\ufeffgene;p\r\n\r\n"A B";0,5\r\n;\r\nC;\r\n', [3, 5]),
        ('Results\n\n"gene" "p"\n"A B" 5e-1\n"C" NA', [4, 5]),
        ("# made today\n#gene\tp\t\nA B\t.5\t\nC\t.\t\n", [3, 4]),
        (gzip.compress(b"gene, p\rA B, 0.5\rC, n/a\r", mtime=0), [2, 3]),
    ],
)
def test_forms_of_one_table(save, content, lines):
    table = read_delimited(save(content))
    assert (table.header, table.lines) == (["gene", "p"], lines)
    assert table.column("Gene").tolist() == ["A B", "C"]
    np.testing.assert_array_equal(table.numbers("p"), [0.5, np.nan])


def test_no_row_of_a_bare_list_is_taken_for_a_title(save):
    assert read_delimited(save("a b\nc d\n1 1\n1 2\n1 3\n"), header=False).lines == [1, 2, 3, 4, 5]


def test_accents_are_one_value_however_they_are_stored(save):
    assert set(read_delimited(save("site,n\nNi\u00f1o,1\nNin\u0303o,2\n")).column("site")) == {"Ni\u00f1o"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n1,2\n3,4\n5\n", "line 4: 1 cell"),
        ('a,b\n1,2\n3,4\n"5,6\n7,8\n', "line 4: a quote"),
        ("a,b\n1,2\n\n3,x\n", "line 4: column 'b' holds 'x'"),
        ("a,c\n1,2\n", "no column 'b'.*'a', 'c'"),
        ("", "is empty"),
    ],
)
def test_refusals(save, content, message):
    with pytest.raises(DataError, match=message):
        read_delimited(save(content)).numbers("b")


def test_a_comma_that_may_mark_thousands_is_not_guessed():
    assert tidy(np.array(["1,234", "987"], object)).tolist() == ["1,234", "987"]
    assert tidy(np.array(["1,234", "0,987", "NA"], object)).tolist() == ["1.234", "0.987", ""]
