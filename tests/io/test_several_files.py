"""Several files as one study, and a study that is saved for later runs."""

from pathlib import Path

import numpy as np
import pytest

from episcan.errors import DataError, UsageError
from episcan.io.read import read_dataset
from tests.reference.formats import ids_of, vcf_rows, vcf_text, write_study
from tests.reference.reading import random_study, write_fileset

CODES, STATUS = random_study(61, 9)
BACKWARDS = np.arange(61)[::-1]


@pytest.fixture
def parts(tmp_path, save):
    """A .pgen, a VCF with the samples in reverse, and one with them in order."""
    first, _ = write_study(tmp_path, "study.pgen", CODES[:3], STATUS)
    second = save(vcf_text(vcf_rows(CODES[:, BACKWARDS])[3:6], ids_of(CODES)[::-1]), "second.vcf")
    return [first, second, save(vcf_text(vcf_rows(CODES)[6:]), "third.vcf")]


def test_several_files_give_the_rows_of_one(cli, tmp_path, parts):
    whole = write_fileset(tmp_path / "whole", CODES, STATUS + 1)
    assert cli("ii-scan", *parts, "-o", tmp_path / "pairs.tsv").exit_code == 0
    assert (tmp_path / "pairs.tsv").read_text() == cli("ii-scan", whole).stdout
    assert all(str(part) in (tmp_path / "pairs.tsv.json").read_text() for part in parts)
    assert (
        cli("follow-up", tmp_path / "pairs.tsv", *parts).stdout
        == cli("follow-up", tmp_path / "pairs.tsv", whole).stdout
    )
    assert cli("ii-scan", *parts, "-o", parts[2]).exit_code == 2


def test_files_decode_in_processes_to_the_same_study_or_error(parts, monkeypatch):
    expected = read_dataset(parts, threads=1).fingerprint
    monkeypatch.setattr("episcan.io.genotypes.study._WORTH_PROCESSES", 0)
    monkeypatch.setattr("episcan.io.genotypes.vcf.RowPacker", None)
    assert read_dataset(parts, threads=2).fingerprint == expected
    parts[1].write_text(parts[1].read_text()[:-9])
    with pytest.raises(DataError, match=r"second\.vcf may be cut short"):
        read_dataset(parts, threads=2)


def test_a_sample_that_one_file_lacks_keeps_its_other_calls(parts, save):
    glued = [f"F{at}_S{at}" for at in range(50)]
    dataset = read_dataset([save(vcf_text(vcf_rows(CODES[:, :50])[6:], glued), "few.vcf"), parts[0]])
    assert dataset.samples.ids.tolist() == ids_of(CODES)
    assert dataset.status.tolist() == STATUS.tolist()
    assert dataset.genotypes.codes().tolist() == [
        *np.where(np.arange(61) < 50, CODES[6:], 3).tolist(),
        *CODES[:3].tolist(),
    ]
    assert "few.vcf lacks 11 of the 61 samples" in " ".join(dataset.origin.notes)


def test_an_id_that_two_files_use_is_told_apart_by_its_place(save):
    files = [save(vcf_text([(on, 5, ".", "G", "GT", ["0/0", "0/1"])]), f"{on}.vcf") for on in (1, 2)]
    assert read_dataset(files, require_phenotype=False).snps.ids.tolist() == [".@1:5", ".@2:5"]


@pytest.mark.parametrize(
    ("rows", "ids", "message"),
    [(slice(2, 4), ids_of(CODES), "both have the SNP 'rs3'"), (slice(3, 4), list(range(61)), "shares no sample")],
)
def test_files_that_are_not_one_study_are_refused(parts, save, rows, ids, message):
    with pytest.raises(DataError, match=message):
        read_dataset([parts[0], save(vcf_text(vcf_rows(CODES)[rows], ids), "other.vcf")])


def test_a_saved_study_stands_for_its_files_under_any_options(cli, tmp_path, parts):
    saved, options = tmp_path / "saved", ["--maf", 0.2, "--mind", 0.1]
    read_dataset(parts, maf=0.22, save=saved)
    expected = cli("ii-scan", *parts, *options).stdout
    for part in parts:
        part.unlink()
    for shard in (1, 2):
        assert (
            cli("ii-scan", saved, *options, "--shard", f"{shard}/2", "-o", tmp_path / f"{shard}.shard").exit_code == 0
        )
    assert cli("merge", tmp_path / "1.shard", tmp_path / "2.shard").stdout == expected


def test_a_saved_study_that_is_damaged_or_too_new_is_refused(tmp_path, parts):
    read_dataset(parts, save=(saved := tmp_path / "saved"))
    content = saved.read_bytes()
    flipped = (content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :] for at in (40, -30, -12, -2))
    for damaged in (content[:14], content[:200], content[:-1], content + b"\0", *flipped):
        saved.write_bytes(damaged)
        with pytest.raises(DataError, match="cut short or damaged"):
            read_dataset(saved)
    saved.write_bytes(content.replace(b"study 1", b"study 2", 1))
    with pytest.raises(DataError, match="later episcan"):
        read_dataset(saved)


def test_saving_never_replaces_an_input(parts):
    with pytest.raises(UsageError, match="overwrite the input"):
        read_dataset(parts, save=parts[0].with_suffix(".psam"))


def test_a_saved_study_of_version_1_opens():
    dataset = read_dataset(
        Path(__file__).parent / "samples" / "version1.study", require_phenotype=False, include_x=True
    )
    assert (dataset.snps.ids.tolist(), dataset.genotypes.codes().tolist()) == (["rs1", "rs2"], [[0, 1, 3], [0, 2, 1]])
