"""Applies rules to a cohort: a prediction for each sample, and a test of each rule."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby, product
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from episcan.data.dataset import Dataset
from episcan.data.fingerprint import is_same_cohort
from episcan.data.genotypes import pack_bits, unpack_bits
from episcan.data.rules import CLASSES, Locus, Rule
from episcan.data.table import Table, Texts
from episcan.errors import DataError
from episcan.io.samples.joining import categories
from episcan.kernels.packing import Integers, Words
from episcan.kernels.search.evaluate import PackedStudy, apply_rule
from episcan.methods.search.statistics import accuracies, association, balanced_accuracy, confusion, mantel_haenszel
from episcan.methods.search.study import among, in_blocks, tables
from episcan.stats import chi2_p
from episcan.wording import counted, listed, option, tally
from episcan.workflows.alignment import Match, align

_MOST_FILLED_IN = 6
_EVERY_GROUP, _NO_GROUP = "(all)", "(missing)"
_LABELS = np.array([*CLASSES, ""], object)


@dataclass(frozen=True, eq=False)
class Prediction:
    table: Table
    """A row for each sample, with the class that each rule predicts; empty where missing calls leave it undecided."""
    confusion: Table
    """A row for each rule, over the samples that have a status and are called at all its SNPs.

    With groups, each rule has a row for all the samples and then one for each group.
    """
    doubts: list[str]
    """Sentences on the SNPs whose alleles could not be aligned."""
    chosen_here: list[str] = field(default_factory=list)
    """The names of the rules that a search chose in this very cohort, whose tests are therefore no validation."""

    def details(self) -> dict[str, Any]:
        """What the provenance record says of this result."""
        rows = [
            {name: value if value == value else None for name, value in row.items()} for row in self.confusion.rows()
        ]
        return {"rules": rows, "unaligned": self.doubts, "chosen_here": self.chosen_here}

    def summary(self, most: int = 10) -> list[str]:
        """Sentences on the first `most` rules, and on the first `most` groups of each."""
        rules = [list(rows) for _, rows in groupby(self.confusion.rows(), itemgetter("name"))]
        sentences = []
        if self.chosen_here:
            which = "the rules" if len(self.chosen_here) == len(rules) else listed(self.chosen_here)
            sentences.append(
                f"This is the cohort that chose {which}, so the accuracies below are optimistic and the p values are "
                "far too small. Test the rules on other samples, or go by the search's p_search and cv_accuracy."
            )
        for overall, *groups in rules[:most]:
            sentences += self._sentences_of_rule(overall)
            sentences += [f"  {row['group']}: {_accuracy(row)}" for row in groups[:most] if overall["n"]]
            if not np.isnan(overall.get("p_stratified", np.nan)):
                sentences.append(f"  Within the groups (Cochran-Mantel-Haenszel): p {overall['p_stratified']:.3g}.")
        if len(rules) > most or any(len(rows) > most + 1 for rows in rules):
            sentences.append(f"{option('confusion')} has all {len(self.confusion):,} tests.")
        return sentences

    def _sentences_of_rule(self, row: dict[str, Any]) -> list[str]:
        predictions, has_status = self.table[row["name"]], self.table["status"] != ""
        votes = Counter(predictions.tolist())
        sentence = f"{row['name']} predicts {counted(votes['case'], 'case')} and {counted(votes['control'], 'control')}"
        sentence += f" among {counted(len(predictions), 'sample')}"
        sentence += f", and leaves {votes['']:,} undecided for want of a call." if votes[""] else "."
        if not has_status.any():
            return [sentence]
        undecided = np.count_nonzero(has_status & (predictions == ""))
        left_out = {
            "without a status": int(np.count_nonzero(~has_status)),
            "undecided": int(undecided),
            "predicted despite a missing call": int(np.count_nonzero(has_status) - undecided - row["n"]),
        }
        tested = f"  It is tested on the {row['n']:,} with a status and a call at each of its SNPs"
        tested += f" (left out: {reasons})." if (reasons := tally(left_out)) else "."
        return [sentence, tested, f"  {_accuracy(row)}"]


def _accuracy(row: dict[str, Any]) -> str:
    classes = (
        (row["tp"], row["tp"] + row["fn"], "cases"),
        (row["tn"], row["tn"] + row["fp"], "controls"),
    )
    shares = [f"{right:,} of {counted(size, noun)} ({right / size:.1%})" for right, size, noun in classes if size]
    if not shares:
        return "No sample can be tested."
    sentence = f"Right in {' and '.join(shares)}"
    if np.isnan(row["p"]):
        return f"{sentence}."
    direction = ", but worse than chance" if row["balanced_accuracy"] < 0.5 else ""
    return f"{sentence}; chi-square {row['chi2']:.4g}, p {row['p']:.3g}{direction}."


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


def _confusion_by_group(
    study: PackedStudy, packed: list[Integers], overall: Table, rules: Sequence[Rule], groups: Texts
) -> Table:
    """`overall` with the rows of the groups after each rule's own, and the test that compares only within groups."""
    levels, numbers = np.unique(groups, return_inverse=True)
    parts = (among(study, in_blocks(pack_bits(numbers == number))) for number in range(len(levels)))
    counts = np.array([tables(part, packed) for part in parts])
    each = [overall, *(_confusion_table(rules, overall["name"].tolist(), part) for part in counts)]
    columns = {name: np.stack([table[name] for table in each], axis=1).ravel() for name in overall.columns}
    p_stratified = np.full((len(rules), len(each)), np.nan)
    p_stratified[:, 0] = chi2_p(mantel_haenszel(counts))
    labels = np.array([_EVERY_GROUP, *(level or _NO_GROUP for level in levels)], object)
    return Table(columns | {"group": np.tile(labels, len(rules)), "p_stratified": p_stratified.ravel()})


