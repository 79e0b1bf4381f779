"""One study in every format, whole and damaged, and what is particular to each format."""

import logging
import lzma
import re
import subprocess
import sys

import numpy as np
import pytest

from episcan.errors import DataError
from episcan.io.read import read_dataset
from tests.reference.formats import WRITERS, cross_rows, ids_of, spelled, vcf_rows, vcf_text, write_study
from tests.reference.reading import joined, random_study, table_rows

CODES, STATUS = random_study(62, 6)
AS_IT_IS = {"require_phenotype": False, "keep_monomorphic": True}


def codes_of(path, **options):
    return read_dataset(path, **AS_IT_IS, **options).genotypes.codes().tolist()


def flags(options):
    return [word for name, value in options.items() for word in (f"--{name}", value)]


@pytest.mark.parametrize("name", list(WRITERS)[1:])
def test_every_format_gives_the_rows_of_the_bed(cli, tmp_path, name):
    expected = cli("ii-scan", write_study(tmp_path, "study.bed", CODES, STATUS)[0]).stdout
    path, options = write_study(tmp_path, name, CODES, STATUS)
    # The last column names the alleles, which a cross calls A and B.
    rows = (
        re.sub(r"\t\S+$", "", text, flags=re.M) if name.endswith(".csv") else text
        for text in (expected, cli("ii-scan", path, *flags(options)).stdout)
    )
    assert next(rows) == next(rows) != ""
    dataset = read_dataset(path, **options)
    assert dataset.genotypes.codes().tolist() == CODES.tolist()
    assert dataset.genotypes.read_dosages is None
    assert next(iter(dataset.origin.checksums)) == str(path)


@pytest.mark.parametrize("name", ["study.pgen", "study.bgen", "study.ped", "study.tped"])
def test_a_fileset_is_found_by_its_prefix_or_any_of_its_files(tmp_path, name):
    write_study(tmp_path, name, CODES, STATUS)
    for path in (tmp_path / "study", *tmp_path.iterdir(), sorted(tmp_path.iterdir())):
        assert codes_of(path) == CODES.tolist()


@pytest.mark.parametrize("name", [name for name in WRITERS if name != "rotated.csv"])
@pytest.mark.parametrize("share", [0, 0.02, 0.52, 0.97])
def test_a_file_that_is_cut_short_is_refused_and_nothing_is_written(cli, tmp_path, name, share):
    path, options = write_study(tmp_path, name, CODES, STATUS)
    content = path.read_bytes()
    kept = content[: int(share * len(content))]
    # A table that ends with a whole row cannot be told from a shorter one.
    path.write_bytes(kept.rpartition(b",")[0].rpartition(b",")[0] if name.endswith(".csv") else kept)
    before = set(tmp_path.iterdir())
    result = cli("info", path, *flags(options), "--save", tmp_path / "saved", "-o", tmp_path / "out")
    assert (result.exit_code, name in result.stderr, set(tmp_path.iterdir())) == (1, True, before)


@pytest.mark.parametrize("name", ["study.vcf.bgz", "study.bcf"])
def test_a_bgzip_file_that_ends_after_a_whole_block_is_refused(tmp_path, name):
    path, _ = write_study(tmp_path, name, CODES, STATUS)
    path.write_bytes(path.read_bytes()[:-28])
    with pytest.raises(DataError, match="cut short"):
        codes_of(path)


@pytest.mark.parametrize("name", ["study.vcf.gz", "study.vcf.bgz", "study.bcf", "study.bgen"])
def test_damage_inside_a_compressed_file_is_refused(tmp_path, name):
    path, _ = write_study(tmp_path, name, CODES, STATUS)
    content = path.read_bytes()
    path.write_bytes(content[:-70] + bytes(30) + content[-40:])
    with pytest.raises(DataError, match="damaged"):
        codes_of(path)


@pytest.mark.parametrize(
    ("name", "other", "message"),
    [
        ("study.pgen", "study.pvar", "not the .pgen of"),
        ("study.pgen", "study.psam", "not the .pgen of"),
        ("study.bgen", "study.sample", "62 samples, and .* lists 61"),
        ("study.ped", "study.map", "18 columns, where the 5 SNPs"),
        ("study.tped", "study.tfam", "128 columns, where the 61 samples"),
    ],
)
def test_a_companion_that_is_short_or_absent_is_named(tmp_path, name, other, message):
    path, other = write_study(tmp_path, name, CODES, STATUS)[0], tmp_path / other
    other.write_text("".join(other.read_text().splitlines(keepends=True)[:-1]))
    with pytest.raises(DataError, match=message):
        read_dataset(path)
    other.unlink()
    with pytest.raises(DataError, match=other.name):
        read_dataset(path)


