import pytest

from episcan.errors import DataError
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
        ("gametes/continuous_endpoint.tsv.gz", "quantitative"),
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
