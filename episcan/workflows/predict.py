"""Applies rules to a cohort: a prediction for each sample, and a test of each rule."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from episcan.data.dataset import Dataset
from episcan.data.genotypes import pack_bits, unpack_bits
from episcan.data.rules import CLASSES, Locus, Rule
from episcan.data.table import Table
from episcan.kernels.packing import Integers, Words
from episcan.kernels.search.evaluate import PackedStudy, apply_rule
from episcan.methods.search.statistics import accuracies, association, balanced_accuracy, confusion
from episcan.methods.search.study import in_blocks, tables
from episcan.stats import chi2_p
from episcan.wording import listed, option
from episcan.workflows.alignment import Match, align

_MOST_FILLED_IN = 6
_LABELS = np.array([*CLASSES, ""], object)


@dataclass(frozen=True, eq=False)
class Prediction:
    table: Table
    """A row for each sample, with the class that each rule predicts; empty where missing calls leave it undecided."""
    confusion: Table
    """A row for each rule, over the samples that have a status and are called at all its SNPs."""
    doubts: list[str]
    """Sentences on the SNPs whose alleles could not be aligned."""

    def details(self) -> dict[str, Any]:
        """What the provenance record says of this result."""
        rows = [
            {name: value if value == value else None for name, value in row.items()} for row in self.confusion.rows()
        ]
        return {"rules": rows, "unaligned": self.doubts}

    def summary(self, most: int = 10) -> list[str]:
        sentences = []
        for row in self.confusion.take(slice(most)).rows():
            votes = Counter(self.table[row["name"]].tolist())
            sentence = f"{row['name']} predicts {votes['case']:,} cases and {votes['control']:,} controls"
            sentence += f", and leaves {votes['']:,} undecided." if votes[""] else "."
            if row["tp"] + row["fn"] and row["tn"] + row["fp"]:
                sentence += (
                    f" Right in {row['tp']:,} of {row['tp'] + row['fn']:,} cases ({row['sensitivity']:.1%})"
                    f" and {row['tn']:,} of {row['tn'] + row['fp']:,} controls ({row['specificity']:.1%})"
                )
                direction = ", but worse than chance" if row["balanced_accuracy"] < 0.5 else ""
                sentence += (
                    "." if np.isnan(row["p"]) else f"; chi-square {row['chi2']:.4g}, p {row['p']:.3g}{direction}."
                )
            sentences.append(sentence)
        if len(self.confusion) > most:
            sentences.append(f"{option('confusion')} has the tests of all {len(self.confusion):,} rules.")
        return sentences


def _aligned_planes(data: Dataset, matches: list[Match]) -> Words:
    planes = in_blocks(data.genotypes.planes([match.snp for match in matches]))
    for row in (row for row, match in enumerate(matches) if match.is_swapped):
        # Codes 0 and 2 change places, and they differ only in the high bit.
        planes[row, 1] ^= ~planes[row, 0]
    return planes


def _decide(planes: Words, rule: Rule) -> tuple[Words, Words]:
    """Where a rule holds whatever the missing calls are, and where it holds for some. `planes` are its own SNPs'."""
    packed = rule.packed({locus: row for row, locus in enumerate(rule.loci)})
    uses = Counter(condition.locus for term in rule.terms for condition in term)
    missing = planes[:, 0] & planes[:, 1]
    # Two tests of one missing call are not independent, so each value of such a call is tried.
    repeated = [row for row, locus in enumerate(rule.loci) if uses[locus] > 1 and missing[row].any()][:_MOST_FILLED_IN]
    filled, outcome = planes.copy(), np.empty((2, planes.shape[2]), np.uint64)
    surely, possibly = ~np.zeros_like(outcome[0]), np.zeros_like(outcome[0])
    for codes in product(range(3), repeat=len(repeated)):
        for row, code in zip(repeated, codes, strict=True):
            for bit in range(2):
                filled[row, bit] = planes[row, bit] if code >> bit & 1 else planes[row, bit] & ~missing[row]
        apply_rule(filled, packed, outcome)
        surely, possibly = surely & outcome[0], possibly | outcome[1]
    return surely, possibly


def _predictions(planes: Words, rule: Rule, n_samples: int) -> NDArray[np.object_]:
    surely, possibly = (unpack_bits(words, n_samples) for words in _decide(planes, rule))
    return _LABELS[np.where(surely == possibly, surely ^ (rule.predicts == "control"), len(CLASSES))]


def _confusion_table(rules: Sequence[Rule], names: list[str], counts: Integers) -> Table:
    cells = confusion(counts, np.array([rule.predicts == "case" for rule in rules], bool))
    statistics = association(counts)
    statistics["p_wald"] = statistics.pop("p_nominal")
    return Table(
        {
            "name": np.array(names, object),
            "rule": np.array([str(rule) for rule in rules], object),
            "n": cells.sum(axis=0),
        }
        | dict(zip(("tp", "fp", "fn", "tn"), cells, strict=True))
        | accuracies(cells)
        | {"balanced_accuracy": balanced_accuracy(cells), "chi2": statistics["chi2"], "p": chi2_p(statistics["chi2"])}
        | statistics
    )


def _doubts(matches: dict[Locus, Match]) -> list[str]:
    snps = defaultdict(list)
    for locus, match in matches.items():
        snps[match.doubt].append(locus.id)
    return [f"The alleles of {listed(names)} cannot be aligned: {doubt}." for doubt, names in snps.items() if doubt]


def predict(rules: Sequence[Rule], data: Dataset) -> Prediction:
    """Apply each rule on its own. SNPs are matched by ID and genotypes by allele; samples need no status."""
    matches = align((locus for rule in rules for locus in rule.loci), data)
    rows, planes = {locus: row for row, locus in enumerate(matches)}, _aligned_planes(data, list(matches.values()))
    names = [f"rule{number}" for number in range(1, len(rules) + 1)]
    columns = {
        "sample": np.flatnonzero(data.genotypes.kept) + 1,
        "fid": data.samples.family_ids,
        "iid": data.samples.ids,
        "status": _LABELS[data.status],
    }
    for name, rule in zip(names, rules, strict=True):
        columns[name] = _predictions(planes[[rows[locus] for locus in rule.loci]], rule, data.n_samples)
    labels = in_blocks(pack_bits(data.classes))
    study = PackedStudy(planes, np.ones(len(planes), bool), labels, data.n_controls, data.n_cases, np.zeros((0, 0)))
    counts = tables(study, [rule.packed(rows) for rule in rules])
    return Prediction(Table(columns), _confusion_table(rules, names, counts), _doubts(matches))
