import contextlib
import csv
import gzip
import io
from dataclasses import replace
from itertools import product
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from episcan import DataError, parse_rule, read_rules, write_rules
from episcan.data.rules import Condition, Locus, Rule
from episcan.io.rules.file import parse_rules, rules_text

SAMPLE = Path(__file__).parent / "samples" / "version1.rules"
TEXT = SAMPLE.read_text()

names = st.text(min_size=1, max_size=6) | st.sampled_from(
    ["AND", "if", "a#2", "1:5", "x.", "a<>b", "1", "it's", "episcan"]
)
allele_pairs = st.just(["", ""]) | st.lists(
    st.sampled_from([*"ACGTa12-*INS", "AT", "<DEL>"]) | names, min_size=2, max_size=2, unique=True
)


@st.composite
def rule_lists(draw):
    loci = [Locus(name, *draw(allele_pairs)) for name in draw(st.lists(names, min_size=1, max_size=3, unique=True))]
    conditions = st.builds(Condition, st.sampled_from(loci), st.frozensets(st.integers(0, 2), min_size=1, max_size=2))
    terms = st.lists(st.lists(conditions, min_size=1, max_size=3).map(tuple), min_size=1, max_size=3).map(tuple)
    return draw(st.lists(st.builds(Rule, terms, st.sampled_from(["case", "control"])), min_size=1, max_size=3))


def truth_table(rule, loci):
    calls = (dict(zip(loci, copies, strict=True)) for copies in product(range(3), repeat=len(loci)))
    holds = (any(all(call[c.locus] in c.copies for c in term) for term in rule.terms) for call in calls)
    return [outcome == (rule.predicts == "case") for outcome in holds]


def test_version_1_is_read_and_written(tmp_path):
    first, second = read_rules(SAMPLE)
    assert [[(c.locus.id, set(c.copies)) for c in term] for term in first.terms] == [
        [("rs12", {1, 2}), ("rs40", {0})],
        [("rs 7", {2})],
    ]
    assert (first.predicts, second.predicts, first.loci[0].frequency) == ("case", "control", 0.31)
    write_rules([first, second], tmp_path / "out.gz", ["sensitivity\n0.8"])
    assert gzip.decompress((tmp_path / "out.gz").read_bytes()).decode() == TEXT.replace(
        'IF rs12 in {AA, AG} AND rs40 = GG OR "rs 7" = AT/AT THEN case',
        'IF (rs12 in {AA, AG} AND rs40 = GG)\nOR "rs 7" = AT/AT\nTHEN case',
    )


@given(rule_lists(), st.lists(st.lists(st.lists(names, min_size=3, max_size=3), max_size=2), min_size=3, max_size=3))
def test_each_rule_keeps_the_fingerprint_of_its_cohort(rules, cohorts):
    rules = [replace(rule, cohort=cohort) for rule, cohort in zip(rules, cohorts, strict=False)]
    assert [rule.cohort for rule in parse_rules(rules_text(rules))] == cohorts[: len(rules)]


@pytest.mark.parametrize("damaged", ["[[", "3", "[[1,2]]", "null"])
def test_a_damaged_fingerprint_is_only_a_remark(damaged):
    rule = replace(parse_rule("IF a = 0 THEN case"), cohort=[["a", "b", "c"]])
    (read,) = parse_rules(rules_text([rule]).replace('[["a","b","c"]]', damaged))
    assert read == rule and read.cohort == []


@settings(max_examples=80)
@given(rule_lists())
def test_any_names_survive_a_file(rules):
    assert parse_rules(rules_text(rules)) == rules


@given(rule_lists())
def test_the_complement_predicts_the_same(rules):
    rule, complement = parse_rules(rules_text(rules[:1]) + rules[0].complement())
    assert complement.predicts != rule.predicts
    assert truth_table(complement, rule.loci) == truth_table(rule, rule.loci)


