from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import episcan

STORED = Path(__file__).parents[2] / "test_data" / "demo.null-v1.tsv"


def test_a_version_1_file_still_serves_its_study(demo):
    null, data = episcan.read_null(STORED), episcan.read_dataset(demo)
    np.testing.assert_array_equal(null.maxima, episcan.permute(data, 19).maxima)
    assert episcan.ii_scan(data, null=null, top=1).table["p_fwer"].tolist() == [0.05]


def test_a_file_is_written_as_it_was_read(tmp_path):
    episcan.write_null(episcan.read_null(STORED), tmp_path / "again.tsv")
    assert (tmp_path / "again.tsv").read_bytes() == STORED.read_bytes()


def test_runs_can_be_concatenated_but_not_repeated(cli, demo, tmp_path):
    later, joined = cli("permute", demo, "-n", 5, "--first", 20).stdout, tmp_path / "joined.tsv"
    joined.write_text(STORED.read_text() + later)
    assert episcan.read_null(joined).permutations.tolist() == list(range(1, 25))
    joined.write_text(STORED.read_text() + later + later)
    with pytest.raises(episcan.DataError, match="line 28: permutation 20 is repeated"):
        episcan.read_null(joined)
    joined.write_text(STORED.read_text() + cli("permute", demo, "-n", 2, "--first", 20, "--maf", 0.2).stdout)
    with pytest.raises(episcan.DataError, match="line 22: its data differs"):
        episcan.read_null(joined)


def test_a_file_saved_by_a_spreadsheet(tmp_path):
    saved = tmp_path / "saved.csv"
    saved.write_bytes(
        b"\xef\xbb\xbf" + STORED.read_bytes().translate(bytes.maketrans(b"\t.", b";,")).replace(b"\n", b"\r\n")
    )
    np.testing.assert_array_equal(episcan.read_null(saved).maxima, episcan.read_null(STORED).maxima)


def test_a_later_format_is_refused(tmp_path):
    (tmp_path / "later.tsv").write_text(STORED.read_text().replace("\t1\n", "\t2\n"))
    with pytest.raises(episcan.DataError, match="later episcan"):
        episcan.read_null(tmp_path / "later.tsv")


@given(st.integers(0, 900), st.integers(0, 60), st.sampled_from([b"", b"\t", b"NA", b"-", b"\xff", b"1e999", b"\n"]))
def test_a_damaged_file_gives_a_null_or_our_error(tmp_path_factory, start, length, patch):
    path, whole = tmp_path_factory.mktemp("null") / "damaged.tsv", STORED.read_bytes()
    path.write_bytes(whole[:start] + patch + whole[start + length :])
    try:
        assert np.isfinite(episcan.read_null(path).maxima).all()
    except episcan.DataError as error:
        assert "damaged.tsv" in str(error)
