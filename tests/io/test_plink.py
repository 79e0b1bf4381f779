import hashlib

import numpy as np
import pytest

from episcan.data.genotypes import pack_bed
from episcan.errors import DataError
from episcan.io.read import read_dataset
from tests.reference.reading import bed_bytes, random_study, write_fileset

CODES, STATUS = random_study()


def rewrite(prefix, suffix, change):
    path = prefix.with_suffix(suffix)
    path.write_bytes(change(path.read_bytes()))


@pytest.mark.parametrize("suffix", ["", ".bed", ".bim", ".fam"])
def test_any_file_names_the_fileset(fileset, suffix, monkeypatch):
    monkeypatch.setattr("episcan.data.genotypes._HELD_BYTES", 0)
    dataset = read_dataset(f"{fileset}{suffix}")
    np.testing.assert_array_equal(dataset.genotypes.codes(), CODES)
    np.testing.assert_array_equal(dataset.status, STATUS)
    assert dataset.genotypes.source.path == fileset.with_suffix(".bed").resolve()
    assert dataset.samples.columns["sex"][:2].tolist() == ["1", "2"]
    assert dataset.origin.checksums == {
        str(path): hashlib.sha256(path.read_bytes()).hexdigest() for path in fileset.parent.iterdir()
    }


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace(b"\t", b"  "),
        lambda text: text.replace(b" ", b"\t"),
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: text.replace(b"\n", b"\r"),
        lambda text: text.replace(b"\n", b" \n\n"),
        lambda text: b"\xef\xbb\xbf" + text.rstrip(),
        lambda text: text.replace(b"rs2", b'"rs2"').replace(b"F0", b'"F0"'),
        lambda text: text.replace(b"2000", b"2e+03").replace(b" 1\n", b" 1.0 extra\n"),
    ],
)
def test_text_files_as_people_save_them(fileset, change):
    rewrite(fileset, ".bim", change)
    rewrite(fileset, ".fam", change)
    dataset = read_dataset(fileset)
    assert dataset.snps.ids[:2].tolist() == ["rs1", "rs2"]
    assert dataset.snps.positions[:2].tolist() == [1000, 2000]
    assert (dataset.snps.chromosomes[0], dataset.snps.other_alleles[0]) == ("1", "A")
    assert dataset.samples.family_ids[0] == "F0"
    np.testing.assert_array_equal(dataset.status, STATUS)


@pytest.mark.parametrize("name", ["S 3", "S\u00a03"])
def test_names_with_spaces_between_tabs(fileset, name):
    rewrite(fileset, ".fam", lambda text: text.replace(b" ", b"\t").replace(b"S3\t", name.encode() + b"\t"))
    dataset = read_dataset(fileset)
    assert dataset.samples.ids[3] == name
    np.testing.assert_array_equal(dataset.status, STATUS)


def test_ids_are_text_and_stay_distinct(tmp_path):
    prefix = write_fileset(
        tmp_path / "s", CODES, STATUS + 1, ["2L", "01", "1", "1", "0"], ["NA", "001", ".", ".", "#x"]
    )
    snps = read_dataset(prefix).snps
    assert snps.ids.tolist() == ["NA", "001", ".@1:3000", ".@1:4000", "#x"]
    assert snps.chromosomes.tolist() == ["2L", "01", "1", "1", "0"]


def test_sample_major_bed(fileset):
    rewrite(fileset, ".bed", lambda _: b"\x6c\x1b\x00" + bed_bytes(CODES.T)[3:])
    np.testing.assert_array_equal(read_dataset(fileset).genotypes.codes(), CODES)


@pytest.mark.parametrize(
    ("suffix", "change", "message"),
    [
        (".bed", lambda content: content[:-1], "has 77 bytes.* need 78"),
        (".bed", lambda _: b"chr1\t1\t2\n", "not a PLINK .bed"),
        (".bim", lambda text: text[: text.rindex(b"1\trs5")], "has 78 bytes.* need 63"),
        (".bim", lambda text: text.replace(b"rs2\t0", b"rs2"), r"\.bim, line 2: 5 columns"),
        (".bim", lambda text: text.replace(b"3000", b"3.5"), "line 3: the position '3.5'"),
        (".fam", lambda text: text.replace(b"S4 0 0", b"S4"), r"\.fam, line 5: 4 columns"),
        (".fam", lambda text: b"FID IID PAT MAT SEX PHENOTYPE\n" + text, "no header"),
        (".fam", lambda _: b"", "is empty"),
    ],
)
def test_refusals_name_the_cause(fileset, suffix, change, message):
    rewrite(fileset, suffix, change)
    with pytest.raises(DataError, match=message):
        read_dataset(fileset)


@pytest.mark.parametrize("lost", [1, 2, 3])
def test_a_fam_a_few_lines_short_is_refused(tmp_path, lost):
    prefix = write_fileset(tmp_path / "s", np.concatenate([np.zeros((70, 60), np.uint8), CODES]), STATUS + 1)
    rewrite(prefix, ".fam", lambda text: b"".join(text.splitlines(keepends=True)[lost:]))
    with pytest.raises(DataError, match=rf"more samples than the {60 - lost} of .*s\.fam"):
        read_dataset(prefix)


def test_a_short_bim_of_a_sample_major_file_is_refused(tmp_path):
    prefix = write_fileset(tmp_path / "s", CODES[:3], STATUS + 1)
    prefix.with_suffix(".bed").write_bytes(b"\x6c\x1b\x00" + pack_bed(CODES[:4].T).tobytes())
    with pytest.raises(DataError, match=r"more SNPs than the 3 of .*s\.bim"):
        read_dataset(prefix)


def test_absent_data(tmp_path):
    with pytest.raises(DataError, match=r"Cannot read .*nothing"):
        read_dataset(tmp_path / "nothing")
