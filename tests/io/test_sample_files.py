import numpy as np
import pytest

from episcan.errors import DataError
from episcan.io.read import read_dataset
from episcan.io.samples.covariates import read_covariates
from episcan.io.samples.joining import strata, with_sample_columns
from tests.reference.reading import joined, random_study, table_rows

BACKWARDS = range(59, -1, -1)


def is_case(at):
    return int(at % 3 == 0)


@pytest.mark.parametrize(
    ("header", "row", "delimiter"),
    [
        (["FID", "IID", "CAD"], "F{at} S{at} {plink}", " "),
        (["#FID", "IID", "CAD"], "F{at} S{at} {plink}", "\t"),
        (None, "F{at} S{at} {plink}", " "),
        (None, "0 S{at} {plink}", " "),
        (None, "S{at} {case}", ","),
        (["status", "age", "Sample"], "{case} 50 S{at}", ";"),
        (['"FamID"', '"CAD"'], '"F{at}" {case}', ","),
        (["barcode", "CAD"], "S{at} {case}", ","),
        (['""', "id", "CAD"], '"{at}" S{at} {case}', ","),
        (['"status"', '"age"'], '"S{at}" {case} 50', " "),
    ],
)
def test_phenotypes_join_by_id(fileset, save, header, row, delimiter):
    rows = [row.format(at=at, case=is_case(at), plink=1 + is_case(at)).split() for at in BACKWARDS[:-1]]
    dataset = read_dataset(fileset, pheno=save(joined([header, *rows] if header else rows, delimiter)))
    assert dataset.status.tolist() == [is_case(at) for at in range(1, 60)]
    assert "59 of 60 samples matched" in dataset.origin.notes[0]
    assert sum(dataset.origin.dropped_samples.values()) == 1


def test_zero_is_missing_only_in_plinks_layout(fileset, save):
    rows = [["FID", "IID", "CAD"], *([f"F{at}", f"S{at}", at % 3] for at in range(60))]
    assert read_dataset(fileset, pheno=save(joined(rows, " "))).n_samples == 40
    with pytest.raises(DataError, match="'0', '1', '2'"):
        read_dataset(fileset, pheno=save(joined(rows, ",")))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("FID IID CAD\na b 1\nc d 2\n", "No ID.*'a b'.*'F0 S0'"),
        ("FID IID CAD\nF1 other 1\nF2 other 2\n", "No ID"),
        ("ID,CAD\nS1,1\nS2,0\nS1,0\n", "line 4: 'S1' is also on line 2"),
        ("ID,CAD,T2D\nS1,1,0\nS2,0,1\n", "`pheno_name`.*'CAD', 'T2D'"),
        ("FID IID\nF1 S1\n", "IDs only"),
    ],
)
def test_refusals(fileset, save, content, message):
    with pytest.raises(DataError, match=message):
        read_dataset(fileset, pheno=save(content))


def test_rows_are_never_matched_by_order(save):
    pheno = save(joined([['""', "CAD"], *([at + 1, at % 2] for at in range(60))]), "pheno.csv")
    with pytest.raises(DataError, match="no sample IDs"):
        read_dataset(save(joined(table_rows(*random_study()))), pheno=pheno)
    with pytest.raises(DataError, match="No ID"):
        read_dataset(save(joined(table_rows(*random_study(), id=range(60, 0, -1)))), pheno=pheno)


def test_ids_that_a_spreadsheet_shortened(save):
    table = save(joined(table_rows(*random_study(), id=[f"{at:02}" for at in range(60)])))
    pheno = save(joined([["id", "CAD"], *([at, at % 2] for at in range(60))]), "pheno.csv")
    with pytest.raises(DataError, match="line 2: the ID '0' is '00'"):
        read_dataset(table, pheno=pheno)


@pytest.mark.parametrize("row", ["F{0} S{0}", "S{0}", "F{0}\tS{0}\t0\t0\t1\t2", '"S{0}",'])
@pytest.mark.parametrize("header", [False, True])
def test_keep_and_remove(fileset, save, row, header):
    heading = row.replace("F{0}", "FID").replace("S{0}", "IID") + "\n" if header else ""
    path = save(heading + "".join(row.format(at) + "\n" for at in (99, 7, 4, 7, 12, 13)))
    assert read_dataset(fileset, keep=path).samples.ids.tolist() == ["S4", "S7", "S12", "S13"]
    assert read_dataset(fileset, remove=path).origin.dropped_samples == {"left out by `remove`": 4}


def test_nobody_to_remove(fileset, save):
    assert read_dataset(fileset, remove=save("")).n_samples == 60


