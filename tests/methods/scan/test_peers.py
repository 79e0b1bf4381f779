"""The scan against PLINK, statsmodels, and public studies with known answers."""

import numpy as np
import pytest
import statsmodels.api as sm

import episcan
from episcan.data.dataset import Dataset
from episcan.data.trait import CaseControl
from tests.reference import scan as reference


def boost(plink, prefix, folder, p, *options):
    """PLINK's statistic and degrees of freedom, by pair of SNP names."""
    plink(
        "--bfile", prefix, "--allow-no-sex", "--fast-epistasis", "boost", "--epi1", p, "--out", folder / "b", *options
    )
    rows = [line.split() for line in (folder / "b.epi.cc").read_text().splitlines()[1:]]
    return {(row[1], row[3]): (float(row[4]), int(row[5])) for row in rows}


def by_names(result):
    return {tuple(row[f"snp{k + 1}"] for k in range(result.order)): row for row in result.table.rows()}


def test_lrt_agrees_with_plink(plink, demo, tmp_path):
    theirs, ours = boost(plink, demo, tmp_path, 0.01), by_names(episcan.ii_scan(episcan.read_dataset(demo), stat="lrt"))
    assert len(theirs) > 100
    for pair, (statistic, df) in theirs.items():
        assert ours[pair]["lrt"] == pytest.approx(statistic, abs=0.01)
        assert ours[pair]["df"] <= df


@pytest.mark.parametrize("order", [1, 2, 3])
def test_lrt_agrees_with_statsmodels(order):
    codes, status = reference.random_study(1, 4, 3000, missing=0.03, maf=(0.4, 0.5))
    result = episcan.ii_scan(reference.study(codes, status), order=order)
    for snps, row in zip(result.sets, result.table.rows(), strict=True):
        genotypes, labels = reference.called(codes, status, snps)
        reduced, full = (sm.Logit(labels, reference.indicators(genotypes, k)).fit(disp=0) for k in (order - 1, order))
        assert row["lrt"] == pytest.approx(2 * (full.llf - reduced.llf), abs=1e-6)
        assert row["df"] == full.df_model - reduced.df_model


@pytest.mark.parametrize(
    ("path", "options", "expected"),
    [
        ("gametes/2way_20atts_0.1H.tsv.gz", {}, {("P1", "P2"): ("lrt", 291.61)}),
        ("gametes/2way_1000atts_0.4H.tsv.gz", {}, {("P1", "P2"): ("lrt", 824.33)}),
        ("gametes/het_50.tsv.gz", {}, {("M1P0", "M1P1"): ("lrt", 232.77), ("M0P0", "M0P1"): ("lrt", 231.62)}),
        ("gametes/3way_20atts_0.2H.tsv.gz", {}, {}),
        ("gametes/3way_20atts_0.2H.tsv.gz", {"order": 3}, {("P1", "P2", "P3"): ("joint_g", 453.59)}),
        ("gametes/2way_missing_0.1.tsv.gz", {}, {("M0P0", "M0P1"): ("lrt", 800.75)}),
        ("bitepi/DS", {}, {("M1P2", "M1P3"): ("lrt", 56.77)}),
        ("bitepi/DS.raw", {}, {("M1P2", "M1P3"): ("lrt", 56.77)}),
    ],
)
def test_planted_sets_come_first_and_are_the_only_interactions(shared_data, path, options, expected):
    rows = by_names(episcan.ii_scan(episcan.read_dataset(shared_data / path), **options))
    assert {names for names, row in rows.items() if row["verdict"] == "interaction"} == set(expected)
    assert set(list(rows)[: len(expected)]) == set(expected)
    for names, (column, value) in expected.items():
        assert rows[names][column] == pytest.approx(value, abs=0.005)


@pytest.mark.parametrize(
    ("path", "options", "names"),
    [
        ("bitepi/DS", {"order": 3}, ("M2P4", "M2P5", "M2P6")),
        ("bitepi/data.csv", {}, ("M0P1", "M0P2")),
        ("mdr/mdr1.txt.gz", {"stat": "joint"}, ("SNP.4", "SNP.9")),
        ("mdr/mdr1.txt.gz", {"stat": "mdr"}, ("SNP.4", "SNP.9")),
    ],
)
def test_the_best_set(shared_data, path, options, names):
    assert list(by_names(episcan.ii_scan(episcan.read_dataset(shared_data / path), top=1, **options))) == [names]


@pytest.mark.parametrize(
    ("skipped", "names", "accuracy"),
    [
        (0, ("SNP.4", "SNP.9"), 0.668),
        (0, ("SNP.1", "SNP.4", "SNP.9"), 0.684),
        (40, ("SNP.5", "SNP.9"), 0.640918),
        (40, ("SNP.1", "SNP.4", "SNP.9"), 0.700065),
    ],
)
def test_accuracy_agrees_with_scikit_mdr(shared_data, skipped, names, accuracy):
    """The values are scikit-MDR 0.4.6's. Skipping the first samples makes the classes uneven."""
    data = episcan.read_dataset(shared_data / "mdr/mdr1.txt.gz").select(samples=np.arange(250) >= skipped)
    rows = by_names(episcan.ii_scan(data, order=len(names), stat="mdr", top=3000))
    assert rows[names]["balanced_accuracy"] == accuracy


def test_real_null_studies_show_nothing(shared_data):
    result = episcan.ii_scan(episcan.read_dataset(shared_data / "null/t1d_null"))
    first = next(result.table.rows())
    assert (first["snp1"], first["snp2"], first["n"]) == ("287227", "290899", 255)
    assert (first["g"], first["lrt"]) == pytest.approx((42.2329, 42.2878), abs=6e-5)
    folder = shared_data / "penncath"
    heart = episcan.read_dataset(folder / "penncath_lite", pheno=folder / "penncath_clinical.csv", pheno_name="CAD")
    assert {*result.table["verdict"], *episcan.ii_scan(heart).table["verdict"]} == {"not-significant"}


@pytest.fixture(scope="module")
def mice(shared_data):
    return episcan.read_dataset(shared_data / "mice/mice")


def test_the_mice_have_no_interaction(mice):
    result = episcan.ii_scan(mice)
    first = next(result.table.rows())
    assert (first["snp1"], first["snp2"], first["explained_by"]) == ("mCV24050012_G", "rs4139273_G", "jfTRP_G")
    assert (first["ii"], first["g"], first["lrt"]) == pytest.approx((0.166141, 417.8017, 113.2689), rel=2e-6)
    assert result.verdict_counts["interaction"] == 0
    assert result.record.leads[:2] == ["jfTRP_G", "rs6300182_G"]


def test_the_chocolate_coat_has_one_interacting_pair_of_loci(shared_data):
    data = episcan.read_dataset(
        shared_data / "mice/mice", pheno=shared_data / "mice/mice.pheno", pheno_name="chocolate"
    )
    found = episcan.ii_scan(data, only="interaction").table
    assert set(zip(found["chr1"], found["chr2"], strict=True)) == {("2", "4")}


def test_an_interaction_planted_in_the_mice_is_found(mice):
    a, b = 3000, 8000
    first, second = mice.genotypes.codes([a, b]) == 1
    converted = (first ^ second) & (np.random.default_rng(1).random(mice.n_samples) < 0.35)
    planted = Dataset(mice.genotypes, mice.snps, mice.samples, CaseControl(mice.status | converted))
    rows = by_names(episcan.ii_scan(planted))
    assert rows[mice.snps.ids[a], mice.snps.ids[b]]["verdict"] == "interaction"
