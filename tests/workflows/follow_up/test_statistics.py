import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import episcan
from episcan.models.registry import model_of
from episcan.models.statistics import LRT
from tests.reference import follow_up as reference
from tests.reference.follow_up import dataset, draw_status, dummies

PAIR = [("rs0", "rs1")]


def study(seed, n=500, maf=0.4, missing=0.05):
    rng = np.random.default_rng(seed)
    codes = rng.binomial(2, maf, (4, n)).astype(np.uint8)
    age, site = rng.normal(50, 10, n), rng.choice(["a", "b", "c"], n)
    status = draw_status(rng, (age - 50) / 15 + (site == "b") + 0.4 * codes[0] * codes[1] - 0.7)
    codes[rng.random(codes.shape) < missing] = 3
    return codes, status, age, site


def only_row(codes, status, sets=PAIR, **options):
    (row,) = episcan.follow_up(dataset(codes, status), sets, **options).table.rows()
    return row


def assert_test(row, expected):
    assert (row["n"], row["lrt"], row["df"]) == pytest.approx(expected, abs=1e-6)


@given(st.integers(0, 10**6), st.integers(0, 11), st.sampled_from([150, 333, 1400]))
def test_pairs_agree_with_statsmodels(seed, extra, n):
    codes, status, age, site = study(seed, n)
    noise = np.random.default_rng(seed).normal(size=(extra, n))
    row = only_row(codes, status, covariates={"age": age, "site": site} | {f"x{k}": x for k, x in enumerate(noise)})
    columns = [age, *dummies(site), *noise]
    assert_test(row, reference.interaction_test(codes[:2], status, columns))
    effect = [row[name] for name in ("odds_ratio", "ci_low", "ci_high", "p_additive")]
    assert effect == pytest.approx(reference.additive_effect(codes[:2], status, columns), rel=1e-6)


@given(st.integers(0, 10**6), st.sampled_from([0.04, 0.1, 0.2]))
def test_empty_cells_and_separation_reach_the_likelihood_limit(seed, maf):
    codes, status, age, site = study(seed, 250, maf)
    site[np.flatnonzero(status)[:9]] = "z"
    row = only_row(codes, status, covariates={"age": age, "site": site})
    assert_test(row, reference.interaction_test(codes[:2], status, [age, *dummies(site)]))
    assert np.isfinite(row["odds_ratio"]) != ("no odds ratio" in row["note"])


@pytest.mark.parametrize("order", [1, 3])
def test_other_orders_agree_with_statsmodels(order):
    codes, status, age, _ = study(3, 1500)
    row = only_row(codes, status, [("rs0", "rs1", "rs2")[:order]], covariates={"age": age})
    assert_test(row, reference.interaction_test(codes[:order], status, [age]))


def test_a_conditioning_snp_is_a_factor_whose_missing_calls_are_a_level():
    codes, status, _, _ = study(4)
    assert_test(
        only_row(codes, status, condition=["rs2"]), reference.interaction_test(codes[:2], status, dummies(codes[2]))
    )
    assert only_row(codes, status, condition=["rs0"])["lrt"] == pytest.approx(only_row(codes, status)["lrt"], abs=2e-6)


def test_units_and_redundant_covariates_change_nothing(caplog):
    codes, status, age, _ = study(5)
    plain = only_row(codes, status, covariates={"age": age})
    awkward = {"born": 1.6e9 - age * 3e7, "months": age * 12, "tiny": age * 1e-200, "one": np.ones(len(age))}
    row = only_row(codes, status, covariates=awkward)
    assert [row[name] for name in ("lrt", "df", "odds_ratio")] == pytest.approx([plain["lrt"], 4, plain["odds_ratio"]])
    assert "'months', 'tiny', 'one'" in caplog.text


def test_an_outlier_and_a_small_risky_group_are_fitted():
    rng = np.random.default_rng(6)
    codes, dose = rng.binomial(2, 0.2, (2, 6000)).astype(np.uint8), rng.uniform(0, 50, 6000)
    status = draw_status(rng, -5 + 5.5 * (codes.sum(0) == 4) + dose / 30)
    # A case with such a dose is predicted perfectly, so it adds nothing. statsmodels diverges on it.
    dose[0], status[0] = 1e6, True
    _, lrt, df = reference.interaction_test(codes[:, 1:], status[1:], [dose[1:]])
    assert_test(only_row(codes, status, covariates={"dose": dose}), (6000, lrt, df))


def test_samples_without_a_covariate_are_left_out():
    codes, status, age, site = study(7)
    age[:30], labels = np.nan, [*site[:-20], *[None] * 10, *[np.nan] * 10]
    row, kept = only_row(codes, status, covariates={"age": age, "site": labels}), slice(30, -20)
    assert_test(row, reference.interaction_test(codes[:2, kept], status[kept], [age[kept], *dummies(site[kept])]))


def test_rows_that_cannot_be_fitted_stay_and_say_why():
    codes, status, age, _ = study(8, missing=0)
    codes[2] = codes[0]
    codes[3] = np.where((codes[1] > 0) & ~status, 0, codes[3])
    sets = [("rs0", "rs2"), ("rs1", "rs3"), ("rs0", "rs0"), ("rs0", "gone"), *PAIR]
    table = episcan.follow_up(dataset(codes, status), sets, covariates={"age": age}).table
    assert list(zip(table["snp1"], table["snp2"], strict=True)) == sets
    assert (table["df"][0], table["p"][0]) == (0, 1)
    for note, cause in zip(
        table["note"], ["nothing to test", "separate cases", "repeated", "gone absent"], strict=False
    ):
        assert cause in note
    assert table["note"][4] == ""


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (lambda status: {"covariates": {"CAD": status}}, "fully determined by 'CAD'"),
        (lambda status: {"covariates": {"x": np.where(status, 1.0, np.nan)}}, "0 controls"),
        (lambda status: {"covariates": {"id": [f"p{k}" for k in range(len(status))]}}, "500 categories"),
        (lambda status: {"covariates": {"x": [1, 2]}}, "one value for each"),
        (lambda status: {"condition": ["rs9"]}, "'rs9'"),
        (lambda status: {"pcs": 9}, "Lower `pcs`"),
    ],
)
def test_an_unusable_adjustment_stops_the_run(options, message):
    codes, status, _, _ = study(9)
    with pytest.raises(episcan.DataError, match=message):
        only_row(codes, status, **options(status))


