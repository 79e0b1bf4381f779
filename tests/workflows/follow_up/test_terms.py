import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import episcan
from tests.reference.follow_up import dataset, rows_of, write_fileset
from tests.reference.meta import cohort, design, fit, followed, numbers


def lower_triangle(matrix):
    return matrix[np.tril_indices(len(matrix))]


@given(st.integers(0, 10**6), st.booleans(), st.booleans(), st.sampled_from([1, 2, 2, 3]))
def test_terms_agree_with_statsmodels(seed, measured, adjusted, order):
    codes, trait, age = cohort(np.random.default_rng(seed), 100 * 3**order, 0.3, 0.5, 3, measured)
    names = [f"rs{snp}" for snp in range(order)]
    (row,) = followed(codes, trait, age if adjusted else None, [names]).table.rows()
    called = (codes[:order] < 3).all(0)
    codes, trait, covariates = codes[:order, called], trait[called], [age[called]] * adjusted
    lower, top = design(codes, covariates)
    full, reduced, last = fit(trait, np.hstack([lower, top])), fit(trait, lower), slice(-(2**order), None)
    assert numbers(row["estimates"]) == pytest.approx(full.params[last], abs=1e-6)
    assert numbers(row["covariance"]) == pytest.approx(lower_triangle(full.cov_params()[last, last]), abs=1e-6)

    weights = np.full(len(trait), 1 / reduced.scale) if measured else reduced.mu * (1 - reduced.mu)
    both = np.hstack([lower, top])
    information = np.linalg.inv(np.linalg.inv(both.T * weights @ both)[last, last])
    assert numbers(row["information"]) == pytest.approx(lower_triangle(information), abs=1e-5)
    assert numbers(row["scores"]) == pytest.approx((trait - reduced.fittedvalues) @ top / reduced.scale, abs=1e-5)

    products = [np.prod(some, 0) for size in range(order) for some in itertools.combinations(codes, size + 1)]
    additive = fit(trait, np.column_stack([np.ones(len(trait)), *covariates, *products]) * 1.0)
    assert (row["beta"], row["se"]) == pytest.approx((additive.params[-1], additive.bse[-1]), abs=1e-6)


def test_a_cell_of_cases_only_has_a_score_and_no_estimate():
    codes, status, _ = cohort(np.random.default_rng(1), 1500, missing=0)
    status[(codes == 2).all(0)] = True
    (row,) = followed(codes, status).table.rows()
    rest = ~(codes == 2).all(0)
    expected = fit(status[rest], np.hstack(design(codes[:, rest], []))).params[-3:]
    assert numbers(row["estimates"]) == pytest.approx([*expected, np.nan], abs=1e-6, nan_ok=True)
    assert numbers(row["scores"])[-1] > 0 and row["note"] == ""


def test_without_the_reference_cell_only_contrasts_are_estimated():
    codes, status, _ = cohort(np.random.default_rng(2), 3000, 0.4, 0.5, missing=0)
    whole = numbers(followed(codes, status).table["estimates"][0])
    (row,) = followed(codes[:, codes.any(0)], status[codes.any(0)]).table.rows()
    assert np.diff(numbers(row["estimates"])) == pytest.approx(np.diff(whole), abs=1e-6)
    assert "only for the contrasts" in row["note"]


def test_a_replication_restates_the_terms_for_the_discoverys_alleles(tmp_path, cli):
    rng = np.random.default_rng(3)
    first, (codes, status, _) = cohort(rng, 800, 0.5), cohort(rng, 800, 0.5, missing=0)
    (tmp_path / "list").write_text("rs0 rs1\n")
    cli("follow-up", tmp_path / "list", write_fileset(tmp_path / "a", *first[:2]), "-o", tmp_path / "a.tsv")
    swapped = write_fileset(tmp_path / "b", np.array([2 - codes[0], codes[1]]), status, {0: "GA"})
    (row,) = rows_of(cli("follow-up", tmp_path / "a.tsv", swapped, "--replication").stdout)
    (plain,) = episcan.follow_up(dataset(codes, status), [("rs0", "rs1")]).table.rows()
    assert (row["allele1"], float(row["beta"])) == ("A", pytest.approx(plain["beta"]))
    for name in ("estimates", "covariance", "scores", "information", "cell_counts"):
        assert numbers(row[name]) == pytest.approx(numbers(plain[name]), abs=1e-6)
