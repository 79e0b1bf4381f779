import logging
import re
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

import episcan
from tests.reference.follow_up import rows_of, write_fileset
from tests.reference.meta import cohort, design, fit, followed, joint_lrt, numbers

BOTH_TRAITS = pytest.mark.parametrize("measured", [False, True])
STATISTICS = ("n", "df", "log10p", "q", "beta", "se")


def joined(*cohorts, **options):
    return next(episcan.meta([followed(*each, **options) for each in cohorts]).table.rows())


def some(cohort, samples):
    return tuple(values if values is None else values[..., samples] for values in cohort)


@BOTH_TRAITS
@pytest.mark.parametrize("order", [1, 2, 3])
def test_a_cohort_split_in_three_gives_nearly_the_pooled_p(measured, order):
    rng = np.random.default_rng(order)
    codes, _, age = cohort(rng, 4500, maf=0.4, snps=3)
    predictor = 0.4 * age + 0.4 * order * np.prod(codes[:order] % 3 - 0.8, 0)
    whole = codes, predictor + rng.normal(0, 2, 4500) if measured else predictor > rng.logistic(size=4500), age
    sets = [[f"rs{snp}" for snp in range(order)]]
    (pooled,) = followed(*whole, sets=sets).table.rows()
    row = joined(*(some(whole, slice(at, None, 3)) for at in range(3)), sets=sets)
    assert (row["cohorts"], row["n"], row["df"]) == (3, pooled["n"], 2**order)
    assert pooled["log10p"] > 4 and row["log10p"] == pytest.approx(pooled["log10p"], rel=0.1)
    assert (row["beta"], row["se"]) == pytest.approx((pooled["beta"], pooled["se"]), rel=0.03)
    assert row["p_heterogeneity"] > 0.01


@BOTH_TRAITS
def test_opposite_effects_cancel_and_show_as_heterogeneity(measured):
    rng = np.random.default_rng(4)
    row = joined(*(cohort(rng, 3000, effect, measured=measured) for effect in (0.6, -0.6)))
    assert row["p"] > 0.01 and row["p_heterogeneity"] < 1e-12 and row["i2"] > 0.9
    assert (row["verdict"], row["df_heterogeneity"]) == ("not-significant", 4)


@BOTH_TRAITS
def test_the_common_terms_are_those_of_generalised_least_squares(measured):
    rng = np.random.default_rng(5)
    cohorts = [cohort(rng, n, 0.3, maf, measured=measured, missing=0) for n, maf in ((900, 0.5), (2000, 0.3))]
    fits = [fit(trait, np.hstack(design(codes, [age]))) for codes, trait, age in cohorts]
    terms = [(each.params[-4:], np.linalg.inv(each.cov_params()[-4:, -4:])) for each in fits]
    covariance = np.linalg.inv(sum(weight for _, weight in terms))
    common, row = covariance @ sum(weight @ own for own, weight in terms), joined(*cohorts)
    assert numbers(row["estimates"]) == pytest.approx(common, abs=1e-5)
    assert numbers(row["standard_errors"]) == pytest.approx(np.sqrt(np.diag(covariance)), abs=1e-5)
    assert row["q"] == pytest.approx(sum((own - common) @ weight @ (own - common) for own, weight in terms), abs=1e-5)


@BOTH_TRAITS
@pytest.mark.parametrize("lacking", [[0], [8], [0, 4], [6, 7, 8]])
def test_a_cohort_that_lacks_cells_counts_where_it_can(measured, lacking):
    rng = np.random.default_rng(6)
    full, other = (cohort(rng, n, 0.35, 0.45, measured=measured, missing=0) for n in (700, 2500))
    other = some(other, ~np.isin(3 * other[0][0] + other[0][1], lacking))
    row, (lrt, df) = joined(other, full), joint_lrt([other, full])
    assert (row["cohorts"], row["df"], row["df_heterogeneity"]) == (2, df, 4 - min(len(lacking), 2))
    assert row["log10p"] == pytest.approx(-np.log10(stats.chi2.sf(lrt, df)), rel=0.06)
    assert row["p_heterogeneity"] > 0.01


