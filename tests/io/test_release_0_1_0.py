"""Files that release 0.1.0 wrote for test_data/demo open whole. Each FILE.json holds its command."""

import json
from dataclasses import fields
from pathlib import Path

import pytest

import episcan
from episcan.data.hits import Record
from tests.reference.follow_up import rows_of

RELEASED = Path(__file__).parent / "samples" / "release-0.1.0"


def stored(name):
    return rows_of((RELEASED / name).read_text())


def assert_holds(text, name):
    """Every cell that the release wrote is in `text`, which may have more columns."""
    old = stored(name)
    assert old and [{column: row[column] for column in old[0]} for row in rows_of(text)] == old


@pytest.mark.parametrize("name", ["scan.tsv", "follow-up.tsv", "search.tsv", "filtered.tsv"])
def test_a_result_keeps_every_cell_and_its_record(demo, name):
    hits, old = episcan.read_results(RELEASED / name, episcan.read_dataset(demo)), stored(name)
    assert list(hits.table.columns) == list(old[0])
    for row, cells in zip(hits.table.rows(), old, strict=True):
        for column, value in row.items():
            if cells[column] == "NA":
                assert value == "" or value != value
            else:
                assert value == type(value)(cells[column])
    record = json.loads((RELEASED / f"{name}.json").read_text())
    known = [field.name for field in fields(Record) if record.get(field.name) is not None]
    assert len(known) > 3 and all(getattr(hits.record, key) == record[key] for key in known)


def test_shards_merge_to_the_releases_result(cli):
    assert cli("merge", *RELEASED.glob("filtered.?.shard")).stdout == (RELEASED / "filtered.tsv").read_text()


def test_a_null_gives_the_releases_family_wise_p(cli, demo):
    assert_holds(
        cli("ii-scan", demo, "--maf", 0.2, "--top", 3, "--null", RELEASED / "filtered.null.tsv").stdout, "filtered.tsv"
    )


def test_rules_predict_as_they_did(cli, demo, tmp_path):
    assert cli("predict", RELEASED / "dbmpso.rules", demo, "--confusion", tmp_path / "tests.tsv").exit_code == 0
    assert_holds((tmp_path / "tests.tsv").read_text(), "dbmpso.confusion.tsv")


def test_their_options_are_inherited(cli, demo):
    assert "filtered.tsv.json: --maf 0.2\n" in cli("follow-up", RELEASED / "filtered.tsv", demo).stderr
    assert_holds(cli("follow-up", RELEASED / "follow-up.tsv", demo).stdout, "follow-up.tsv")
