import gzip
import io
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from episcan.data import dataset as dataset_module
from episcan.errors import DataError
from episcan.io.genotypes import grid
from episcan.io.read import read_dataset
from tests.reference.reading import COUNTS, joined, random_study, table_rows

CODES, STATUS = random_study()
ROWS = table_rows(CODES, STATUS)
CLEAN = joined(ROWS)
LETTERS = ("AA", "AG", "GG", "NA")
NAMES = ["rs1", "rs2", "rs3", "rs4", "rs5"]


def assert_is_the_study(dataset):
    assert dataset.snps.ids.tolist() == NAMES
    np.testing.assert_array_equal(dataset.genotypes.codes(), CODES)
    np.testing.assert_array_equal(dataset.status, STATUS)


def with_cell(rows, row, column, value):
    rows = [list(cells) for cells in rows]
    rows[row][column] = value
    return rows


def numbered(rows, corner, first=1):
    return [[*corner, *rows[0]], *([f'"{at}"', *row] for at, row in enumerate(rows[1:], first))]


@pytest.mark.parametrize("spelling", [COUNTS, LETTERS])
@pytest.mark.parametrize(
    "write",
    [
        lambda rows: joined(rows, "\t"),
        lambda rows: joined(rows, ";", "\r\n"),
        lambda rows: joined(rows, " ", "\r"),
        lambda rows: joined(rows, "  \t ", " \n"),
        lambda rows: joined(rows, " , "),
        lambda rows: "\ufeff" + joined(rows).rstrip(),
        lambda rows: joined([[f'"{cell}"' for cell in row] for row in rows], " "),
        lambda rows: joined(rows, end=",\n") + ",,,,,,\n",
        lambda rows: joined(rows[:1]) + joined(rows[1:], end=",\n"),
        lambda rows: "\n" + joined(rows, end="\n \n"),
        lambda rows: "sep=;\n" + joined(rows, ";"),
        lambda rows: "Asthma study,,,,,\n,,,,,\n" + joined(rows),
        lambda rows: "Exported:,today\nBy:,the lab, with care\n" + joined(rows),
        lambda rows: "A title of exactly six words\n" + joined(rows, " "),
        lambda rows: "A title that has more words than there are columns\n" + joined(rows, " "),
        lambda rows: "# a comment\n" + joined(rows[:9]) + "# another, here\n" + joined(rows[9:]),
        lambda rows: joined(numbered(rows, []), " "),
        lambda rows: joined(numbered(rows, ['""'])),
        lambda rows: joined(numbered(rows, [""], first=0)),
        lambda rows: gzip.compress(joined(rows).encode(), mtime=0),
    ],
)
def test_tables_as_people_save_them(save, write, spelling):
    dataset = read_dataset(save(write(table_rows(CODES, STATUS, spelling))))
    assert_is_the_study(dataset)
    assert not dataset.samples.columns
    assert not any(dataset.samples.ids)


def test_table_from_numpy(tmp_path):
    values = np.column_stack([np.where(CODES == 3, np.nan, CODES).T, STATUS])
    np.savetxt(tmp_path / "t.csv", values, delimiter=",", header=",".join(ROWS[0]))
    assert_is_the_study(read_dataset(tmp_path / "t.csv"))


@pytest.mark.parametrize(
    ("spelling", "counted", "other"),
    [
        *((("0", "1", "2", gap), "", "") for gap in ("", ".", "./.", "-9", "-1", "00", "--", "NN", "nan", "-1.0")),
        *((("AA", "GA", "GG", gap), "G", "A") for gap in ("", ".", "-9", "00", "0", "--", "NN", "nn", "A/.")),
        (("0.0", "1.0", "2.0", ""), "", ""),
        (("0,0", "1,0", "2,0", ""), "", ""),
        (("T/T", "C/T", "C/C", "0/0"), "C", "T"),
        (("T T", "T C", "C C", "0 0"), "C", "T"),
        (("t|t", "T|c", "C|c", ".|."), "C", "T"),
        (("0/0", "1|0", "1/1", "./."), "", ""),
        (("AA", "Aa", "aa", "NA"), "a", "A"),
        (("NN", "Nn", "nn", "NA"), "n", "N"),
        (("AA", "AB", "BB", "NA"), "B", "A"),
        (("AT/AT", "A/AT", "A/A", "NA"), "A", "AT"),
    ],
)
def test_genotype_spellings(save, spelling, counted, other):
    dataset = read_dataset(save(joined(table_rows(CODES, STATUS, spelling), ";")))
    assert_is_the_study(dataset)
    assert (set(dataset.snps.counted_alleles), set(dataset.snps.other_alleles)) == ({counted}, {other})


