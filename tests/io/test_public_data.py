import numpy as np
import pytest

from episcan.errors import DataError
from episcan.io.genotypes.formats import find_filesets
from episcan.io.read import read_dataset


@pytest.mark.parametrize(
    ("name", "n_snps", "n_cases", "n_controls"),
    [
        ("gametes/2way_1000atts_0.4H.tsv.gz", 1000, 800, 800),
        ("gametes/2way_missing_0.1.tsv.gz", 20, 800, 800),
        ("gametes/mixed_attribute.tsv.gz", 11, 800, 800),
        ("mdr/mdr1.txt.gz", 25, 125, 125),
        ("asthma/asthma.csv", 51, 340, 1238),
        ("bitepi/data.csv", 50, 2000, 2000),
        ("mice/mice", 10_074, 485, 1329),
    ],
)
def test_shapes(shared_data, name, n_snps, n_cases, n_controls):
    dataset = read_dataset(shared_data / name)
    assert (dataset.n_snps, dataset.n_cases, dataset.n_controls) == (n_snps, n_cases, n_controls)


def test_three_forms_of_one_study(shared_data):
    forms = [read_dataset(shared_data / "bitepi" / f"DS.{suffix}") for suffix in ("bed", "raw", "traw")]
    assert (
        len({(form.fingerprint, *form.snps.ids, *form.snps.counted_alleles, *form.samples.ids) for form in forms}) == 1
    )


def test_joins_on_the_one_unique_column(shared_data):
    folder = shared_data / "penncath"
    dataset = read_dataset(folder / "penncath_lite", pheno=folder / "penncath_clinical.csv", pheno_name="CAD")
    assert (dataset.n_cases, dataset.n_controls) == (933, 468)
    assert dataset.samples.columns["age"][:2].tolist() == ["60", "50"]
    folder = shared_data / "mice"
    assert read_dataset(folder / "mice", pheno=folder / "mice.pheno", pheno_name="black").n_cases == 485


def test_three_classes_run_once_two_are_chosen(shared_data):
    assert read_dataset(shared_data / "gametes/3class.txt", case="2", control="0").origin.dropped_samples


def test_edge_cases_that_decode(shared_data):
    options = {"require_phenotype": False, "keep_monomorphic": True}
    codes = read_dataset(shared_data / "bed_edge_cases/some_missing", **options).genotypes.codes()
    assert (codes != 3).mean() == pytest.approx(0.7818, abs=5e-5)
    reference = pytest.importorskip("pandas_plink")
    path = shared_data / "bed_edge_cases/smallmode0.bed"
    calls = reference.read_plink1_bin(str(path), verbose=False, ref="a0").fillna(3).values.T
    dataset = read_dataset(path, **options)
    assert dataset.genotypes.codes().tolist() == calls[: dataset.n_snps].tolist()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("gametes/3class.txt", "`case`"),
        ("bed_edge_cases/badfile.bed", "not a PLINK"),
        ("bed_edge_cases/empty.bed", "is empty"),
        ("bed_edge_cases/small_no_bim.bed", r"\.bim is missing"),
        ("bed_edge_cases/small_too_short.bed", "6 bytes.*need 7"),
        ("bed_edge_cases/smallmodebad.bed", "mode byte 30"),
    ],
)
def test_refusals(shared_data, name, message):
    with pytest.raises(DataError, match=message):
        read_dataset(shared_data / name)


def as_it_is(path, **options):
    return read_dataset(path, require_phenotype=False, keep_monomorphic=True, **options)


@pytest.mark.parametrize(
    ("name", "reading"),
    [
        ("chr21.vcf.gz", "--vcf {}"),
        ("chr22.vcf.gz", "--vcf {}"),
        ("chr22.bcf", "--bcf {}"),
        ("chr22.pgen", "--pfile {1}"),
        ("sample.bcf", "--bcf {} --chr 19,20"),
        ("chrX.vcf.gz", "--vcf {} --vcf-half-call haploid --psam {1}.psam"),
        ("chrX.pgen", "--pfile {1}"),
        ("chrX.bgen", "--bgen {} ref-first --sample {1}.sample"),
    ],
)
def test_genotypes_are_those_that_plink_2_reads(shared_data, plink2, tmp_path, name, reading):
    path, out = shared_data / "formats" / name, tmp_path / "theirs"
    words = [word.replace("{}", "{0}").format(path, path.with_name(name.split(".")[0])) for word in reading.split()]
    plink2(*words, "--make-pgen", "--out", tmp_path / "whole")
    plink2("--pfile", tmp_path / "whole", "--make-pgen", "multiallelics=-", "erase-phase", "--out", out)
    plink2("--pfile", out, "--make-bed", "--out", out)
    ours = as_it_is(path, include_x="X" in name)
    theirs = find_filesets(out)[0].read((), None).dataset
    np.testing.assert_array_equal(ours.genotypes.codes(), theirs.genotypes.codes())
    for column in ("positions", "counted_alleles", "other_alleles"):
        assert getattr(ours.snps, column).tolist() == getattr(theirs.snps, column).tolist()


def test_mixed_ploidy_is_read_or_counted(shared_data):
    dataset = as_it_is(shared_data / "formats" / "complex.bgen")
    assert dataset.genotypes.codes([0, 1, -1]).tolist() == [[0, 0, 0, 1], [0, 0, 0, 2], [3, 3, 3, 3]]
    assert "calls of more than two alleles, which are missing: 6." in " ".join(dataset.origin.notes)


def test_maize_as_hapmap_and_as_numbers(shared_data):
    letters, numbers = (
        as_it_is(shared_data / "formats" / f"mdp_{name}.txt.gz") for name in ("genotype_test.hmp", "numeric")
    )
    # One site has four alleles, and so three rows.
    is_biallelic = np.array(["@" not in name for name in letters.snps.ids])
    ours = letters.genotypes.codes(is_biallelic)
    theirs = numbers.genotypes.codes(numbers.index.require(letters.snps.ids[is_biallelic], "the test"))
    assert (ours.shape, round((ours == 3).mean(), 3)) == ((3092, 281), 0.036)
    agree = ((ours == theirs) | (ours == 3)).all(1) | ((ours == 2 - theirs) | (ours == 3)).all(1)
    # Where a SNP has one homozygote only, the numeric file codes the heterozygote as the other.
    assert agree[(ours == 0).any(1) & (ours == 2).any(1)].all()


def test_listeria_has_its_main_effects(shared_data, cli, tmp_path):
    path = shared_data / "crosses" / "listeria.csv"
    assert as_it_is(path).genotypes.codes().shape == (131, 120)
    head, *rows = (line.split(",", 1) for line in path.read_text().splitlines())
    survived = [[{"": "", "-": "-", "264": "1"}.get(time, "0"), rest] for time, rest in rows]
    (tmp_path / "binary.csv").write_text("".join(f"{a},{b}\n" for a, b in [["status", head[1]], *survived]))
    best = cli("ii-scan", tmp_path / "binary.csv", "--order", 1, "--top", 14).stdout.splitlines()[1:]
    assert {row.split("\t")[1] for row in best} >= {"5", "13"}
