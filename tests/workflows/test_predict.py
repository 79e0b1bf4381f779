from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chi2_contingency
from statsmodels.stats.contingency_tables import StratifiedTable

from episcan import DataError, dbmpso, predict
from episcan.data.rules import Condition, Locus, Rule
from episcan.io.rules.file import parse_rules, rules_text
from tests.reference import searches as slow

terms = st.lists(
    st.lists(
        st.tuples(st.integers(0, 2), st.frozensets(st.integers(0, 2), min_size=1, max_size=2)), min_size=1, max_size=3
    ),
    min_size=1,
    max_size=3,
)
EVERY_CALL = np.array(list(product(range(4), repeat=3)) * 9).T


def predictions(text, codes, alleles=None):
    result = predict(parse_rules(text), slow.dataset([codes], [-1] * len(codes), alleles and [alleles]))
    return "".join({"case": "1", "control": "0", "": "?"}[label] for label in result.table["rule1"]), result.doubts


@given(terms, st.integers(0, 1), st.lists(st.booleans(), min_size=3, max_size=3))
def test_predictions_and_confusion_whichever_allele_is_counted(terms, predicts, swaps):
    status = np.random.default_rng(0).integers(-1, 2, EVERY_CALL.shape[1])
    conditions = tuple(tuple(Condition(Locus(f"s{snp}", "A", "G"), copies) for snp, copies in term) for term in terms)
    codes = [np.array([2, 1, 0, 3])[row] if swap else row for row, swap in zip(EVERY_CALL, swaps, strict=True)]
    data = slow.dataset(codes, status, ["GA" if swap else "AG" for swap in swaps]).select([2, 0, 1])
    result = predict([Rule(conditions, ["control", "case"][predicts])], data)
    labels = {None: "", bool(predicts): "case", not predicts: "control"}
    assert result.table["rule1"][:64].tolist() == [labels[slow.decision(terms, calls)] for calls in EVERY_CALL.T[:64]]
    controls, cases, all_controls, all_cases = slow.table(terms, EVERY_CALL[:, status >= 0], status[status >= 0])
    cells = np.array([[cases, controls], [all_cases - cases, all_controls - controls]])[:: 1 if predicts else -1]
    row = next(result.confusion.rows())
    assert [row[name] for name in ("tp", "fp", "fn", "tn")] == cells.ravel().tolist() and not result.doubts
    if cells.sum(axis=1).all():
        assert [row["chi2"], row["p"]] == pytest.approx(chi2_contingency(cells, correction=False)[:2])


@pytest.mark.parametrize(
    ("text", "alleles", "expected"),
    [
        ("IF s0 = GG THEN case", ("G", "A"), "001?"),
        ("IF s0 = gg THEN case", ("A", "G"), "100?"),
        ("IF s0 = aa THEN case", ("a", "A"), "001?"),
        ("IF s0 != GG THEN control", ("C", "G"), "100?"),
        ("IF s0 = GG THEN case", ("", "A"), "001?"),
        ("IF s0 = GG THEN case", ("A", ""), "100?"),
        ("SNP s0 ALLELES G/A\nIF s0 = AA THEN case", ("", "G"), "001?"),
        ("SNP s0 ALLELES G/A\nIF s0 = 2 THEN case", ("A", "G"), "100?"),
        ("IF s0 = AT/AT THEN case", ("A", "AT"), "100?"),
    ],
)
def test_alleles_align(text, alleles, expected):
    assert predictions(text, [0, 1, 2, 3], alleles)[0] == expected


@pytest.mark.parametrize(
    ("text", "alleles", "message"),
    [
        ("IF s0 = AA AND rs9 = AA THEN case", "AG", "lacks 'rs9'"),
        ("SNP s0 ALLELES G/A\nIF s0 = GG THEN case", "GT", "'s0' has the alleles 'G', 'A' in the rules and 'G', 'T'"),
        ("IF s0 = Aa THEN case", "AG", "'s0' has the alleles"),
        ("IF s0 = AG THEN case", None, "'s0' by allele, and the data has none"),
    ],
)
def test_what_cannot_match_is_named(text, alleles, message):
    with pytest.raises(DataError, match=message):
        predictions(text, [0, 1, 2], alleles)


