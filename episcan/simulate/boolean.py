"""Boolean disease models over unnamed SNPs, such as "A dominant AND B = 1 OR C recessive"."""

import ast
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from episcan.errors import UsageError
from episcan.kernels.tables import cell_genotypes

LARGEST_ORDER = 10

_NAMED = {"dominant": (1, 2), "recessive": (2,)}
_COMPARISONS: dict[str, np.ufunc] = {"=": np.equal, "==": np.equal, "!=": np.not_equal}
_COMPARISONS |= {">=": np.greater_equal, "<=": np.less_equal, ">": np.greater, "<": np.less}
_TEST = re.compile(
    r"(?P<snp>[\w.:-]+)(?:\s+(?P<name>dominant|recessive)\b|\s*(?P<sign>[=!<>]=|[=<>])\s*(?P<copies>[012])\b"
    r"|\s+in\s*\{(?P<listed>\s*[012]\s*(?:,\s*[012]\s*)*)\})",
    re.IGNORECASE,
)
_FRAME = re.compile(r"^\s*IF\s+|\s+THEN\s+case\s*$", re.IGNORECASE)
_SKELETON = re.compile(r"(?:[\s()]|\b(?:and|or|not|t\d+)\b)*")
_LONGEST_RULE = 2000


def _accepted(test: re.Match[str]) -> list[int]:
    if test["name"]:
        return list(_NAMED[test["name"].lower()])
    if test["sign"]:
        return np.flatnonzero(_COMPARISONS[test["sign"]](np.arange(3), int(test["copies"]))).tolist()
    return sorted({int(copies) for copies in test["listed"].split(",")})


def _evaluate(node: ast.expr, tests: dict[str, NDArray[np.bool_]]) -> Any:
    match node:
        case ast.BoolOp(op=operator, values=values):
            join = np.all if isinstance(operator, ast.And) else np.any
            return join([_evaluate(value, tests) for value in values], axis=0)
        case ast.UnaryOp(operand=operand):
            return ~_evaluate(operand, tests)
        case ast.Name(id=name) if name in tests:
            return tests[name]
    raise SyntaxError


def tabulate_rule(rule: str) -> tuple[NDArray[np.bool_], str]:
    """Whether the rule fires in each cell, and its text with {0}, {1}... for the SNPs in order of appearance."""
    if len(rule) > _LONGEST_RULE:
        raise UsageError(f"The rule has {len(rule):,} characters, and the limit is {_LONGEST_RULE:,}. Shorten it.")
    body = " ".join(_FRAME.sub("", rule).split())
    found = list(_TEST.finditer(body))
    snps = list(dict.fromkeys(test["snp"] for test in found))
    if len(snps) > LARGEST_ORDER:
        raise UsageError(f"The rule names {len(snps)} SNPs, and the limit is {LARGEST_ORDER}. Use fewer.")
    genotypes = cell_genotypes(len(snps))
    tests = {f"t{test.start()}": np.isin(genotypes[:, snps.index(test["snp"])], _accepted(test)) for test in found}
    skeleton = _TEST.sub(lambda test: f"t{test.start()}", body).lower()
    try:
        if not _SKELETON.fullmatch(skeleton):
            raise SyntaxError
        fires = _evaluate(ast.parse(skeleton, mode="eval").body, tests)
    except SyntaxError:
        raise UsageError(
            f"Cannot read the rule {rule!r}. Join tests of minor allele counts, such as `A = 2`, `A >= 1`, "
            "`A in {0, 2}`, `A dominant` or `A recessive`, with AND, OR, NOT and parentheses."
        ) from None
    if fires.all() or not fires.any():
        raise UsageError(f"The rule {rule!r} is {'always' if fires.any() else 'never'} true. Give one that varies.")

    def spelled(test: re.Match[str]) -> str:
        copies = _accepted(test)
        condition = f"= {copies[0]}" if len(copies) == 1 else "in {{" + ", ".join(map(str, copies)) + "}}"
        return f"{{{snps.index(test['snp'])}}} {condition}"

    return fires, _TEST.sub(spelled, body).upper().replace(" IN ", " in ")


def random_rule(order: int, rng: np.random.Generator) -> str:
    """A rule as Liang et al. 2006 draw them: one of four tests for each SNP, AND or OR between, and perhaps a NOT."""
    tests = [f"S{snp} {rng.choice(['= 0', '<= 1', '= 2', '>= 1'])}" for snp in range(order)]
    body = tests[0] + "".join(f" {rng.choice(['AND', 'OR'])} {test}" for test in tests[1:])
    return f"NOT ({body})" if rng.random() < 0.5 else body
