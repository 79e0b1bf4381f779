import numpy as np
import pytest

from episcan.io.read import read_dataset
from tests.reference.formats import convert_vcf, ids_of, people, sites, vcf_text, write_bgen, write_pgen
from tests.reference.reading import joined, random_study

CODES, STATUS = random_study(90, 5)
NOISE = np.random.default_rng(1).choice([0, 0.03, 0.08, 0.12, 0.4], CODES.shape)
DOSAGES = np.where(CODES == 3, np.nan, np.abs(CODES - NOISE)).round(2)
CALLS = np.where(NOISE > 0.1, 3, CODES)
CELLS = np.char.replace(DOSAGES.astype(str), "nan", "NA").tolist()
AS_IT_IS = {"require_phenotype": False, "keep_monomorphic": True}


def write_vcf(path, field="GT:DS"):
    def cell(code, dosage):
        probabilities = ",".join(f"{max(1 - abs(dosage - copies), 0):.2f}" for copies in range(3))
        parts = {"GT": ("0/0", "0/1", "1/1", "./.")[code], "DS": str(dosage), "GP": probabilities}
        return ":".join("." if code == 3 else parts[name] for name in field.split(":"))

    rows = zip(sites(CODES), CODES, DOSAGES, strict=True)
    path.write_text(vcf_text([(on, at, name, "G", field, list(map(cell, *row))) for (on, name, at), *row in rows]))


def write_bcf(path):
    write_vcf(path.with_name("plain"))
    convert_vcf(path.with_name("plain"), path)


def write_by_sample(path, header, columns):
    rows = [[*own, *cells] for own, cells in zip(columns, zip(*CELLS, strict=True), strict=True)]
    path.write_text(joined([header, *rows], "\t"))


def write_traw(path):
    rows = [[on, name, 0, at, "G", "A", *cells] for (on, name, at), cells in zip(sites(CODES), CELLS, strict=True)]
    path.write_text(joined([["CHR SNP (C)M POS COUNTED ALT", *ids_of(CODES)], *rows], " "))


RAW_HEADER = ["FID\tIID\tPAT\tMAT\tSEX\tPHENOTYPE", *(f"rs{at + 1}_G" for at in range(5))]
HEIGHTS = [[f"S{at}", 1.4 + at / 200] for at in range(90)]
WRITERS = {
    "calls.vcf": write_vcf,
    "dosages.vcf": lambda path: write_vcf(path, "DS"),
    "probabilities.vcf": lambda path: write_vcf(path, "GT:GP"),
    "study.bcf": write_bcf,
    "study.bgen": lambda path: write_bgen(path, DOSAGES, STATUS),
    "study.pgen": lambda path: write_pgen(path, DOSAGES, STATUS),
    "study.raw": lambda path: write_by_sample(path, RAW_HEADER, people(STATUS)),
    "study.traw": write_traw,
    "study.tsv": lambda path: write_by_sample(path, ["id", "height", *(f"rs{at}" for at in range(5))], HEIGHTS),
}


@pytest.mark.parametrize("name", WRITERS)
def test_dosages_become_hard_calls_and_can_be_read_again(tmp_path, monkeypatch, name):
    monkeypatch.setattr("episcan.io.genotypes.grid._FIRST_CHUNK", 100)
    WRITERS[name](tmp_path / name)
    dataset = read_dataset(tmp_path / name, **AS_IT_IS)
    assert dataset.genotypes.codes().tolist() == CALLS.tolist()
    assert f"{np.count_nonzero(CALLS != CODES)} of 450" in " ".join(dataset.origin.notes)
    some = dataset.genotypes.select([4, 1, 3], STATUS == 1)
    np.testing.assert_allclose(some.dosages([0, 1, 0]), DOSAGES[np.ix_([4, 1, 4], STATUS == 1)], atol=1e-4)


def test_dosages_follow_their_samples_through_several_files(tmp_path, save):
    write_bgen(tmp_path / "a.bgen", DOSAGES, STATUS)
    other = save(vcf_text([(2, 5, "rs9", "G", "GT", ["0/1", "1/1"])], ["S7", "S2"]), "b.vcf")
    dataset = read_dataset([other, tmp_path / "a.bgen"], **AS_IT_IS)
    dosages = dataset.genotypes.dosages()
    np.testing.assert_allclose(dosages[1:], DOSAGES[:, [int(name[1:]) for name in dataset.samples.ids]], atol=1e-4)
    np.testing.assert_array_equal(dosages[0, :3], [1, 2, np.nan])


@pytest.mark.parametrize(
    ("alt", "cells", "codes"),
    [
        ("G", ["1:0.98", "0:0.02", "1:0.6", "0/1:1", "1/1:.", "0/1"], [[2, 0, 3, 1, 2, 1]]),
        ("G", ["1:1.96", "0:0.02", "1:1.2", "0/1:1"], [[2, 0, 3, 1]]),
        ("G,T", ["1/2:1,0.95", "0/2:0.3,1"], [[1, 3], [1, 1]]),
    ],
)
def test_haploid_absent_and_multiallelic_dosages(save, alt, cells, codes):
    dataset = read_dataset(save(vcf_text([(1, 5, "rs1", alt, "GT:DS", cells)]), "a.vcf"), **AS_IT_IS)
    assert dataset.genotypes.codes().tolist() == codes


def test_hard_calls_equal_those_of_plink_2(plink2, tmp_path):
    out = tmp_path / "d"
    plink2("--dummy", 300, 200, 0.02, "acgt", "dosage-freq=0.7", "--seed", 1, "--make-pgen", "--out", out)
    plink2("--pfile", out, "--export", "bgen-1.2", "bits=8", "ref-first", "--out", out)
    plink2("--pfile", out, "--export", "vcf", "vcf-dosage=DS", "--out", out)
    for suffix, option, *more in (
        ("pgen", "--pgen", "--pvar", f"{out}.pvar", "--psam", f"{out}.psam"),
        ("bgen", "--bgen", "ref-first"),
        ("vcf", "--vcf", "dosage=DS"),
    ):
        plink2(option, f"{out}.{suffix}", *more, "--make-bed", "--out", tmp_path / "theirs")
        ours, theirs = (read_dataset(path, **AS_IT_IS) for path in (f"{out}.{suffix}", tmp_path / "theirs"))
        np.testing.assert_array_equal(ours.genotypes.codes(), theirs.genotypes.codes())
