import csv
import gzip
import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from episcan import Table, write_table
from episcan.io.output import escape_name, tsv_chunks, unescape_name

AWKWARD = st.text(st.sampled_from("\\\t\n\r\"'=+-@ 12xutn,a\x1b\x85\u2028é"), min_size=1, max_size=8)


def text_of(table):
    return b"".join(tsv_chunks(table)).decode()


def test_numbers_and_missing_values():
    columns = {
        "snp": np.array(["rs1", "", "001"], object),
        "pos": np.array([123456789012, 2, 3]),
        "p": np.array([1.23456789e-300, np.nan, -0.0]),
        "df": np.array([4.0, 1234567.0, np.nan]),
        "small": np.array([0.1, 2, 3], np.float32),
        "mixed": np.array([None, float("nan"), 2 / 3], object),
        "flag": np.array([True, False, True]),
    }
    assert text_of(Table(columns, {"df": ".0f"})).splitlines() == [
        "snp\tpos\tp\tdf\tsmall\tmixed\tflag",
        "rs1\t123456789012\t1.23457e-300\t4\t0.1\tNA\ttrue",
        "NA\t2\tNA\t1234567\t2\tNA\tfalse",
        "001\t3\t0\tNA\t3\t0.666667\ttrue",
    ]


def test_no_rows_is_a_header():
    assert text_of(Table({"a": np.empty(0), "b": np.empty(0, object)})) == "a\tb\n"


def test_long_tables_keep_every_row():
    assert text_of(Table({"n": np.arange(20_000)})).split() == ["n", *map(str, range(20_000))]


@pytest.mark.parametrize("name", ["rs1", "1:5:A:-", "-", "-9", "NA", "APOE ε4", "3'UTR", "'a", 'IF "a b" = AA', "."])
def test_ordinary_names_are_unchanged(name):
    assert escape_name(name) == unescape_name(name) == name


@pytest.mark.parametrize("name", ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1"])
def test_formulas_become_text(name):
    assert escape_name(name) == "'" + name


@settings(max_examples=300)
@given(AWKWARD | st.text(st.characters(), min_size=1))
def test_any_name_stays_one_cell_and_is_recovered(name):
    text = text_of(Table({"snp": np.array([name], object), "n": np.array([1])}))
    assert len(text.splitlines()) == 2
    _, (cell, number) = csv.reader(io.StringIO(text), delimiter="\t")
    assert (unescape_name(cell), number) == (name, "1")
    assert not cell.lstrip().startswith(("=", "@"))


def test_gzip_holds_no_name_or_time(tmp_path):
    table = Table({"p": np.linspace(0, 1, 50)})
    write_table(table, tmp_path / "a.tsv.gz")
    packed = (tmp_path / "a.tsv.gz").read_bytes()
    assert packed[3:8] == bytes(5)
    assert gzip.decompress(packed).decode() == text_of(table)
