"""Input that PLINK's users write, read as PLINK reads it or refused."""

import numpy as np
import pytest

from episcan.errors import DataError
from episcan.io.read import read_dataset
from episcan.io.samples.covariates import read_covariates
from tests.reference.reading import joined, random_study, table_rows, write_fileset

CODES, STATUS = random_study()


def rewrite(prefix, suffix, change):
    path = prefix.with_suffix(suffix)
    path.write_text(joined([change(at, line.split()) for at, line in enumerate(path.read_text().splitlines())], " "))


def with_covariate(fileset, save, values):
    rows = [["IID", "x"], *([f"S{at}", values[at % len(values)]] for at in range(60))]
    return read_covariates(read_dataset(fileset), save(joined(rows)))[1]["x"][: len(values)].tolist()


@pytest.mark.parametrize(
    ("text", "removed"), [("5001 1\n5002 2\n", 0), ("FID IID\n5001 1\n", 0), ("5001 1\n2 1\n3 2\n", 1), ("5001\n", 0)]
)
def test_a_withdrawal_list_matches_on_both_ids_and_may_match_nobody(fileset, save, text, removed):
    rewrite(fileset, ".fam", lambda at, cells: [at + 1, 1, *cells[2:]])
    assert read_dataset(fileset, remove=save(text)).n_samples == 60 - removed


def test_lists_that_would_silently_match_nobody_are_refused(fileset, save):
    with pytest.raises(DataError, match="No ID in"):
        read_dataset(fileset, keep=save("FID IID\nother S1\nother S2\n"))
    with pytest.raises(DataError, match="Give it a header"):
        read_dataset(fileset, remove=save("S1 2024-01-05\nS2 2024-03-01\n"))
    rewrite(fileset, ".fam", lambda at, cells: [0, f"{at:03}", *cells[2:]])
    with pytest.raises(DataError, match="'7' is '007'"):
        read_dataset(fileset, remove=save("7\n"))


@pytest.mark.parametrize("narrowing", ["extract", "exclude", "chr"])
def test_filters_run_in_plinks_order(plink, tmp_path, save, narrowing):
    """Two arrays share the SNPs of chromosome 1, and some samples have no phenotype."""
    codes, status = random_study(300, 120, missing=0.06)
    codes[40:, 150:] = 3
    prefix = write_fileset(tmp_path / "s", codes, np.where(np.arange(300) % 7, status + 1, -9), ["1"] * 40 + ["2"] * 80)
    listed = {"extract": range(1, 41), "exclude": range(41, 121)}
    value = save("".join(f"rs{at}\n" for at in listed[narrowing])) if narrowing in listed else 1
    filters = {"mind": 0.1, "geno": 0.07, "maf": 0.19, "hwe": 0.1, "remove": save("F1 S1\nF2 S3\n", "remove")}
    options = [word for name, each in (filters | {narrowing: value}).items() for word in (f"--{name}", each)]
    plink("--bfile", prefix, *options, "--prune", "--keep-allele-order", "--make-bed", "--out", tmp_path / "theirs")
    ours = read_dataset(prefix, **filters, **{narrowing.replace("chr", "chromosomes"): value})
    assert ours.fingerprint == read_dataset(tmp_path / "theirs").fingerprint
    assert ours.n_samples > 200 and 5 < ours.n_snps < 35


def test_snps_that_are_not_extracted_can_still_be_leads(fileset, save):
    dataset = read_dataset(fileset, extract=save("rs1\nrs2\n"), mind=0.4)
    assert (dataset.n_snps, dataset.whole.n_snps, dataset.whole.n_samples) == (2, 5, dataset.n_samples)


def test_negative_positions_are_ignored_and_cm_is_optional(plink, fileset, tmp_path):
    rewrite(fileset, ".bim", lambda at, cells: [*cells[:2], (-1, -9, -2000, 0, 5)[at], *cells[4:]])
    plink("--bfile", fileset, "--write-snplist", "--out", tmp_path / "theirs")
    dataset = read_dataset(fileset)
    assert dataset.snps.ids.tolist() == (tmp_path / "theirs.snplist").read_text().split() == ["rs4", "rs5"]
    assert (dataset.snps.positions.tolist(), dataset.origin.dropped_snps) == ([0, 5], {"with a negative position": 3})


def test_a_bim_without_its_last_column_is_not_one_without_cm(fileset):
    rewrite(fileset, ".bim", lambda at, cells: cells[:5])
    with pytest.raises(DataError, match="5 columns where PLINK has 6"):
        read_dataset(fileset)


def test_a_few_zeros_among_ones_are_ambiguous(tmp_path):
    prefix = write_fileset(tmp_path / "s", CODES, [0, 0] + [1] * 58)
    with pytest.raises(DataError, match=r"58 ones and only 2 zeros.*`case=1`"):
        read_dataset(prefix)
    assert read_dataset(prefix, case=1).n_cases == 58


def test_further_columns_of_a_fam_are_traits(fileset):
    rewrite(fileset, ".fam", lambda at, cells: [*cells, 1 + (at < 20)])
    assert [read_dataset(fileset, pheno_name=name).n_cases for name in (None, "PHENO1", "PHENO2")] == [30, 30, 20]


def test_only_plinks_spelling_of_none_is_missing(fileset, save):
    assert with_covariate(fileset, save, ["NONE", "none", "heavy"]) == ["", "none", "heavy"]


@pytest.mark.parametrize(
    "values", [[-999, 0.01, -0.02], [9999, 20, 35.5], [0, 1, 99], [-99, 30, 80], [-888, -999, 1, 2]]
)
def test_a_code_for_missing_values_is_never_fitted(fileset, save, values):
    with pytest.raises(DataError, match=r"has the value -?9+, .* write NA"):
        with_covariate(fileset, save, values)


@pytest.mark.parametrize("values", [[99, 40, 70], [999, 500, 1200], [-99, -60, 10]])
def test_the_same_numbers_can_be_measurements(fileset, save, values):
    assert with_covariate(fileset, save, values) == values


def test_repeated_samples_are_refused(fileset, save):
    rewrite(fileset, ".fam", lambda at, cells: [f"F{at % 59}", f"S{at % 59}", *cells[2:]])
    with pytest.raises(DataError, match="'F0 S0' more than once"):
        read_dataset(fileset)
    assert read_dataset(fileset, remove=save("F0 S0\n")).n_samples == 58
    rows = table_rows(CODES, STATUS, id=[f"S{at}" for at in range(60)])
    with pytest.raises(DataError, match="'S0' more than once"):
        read_dataset(save(joined(rows + rows[1:])))


def test_a_set_file_is_pooled_for_extraction_and_gives_at_most_two_sets(cli, fileset, save):
    sets = save("GENE_A\nrs1\nrs3\nEND\n\nGENE_B rs2 rs5 END\n")
    assert read_dataset(fileset, extract=sets).snps.ids.tolist() == ["rs1", "rs2", "rs3", "rs5"]
    assert "Tested 4 pairs" in cli("ii-scan", fileset, "--set1", sets).stderr
    assert "holds 2 of PLINK's sets" in cli("ii-scan", fileset, "--set1", sets, "--set2", sets).stderr