def test_reading_a_bgen_leaves_the_root_logger_alone(tmp_path, monkeypatch):
    path, _ = write_study(tmp_path, "study.bgen", CODES, STATUS)
    monkeypatch.setattr(logging.root, "handlers", [])
    read_dataset(path)
    assert not logging.root.handlers


def test_one_sample_file_can_serve_any_bgen(tmp_path):
    path, _ = write_study(tmp_path, "study.bgen", CODES, STATUS)
    other = path.with_suffix(".sample").rename(tmp_path / "everyone.txt")
    assert read_dataset(path, sample=other).status.tolist() == STATUS.tolist()


@pytest.mark.parametrize(
    ("name", "saved"),
    [
        ("a.vcf", lambda text: b"\xef\xbb\xbf" + text),
        ("a.vcf", lambda text: text.replace(b"\n", b"\r\n")),
        ("a.vcf", lambda text: b"".join(line for line in text.splitlines(True) if line[:3] not in (b"##c", b"##F"))),
        ("a.vcf", lambda text: text.replace(b"\n1\t2", b"\n\n# A remark\n1\t2") + b"\n \n"),
        ("a.vcf", lambda text: text.replace(b"\n", b" \n")),
        ("a.vcf.xz", lzma.compress),
        ("a.txt", bytes),
    ],
)
def test_a_vcf_reads_the_same_however_it_is_saved(save, name, saved):
    assert codes_of(save(saved(vcf_text(vcf_rows(CODES)).encode()), name)) == CODES.tolist()


@pytest.mark.parametrize("name", ["study.vcf", "study.bcf"])
def test_a_vcf_comes_through_a_pipe(cli, tmp_path, name):
    path, options = write_study(tmp_path, name, CODES, STATUS)
    piped = cli("ii-scan", "-", *flags(options), input=path.read_bytes())
    assert (piped.exit_code, piped.stdout) == (0, cli("ii-scan", path, *flags(options)).stdout)


def test_each_alternative_allele_gets_a_row_and_odd_calls_are_counted(save):
    calls = ["0/1", "1/2", "2|2", "2", "0/.", "./2", ".", "0/1/1"]
    dataset = read_dataset(save(vcf_text([("contig_7", 5, ".", "G,T", "GT", calls)]), "a.vcf"), **AS_IT_IS)
    assert dataset.genotypes.codes().tolist() == [[1, 1, 0, 0, 3, 3, 3, 3], [0, 1, 2, 2, 3, 3, 3, 3]]
    assert (dataset.snps.counted_alleles.tolist(), dataset.snps.other_alleles.tolist()) == (["G", "T"], ["A", "A"])
    notes = " ".join(dataset.origin.notes)
    assert "1 site with several" in notes and "otherwise missing: 2." in notes and "which are missing: 1." in notes


@pytest.mark.parametrize(
    ("field", "cells", "message"),
    [
        ("GT", ["0/1", "0/2"], "'rs2' at 2:9 has a call of allele 2"),
        ("GT", ["0/1", "A/G"], "after the site at 1:5"),
        ("GT", ["0/1"], "line 9: 10 columns where the #CHROM line has 11"),
        ("GT", ["0/1"] * 3, "line 9: 12 columns"),
        ("DS", ["0.5", "2.5"], "'rs2' at 2:9 has a dosage outside"),
    ],
)
def test_a_bad_vcf_line_is_located(save, field, cells, message):
    rows = [(1, 5, "rs1", "G", "GT", ["0/1", "0/0"]), (2, 9, "rs2", "G", field, cells)]
    with pytest.raises(DataError, match=message):
        codes_of(save(vcf_text(rows).replace("##contig=<ID=2>", "##note=undeclared"), "a.vcf"))


def test_info_describes_and_saves_a_study_without_a_phenotype(cli, tmp_path):
    path, _ = write_study(tmp_path, "study.bcf", CODES, STATUS)
    result = cli("info", path, "--save", tmp_path / "saved")
    assert result.stdout.splitlines()[1].startswith("6\t62\t0\t0\t0.9")
    assert codes_of(tmp_path / "saved") == CODES.tolist()
    assert "has no phenotype. Give a file" in cli("ii-scan", path).stderr


def test_a_ped_may_have_long_alleles_third_alleles_and_dashes(save):
    calls = ["ATT A A C A A", "A A C G - -", "A A C C C A", "ATT ATT C C 0 A", "A A A C A A"]
    save("1 indel 5\n1 three 6\n1 dashes 7\n1 excluded -1\n", "a.map")
    ped = save("".join(f"F S{at} 0 0 1 1 {cells} A C\n" for at, cells in enumerate(calls)), "a.ped")
    dataset = read_dataset(ped, **AS_IT_IS)
    assert dataset.snps.counted_alleles.tolist() == ["ATT", "A", "G", "C"]
    assert dataset.genotypes.codes().tolist() == [[1, 0, 0, 2, 0], [1, 0, 0, 0, 1], [0, 1, 0, 0, 0], [0, 3, 1, 3, 0]]