def from_spreadsheet(separator, quoting=csv.QUOTE_MINIMAL):
    out = io.StringIO()
    csv.writer(out, delimiter=separator, quoting=quoting).writerows([line, "", ""] for line in TEXT.splitlines())
    return out.getvalue()


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", "\r").rstrip(),
        TEXT.replace(" AND ", "\n\tand\u00a0").replace("IF", "  If").replace("THEN case", "then Cases."),
        TEXT.replace("{AA, AG}", "(ga;a/a)").replace(" = ", "=="),
        TEXT.replace('"rs 7"', "\u201crs 7\u201d").replace("0.310", "0,310"),
        TEXT.replace("rs12 in {AA, AG} AND rs40 = GG", "(rs12 != GG AND NOT rs40 in {CC, 'GC'})"),
        TEXT.replace("x in {0, 2}", "x is not 1").replace("THEN case", "THEN case; # checked"),
        TEXT.partition("\n")[2],
        "# Study 4\n" + TEXT,
        from_spreadsheet(","),
        from_spreadsheet(";"),
        from_spreadsheet("\t"),
        from_spreadsheet(",", csv.QUOTE_ALL),
    ],
)
def test_files_as_people_save_and_type_them(text, tmp_path):
    (tmp_path / "typed").write_bytes(text.encode())
    rules = read_rules(tmp_path / "typed")
    assert rules == read_rules(SAMPLE) and rules[0].loci[0].frequency == 0.31


def test_and_binds_tighter_than_or():
    assert str(parse_rule("IF a = 0 OR b = 1 AND c = 2 THEN case")) == "IF a = 0 OR (b = 1 AND c = 2) THEN case"
    assert str(parse_rule("IF NOT (a = 0 OR b != GG) THEN case")) == "IF a in {1, 2} AND b = GG THEN case"
    assert str(parse_rule("IF a != GG THEN case")) == "IF a != GG THEN case"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("episcan rules format 2\nanything", "format 2, from a later episcan"),
        ("episcan rules format x", "line 1: the format is 'x'"),
        ("\nIF a = AG\nIF a = AA THEN case", "line 2: the line ends where AND, OR or THEN should follow"),
        ("\n\nIF a = AG THEN sick", "line 3: 'sick' stands where case or control should"),
        ("IF a = AG THEN case\nhello", "line 2: 'hello' stands where IF or SNP"),
        ("IF a = 3 THEN case", "line 1: '3' is no genotype"),
        ("IF a >= AG THEN case", "line 1: 'AG' stands where 0, 1 or 2 should"),
        ("IF a in {} THEN case", "line 1: '}' stands where a genotype should"),
        ("IF a = AG THEN case\nIF a = CC THEN case", "line 2: 'a' has the alleles 'A', 'G', so not 'C'"),
        ("IF a = AG THEN case\nIF a = 1 THEN case", "line 2: which allele of 'a' is counted"),
        ("SNP a ALLELES A/G\nSNP a ALLELES G/A", "line 2: 'a' has other alleles on line 1"),
        ("SNP a FREQUENCY 31", "line 1: the frequency is '31'"),
        ("IF a not in {0, 1, 2} THEN case", "line 1: the test of 'a' excludes every genotype"),
        ("IF " + "(" * 5000, "line 1: brackets and NOTs are nested"),
        ("IF " + " AND ".join(["(a = 0 OR b = 1)"] * 60) + " THEN case", "line 1: the rule has over 10,000 tests"),
        ("episcan rules format 1\n", "holds no rule"),
        ("rule\tsnps\torder\n", "is a table of results"),
    ],
)
def test_errors_name_the_line(text, message, tmp_path):
    (tmp_path / "bad").write_text(text)
    with pytest.raises(DataError, match=message):
        read_rules(tmp_path / "bad")


edits = st.tuples(
    st.integers(0, len(TEXT)),
    st.integers(0, 12),
    st.binary(max_size=3)
    | st.sampled_from([*'"\\{}()/,;=!#\n', " NOT ", " OR ", '""', "\\u12", "\u201c"]).map(str.encode),
)


@settings(max_examples=300)
@given(st.lists(edits, min_size=1, max_size=3))
def test_damage_gives_rules_or_our_error(tmp_path, edits):
    content = TEXT.encode()
    for start, length, inserted in edits:
        content = content[:start] + inserted + content[start + length :]
    (tmp_path / "damaged").write_bytes(content)
    with contextlib.suppress(DataError):
        assert all(str(rule).startswith("IF ") for rule in read_rules(tmp_path / "damaged"))