def test_cells_of_cases_only_count_in_the_joint_test():
    rng, cohorts = np.random.default_rng(7), []
    for _ in range(4):
        codes, status, _ = cohort(rng, 600, intercept=-1.5, missing=0)
        cohorts.append((codes, status | (codes == 2).all(0), None))
    row, (lrt, df) = joined(*cohorts), joint_lrt(cohorts)
    assert row["df"] == df == 4 and np.isnan(numbers(row["estimates"])[-1])
    assert row["p"] < 1e-8 and row["log10p"] == pytest.approx(-np.log10(stats.chi2.sf(lrt, df)), rel=0.1)


@BOTH_TRAITS
def test_a_row_of_one_cohort_keeps_its_own_p(measured):
    rng = np.random.default_rng(8)
    first = followed(*cohort(rng, 300, 0.7, 0.2, 3, measured)[:2], sets=[("rs0", "rs1"), ("rs0", "rs2")])
    second = followed(*cohort(rng, 300, measured=measured)[:2], sets=[("rs1", "rs0"), ("rs0", "rs2"), ("rs0", "rs9")])
    rows = {row["snp2"]: row for row in episcan.meta([first, second]).table.rows()}
    assert [rows[snp]["cohorts"] for snp in ("rs1", "rs2", "rs9")] == [2, 1, 0]
    assert rows["rs2"]["p"] == pytest.approx(first.table["p"][1], rel=1e-4)
    assert rows["rs2"]["note"] == "not tested in cohort 2" and np.isnan(rows["rs2"]["p_heterogeneity"])
    assert np.isnan(rows["rs9"]["p"]) and rows["rs9"]["verdict"] == ""


@pytest.fixture
def follow(tmp_path, cli):
    """Write a cohort, follow up some rows in it, and return the result's path."""

    def run(name, codes, status, *options, rows="rs0 rs1\n", **fileset):
        prefix, out = write_fileset(tmp_path / name, codes, status, **fileset), tmp_path / f"{name}.tsv"
        assert cli("follow-up", "-", prefix, *options, "-o", out, input=rows).exit_code == 0
        return out

    return run


@pytest.fixture(scope="module")
def two():
    rng = np.random.default_rng(9)
    return SimpleNamespace(**{name: cohort(rng, 1200, 0.6, 0.3, 40, missing=0)[:2] for name in "ab"})


def swap(codes, *snps):
    return np.array([2 - row if snp in snps else row for snp, row in enumerate(codes)])


@pytest.mark.parametrize(
    ("ours", "theirs", "swapped", "rows", "note"),
    [
        ({}, {0: "GA"}, [0], "rs0 rs1", ""),
        ({}, {0: "GA", 1: "GA"}, [0, 1], "rs1 rs0", ""),
        ({}, {0: "TC", 1: "CT"}, [1], "rs1 rs0\nrs0 rs1", ""),
        ({0: "AT"}, {0: "TA"}, [0], "rs0 rs1", ""),
        ({0: "AT"}, {0: "TA", 1: "TC"}, [], "rs0 rs1", "aligned by its frequency"),
        ({0: "CG"}, {0: "CG"}, [0], "rs0 rs1", "aligned by its frequency"),
        ({}, {0: "00"}, [0], "rs0 rs1", "aligned by its frequency"),
        ({0: "00"}, {0: "00"}, [], "rs0 rs1", ""),
    ],
)
def test_alleles_and_the_order_of_snps_are_aligned(follow, two, ours, theirs, swapped, rows, note):
    first, second = (
        follow("a", *two.a, alleles=ours),
        follow("b", swap(two.b[0], *swapped), two.b[1], alleles=theirs, rows=rows),
    )
    (row,), expected = episcan.meta([first, second]).table.rows(), joined(two.a, two.b)
    assert [row[name] for name in STATISTICS] == pytest.approx([expected[name] for name in STATISTICS], rel=1e-5)
    assert numbers(row["cohort_estimates"]) == pytest.approx(numbers(expected["cohort_estimates"]), abs=1e-4)
    assert note in row["note"] and bool(note) == bool(row["note"])