@pytest.mark.parametrize("name", ["study.ped", "study.tped", "study.hmp.txt"])
def test_text_formats_read_the_same_in_many_blocks_and_batches(tmp_path, monkeypatch, name):
    for setting in ("grid._FIRST_CHUNK", "grid._CHUNK", "allele_cells._LEAST_BATCH"):
        monkeypatch.setattr(f"episcan.io.genotypes.{setting}", 600)
    codes, status = random_study(101, 40)
    assert codes_of(write_study(tmp_path, name, codes, status)[0]) == codes.tolist()


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("study.hmp.txt", "\tGG\t", "\tG7\t", r"line 2 \(SNP 'rs1'\): 'G7'"),
        ("study.ped", " G G ", " G , ", r"line 3 \(SNP 'rs1'\): ','"),
        ("cross.csv", "S2,0,B", "S2,0,X", "line 6, column 'rs1': 'X'"),
    ],
)
def test_a_stray_cell_is_located(tmp_path, name, old, new, message):
    path, _ = write_study(tmp_path, name, CODES, STATUS)
    path.write_text(path.read_text().replace(old, new, 1))
    with pytest.raises(DataError, match=message):
        codes_of(path)


@pytest.mark.parametrize("name", ["study.hmp.txt", "cross.csv", "rotated.csv"])
def test_a_delimiter_at_the_end_of_each_line_makes_no_column(tmp_path, name):
    path, _ = write_study(tmp_path, name, CODES, STATUS)
    path.write_text(path.read_text().replace("\n", ",\n" if name.endswith(".csv") else "\t\n"))
    assert codes_of(path) == CODES.tolist()


@pytest.mark.parametrize("column", [0, 7])
def test_a_hapmap_that_lacks_a_column_loses_no_sample(tmp_path, column):
    path, _ = write_study(tmp_path, "study.hmp.txt", CODES, STATUS)
    path.write_text(joined([np.delete(line.split(), column) for line in path.read_text().splitlines()], "\t"))
    with pytest.raises(DataError, match="HapMap's 11 columns"):
        codes_of(path)


def test_a_cross_needs_no_map_and_keeps_its_other_columns(save):
    rows = table_rows(CODES, STATUS, ("A", "H", "B", "-"), diet=[0, 1] * 31, batch=["A", "B"] * 31)
    dataset = read_dataset(save(joined(rows)))
    assert (dataset.genotypes.codes().tolist(), list(dataset.samples.columns)) == (CODES.tolist(), ["diet", "batch"])
    by_marker = [["marker", *ids_of(CODES)], *([f"m{at}", *row] for at, row in enumerate(spelled(CODES, "a,h,b,C")))]
    assert codes_of(save(joined(by_marker))) == CODES.tolist()


def test_a_backcross_has_haploid_males_on_x(save):
    codes = np.minimum(CODES, 1)
    rows = cross_rows(codes, STATUS)
    rows[0][1], rows[1][-1] = "sex", "X"
    assert codes_of(save(joined(rows)), include_x=True)[-1] == (codes[-1] * (1 + STATUS)).tolist()


def test_a_sample_without_a_phenotype_is_no_genetic_map(save):
    rows = [["class", "rs1", "rs2"], ["", 1, 2], [0, 0, 1], [1, 2, 0]]
    assert codes_of(save(joined(rows))) == [[1, 0, 2], [2, 1, 0]]


def test_a_gene_in_nearly_every_isolate_is_rare(save):
    rows = [["Gene", *ids_of([range(20)])], ["core", 0, *[1] * 19], ["shell", *[1] * 6, *[0] * 14]]
    dataset = read_dataset(save(joined(rows, "\t"), "genes.Rtab"), maf=0.1, **AS_IT_IS)
    assert (dataset.snps.ids.tolist(), dataset.snps.counted_alleles.tolist()) == (["shell"], ["present"])
    assert dataset.genotypes.codes().tolist() == [[2] * 6 + [0] * 14]


def test_a_file_too_large_for_the_memory_is_refused_before_it_is_decoded(tmp_path):
    path, _ = write_study(tmp_path, "study.bgen", CODES, STATUS)
    content = path.read_bytes()
    path.write_bytes(content[:8] + (10**9).to_bytes(4, "little") + (10**7).to_bytes(4, "little") + content[16:])
    with pytest.raises(DataError, match=r"GiB once packed|damaged"):
        read_dataset(path)


def test_a_bed_scan_loads_none_of_the_other_libraries(demo):
    script = "import sys, episcan; episcan.read_dataset(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script, demo], capture_output=True, text=True).stdout.split()
    assert "episcan.io.read" in modules
    assert not {"cyvcf2", "pgenlib", "bgen", "loky"} & set(modules)