@given(
    n_samples=st.integers(6, 300),
    n_snps=st.integers(1, 40),
    chunk=st.sampled_from([1, 50, 700, 1 << 22]),
    end=st.sampled_from(["\n", "\r\n", "\r"]),
    delimiter=st.sampled_from(",;\t "),
    snp_a_row=st.booleans(),
)
def test_any_shape_in_any_chunks(tmp_path_factory, n_samples, n_snps, chunk, end, delimiter, snp_a_row):
    codes, status = random_study(n_samples, n_snps, seed=n_samples)
    notes = [f'"line\n{at}, ""quoted"""' if at > 45 else f"n{at % 2}" for at in range(n_samples)]
    rows = table_rows(codes, status, note=notes)
    if snp_a_row:
        rows = [["VarSam", *status], *zip(*(row[1:-1] for row in rows), strict=True)]
    path = tmp_path_factory.mktemp("table") / "t.txt"
    path.write_bytes(joined(rows, delimiter, end).encode())
    with pytest.MonkeyPatch.context() as patch:
        for name in ("_FIRST_CHUNK", "_CHUNK", "_IN_MEMORY"):
            patch.setattr(grid, name, chunk)
        dataset = read_dataset(path)
    np.testing.assert_array_equal(dataset.genotypes.codes(), codes)
    np.testing.assert_array_equal(dataset.status, status)
    if not snp_a_row:
        assert dataset.samples.columns["note"][46:].tolist() == [f'line\n{at}, "quoted"' for at in range(46, n_samples)]


def test_more_spellings_than_tokens(save):
    pairs = [(a, b) for a in "ABCDEFGHIJKL" for b in "OPQRSTUVWXYZ"]
    codes, status = random_study(40, len(pairs), missing=0)
    columns = [[(a + a, a + b, b + b)[code] for code in row] for (a, b), row in zip(pairs, codes, strict=True)]
    columns += [[f"{cell[0]}/{cell[1]}" for cell in column] for column in columns]
    rows = [[*(f"rs{at}" for at in range(len(columns))), "class"], *zip(*columns, status, strict=True)]
    np.testing.assert_array_equal(read_dataset(save(joined(rows))).genotypes.codes(), np.vstack([codes, codes]))


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CLEAN.encode(), mtime=0))))
    assert_is_the_study(read_dataset("-"))


@pytest.mark.parametrize("spelling", [COUNTS, LETTERS])
def test_other_columns_are_set_aside(save, spelling):
    at = np.arange(60)
    columns = {
        "Sample ID": [f"{n:03}" for n in at],
        "sex": 1 + at % 2,
        "smoke": at % 3,
        "statin": (at % 5 == 0) * 1,
        "height": [f"1,{50 + n % 40}" for n in at],
        "visits": at % 6,
        "nation": [("UK", "US", "DE")[n % 3] for n in at],
        "origin": [("AA", "EA")[n % 2] for n in at],
        "insured": ["yes" if n == 7 else "no" for n in at],
        "remarks": [""] * 60,
    }
    dataset = read_dataset(save(joined(table_rows(CODES, STATUS, spelling, **columns), ";")))
    assert_is_the_study(dataset)
    assert dataset.samples.ids[:2].tolist() == ["000", "001"]
    assert list(dataset.samples.columns) == list(columns)[1:]
    assert dataset.samples.columns["height"][1] == "1.51"
    assert "'sex', 'smoke', 'statin'" in dataset.origin.notes[-1]


