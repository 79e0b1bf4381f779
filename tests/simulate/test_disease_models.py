import csv
import re

import numpy as np
import pytest

from episcan import StudyDesign, UsageError
from episcan.simulate.boolean import tabulate_rule
from episcan.simulate.models import draw_effects

SOLVED = ["xor", "box", "mod", "multiplicative", "interaction", "threshold", "pure", "pure:3", "pure:4", "boolean:1"]


def effect(model, seed=0, **options):
    return draw_effects(StudyDesign(model, **options), np.random.default_rng(seed))[0]


def published(folder, name):
    with (folder / "published" / name).open() as file:
        for row in csv.DictReader(file, delimiter="\t"):
            yield row, [float(row[f"p{i}{j}"]) for i in range(3) for j in range(3)]


@pytest.mark.parametrize("model", SOLVED)
@pytest.mark.parametrize(("h2", "maf", "prevalence"), [(0.05, 0.3, None), (0.02, 0.45, 0.2), (1e-5, 0.2, 0.001)])
def test_models_are_solved_for_what_is_asked(model, h2, maf, prevalence):
    solved = effect(model, h2=h2, maf=maf, prevalence=prevalence)
    assert solved.h2 == pytest.approx(h2, rel=1e-6)
    assert solved.prevalence == pytest.approx(prevalence or solved.prevalence, rel=1e-6)
    assert 0 <= solved.penetrances.min() <= solved.penetrances.max() <= 1


@pytest.mark.parametrize("model", ["xor", "box", "mod", "multiplicative", "threshold", "pure", "pure:3", "velez:36"])
def test_the_feasible_range_is_named_and_its_end_can_be_asked_for(model):
    with pytest.raises(UsageError, match="feasible range is 0 to") as error:
        effect(model, h2=0.9, prevalence=0.02)
    highest = float(re.search(r"0 to ([\d.]+\d)", str(error.value))[1])
    assert effect(model, h2=highest, prevalence=0.02).h2 == pytest.approx(highest)
    with pytest.raises(UsageError):
        effect(model, h2=highest * 1.1, prevalence=0.02)


@pytest.mark.parametrize(("model", "maf"), [("xor", 0.1), ("pure:2", 0.2), ("pure:3", 0.3), ("pure:4", 0.4)])
def test_pure_models_have_no_lower_order_effect(model, maf):
    for seed in range(3):
        solved = effect(model, seed, h2=0.1, maf=maf)
        table = solved.penetrances.reshape((3,) * solved.order)
        for snp in range(solved.order):
            margin = np.moveaxis(table, snp, -1) @ [(1 - maf) ** 2, 2 * maf * (1 - maf), maf**2]
            assert margin == pytest.approx(np.full_like(margin, solved.prevalence), abs=1e-9)


def test_random_models_differ_by_seed():
    assert len({effect("pure", seed).penetrances.tobytes() for seed in range(10)}) == 10
    assert len({effect("boolean:4", seed).rule for seed in range(10)}) == 10
    assert {effect("velez", seed, h2=0.2, maf=0.2).model for seed in range(40)} == {f"velez:{k}" for k in range(6, 11)}


def test_patterns_equal_the_reference_tables(shared_data):
    for row, table in published(shared_data, "xor_box_mod_derived.tsv"):
        solved = effect(row["model"], h2=float(row["h2"]), maf=float(row["maf"]))
        assert solved.penetrances == pytest.approx(table, abs=1e-5)
    for row, table in published(shared_data, "velez_models.tsv"):
        solved = effect(f"velez:{row['model']}")
        assert (solved.penetrances.tolist(), solved.maf) == (table, float(row["maf"]))


@pytest.mark.parametrize(
    ("model", "exponents"),
    [
        ("multiplicative", [0, 1, 2, 1, 2, 3, 2, 3, 4]),
        ("interaction", [0, 0, 0, 0, 1, 2, 0, 2, 4]),
        ("threshold", [0, 0, 0, 0, 1, 1, 0, 1, 1]),
    ],
)
def test_odds_follow_marchini(model, exponents):
    solved = effect(model, odds_ratio=3, prevalence=0.01)
    odds = solved.penetrances / (1 - solved.penetrances)
    assert odds / odds[0] == pytest.approx(3.0 ** np.array(exponents))
    assert solved.prevalence == pytest.approx(0.01)


@pytest.mark.parametrize(
    "rule",
    [
        "(A dominant AND B dominant) OR C recessive",
        "IF rs1>=1 and rs2 in {1,2} or rs3=2 THEN case",
        "NOT ((x = 0 OR y < 1) AND z != 2)",
    ],
)
def test_rules_are_read_as_people_write_them(rule):
    expected = [(a > 0 and b > 0) or c == 2 for a in range(3) for b in range(3) for c in range(3)]
    assert tabulate_rule(rule)[0].tolist() == expected
    assert effect("boolean", rule=rule, label_noise=0.1).penetrances.tolist() == [0.9 if x else 0.1 for x in expected]


@pytest.mark.parametrize(
    "rule", ["", "A", "A = 3", "A = 1 AND", "A = 1 B = 2", "(A = 1", "A = 1 AND A = 2", "A=1 OR t9"]
)
def test_bad_rules_are_refused(rule):
    with pytest.raises(UsageError, match="rule"):
        tabulate_rule(rule)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("xer", {}, "Choose from xor"),
        ("xor:2", {}, "no model"),
        ("velez:71", {}, "1 to 70"),
        ("velez:0", {}, "1 to 70"),
        ("velez:1", {"maf": 0.4}, "only at MAF 0.2"),
        ("hybrid", {"h2": 0.15}, "Choose `h2` from 0.01"),
        ("pure", {"order": 5}, "2 to 4"),
        ("pure:3", {"order": 2}, "both 2 and 3"),
        ("xor", {"order": 3}, "does not apply"),
        ("xor", {"maf": 0.7}, "`maf` must be"),
        ("xor", {"missing": float("nan")}, "`missing` must be"),
        ("threshold", {"h2": 0.1, "odds_ratio": 2}, "Give one"),
        ("table", {}, "needs `table`"),
        ("table", {"table": [0] * 9}, "same status"),
        ("table", {"table": [0.5] * 8}, "3, 9, 27"),
    ],
)
def test_impossible_designs_name_their_cause(model, options, message):
    with pytest.raises(UsageError, match=message):
        effect(model, **options)


def test_a_rule_with_many_brackets_is_not_multiplied_out():
    rule = " AND ".join(f"(SNP = 1 OR B = 2 OR C{at % 3} >= 0)" for at in range(30)).replace(">= 0", "> 2")
    assert tabulate_rule(rule)[0].reshape(9, -1).all(1).tolist() == [
        a == 1 or b == 2 for a in range(3) for b in range(3)
    ]
