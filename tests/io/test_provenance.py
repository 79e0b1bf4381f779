import hashlib
import json

import numpy as np
import pytest

from episcan import DataError, Provenance, Table, read_provenance, write_table

VERSION_1 = """{
  "format_version": 1, "episcan_version": "0.1.0", "command": "episcan ii-scan study -o pairs.tsv", "seed": 1,
  "input_checksums": {"study.bed": "ab12"}, "dropped_samples": {}, "dropped_snps": {"monomorphic": 2},
  "notes": ["Cases are 2."], "result_checksum": "cd34", "tests": 190
}"""


@pytest.mark.parametrize("name", ["pairs.tsv", "pairs.tsv.gz"])
def test_a_record_knows_its_result(tmp_path, name):
    path = tmp_path / name
    details = {"tests": np.int64(3), "threshold": np.nan, "levels": np.array([0.5, np.inf])}
    write_table(Table({"n": np.arange(3)}), path, Provenance(seed=7, details=details))
    record = read_provenance(path)
    assert (record.seed, record.details) == (7, {"tests": 3, "threshold": None, "levels": [0.5, None]})
    assert record.result_checksum == hashlib.sha256(path.read_bytes()).hexdigest()
    assert record.describes(path)
    write_table(Table({"n": np.arange(4)}), path)
    assert not record.describes(path)


def test_version_1_is_read(tmp_path):
    assert read_provenance(tmp_path / "a") is None
    (tmp_path / "a.json").write_text(VERSION_1)
    record = read_provenance(tmp_path / "a")
    assert (record.dropped_snps, record.details) == ({"monomorphic": 2}, {"tests": 190})
    assert json.loads(record.to_json()) == json.loads(VERSION_1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"format_version": 2}', "version 2.*Upgrade"),
        (VERSION_1[:50], "damaged"),
        ("[]", "no format_version"),
        (VERSION_1.replace('"seed": 1', '"seed": "x"'), "seed"),
        (VERSION_1.replace('"notes"', '"other"'), "notes"),
    ],
)
def test_unusable_records_are_refused(tmp_path, text, message):
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(DataError, match=message):
        read_provenance(tmp_path / "a")