@pytest.mark.parametrize("lacking", [0, 4, 8])
def test_the_contrasts_of_a_cohort_that_lacks_a_cell_survive_a_swap(follow, two, lacking):
    codes, status = some(two.b, 3 * two.b[0][0] + two.b[0][1] != lacking)
    second = follow("b", swap(codes, 0), status, alleles={0: "GA"}, rows="rs1 rs0")
    (row,), expected = episcan.meta([follow("a", *two.a), second]).table.rows(), joined(two.a, (codes, status))
    assert [row[name] for name in STATISTICS] == pytest.approx([expected[name] for name in STATISTICS], rel=1e-5)
    assert numbers(row["estimates"]) == pytest.approx(numbers(expected["estimates"]), abs=1e-4)


def test_the_snps_of_a_triple_may_stand_in_any_order(follow, two):
    first, plain = follow("a", *two.a, rows="rs0 rs1 rs2"), follow("b", *two.b, rows="rs0 rs1 rs2")
    turned = follow("c", swap(two.b[0], 2), two.b[1], alleles={2: "GA"}, rows="rs2 rs0 rs1")
    row, expected = (next(episcan.meta([first, other]).table.rows()) for other in (turned, plain))
    assert [row[name] for name in STATISTICS] == pytest.approx([expected[name] for name in STATISTICS], rel=1e-5)


@pytest.mark.parametrize(
    ("theirs", "note"), [({0: "AT", 1: "TC"}, "too common"), ({0: "AT", 1: "AC"}, "other alleles")]
)
def test_a_cohort_that_cannot_be_aligned_is_left_out_of_the_row(follow, theirs, note, caplog):
    rng = np.random.default_rng(10)
    first, second = (cohort(rng, 600, maf=0.5)[:2] for _ in range(2))
    (row,) = episcan.meta([follow("a", *first, alleles={0: "AT"}), follow("b", *second, alleles=theirs)]).table.rows()
    assert row["cohorts"] == 1 and note in row["note"] and "b.tsv is left out" in row["note"]
    assert "No row has two cohorts" in caplog.text


def test_snps_without_an_id_are_matched_by_place(follow, two):
    ids, rows = {0: ".", 2: "."}, "snp1 snp2\n.@1:1000 rs1\n.@3:3000 rs1\n"
    table = episcan.meta([follow("a", *two.a, ids=ids, rows=rows), follow("b", *two.b, ids=ids, rows=rows)]).table
    assert table["cohorts"].tolist() == [2, 2] and table["log10p"][0] == pytest.approx(joined(two.a, two.b)["log10p"])


def test_the_same_people_are_refused(follow, two, cli, tmp_path):
    def refusal(*paths):
        finished = cli("meta", *paths)
        assert finished.exit_code == 1 and "come from the same cohort" in finished.stderr
        return finished.stderr

    def keep(name, samples):
        (tmp_path / name).write_text("".join(f"s{k} s{k}\n" for k in samples))
        return follow(name + "-kept", *two.a, "--keep", tmp_path / name)

    (codes, status), first, other = two.a, follow("a", *two.a), follow("b", *two.b)
    assert "1,200 samples" in refusal(first, other, first)
    assert "same counts" in refusal(first, shutil.copy(first, tmp_path / "copy.tsv"))
    assert "fingerprint" in refusal(first, follow("turned", codes[:, ::-1], ~status[::-1], rows="rs2 rs3"))
    assert "too alike" in refusal(first, follow("fewer", codes[:9, 25:], status[25:]))
    halves = keep("low", range(600)), keep("high", range(600, 1200))
    assert cli("meta", *halves).exit_code == 0
    assert "share 1 sample of" in refusal(halves[0], keep("more", range(599, 1200)))


