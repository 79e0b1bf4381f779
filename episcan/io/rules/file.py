"""Rule files: text that a person can read and edit, and that `predict` applies."""

import json
from collections import defaultdict
from collections.abc import Sequence
from itertools import zip_longest

from episcan.data.alleles import spelled_as
from episcan.data.fingerprint import Fingerprint
from episcan.data.rules import ANY_GENOTYPE, Condition, Locus, Rule, quote
from episcan.errors import DataError
from episcan.io.files import FilePath, write_text
from episcan.io.rules.syntax import Parser, WrittenRule, WrittenSnp, WrittenTest, line_error
from episcan.io.text import read_text
from episcan.wording import listed, option, quoted

FORMAT_VERSION = 1

# This is a remark, so that every release can read the file.
_COHORT = "# Fingerprint of the cohort that chose the rules below: "


def _declaration(locus: Locus) -> str:
    alleles = f" ALLELES {quote(locus.counted)}/{quote(locus.other)}" if locus.counted and locus.other else ""
    frequency = "" if locus.frequency is None else f" FREQUENCY {locus.frequency:.3f}"
    return f"SNP {quote(locus.id)}{alleles}{frequency}"


def rules_text(rules: Sequence[Rule], remarks: Sequence[str] = ()) -> str:
    loci = dict.fromkeys(locus for rule in rules for locus in rule.loci)
    lines = [f"episcan rules format {FORMAT_VERSION}", ""]
    if loci:
        lines += ["# Frequencies, and genotypes given as 0, 1 or 2, count each SNP's first allele."]
        lines += map(_declaration, loci)
    cohort: Fingerprint = []
    for number, (rule, remark) in enumerate(zip_longest(rules, remarks), 1):
        if rule.cohort != cohort:
            cohort = rule.cohort
            lines += ["", _COHORT + json.dumps(cohort, separators=(",", ":"))]
        lines += ["", f"# Rule {number}" + (f": {' '.join(remark.split())}" if remark else ""), *rule.lines()]
    return "\n".join(lines) + "\n"


def write_rules(rules: Sequence[Rule], path: FilePath, remarks: Sequence[str] = ()) -> None:
    """Write rules whole or not at all, each under its remark."""
    write_text(path, rules_text(rules, remarks))


def _locus(name: str, tests: list[WrittenTest], declared: WrittenSnp | None, source: str) -> Locus:
    alleles = list(filter(None, declared.alleles)) if declared else []
    is_declared = bool(alleles)
    pairs = [(pair, test.line) for test in tests for pair in test.genotypes if isinstance(pair, tuple)]
    # Only a genotype such as Aa shows that case tells alleles apart.
    case_matters = any(first != second and first.upper() == second.upper() for (first, second), _ in pairs)
    for pair, line in pairs:
        for allele in pair:
            if (allele if case_matters else spelled_as(allele, alleles)) in alleles:
                continue
            if len(alleles) == 2:
                problem = f"{quoted(name)} has the alleles {listed(alleles)}, so not {quoted(allele)}. Correct one."
                raise line_error(source, line, problem)
            alleles.append(allele)
    numbered = [test.line for test in tests if any(isinstance(genotype, int) for genotype in test.genotypes)]
    if pairs and not is_declared and (numbered or (declared and declared.frequency is not None)):
        problem = f"which allele of {quoted(name)} is counted? Add a line such as 'SNP {quote(name)} ALLELES A/G'."
        raise line_error(source, numbered[0] if numbered else pairs[0][1], problem)
    counted, other = [*alleles, "", ""][:2]
    return Locus(name, counted, other, declared.frequency if declared else None)


def _condition(test: WrittenTest, locus: Locus, source: str) -> Condition:
    alleles = locus.counted, locus.other
    copies = frozenset(
        genotype
        if isinstance(genotype, int)
        else sum(spelled_as(allele, alleles) == locus.counted for allele in genotype)
        for genotype in test.genotypes
    )
    if test.is_negated and copies == ANY_GENOTYPE:
        raise line_error(source, test.line, f"the test of {quoted(test.snp)} excludes every genotype. Correct it.")
    return Condition(locus, ANY_GENOTYPE - copies if test.is_negated else copies)


def _cohorts(text: str) -> dict[int, Fingerprint]:
    """The fingerprints in a file by their lines. One that an editor has damaged is empty, like that of line 0."""
    cohorts: dict[int, Fingerprint] = {0: []}
    for number, line in enumerate(text.split("\n"), 1):
        if line.startswith(_COHORT):
            try:
                entries = json.loads(line.removeprefix(_COHORT).rstrip(",; \t"))
                cohorts[number] = [[str(first), str(second), str(digest)] for first, second, digest in entries]
            except (ValueError, TypeError, RecursionError):
                cohorts[number] = []
    return cohorts


def parse_rules(text: str, source: str = "The rule") -> list[Rule]:
    """The rules in the text of a rule file, which errors call `source`."""
    parser = Parser(text, source)
    if (version := parser.version() or FORMAT_VERSION) > FORMAT_VERSION:
        raise DataError(f"{source} has rule format {version}, from a later episcan. Upgrade.")
    declared: dict[str, WrittenSnp] = {}
    written: list[WrittenRule] = []
    for statement in parser.statements():
        if isinstance(statement, WrittenRule):
            written.append(statement)
        elif (first := declared.setdefault(statement.id, statement)).alleles != statement.alleles:
            problem = f"{quoted(first.id)} has other alleles on line {first.line:,}. Keep one of the two lines."
            raise line_error(source, statement.line, problem)
    tests = defaultdict(list)
    for test in (test for rule in written for term in rule.terms for test in term):
        tests[test.snp].append(test)
    loci = {name: _locus(name, uses, declared.get(name), source) for name, uses in tests.items()}
    cohorts = _cohorts(text)
    return [
        Rule(
            tuple(tuple(_condition(test, loci[test.snp], source) for test in term) for term in rule.terms),
            rule.predicts,
            cohorts[max(line for line in cohorts if line < rule.terms[0][0].line)],
        )
        for rule in written
    ]


def parse_rule(text: str) -> Rule:
    """One rule, as in a result's `rule` column."""
    rules = parse_rules(text)
    if len(rules) != 1:
        raise DataError(f"{quoted(text)} holds {len(rules)} rules. Give one, as in 'IF rs1 = AG THEN case'.")
    return rules[0]


def read_rules(path: FilePath) -> list[Rule]:
    text, checksums = read_text(path)
    (name,) = checksums
    if text.split(maxsplit=2)[:2] == ["rule", "snps"]:
        raise DataError(f"{name} is a table of results. Give the file that the search wrote with {option('rules')}.")
    if not (rules := parse_rules(text, name)):
        raise DataError(f"{name} holds no rule. Give a file with a line such as 'IF rs1 = AG THEN case'.")
    return rules