def test_numbers_beside_letters_are_covariates(save):
    dataset = read_dataset(save(joined(table_rows(CODES, STATUS, LETTERS, dose=np.arange(60) % 3))))
    assert_is_the_study(dataset)


def test_a_rare_snp_is_no_covariate(save):
    rare = (np.arange(60) % 9 == 0) * 1
    dataset = read_dataset(save(joined(table_rows(CODES, STATUS, rs99=rare, M0P1=rare, APOE=rare))))
    assert dataset.snps.ids.tolist() == ["rs99", "M0P1", "APOE", *NAMES]


def test_not_snps_settles_a_doubtful_column(save):
    path = save(joined(table_rows(CODES, STATUS, children=[3, *np.arange(59) % 3])))
    with pytest.raises(DataError, match=r"line 2, column 'children'.*`not_snps`"):
        read_dataset(path)
    assert_is_the_study(read_dataset(path, not_snps=["children"]))


def test_repeated_names_stay_apart(save):
    dataset = read_dataset(save(joined(with_cell(ROWS, 0, 1, "rs1"))))
    assert dataset.snps.ids[:3].tolist() == ["rs1", "rs1#2", "rs3"]


def dosages(n_samples, n_snps):
    values = np.random.default_rng(1).integers(0, 2000, (n_samples, n_snps)) / 1000
    return joined([[*(f"v{at}" for at in range(n_snps)), "class"], *([*row, 1] for row in values.tolist())])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (joined(with_cell(ROWS, 9, 2, "3")), "line 10, column 'rs3': '3' is not a genotype"),
        (joined(with_cell(ROWS, 9, 2, "1.5")), "line 10, column 'rs3': '1.5'"),
        (joined(with_cell(ROWS, 9, 2, "AG")).replace("rs", "N"), "line 10, column 'N3': 'AG'"),
        ("Title\n\n" + joined(with_cell(ROWS, 9, 2, "x"), end="\r\n\r\n"), "line 21, column 'rs3': 'x'"),
        (joined(with_cell(table_rows(CODES, STATUS, LETTERS), 1, 0, "AT")), "line 2, .*'AT' has a third allele"),
        (joined(table_rows(CODES, STATUS, ("0", "1", "2", "9"))).replace("rs", "g"), "'9' is not a genotype"),
        (CLEAN[:-5], "line 61: 4 cells where line 1 has 6"),
        (joined(with_cell(ROWS, 50, 2, "1,1")), "line 51: 7 cells"),
        (joined(with_cell(ROWS, 50, 2, '"1')), "line 51: a quote is opened"),
        (joined(ROWS[1:]), "first row holds genotypes"),
        (joined(ROWS[:1]), "no rows"),
        ("\n \n", "is empty"),
        (CLEAN.replace("class", "sick"), "`pheno_name`.*'sick'"),
        (CLEAN.replace("rs5", "status"), "Several columns.*'status', 'class'"),
        (dosages(20, 8), "not a table of genotypes"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-20], "truncated or damaged gzip"),
        (CLEAN.encode("utf-16"), "UTF-16"),
        (b"PK\x03\x04\x00", "spreadsheet"),
        ("F1 S1 0 0 1 2 A A G T C C\nF2 S2 0 0 1 1 A G T T C C\n", "ends in .ped"),
        ("##fileformat=VCFv4.2\n", "not valid VCF"),
        (gzip.compress(b"BCF\x02\x02\x00", mtime=0), "not valid VCF or BCF"),
        ("VarSam,1,1,0,0\nrs1,0,1,2,0\nrs2,0,1,7,0\n", r"line 3 \(SNP 'rs2'\), column 4: '7'"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_refusals_name_the_cause(save, content, message):
    with pytest.raises(DataError, match=message):
        read_dataset(save(content))


def test_a_large_table_of_other_numbers_is_given_up_early(save, monkeypatch):
    monkeypatch.setattr("episcan.io.genotypes.text_table._MOST_TEXTS", 1000)
    with pytest.raises(DataError, match="not a table of genotypes"):
        read_dataset(save(dosages(200, 300).replace(".", "7.") + "a row that is never reached\n"))


@pytest.mark.parametrize("given_as", ["a", "a.gen"])
def test_oxford_text_gets_its_command(save, given_as):
    with pytest.raises(DataError, match=r"plink2 --gen \S+a.gen ref-first --sample \S+a.sample"):
        read_dataset(save("", "a.gen").with_name(given_as))


def test_too_many_samples(save, fileset, monkeypatch):
    monkeypatch.setattr(dataset_module, "MAX_SAMPLES", 59)
    for path in (save(CLEAN), fileset):
        with pytest.raises(DataError, match="more than 59 samples"):
            read_dataset(path)


@pytest.mark.parametrize(("mode", "suffix"), [("A", ".raw"), ("AD", ".raw"), ("A-transpose", ".traw")])
def test_plinks_own_tables(plink, fileset, mode, suffix):
    fam = fileset.with_suffix(".fam")
    fam.write_text(fam.read_text().replace("F1", "F_1").replace("S2", "S_2"))
    plink("--bfile", fileset, "--recode", mode, "--keep-allele-order", "--out", fileset)
    dataset = read_dataset(fileset.with_suffix(suffix))
    assert_is_the_study(dataset)
    assert set(dataset.snps.counted_alleles) == {"G"}


def test_a_snp_a_row_with_sample_ids(save):
    rows = zip(*(row[:-1] for row in table_rows(CODES, STATUS, LETTERS, SNP=[f"S{n}" for n in range(60)])), strict=True)
    pheno = save(joined([["ID", "status"], *([f"S{n}", STATUS[n]] for n in reversed(range(60)))]), "pheno.csv")
    assert_is_the_study(read_dataset(save(joined(rows)), pheno=pheno))


@pytest.mark.parametrize(
    "turn", [lambda rows: rows, lambda rows: zip(*([row[-1], *row[:-1]] for row in rows), strict=True)]
)
def test_centred_codes_are_not_taken_for_missing_calls(save, turn):
    rows = table_rows(CODES, STATUS, ("-1", "0", "1", "NA"))
    with pytest.raises(DataError, match="-1, 0 and 1, and no 2"):
        read_dataset(save(joined(turn(rows))))


@pytest.mark.parametrize("suffixes", [(".1", ".2"), ("", ".1"), ("", ""), ("_A1", "_A2"), ("_a", "_b")])
@pytest.mark.parametrize("calls", [("11", "12", "22", "00"), ("00", "01", "11", "01"), ("AA", "AG", "GG", "00")])
def test_a_column_for_each_allele_is_not_two_snps(save, suffixes, calls):
    header = [name + suffix for name in NAMES for suffix in suffixes]
    rows = [[*"".join(calls[code] for code in codes), case] for codes, case in zip(CODES.T, STATUS, strict=True)]
    with pytest.raises(DataError, match=r"each SNP one column|a column for each SNP"):
        read_dataset(save(joined([[*header, "status"], *rows])))


def test_snps_may_be_numbered_within_genes(save):
    names = ["IL4_1", "IL4_2", "TNF_1", "TNF_2"]
    assert (
        read_dataset(save(joined([[*names, "status"], *table_rows(CODES[:4], STATUS)[1:]]))).snps.ids.tolist() == names
    )


def test_the_summary_names_doubtful_snps_and_repeated_ids(save):
    rows = [["id", "children", *ROWS[0]], *([f"s{at % 58}", at % 3, *row] for at, row in enumerate(ROWS[1:]))]
    notes = " ".join(read_dataset(save(joined(rows))).origin.notes)
    assert "not named like the rest: 'children'." in notes
    assert "samples of their own: 2." in notes
    assert read_dataset(save(joined(rows)), not_snps="children").snps.ids.tolist() == NAMES