@pytest.mark.parametrize(
    ("text", "alleles"),
    [
        ("SNP s0 ALLELES A/T FREQUENCY 0.1\nIF s0 = TT THEN case", "AT"),
        ("SNP s0 ALLELES A/G FREQUENCY 0.1\nIF s0 = GG THEN case", None),
        ("SNP s0 FREQUENCY 0.1\nIF s0 = 0 THEN case", "AG"),
        ("SNP s0 FREQUENCY 0.1\nIF s0 = 0 THEN case", None),
    ],
)
def test_alleles_that_cannot_be_aligned_are_checked_by_frequency(text, alleles):
    labels, (doubt,) = predictions(text, [0, 0, 0, 1] * 10, alleles)
    assert labels == "1110" * 10 and "'s0' cannot be aligned" in doubt
    assert predictions(text, [2], alleles)[0] == "0"
    with pytest.raises(DataError, match="'s0' seems to be coded the other way round"):
        predictions(text, [2, 2, 2, 1] * 10, alleles)


@pytest.mark.parametrize(("alleles", "labels"), [("AG", "001"), ("TC", "001"), ("CT", "100")])
def test_the_other_strand_is_read_as_in_replication(alleles, labels):
    assert predictions("SNP s0 ALLELES A/G\nIF s0 recessive THEN case", [0, 1, 2], alleles) == (labels, [])


def test_the_summary_accounts_for_every_sample():
    codes = [[2, 2, 0, 0, 3, 3, 2, 0], [0, 0, 0, 0, 2, 0, 0, 0]]
    result = predict(parse_rules("IF s0 = 2 OR s1 = 2 THEN case"), slow.dataset(codes, [1, 0, 0, 0, 1, 1, -1, -1]))
    predicted, tested, right = result.summary()
    assert "4 cases and 3 controls among 8 samples, and leaves 1 undecided" in predicted
    assert "on the 4 with" in tested and "2 without a status, 1 undecided, 1 predicted despite" in tested
    assert "1 of 1 case (100.0%) and 2 of 3 controls" in right


def test_groups_are_tested_apart_and_together():
    rng, countries = np.random.default_rng(1), np.array(["North", "South", None] * 300)
    in_south = countries == "South"
    codes, status = rng.binomial(2, 0.2 + 0.6 * in_south, (2, 900)), rng.random(900) < 0.2 + 0.6 * in_south
    rules, data = parse_rules("IF s0 = 2 THEN case\nIF s1 = 0 THEN control"), slow.dataset(codes, status)
    result = predict(rules, data, by=countries)
    tests = result.confusion
    assert tests["group"].tolist() == ["(all)", "(missing)", "North", "South"] * 2
    for row, chosen in zip((3, 7), rules, strict=True):
        alone = next(predict([chosen], data.select(samples=in_south)).confusion.rows())
        assert all(tests[name][row] == alone[name] for name in ("rule", "tp", "fp", "fn", "tn", "p"))
    cells = np.array([tests[name][1:4] for name in ("tp", "fp", "fn", "tn")]).reshape(2, 2, 3)
    assert tests["p_stratified"][0] == pytest.approx(StratifiedTable(cells).test_null_odds().pvalue)
    assert tests["p"][0] < 1e-10 and tests["p_stratified"][0] > 0.01
    assert sum(line.startswith("  South: Right in") for line in result.summary()) == 2
    with pytest.raises(DataError, match="`by` has 2 values for 900 samples"):
        predict(rules, data, by=[1, 2])


def test_the_cohort_that_chose_the_rules_is_recognised():
    codes, status = slow.random_study(1, 30, 200, 0.05)
    found = dbmpso(slow.dataset(codes, status), order=2, iterations=2, permutations=0)
    rules = parse_rules(rules_text(found.rules))
    with_unknown = slow.dataset(np.hstack([codes, codes[:, :9]]), [*status, *[-1] * 9])
    assert "This is the cohort that chose the rules" in predict(rules, with_unknown).summary()[0]
    assert predict(rules[:1], with_unknown.select(list(found.sets[0]))).chosen_here == ["rule1"]
    assert not predict(rules, slow.dataset(codes, np.roll(status, 1))).chosen_here
    assert not predict(rules, slow.dataset(codes, [-1] * 200)).chosen_here
