"""A rule: an OR of ANDs of genotype tests, and the class that it predicts where it holds."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from episcan.kernels.packing import Integers
from episcan.kernels.search.evaluate import OPENS_TERM, SNP_SHIFT

CLASSES = ("control", "case")
KEYWORDS = frozenset({"if", "then", "and", "or", "not", "in", "is", "snp"})
ANY_GENOTYPE = frozenset({0, 1, 2})

_PLAIN_WORD = re.compile(r"\w[\w.:@#+*<>|\[\]-]*(?<![.:])", re.ASCII)


def quote(word: str) -> str:
    """A name as a rule writes it: in quotes, unless it can only be read as that one name."""
    if _PLAIN_WORD.fullmatch(word) and word.lower() not in KEYWORDS and "<>" not in word:
        return word
    return json.dumps(word, ensure_ascii=not word.isprintable())


@dataclass(frozen=True)
class Locus:
    """A SNP as a rule knows it. An allele that is not known is the empty string."""

    id: str
    counted: str = ""
    other: str = ""
    frequency: float | None = field(default=None, compare=False)
    """Of the counted allele, in the study that the rule came from."""

    def genotype(self, copies: int) -> str:
        """By its alleles if they are known, and otherwise as the number of copies."""
        alleles = sorted([self.counted] * copies + [self.other] * (2 - copies))
        if not all(alleles):
            return str(copies)
        are_letters = all(len(allele) == 1 and allele.isalpha() for allele in (self.counted, self.other or "A"))
        joined = "".join(map(quote, alleles))
        return joined if are_letters and joined.isascii() and quote(joined) == joined else "/".join(map(quote, alleles))


@dataclass(frozen=True)
class Condition:
    """A test of one SNP, which passes with any of these numbers of copies of the counted allele."""

    locus: Locus
    copies: frozenset[int]

    def negated(self) -> "Condition":
        return Condition(self.locus, ANY_GENOTYPE - self.copies)

    def __str__(self) -> str:
        name = quote(self.locus.id)
        if self.locus.counted and not self.locus.other and self.copies == {0, 1}:
            return f"{name} != {self.locus.genotype(2)}"
        genotypes = sorted(map(self.locus.genotype, self.copies))
        return f"{name} = {genotypes[0]}" if len(genotypes) == 1 else f"{name} in {{{', '.join(genotypes)}}}"


def _bracketed(groups: list[list[str]], operator: str) -> list[str]:
    """Each group's tests joined by `operator`, in brackets where another operator is to join the groups."""
    texts = [f" {operator} ".join(tests) for tests in groups]
    if len(groups) == 1:
        return texts
    return [f"({text})" if len(tests) > 1 else text for text, tests in zip(texts, groups, strict=True)]


@dataclass(frozen=True)
class Rule:
    terms: tuple[tuple[Condition, ...], ...]
    """The rule holds where every condition of some term passes."""
    predicts: str
    """Either "case" or "control". Where the rule does not hold, it predicts the other."""
    cohort: list[list[str]] = field(default_factory=list, compare=False, repr=False)
    """The fingerprint of the cohort in which a search chose the rule; empty if that is not known."""

    @cached_property
    def loci(self) -> tuple[Locus, ...]:
        return tuple(dict.fromkeys(condition.locus for term in self.terms for condition in term))

    @property
    def snps(self) -> tuple[str, ...]:
        return tuple(locus.id for locus in self.loci)

    @property
    def n_tests(self) -> int:
        return sum(map(len, self.terms))

    def __str__(self) -> str:
        return " ".join(self.lines())

    def lines(self) -> list[str]:
        """The rule with a line for each term, or on one line if it has only one."""
        first, *others = _bracketed([list(map(str, term)) for term in self.terms], "AND")
        if not others:
            return [f"IF {first} THEN {self.predicts}"]
        return [f"IF {first}", *(f"OR {term}" for term in others), f"THEN {self.predicts}"]

    def complement(self) -> str:
        """The same rule stated for the other class, by De Morgan's law."""
        clauses = _bracketed([[str(condition.negated()) for condition in term] for term in self.terms], "OR")
        return f"IF {' AND '.join(clauses)} THEN {CLASSES[self.predicts == 'control']}"

    def packed(self, rows: Mapping[Locus, int]) -> Integers:
        """The rule as the kernels take it, given each SNP's row in the planes."""
        tests = [
            rows[condition.locus] << SNP_SHIFT | OPENS_TERM * (at == 0) | sum(1 << n for n in condition.copies)
            for term in self.terms
            for at, condition in enumerate(term)
        ]
        return np.array([len(tests), CLASSES.index(self.predicts), *tests], np.int64)
