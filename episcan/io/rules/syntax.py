"""The words of a rule file, and the statements that they make.

statement := SNP name [ALLELES allele/allele] [FREQUENCY number] | IF any THEN class
any       := all {OR all}
all       := one {AND one}
one       := NOT one | (any) | name = genotype | name != genotype | name [NOT] in {genotype, ...}
           | name dominant | name recessive | name comparison copies
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from episcan.data.rules import CLASSES, KEYWORDS
from episcan.errors import DataError
from episcan.io.cells import as_number
from episcan.wording import quoted

MOST_TESTS = 10_000
"""In one rule, once its brackets are multiplied out."""
_DEEPEST = 50

_TOKEN = re.compile(
    r"""[\s\u200b\ufeff]+ | \#.*
    | (?P<text>"(?:[^"\\]|\\.)*") | [\u201c\u2018'](?P<plain_text>[^\u201d\u2019']*)[\u201d\u2019']
    | (?P<sign>!=|<>|\u2260|==?|[{}(),;/"\u201c\u2018']|!)
    | (?P<word>(?:(?!<>)[^\s\u200b{}(),;/=!"\u2260])+)""",
    re.VERBOSE,
)
# A spreadsheet pads lines with empty cells, and puts quotes around one that holds its separator or a quote.
_QUOTED_CELL = re.compile(r'\s*"((?:[^"]|"")*)"(?:[\s,;]|"")*')
_STATEMENT = re.compile(r"\s*($|#|(IF|SNP|episcan)\s)", re.IGNORECASE)
_EQUALS, _DIFFERS = ("=", "==", "is", "in"), ("!=", "<>", "\u2260")
_COPIES = {"0": 0, "1": 1, "2": 2}
_INHERITANCE = {"dominant": (1, 2), "recessive": (2,)}


class Token(NamedTuple):
    kind: str
    text: str
    line: int
    start: int
    end: int


@dataclass(frozen=True)
class WrittenTest:
    snp: str
    genotypes: tuple[int | tuple[str, str], ...]
    """Each is a number of copies or two alleles."""
    is_negated: bool
    line: int


@dataclass(frozen=True)
class WrittenRule:
    terms: list[list[WrittenTest]]
    predicts: str


@dataclass(frozen=True)
class WrittenSnp:
    id: str
    alleles: tuple[str, str]
    frequency: float | None
    line: int


def line_error(source: str, line: int, problem: str) -> DataError:
    return DataError(f"{source}, line {line:,}: {problem}")


def _tokens(text: str, source: str) -> Iterator[Token]:
    for number, line in enumerate(text.split("\n"), 1):
        if (cell := _QUOTED_CELL.fullmatch(line)) and _STATEMENT.match(cell[1]):
            line = cell[1].replace('""', '"')
        for match in _TOKEN.finditer(line.rstrip(",; \t") if "{" not in line.rpartition("}")[2] else line):
            if match.lastgroup == "text":
                try:
                    yield Token("text", json.loads(match[0]), number, *match.span())
                except ValueError:
                    raise line_error(
                        source, number, f"{quoted(match[0])} has a bad escape. Write \\\\ for \\."
                    ) from None
            elif match.lastgroup:
                yield Token(match.lastgroup.removeprefix("plain_"), match[match.lastgroup], number, *match.span())


class Parser:
    """Reads statements one by one. An error names the line, what stands there and what should."""

    def __init__(self, text: str, source: str) -> None:
        self._source, self._tokens = source, _tokens(text, source)
        self._line, self._end = 1, 0
        self.tests: list[tuple[WrittenTest, slice]] = []
        """Each test so far as it was written, with where it stands on its line."""
        self._next = next(self._tokens, None)

    def version(self) -> int | None:
        """The format version, if the first line gives one."""
        if not self._accept("episcan"):
            return None
        for word in ("rules", "format"):
            self._accept(",")
            self._expect("'episcan rules format 1'", word)
        version = self._take("a format version", "word").text
        if not re.fullmatch(r"[1-9][0-9]{0,8}", version):
            raise self._error(f"the format is {quoted(version)}. Write 'episcan rules format 1'.")
        return int(version)

    def statements(self) -> Iterator[WrittenSnp | WrittenRule]:
        while self._next:
            if self._accept("snp"):
                yield self._snp()
            elif self._accept("if"):
                terms = self._any(False, 0)
                self._expect("AND, OR or THEN", "then")
                yield WrittenRule(terms, self._class())
            elif not self._accept(";", "."):
                self._line = self._next.line
                raise self._unexpected("IF or SNP (start a remark with #)")

    def condition(self) -> list[list[WrittenTest]]:
        """The terms of a text that is only what stands between IF and THEN."""
        terms = self._any(False, 0)
        if self._next:
            raise self._unexpected("AND or OR")
        return terms

    def _snp(self) -> WrittenSnp:
        name, line, alleles, frequency = self._name(), self._line, ("", ""), None
        if self._accept("alleles"):
            counted = self._take("an allele", "word", "text").text
            self._expect("two alleles, as in A/G", "/")
            alleles = counted, self._take("an allele", "word", "text").text
            if not all(alleles) or counted == alleles[1]:
                raise self._error(f"{quoted(name)} needs two different alleles, as in A/G.")
        if self._accept("frequency"):
            written = self._take("a frequency", "word").text
            if self._accept(","):
                written += "," + self._take("a frequency", "word").text
            if (frequency := as_number(written)) is None or not 0 <= frequency <= 1:
                raise self._error(f"the frequency is {quoted(written)}. Give a number from 0 to 1.")
        return WrittenSnp(name, alleles, frequency, line)

    def _class(self) -> str:
        for label in CLASSES:
            if self._accept(*(label + ending for ending in ("", "s", ".", "s."))):
                return label
        raise self._unexpected("case or control")

    def _any(self, negated: bool, depth: int) -> list[list[WrittenTest]]:
        terms = self._all(negated, depth)
        while self._accept("or"):
            terms = self._join(terms, self._all(negated, depth), is_and=negated)
        return terms

    def _all(self, negated: bool, depth: int) -> list[list[WrittenTest]]:
        terms = self._one(negated, depth)
        while self._accept("and"):
            terms = self._join(terms, self._one(negated, depth), is_and=not negated)
        return terms

    def _join(
        self, left: list[list[WrittenTest]], right: list[list[WrittenTest]], is_and: bool
    ) -> list[list[WrittenTest]]:
        copies = (len(right), len(left)) if is_and else (1, 1)
        if sum(map(len, left)) * copies[0] + sum(map(len, right)) * copies[1] > MOST_TESTS:
            raise self._error(f"the rule has over {MOST_TESTS:,} tests without its brackets. Make it shorter.")
        return [first + second for first in left for second in right] if is_and else left + right

    def _one(self, negated: bool, depth: int) -> list[list[WrittenTest]]:
        if depth > _DEEPEST:
            raise self._error(f"brackets and NOTs are nested over {_DEEPEST} deep. Make the rule simpler.")
        if self._accept("not"):
            return self._one(not negated, depth + 1)
        if self._accept("("):
            terms = self._any(negated, depth + 1)
            self._expect("AND, OR or ')'", ")")
            return terms
        start, test = self._next.start if self._next else 0, self._test()
        self.tests.append((test, slice(start, self._end)))
        return self._alone(replace(test, is_negated=test.is_negated != negated))

    def _alone(self, test: WrittenTest) -> list[list[WrittenTest]]:
        return [[test]]

    def _test(self) -> WrittenTest:
        name, line = self._name(), self._line
        if inheritance := self._accept(*_INHERITANCE):
            return WrittenTest(name, _INHERITANCE[inheritance], False, line)
        if sign := self._accept("<", ">"):
            or_equal, bound = self._accept("="), _COPIES[self._expect("0, 1 or 2", *_COPIES)]
            beyond = range(bound) if sign == "<" else range(bound + 1, 3)
            return WrittenTest(name, (*beyond, bound) if or_equal else tuple(beyond), False, line)
        is_negated = bool(self._accept("not"))
        if not is_negated and self._accept(*_DIFFERS):
            is_negated = True
        elif self._expect(f"'=' or 'in' after {quoted(name)}", *_EQUALS) == "is":
            is_negated ^= bool(self._accept("not"))
        if not (bracket := self._accept("{", "(")):
            return WrittenTest(name, (self._genotype(),), is_negated, line)
        genotypes = [self._genotype()]
        while self._accept(",", ";"):
            genotypes.append(self._genotype())
        closing = "}" if bracket == "{" else ")"
        self._expect(f"',' or '{closing}'", closing)
        return WrittenTest(name, tuple(genotypes), is_negated, line)

    def _genotype(self) -> int | tuple[str, str]:
        first = self._take("a genotype", "word", "text")
        if self._accept("/"):
            return first.text, self._take("an allele", "word", "text").text
        if first.text in _COPIES:
            return _COPIES[first.text]
        if len(first.text) == 2 and first.text.isalpha():
            return first.text[0], first.text[1]
        raise self._error(f"{quoted(first.text)} is no genotype. Write one like AG, AT/A, or 0, 1 or 2.")

    def _name(self) -> str:
        return self._take("a SNP's name", "word", "text").text

    def _take(self, wanted: str, *kinds: str) -> Token:
        token = self._next
        if (
            not token
            or token.kind not in kinds
            or not token.text
            or (token.kind == "word" and token.text.lower() in KEYWORDS)
        ):
            raise self._unexpected(wanted)
        self._advance()
        return token

    def _advance(self) -> None:
        if self._next:
            self._line, self._end = self._next.line, self._next.end
        self._next = next(self._tokens, None)

    def _accept(self, *words: str) -> str:
        """The next word or sign, in lower case, if it is one of these; otherwise nothing is read."""
        if not self._next or self._next.kind == "text" or (word := self._next.text.lower()) not in words:
            return ""
        self._advance()
        return word

    def _expect(self, wanted: str, *words: str) -> str:
        if not (word := self._accept(*words)):
            raise self._unexpected(wanted)
        return word

    def _unexpected(self, wanted: str) -> DataError:
        token = self._next
        # A statement that the next one cuts short is wrong on its own line.
        if not token or (token.line > self._line and token.text.lower() in ("if", "snp")):
            return self._error(f"the line ends where {wanted} should follow. Complete it.")
        self._line = token.line
        return self._error(f"{quoted(token.text)} stands where {wanted} should. Correct it.")

    def _error(self, problem: str) -> DataError:
        return line_error(self._source, self._line, problem)
