"""Which columns of a table are SNPs, and which of the others are SNPs with a fault."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import filterfalse

import numpy as np
from numpy.typing import NDArray

from episcan.data.genotypes import MISSING
from episcan.data.snps import original_name
from episcan.data.table import Texts
from episcan.io.cells import plain_name
from episcan.io.genotypes.calls import Coding, find_coding, likeliest_coding, parse_call
from episcan.io.headings import sample_id_columns
from episcan.io.samples.phenotype import usual_phenotypes
from episcan.wording import quoted

_COVARIATE_NAME = re.compile(
    r"(is|ever|current)?(sex|gender|male|female|smok(e|er|ing)(status)?|alcohol|drink(er|ing)|diabet(es|ic)"
    r"|hypertension|treat(ed|ment)|expos(ed|ure))|age(group)?|bmi|batch\d?|plate|site|cent(er|re)|cohort|study|group"
    r"|country|region|race|ethnicity|ancestry|pop(ulation)?|education|stage|grade|parity|strat(um|a)|cluster|fold"
    r"|pat|mat|father|mother|(pc|cov|covar|covariate|pheno|phenotype)\d|unnamed0"
)
_SNP_NAME = re.compile(r"rs\d|snp[\W_]?(\d|[a-z]$)|(chr)?\w\w?:\d", re.IGNORECASE)
_DIGITS = re.compile(r"\d+")


def _stem(name: str) -> str:
    return _DIGITS.sub("0", original_name(name))


def says_snp(name: str) -> bool:
    return _SNP_NAME.match(name) is not None


def named_otherwise(names: list[str]) -> list[int]:
    """The columns whose names say that they are IDs, phenotypes or covariates, or that have no name."""
    words = {
        at: original_name(name) for at, name in enumerate(names) if not name[-2:].isdigit() or name[:7] == "column "
    }
    words = {at: name for at, name in words.items() if not says_snp(name)}
    phenotypes = set(usual_phenotypes(words.values()))
    return [
        at
        for at, name in words.items()
        if name in phenotypes
        or name == f"column {at + 1}"
        or _COVARIATE_NAME.fullmatch(plain_name(name))
        or sample_id_columns([name]) != (None, None)
    ]


def named_unlike_snps(names: Texts) -> list[str]:
    """Among SNPs that are mostly named as such, those whose names have no digit, as a covariate's may not."""
    if 2 * sum(map(says_snp, names[:1000])) <= len(names[:1000]):
        return []
    return [name for name in filterfalse(_DIGITS.search, names) if not says_snp(name)]


class ColumnRoles:
    """Judges each column beside the others. `codings` has None for those that cannot be SNPs."""

    def __init__(self, names: list[str], codings: Sequence[Coding | None], counts: NDArray[np.int32]) -> None:
        self._names, self._codings, self._counts = names, codings, counts
        uses = Counter(coding for coding in codings if coding)
        self._complete = {coding for coding in uses if len(coding.genotypes) == 3}
        self._convincing = {
            coding
            for coding in uses
            if coding.alleles and (coding.has_bases or not coding.has_letters or coding in self._complete)
        }
        spelled = sum(uses[coding] for coding in self._convincing)
        counted = sum(uses[coding] for coding in self._complete if coding.alleles is None)
        self._spells_alleles = spelled > 0 and counted <= max(spelled, 10)
        self._spells_bases = 2 * sum(uses[coding] for coding in uses if coding.has_bases) > spelled
        self._has_counts = counted > 0
        self._plain = self._convincing | (set() if self._spells_alleles else self._complete)
        if self._spells_bases:
            self._plain -= {coding for coding in uses if coding.has_letters and not coding.has_bases}

    def snps(self) -> NDArray[np.bool_]:
        columns = enumerate(self._codings)
        return np.array([c in self._plain or (c is not None and self._is_snp(at, c)) for at, c in columns], bool)

    def fault(self, at: int, cells: Texts) -> tuple[int, str] | None:
        """For a column that is a SNP but for some of its cells, the first of those and what is wrong with it."""
        name = self._names[at]
        is_rs = re.fullmatch(r"rs\d+(_\w+)?", name, re.IGNORECASE) is not None
        if not is_rs and sum(parse_call(cell) is None for cell in cells[:: len(cells) // 500 + 1]) > 400:
            return None
        counts = Counter(cells.tolist())
        coding = likeliest_coding(counts)
        good = sum(counts[cell] for cell, code in coding.codes.items() if code != MISSING)
        strays = [cell for cell in counts if cell not in coding.codes]
        bad = sum(counts[cell] for cell in strays)
        if coding.alleles is None:
            fits = not self._spells_alleles
        else:
            fits = coding.has_bases or len(coding.genotypes) == 3 or not coding.has_letters
        only_bases = coding.has_bases and all((other := find_coding([cell])) and other.has_bases for cell in strays)
        mostly = good >= 9 * bad or (good >= bad and (bad == 1 or self._is_named_as_snp(name)))
        return first_fault(cells, coding) if is_rs or only_bases or (fits and mostly) else None

    @cached_property
    def _stems(self) -> Counter[str]:
        """How the columns that are plainly SNPs are named, apart from their numbers."""
        return Counter(_stem(name) for name, c in zip(self._names, self._codings, strict=True) if c in self._plain)

    @cached_property
    def _names_have_digits(self) -> bool:
        return 2 * sum(count for stem, count in self._stems.items() if "0" in stem) > self._stems.total()

    def _is_named_as_snp(self, name: str) -> bool:
        return says_snp(name) or _stem(name) in self._stems

    def _is_snp(self, at: int, coding: Coding) -> bool:
        """For a column that could be a SNP or a covariate."""
        name = self._names[at]
        if self._spells_alleles and coding.alleles is None and coding.genotypes:
            return name.lower().startswith("rs") and self._is_named_as_snp(name)
        if self._is_named_as_snp(name):
            return True
        if coding.alleles is not None:
            return not (self._spells_bases or self._has_counts) and bool(coding.genotypes - {1})
        if not self._has_counts or coding.genotypes == {0, 2}:
            return bool(coding.genotypes)
        # One homozygote is absent. A SNP would have had about this many of it.
        expected = int(self._counts[at, 1]) ** 2 / max(4 * int(self._counts[at, :MISSING].sum()), 1)
        if self._names_have_digits and not _DIGITS.search(name):
            return name.isupper() and expected < 3
        return expected < 20


def first_fault(cells: Texts, coding: Coding) -> tuple[int, str]:
    """The first cell that `coding` does not cover, and what is wrong with it."""
    at, cell = next(((at, cell) for at, cell in enumerate(cells) if cell not in coding.codes), (0, cells[0]))
    if cell in ("A", "C", "G", "T") and coding.alleles is None:
        return at, f"{quoted(cell)} is one allele, not a genotype. Give each SNP one column, with cells such as AG"
    if coding.alleles and isinstance(parse_call(cell), tuple):
        problem = f"{quoted(cell)} has a third allele beside {' and '.join(coding.alleles)}"
    else:
        problem = f"{quoted(cell)} is not a genotype" + (" like the others" if parse_call(cell) is not None else "")
    return at, f"{problem}. Correct it, or write NA for a missing call"