def columns_of(path, fileset):
    dataset, names = with_sample_columns(path, read_dataset(fileset))
    return {name: dataset.samples.columns[name] for name in names}


def test_covariates_and_strata(fileset, save):
    dataset = read_dataset(fileset)
    rows = [[f"S{at}", "-9" if at == 1 else f"{at},5", "ab"[at % 2]] for at in BACKWARDS[1:]]
    path = save(joined([["IID", "Age", "site"], *rows], ";"))
    joined_data, columns = read_covariates(dataset, path, ["age"])
    np.testing.assert_array_equal(columns["Age"][[0, 1, 2, 59]], [0.5, np.nan, 2.5, np.nan])
    assert "59 of 60" in joined_data.origin.notes[-1]
    with pytest.raises(DataError, match=r"no column 'bmi'.*'Age', 'site'"):
        read_covariates(dataset, path, ["bmi"])
    dataset, names = with_sample_columns(path, dataset)
    assert names == ["Age", "site"]
    np.testing.assert_array_equal(strata(dataset, "site"), [*np.arange(59) % 2, 2])


def test_covariates_without_a_header(fileset, save):
    path = save(joined(([f"F{at}", f"S{at}", at, 0.5] for at in BACKWARDS), " "))
    columns = columns_of(path, fileset)
    assert {name: values[3] for name, values in columns.items()} == {"COV1": "3", "COV2": "0.5"}


def test_strata_are_the_categories_that_covariates_have(fileset, save):
    sites = ["K\u00f6ln Ost", "k\u00f6ln  ost", "KO\u0308LN OST", "AA", "aa", "Aa"]
    path = save(joined([["IID", "site"], *([f"S{at}", sites[at % 6]] for at in range(60))], ","))
    dataset, covariates = read_covariates(read_dataset(fileset), path)
    assert strata(dataset, "site").tolist() == [0, 0, 0, 1, 2, 3] * 10
    assert covariates["site"].tolist() == [*sites[:1] * 3, *sites[3:]] * 10


def test_a_space_between_the_ids_and_tabs_after_them(fileset, save):
    path = save("".join(f"F{at} S{at}\t{at % 4}\n" for at in BACKWARDS))
    columns = columns_of(path, fileset)
    assert {name: values.tolist() for name, values in columns.items()} == {"COV1": list("0123") * 15}


def test_zero_is_missing_in_plink_2s_file_without_family_ids(fileset, save):
    path = save(joined([["#IID", "SEX", "PHENO1"], *([f"S{at}", 1, at % 3] for at in BACKWARDS)], "\t"))
    dataset = read_dataset(fileset, pheno=path)
    assert (dataset.samples.ids[:2].tolist(), dataset.status.tolist()) == (["S1", "S2"], [0, 1] * 20)


@pytest.mark.parametrize("text", ["S1 S2 S3\n", "S1,S2\n"])
def test_a_list_on_one_line_does_not_lose_all_but_one(fileset, save, text):
    with pytest.raises(DataError, match="one sample a line"):
        read_dataset(fileset, remove=save(text))


@pytest.mark.parametrize(
    ("values", "read"), [(["-10", "-9", "-8"], "-9"), (["-10.5", "-9", "-8.5"], ""), (["-10.0", "-9", "-8.0"], "")]
)
def test_minus_nine_is_a_value_between_its_neighbours(fileset, save, values, read):
    path = save(joined([["IID", "change"], *([f"S{at}", values[at % 3]] for at in BACKWARDS)]))
    assert columns_of(path, fileset)["change"][1] == read


@pytest.mark.parametrize("code", ["-9.00", "-9.000000", "-9e0", "-9.0e+00", "-09", "-9,00", "-9,000"])
def test_minus_nine_is_missing_however_it_is_printed(fileset, save, code):
    mark = "," if "," in code else "."
    path = save(joined([["IID", "age"], *([f"S{at}", code if at == 1 else f"{at}{mark}25"] for at in range(60))], ";"))
    np.testing.assert_array_equal(read_covariates(read_dataset(fileset), path)[1]["age"][:3], [0.25, np.nan, 2.25])


@pytest.mark.parametrize("keyword", ["pheno", "keep", "remove", "extract"])
def test_a_file_in_latin_1_is_refused(fileset, save, keyword):
    text = joined([["IID", "status"], ["Jos\u00e9", 1], *([f"S{at}", at % 2] for at in range(60))])
    with pytest.raises(DataError, match=r"not UTF-8 text.*0xe9.*Jos"):
        read_dataset(fileset, **{keyword: save(text.encode("latin-1"))})