def test_results_that_cannot_be_joined_are_refused(follow, two, cli, tmp_path):
    first, second = follow("a", *two.a), follow("b", *two.b)
    measured, scan, both = tmp_path / "measured.tsv", tmp_path / "scan.tsv", tmp_path / "meta.tsv"
    episcan.write_table(followed(*cohort(np.random.default_rng(1), 200, measured=True)).table, measured)
    cli("ii-scan", tmp_path / "b", "--top", 2, "-o", scan)
    cli("meta", first, second, "-o", both)
    old = Path(__file__).parents[1] / "io/samples/release-0.1.0/follow-up.tsv"
    for other, message in (
        (measured, "case/control trait and .* of a quantitative trait"),
        (scan, "not the output of follow-up"),
        (both, "is the output of meta"),
        (old, "0.1.0 did not write. Run `episcan follow-up .*` again"),
        (follow("c", *two.b, rows="rs0 rs1 rs2"), "holds pairs and .* holds triples"),
    ):
        with pytest.raises(episcan.DataError, match=message):
            episcan.meta([first, other])
    assert cli("meta", first).exit_code == 2


@pytest.mark.parametrize(
    ("column", "cell"),
    [
        *(("estimates", cell) for cell in ("[1,2,3]", "[1,2,x,4]", "[]", "0.5", "[1,2,3,inf]")),
        *(("covariance", cell) for cell in ("NA", "[1,5,1,0,0,1,0,0,0,1]", "[-1,0,1,0,0,1,0,0,0,1]")),
        ("cell_counts", "NA"),
        ("se", "0"),
        ("df", "NA"),
    ],
)
def test_a_damaged_cell_is_named(two, tmp_path, column, cell):
    path = tmp_path / "a.tsv"
    episcan.write_table(followed(*two.a, sets=[("rs0", "rs1"), ("rs2", "rs3"), ("rs4", "rs5")]).table, path)
    rows = rows_of(path.read_text())
    rows[1][column] = cell
    path.write_text("".join("\t".join(line) + "\n" for line in (rows[0], *(row.values() for row in rows))))
    with pytest.raises(episcan.DataError, match=f"at rs2 x rs3: the column {column}"):
        episcan.meta([path, followed(*two.b)])


def test_other_units_are_noticed(caplog):
    rng = np.random.default_rng(11)
    (codes, metres, _), other = (cohort(rng, 300, measured=True) for _ in range(2))
    with caplog.at_level(logging.WARNING):
        joined((codes, 100 * metres), other)
    assert "If their units differ" in caplog.text


def test_the_threshold_is_the_scans_and_neighbours_are_linked(follow, two, cli):
    paths = [
        follow(name, codes[[0, 2, 3, 4, 1, *range(5, 40)]], status, rows="rs0 rs4")
        for name, (codes, status) in vars(two).items()
    ]
    (row,) = rows_of(cli("meta", *paths).stdout)
    assert row["verdict"] == "linked" and float(row["p_fwer"]) == pytest.approx(780 * float(row["p"]), rel=1e-4)
    assert rows_of(cli("meta", *paths, "--tests", 10**18).stdout)[0]["verdict"] == "not-significant"


def test_the_report_draws_forest_plots_without_data(follow, two, cli, tmp_path):
    name, out, page = "<b>$x$", tmp_path / "meta.tsv", tmp_path / "meta.html"
    paths = [follow(f"<i>{at}", *each, ids={0: name}, rows=f"{name} rs1\n") for at, each in enumerate((two.a, two.b))]
    assert "1 significant pair" in cli("meta", *paths, f"{paths[0]}.json", "-o", out).stderr
    assert cli("report", out, "-o", page, "--figures", tmp_path / "figures").exit_code == 0
    text = page.read_text()
    assert "1 significant pair in 2 cohorts" in text and "<b>" not in text and "<i>" not in text
    shown = re.findall(r">([^<>]+)</text>", text)
    assert {"Additive", "AG \u00d7 AA", "Together", "1,200", "2,400"} <= set(shown)
    assert {path.name for path in (tmp_path / "figures").iterdir()} == {"forest-1.svg", "forest-1.pdf", "forest-1.png"}
    assert episcan.report(episcan.meta(paths)).headline == episcan.report(episcan.read_results(out)).headline
    assert "needs its data" in cli("report", paths[0], "-o", page).stderr


def test_results_without_rows_join(two):
    result = episcan.meta([followed(*each, sets=[]) for each in (two.a, two.b)])
    assert len(result) == 0 and "No significant pair" in episcan.report(result).html
