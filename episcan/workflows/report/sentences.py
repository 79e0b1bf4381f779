"""The report's sentences on the result."""

import math

import numpy as np

from episcan.data.hits import UNITS
from episcan.inference.conclusions import NO_RULE_FOUND, counted_loci, near_misses, nothing_found
from episcan.inference.verdicts import Verdict
from episcan.io.cells import as_number
from episcan.models.statistics import STATISTICS
from episcan.wording import counted
from episcan.workflows.report.findings import FAILING, SIGNIFICANT, UNTESTED, Findings
from episcan.workflows.report.marks import MARKS, p_text

_MISSES_NAMED = 3
_TIMES = " \u00d7 "


def _significance_of_rules(findings: Findings) -> str:
    counts = findings.verdict_counts
    if UNTESTED in counts:
        return "The search ran without permutations, so its rules may be chance."
    if not counts[SIGNIFICANT]:
        return "No rule is better than those that the search finds in shuffled data."
    best = findings.passing[0]
    rule, p = findings.rows["rule"][best], findings.rows["p_search"][best]
    return f"{counted(counts[SIGNIFICANT], 'significant rule')}; the best is \u201c{rule}\u201d (p = {p:.2g})."


def _interaction_of_rules(findings: Findings) -> list[str]:
    """A sentence on epistasis, unless the results are from a release whose searches gave no verdicts."""
    if not {"interaction_snps", "p_interaction"} <= findings.rows.columns.keys():
        return []
    for number, row in enumerate(findings.rows.rows(), 1):
        if row["interaction_verdict"] == Verdict.INTERACTION.label:
            names = _TIMES.join(findings.data.index.split_list(row["interaction_snps"]))
            return [f"Rule {number} holds an interaction: {names} (p = {row['p_interaction']:.2g})."]
    return ["No rule holds an interaction."]


def _how_many(findings: Findings, noun: str, total: int) -> str:
    """The findings, counted by loci first where there are several. Those that are not among the rows have no locus."""
    if total == 1:
        return f"One {noun}"
    if not findings.found.any():
        return counted(total, noun)
    order, at_least = findings.hits.order, "at least " if total > findings.found.sum() else ""
    loci = counted_loci(findings.count_loci(findings.found), order)
    sets = counted(total, "SNP") if order == 1 else f"{counted(total, UNITS[order])} of SNPs"
    kind = noun.replace("associated SNP", "association").capitalize()
    return f"{kind} at {at_least}{loci} ({sets})"


def headline(findings: Findings) -> str:
    """The result in a sentence."""
    if findings.is_search:
        return " ".join([_significance_of_rules(findings), *_interaction_of_rules(findings)])
    counts, record, found = findings.verdict_counts, findings.hits.record, findings.found
    sought = Verdict.sought(findings.hits.order, findings.hits.exposure)
    noun = f"replicated {sought.noun}" if "replicated" in findings.rows.columns else sought.noun
    among = f"among {counted(findings.n_tests, findings.unit)}"
    if (unlisted := record.unlisted) and not record.replication:
        named = f"{_TIMES.join(unlisted['snps'])} (p = {p_text(unlisted['log10p'])})"
        left_out, total = record.cut.get(sought.label, 1), max(counts[sought.label], 1)
        which = "it out" if total == 1 else f"out {left_out:,} of them"
        opening = ":" if left_out == 1 else "; the strongest of those is"
        return f"{_how_many(findings, noun, total)} {among}. The results leave {which}{opening} {named}."
    if found.any():
        best = int(np.argmax(np.where(found, findings.rows["log10p"], -1)))
        named = f"{findings.name_of(best)} (p = {p_text(findings.rows['log10p'][best])})"
        opening = ":" if found.sum() == 1 else "; the strongest is"
        return f"{_how_many(findings, noun, int(found.sum()))} {among}{opening} {named}."
    if counts[sought.label]:
        return f"No {noun} {among}: what passes the threshold does not have the discovery's pattern."
    passing = [f"{counts[name]:,} {name}" for name in MARKS if counts[name] and name not in FAILING]
    if not passing:
        return f"No {noun} {among}: none passes the threshold."
    return f"No {noun} {among}: what passes the threshold has another explanation ({', '.join(passing)})."


def meaning_of_nothing(findings: Findings) -> str:
    """If nothing was found, what that does and does not mean."""
    hits, counts = findings.hits, findings.verdict_counts
    if findings.found.any() or UNTESTED in counts or (hits.record.unlisted and not hits.record.replication):
        return ""
    return NO_RULE_FOUND if findings.is_search else nothing_found(hits.record, hits.order, counts, findings.n_tests)


def threshold_notes(findings: Findings) -> list[str]:
    """The threshold of `lrt`, and why some rows lie on the wrong side of it."""
    record, rows = findings.hits.record, findings.rows
    if findings.is_search or not math.isfinite(record.lrt_threshold):
        return []
    notes = [f"The threshold of lrt is {record.lrt_threshold:.2f}."]
    misses = near_misses(rows, record).tolist()
    if misses:
        correction = "the F test" if findings.model.is_measured else "a correction for small samples"
        notes.append(
            f"That is its value in a very large sample. Each row is judged by {correction}, which asks a little more "
            "of it where samples or carriers are few."
        )
    # The rows that the page's table shows are named first.
    places = {row: place for place, row in enumerate(findings.best_rows)}
    for row in sorted(misses, key=lambda row: (places.get(row, len(places)), -rows["lrt"][row]))[:_MISSES_NAMED]:
        is_known = "p_fwer" in rows.columns and STATISTICS[record.statistic].tests_interaction
        p_fwer = as_number(str(rows["p_fwer"][row])) if is_known else None
        evidence = f": its family-wise p is {p_fwer:.3g}, above {record.alpha:g}" if p_fwer else ""
        notes.append(f"{findings.name_of(row)} does not pass, though its lrt is {rows['lrt'][row]:.2f}{evidence}.")
    if len(misses) > _MISSES_NAMED:
        notes.append(f"The same holds for {counted(len(misses) - _MISSES_NAMED, 'more row')}.")
    if (findings.found & (rows["lrt"] < record.lrt_threshold)).any():
        notes.append("A row whose SNPs lack a genotype has fewer degrees of freedom, and so passes at a lower value.")
    return notes