def test_cells_have_their_counts_and_adjusted_odds_ratios():
    codes, status, age, _ = study(10, 900, missing=0)
    codes[1, (codes[0] == 2) & (codes[1] == 2)] = 1
    cells = episcan.follow_up(dataset(codes, status), PAIR, covariates={"age": age}).cells()
    cell = codes[0] * 3 + codes[1]
    assert cells["cases"].tolist() == np.bincount(cell[status], minlength=9).tolist()
    assert cells["controls"].tolist() == np.bincount(cell[~status], minlength=9).tolist()
    largest = np.bincount(cell).argmax()
    others = [k for k in range(8) if k != largest]
    fit = reference.logit(status, [age, *(cell == k for k in others)])
    assert cells["odds_ratio"][others] == pytest.approx(np.exp(fit.params[2:]), rel=1e-6)
    assert cells["ci_high"][others] == pytest.approx(np.exp(fit.conf_int()[2:, 1]), rel=1e-6)
    assert (cells["odds_ratio"][largest], cells["note"][largest], cells["note"][8]) == (1, "reference", "empty")


@pytest.mark.parametrize("shape", [(600, 400), (120, 900), (900, 12)])
def test_ancestry_components_are_the_singular_vectors(shape):
    codes, status, _ = reference.structured_study(2, *shape)
    codes[np.random.default_rng(0).random(codes.shape) < 0.03] = 3
    found = episcan.ancestry_components(dataset(codes, status), 3)
    assert np.abs(found @ reference.principal_components(codes, 3).T) == pytest.approx(np.eye(3), abs=5e-3)


@pytest.mark.parametrize("shape", [(150, 400), (400, 150)])
def test_components_in_the_noise_are_singular_vectors_too_in_a_small_study(shape):
    codes, status, _ = reference.structured_study(3, *shape)
    found = episcan.ancestry_components(dataset(codes, status), 20)
    assert np.abs(found @ reference.principal_components(codes, 20).T) == pytest.approx(np.eye(20), abs=1e-3)


@pytest.mark.parametrize(("copies", "n"), [(1, 300), (40, 300), (40, 100)])
def test_repeated_snps_give_no_further_components(copies, n):
    codes = np.tile(np.random.default_rng(0).binomial(2, 0.3, (5, n)).astype(np.uint8), (copies, 1))
    with pytest.raises(episcan.DataError, match="5 components, not 6"):
        episcan.ancestry_components(dataset(codes, np.arange(n) % 2 == 0), 6)


@pytest.mark.parametrize("sets", [[[0], [3], [4]], [[0, 1], [0, 2], [2, 3], [1, 4]], [[0, 1, 2], [0, 1, 4]]])
def test_the_rough_tests_of_a_large_study_are_close_to_the_fits(sets):
    rng, n = np.random.default_rng(0), 40_000
    ancestry, age = rng.normal(size=(2, n))
    codes = rng.binomial(2, np.array([0.45] * 4 + [0.01])[:, None] * (1 + 0.3 * np.tanh(ancestry))).astype(np.uint8)
    status = draw_status(rng, ancestry + age / 2 + 0.1 * codes.sum(0) + 0.05 * codes[0] * codes[1] - 1)
    codes[rng.random(codes.shape) < 0.03] = 3
    tests = model_of(dataset(codes, status)).with_terms(np.array([ancestry, age])).test(np.array(sets), LRT)
    rough = tests.rough
    assert rough.lrt == pytest.approx(tests.lrt, rel=0.05, abs=0.1) and np.array_equal(rough.df, tests.df)
    # Only the set with the rare SNP is fitted.
    assert np.isnan(tests.regression.approximate_lrt(tests.sets)).tolist() == [4 in row for row in sets]


@given(st.integers(0, 10**6), st.sampled_from([0.1, 0.3, 0.7]))
def test_single_snps_are_clumped_greedily_by_r2(seed, least):
    rng = np.random.default_rng(seed)
    codes = rng.binomial(2, 0.4, (12, 333)).astype(np.uint8)
    for snp in range(1, 12):
        codes[snp] = np.where(rng.random(333) < rng.uniform(0.3, 1), codes[snp - 1], codes[snp])
    codes[rng.random(codes.shape) < 0.1] = 3
    rows = [f"rs{snp}" for snp in range(12)]
    table = episcan.follow_up(dataset(codes, rng.random(333) < 0.5), rows, clump_r2=least).table
    expected = np.zeros(12, int)
    for index in np.argsort(-table["log10p"], kind="stable"):
        if not expected[index]:
            called = [(codes[[index, snp]] < 3).all(0) for snp in range(12)]
            r2 = np.array([np.corrcoef(codes[[index, snp]][:, called[snp]])[0, 1] ** 2 for snp in range(12)])
            expected[(expected == 0) & (r2 >= least)] = expected.max() + 1
    assert table["locus"].tolist() == expected.tolist()
