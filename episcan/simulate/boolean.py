"""Boolean disease models over unnamed SNPs, such as "A dominant AND B = 1 OR C recessive"."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from episcan.data.rules import ANY_GENOTYPE
from episcan.errors import DataError, UsageError
from episcan.io.rules.syntax import Parser, WrittenTest

LARGEST_ORDER = 10

_FRAME = re.compile(r"^\s*IF\s+|\s+THEN\s+case\s*$", re.IGNORECASE)
_LONGEST_RULE = 2000


def _accepted(test: WrittenTest) -> list[int]:
    """The numbers of minor alleles with which a test passes."""
    copies = {genotype for genotype in test.genotypes if isinstance(genotype, int)}
    if len(copies) < len(set(test.genotypes)):
        raise DataError(f"{test.snp} has no alleles yet.")
    return sorted(ANY_GENOTYPE - copies if test.is_negated else copies)


class _Tabulator(Parser):
    """Reads a condition as its truth table, with an axis for each SNP, so that brackets are never multiplied out."""

    def __init__(self, text: str) -> None:
        super().__init__(text, "The rule")
        self.axes: dict[str, int] = {}

    def _name(self) -> str:
        return "SNP" if self._accept("snp") else super()._name()

    def _alone(self, test: WrittenTest) -> Any:
        if (axis := self.axes.setdefault(test.snp, len(self.axes))) == LARGEST_ORDER:
            raise UsageError(f"The rule names more than {LARGEST_ORDER} SNPs, which is the limit. Use fewer.")
        return np.isin(range(3), _accepted(test)).reshape([3 if at == axis else 1 for at in range(LARGEST_ORDER)])

    def _join(self, left: Any, right: Any, is_and: bool) -> Any:
        return left & right if is_and else left | right


def tabulate_rule(rule: str) -> tuple[NDArray[np.bool_], str]:
    """Whether the rule fires in each cell, and its text with {0}, {1}... for the SNPs in order of appearance."""
    if len(rule) > _LONGEST_RULE:
        raise UsageError(f"The rule has {len(rule):,} characters, and the limit is {_LONGEST_RULE:,}. Shorten it.")
    # A real SNP's name may hold < and >, so the grammar takes them as signs only if they stand apart.
    body = " ".join(re.sub(r"(?<!<)([<>])(?!>)", r" \1 ", _FRAME.sub("", rule)).split())
    try:
        parser = _Tabulator(body)
        fires = np.ravel(np.array(parser.condition(), bool))
    except DataError as error:
        raise UsageError(
            f"Cannot read the rule {rule!r}. {error} Join tests of minor allele counts, such as `A = 2`, `A >= 1`, "
            "`A in {0, 2}`, `A dominant` or `A recessive`, with AND, OR, NOT and parentheses."
        ) from None
    if fires.all() or not fires.any():
        raise UsageError(f"The rule {rule!r} is {'always' if fires.any() else 'never'} true. Give one that varies.")

    for test, place in reversed(parser.tests):
        copies = _accepted(test)
        condition = f"= {copies[0]}" if len(copies) == 1 else "in {{" + ", ".join(map(str, copies)) + "}}"
        body = f"{body[: place.start]}{{{parser.axes[test.snp]}}} {condition}{body[place.stop :]}"
    return fires, body.upper().replace(" IN ", " in ")


def random_rule(order: int, rng: np.random.Generator) -> str:
    """A rule as Liang et al. 2006 draw them: one of four tests for each SNP, AND or OR between, and perhaps a NOT."""
    tests = [f"S{snp} {rng.choice(['= 0', '<= 1', '= 2', '>= 1'])}" for snp in range(order)]
    body = tests[0] + "".join(f" {rng.choice(['AND', 'OR'])} {test}" for test in tests[1:])
    return f"NOT ({body})" if rng.random() < 0.5 else body
