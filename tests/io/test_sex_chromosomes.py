import numpy as np
import pytest

from episcan.data.chromosomes import chromosome_key
from episcan.errors import DataError
from episcan.io.read import read_dataset
from tests.reference.formats import vcf_text
from tests.reference.reading import joined, table_rows, write_fileset

N = 600
IS_MALE = np.arange(N) % 2 == 0
STATUS = np.arange(N) // 2 % 2


def simulated(kinds, copies=8):
    """Codes of SNPs that are diploid (a), haploid in males (x) or females (z), only in males (y), or haploid (m)."""
    random, kinds = np.random.default_rng(1), np.repeat(list(kinds), copies)[:, None]
    first, second = random.random((2, len(kinds), N)) < 0.3
    is_haploid = ((kinds == "x") & IS_MALE) | ((kinds == "z") & ~IS_MALE) | (kinds == "y") | (kinds == "m")
    return np.where((kinds == "y") & ~IS_MALE, 3, first * 1 + np.where(is_haploid, first, second))


def write(folder, chromosomes, kinds, sex=None):
    prefix = write_fileset(folder / "s", simulated(kinds), STATUS + 1, np.repeat(chromosomes.split(), 8).tolist())
    if sex is not None:
        prefix.with_suffix(".fam").write_text(joined([[at, at, 0, 0, sex, 1 + STATUS[at]] for at in range(N)], " "))
    return prefix


def kept(dataset):
    return " ".join(dict.fromkeys(dataset.snps.chromosomes))


@pytest.mark.parametrize(
    ("key", "names"),
    [
        ("X", "x chrX 0X NC_000023.11 CM000685.2 NC_060947.1 Chromosome_X NC_000086.8"),
        ("Z", "chrZ NC_052572.1"),
        ("MT", "chrM 0M NC_012920.1"),
        ("7", "07 chr7 NC_000007.14"),
    ],
)
def test_usual_names(key, names):
    assert set(map(chromosome_key, names.split())) == {key}


@pytest.mark.parametrize(
    ("chromosomes", "kinds", "sex", "plain", "with_x"),
    [
        ("1 23 24 25 26", "axyam", None, "1", "1 23 25"),
        ("1 23 24 25 26", "axyam", 0, "1", None),
        ("1 23", "aa", 2, "1", "1 23"),
        ("1 23 24 25 26 27", "aaaaax", None, "1 23 24 25 26", "1 23 24 25 26 27"),
        ("1 23 24 25 26", "aaaaa", 0, "1 23 24 25 26", None),
        ("1 29 30 31 33", "aaxym", None, "1 29", "1 29 30"),
        ("1 29 30 31 33", "aaxym", 0, "1 29", None),
        ("1 30 31 32 33 99", "axyama", None, "1 99", "1 30 32 99"),
        ("1 29 30", "aam", 1, "1 29", "1 29 30"),
        ("1 19 20", "aax", None, "1 19", "1 19 20"),
        ("1 33 34", "aaz", None, "1 33", "1 33 34"),
        ("1 Z W", "azm", None, "1", "1 Z"),
        ("I IX X", "aaa", None, "I IX X", "I IX X"),
        ("contig1 contig2", "ax", None, "contig1", "contig1 contig2"),
    ],
)
def test_codes_are_checked_against_the_genotypes(tmp_path, chromosomes, kinds, sex, plain, with_x):
    prefix = write(tmp_path, chromosomes, kinds, sex)
    assert kept(read_dataset(prefix)) == plain
    if with_x:
        dataset = read_dataset(prefix, include_x=True)
        assert (kept(dataset), dataset.includes_x) == (with_x, with_x != plain)


@pytest.mark.parametrize(("chromosomes", "kinds"), [("1 23", "aa"), ("1 23 24", "mmm")])
def test_where_the_data_cannot_tell_the_message_names_the_option(tmp_path, chromosomes, kinds):
    prefix = write(tmp_path, chromosomes, kinds, sex=0)
    with pytest.raises(DataError, match="`autosomes=22`"):
        read_dataset(prefix)
    assert kept(read_dataset(prefix, autosomes=22)) == kept(read_dataset(prefix, chromosomes="1-22")) == "1"
    assert kept(read_dataset(prefix, autosomes=24)) == chromosomes