def _groups(data: Dataset, by: str | ArrayLike) -> Texts:
    if isinstance(by, str):
        return categories(data, by, "by")
    if np.shape(by) != (data.n_samples,):
        raise DataError(f"{option('by')} has {np.size(by):,} values for {data.n_samples:,} samples. Give one for each.")
    return np.array(
        ["" if cell is None or cell != cell else str(cell) for cell in np.asarray(by, object).tolist()], object
    )


def _chosen_here(rules: Sequence[Rule], names: list[str], data: Dataset) -> list[str]:
    if not data.trait.varies:
        return []
    # The search saw only the samples that have a status.
    searched = data.select(samples=data.trait.known)
    cohorts = {str(rule.cohort): rule.cohort for rule in rules if rule.cohort}
    own = {key for key, cohort in cohorts.items() if is_same_cohort(searched, cohort)}
    return [name for name, rule in zip(names, rules, strict=True) if str(rule.cohort) in own]


def _doubts(matches: dict[Locus, Match]) -> list[str]:
    snps = defaultdict(list)
    for locus, match in matches.items():
        snps[match.doubt].append(locus.id)
    return [f"The alleles of {listed(names)} cannot be aligned: {doubt}." for doubt, names in snps.items() if doubt]


def predict(rules: Sequence[Rule], data: Dataset, *, by: str | ArrayLike | None = None) -> Prediction:
    """Apply each rule on its own. SNPs are matched by ID and genotypes by allele; samples need no status.

    `by` names a column of the samples, such as their country, or gives its values. Each rule is then also tested in
    each of those groups.
    """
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
    packed = [rule.packed(rows) for rule in rules]
    tests = _confusion_table(rules, names, tables(study, packed))
    if by is not None:
        columns["group"] = _groups(data, by)
        tests = _confusion_by_group(study, packed, tests, rules, columns["group"])
    return Prediction(Table(columns), tests, _doubts(matches), _chosen_here(rules, names, data))