def test_x_is_found_in_a_table_without_chromosomes(save):
    rows = table_rows(simulated("axa", 1), STATUS, sex=np.where(IS_MALE, "M", "F"))
    assert read_dataset(save(joined(rows))).snps.ids.tolist() == ["rs1", "rs3"]


def test_males_are_haploid_except_at_the_ends(tmp_path):
    codes = simulated("axxxxxxa", 2)
    codes[5, :4] = 1
    dataset = read_dataset(
        write_fileset(tmp_path / "s", codes, STATUS + 1, ["23"] * 16), include_x=True, chromosomes="X"
    )
    codes[5, [0, 2]] = 3
    np.testing.assert_array_equal(dataset.genotypes.codes(), codes)
    assert "12 SNPs, where 2 heterozygous calls of theirs became missing; 4 more" in " ".join(dataset.origin.notes)


def test_a_half_call_is_haploid_only_on_a_males_x(save):
    calls = ["1/.", "./0", "1/.", "1", "0/1", "1/1"]
    files = [save(vcf_text([(on, 5, f"on{on}", "G", "GT", calls)]), f"{on}.vcf") for on in ("1", "X")]
    pheno = save("id,sex,status\nS0,M,1\nS1,M,0\nS2,F,1\nS3,M,0\nS4,F,0\nS5,NA,0\n")
    dataset = read_dataset(files, pheno=pheno, include_x=True)
    assert dataset.genotypes.codes().tolist() == [[3, 3, 3, 2, 1], [2, 0, 3, 2, 1]]


def test_half_calls_show_that_a_code_is_x(save):
    codes = simulated("aaxxxx", 2)
    cells = np.array(["0/0", "0/1", "1/1"])[codes]
    cells[4:, IS_MALE] = np.array(["0/.", "", "1/."])[codes[4:, IS_MALE]]
    vcf = save(
        vcf_text([(23 if at > 1 else 1, at, ".", "G", "GT", list(row)) for at, row in enumerate(cells)]), "a.vcf"
    )
    pheno = save(joined([["id", "sex", "status"], *([f"S{at}", 1 + at % 2, STATUS[at]] for at in range(N))]))
    assert kept(read_dataset(vcf, pheno=pheno)) == "1"
    np.testing.assert_array_equal(read_dataset(vcf, pheno=pheno, include_x=True).genotypes.codes(), codes)


def test_samples_without_a_sex_are_left_out_and_a_wrong_sex_is_refused(tmp_path, save):
    prefix = write(tmp_path, "1 X", "ax", sex=0)
    with pytest.raises(DataError, match="needs the samples' sex"):
        read_dataset(prefix, include_x=True)

    def with_sexes(*sexes):
        rows = [["IID", "Sex", "status"], *([at, sexes[at % len(sexes)], STATUS[at]] for at in range(N))]
        return read_dataset(prefix, pheno=save(joined(rows)), include_x=True)

    assert with_sexes("male", "female", "male", "").origin.dropped_samples == {
        "without a sex, which `include_x` needs": 150
    }
    assert with_sexes(1, 0).n_samples == N
    with pytest.raises(DataError, match="heterozygous all along X"):
        with_sexes(2, 1)


@pytest.mark.parametrize("filters", [{"maf": 0.29}, {"hwe": 0.3}])
def test_filters_on_x_keep_what_plink_keeps(plink, tmp_path, filters):
    prefix = write_fileset(tmp_path / "s", simulated("x", 200), STATUS + 1, ["X"] * 200)
    plink("--bfile", prefix, f"--{next(iter(filters))}", *filters.values(), "--write-snplist", "--out", prefix)
    theirs = prefix.with_suffix(".snplist").read_text().split()
    assert read_dataset(prefix, include_x=True, **filters).snps.ids.tolist() == theirs
    assert 20 < len(theirs) < 180
