"""The report's sentences: the result, and a methods paragraph that a paper can start from."""

import math
from importlib.metadata import version

import numpy as np

from episcan.defaults import AUTO
from episcan.inference.background import describe_background
from episcan.inference.verdicts import Verdict
from episcan.methods.registry import SEARCHES
from episcan.models.statistics import LRT, STATISTICS
from episcan.version import __version__
from episcan.wording import counted
from episcan.workflows.report.findings import FAILING, SIGNIFICANT, UNTESTED, Findings
from episcan.workflows.report.marks import MARKS, p_text

_LEADS_NAMED = 12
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


def headline(findings: Findings) -> str:
    """The result in a sentence."""
    counts = findings.verdict_counts
    if findings.is_search:
        return " ".join([_significance_of_rules(findings), *_interaction_of_rules(findings)])
    sought = Verdict.sought(findings.hits.order, findings.hits.exposure)
    found, noun = findings.rows["verdict"] == sought.label, sought.noun
    if "replicated" in findings.rows.columns:
        found, noun = np.char.lower(findings.rows["replicated"].astype(str)) == "true", f"replicated {noun}"
    among = f"among {counted(findings.n_tests, findings.unit)}"
    if (unlisted := findings.hits.record.unlisted) and not findings.hits.record.replication:
        named = f"{_TIMES.join(unlisted['snps'])} (p = {p_text(unlisted['log10p'])})"
        left_out = findings.hits.record.cut.get(sought.label, 1)
        which = "it out" if counts[sought.label] == 1 else f"out {left_out:,} of them"
        total = counted(max(counts[sought.label], 1), noun)
        lead_in = ":" if left_out == 1 else "; the strongest of those is"
        return f"{total} {among}. The results leave {which}{lead_in} {named}."
    if found.any():
        best = int(np.argmax(np.where(found, findings.rows["log10p"], -1)))
        named = f"{findings.name_of(best)} (p = {p_text(findings.rows['log10p'][best])})"
        if found.sum() == 1:
            return f"One {noun} {among}: {named}."
        clumps = int(found[findings.best_rows].sum())
        grouped = f" in {counted(clumps, 'clump')}" if 0 < clumps < found.sum() else ""
        return f"{found.sum():,} {noun}s{grouped} {among}; the strongest is {named}."
    passing = [f"{counts[name]:,} {name}" for name in MARKS if counts[name] and name not in FAILING]
    if not passing:
        return f"No {noun} {among}: none passes the threshold."
    return f"No {noun} {among}: all that pass the threshold have another explanation ({', '.join(passing)})."


def methods(findings: Findings) -> str:
    provenance, run, data = findings.hits.provenance, findings.hits.source_run, findings.data
    tool = f"episcan {provenance.episcan_version}" if provenance else "episcan (version not recorded)"
    if provenance and run.get("episcan_version") not in (None, provenance.episcan_version):
        tool += f" (the scan with {run['episcan_version']})"
    study = f"{data.n_snps:,} SNPs in {data.trait.describe()}"
    sentences = _search_methods(findings, tool, study) if findings.is_search else _scan_methods(findings, tool, study)
    if run.get("seed") is not None:
        sentences.append(f"The random seed was {run['seed']}.")
    libraries = ", ".join(f"{name} {version(name)}" for name in ("NumPy", "numba", "Matplotlib"))
    return " ".join([*sentences, f"This report was made by episcan {__version__} with {libraries}."])


def _search_methods(findings: Findings, tool: str, study: str) -> list[str]:
    record = findings.hits.record
    search, chosen = (
        SEARCHES[record.method].title if record.method in SEARCHES else "a rule search",
        dict(record.options),
    )
    if chosen.pop("as_published", False):
        search += ", as published"
    if options := ", ".join(f"{name} = {value}" for name, value in chosen.items() if value is not None):
        tool += f" ({options})"
    sentences = [f"We searched {study} for rules by {search}, with {tool}."]
    if UNTESTED not in findings.verdict_counts:
        how_many = f"{record.permutations:,} " if record.permutations else ""
        sentences.append(
            f"Each rule's p compares it with the best that the same search found under {how_many}"
            f"permutations of the phenotype, and so allows for the search; alpha was {record.alpha:g}."
        )
    if names := record.covariates.get("names"):
        sentences.append(f"The search and its tests allowed for {', '.join(map(str, names))}.")
    if "p_interaction" in findings.rows.columns:
        sentences.append(
            "A rule holds an interaction if two to four of its SNPs pass the likelihood-ratio test of interaction at "
            "Bonferroni's threshold for all sets of that size, and then the checks of a scan."
        )
    return [*sentences, "Odds ratios come from the data that was searched, and are therefore optimistic."]


def _scan_methods(findings: Findings, tool: str, study: str) -> list[str]:
    record, order, unit, tests = findings.hits.record, findings.hits.order, findings.unit, f"{findings.n_tests:,}"
    exposure = findings.hits.exposure
    statistic = LRT if exposure else STATISTICS[record.statistic]
    if record.replication:
        sentences = [f"With {tool}, we tested {tests} of the discovery's {unit} in an independent cohort of {study}."]
    elif not findings.hits.source_run:
        sentences = [
            f"We tested {len(findings.rows):,} listed {unit} of {study} with {tool}. How they were chosen was not "
            f"recorded; they are taken to be the best of {tests}."
        ]
    else:
        ranking = statistic.description if order > 1 or exposure else "association"
        sentences = [f"We ranked {tests} {unit} of {study} by {ranking}, with {tool}."]
    terms = f"allele count{_TIMES}{exposure}" if exposure else "genotype" if order == 1 else "interaction"
    sentences.append(
        f"The p values come from the likelihood-ratio test of the {terms} terms in {findings.description}, over the "
        "samples with all calls."
    )
    if exposure:
        sentences.append(
            "Both models held the SNP's genotypes, the exposure (as a cubic spline, if it is a measurement), and each "
            "covariate's products with the exposure and with the allele count."
        )
    if record.covariates:
        names, lost = (
            ", ".join(map(str, record.covariates.get("names") or ())),
            record.covariates.get("samples_left_out"),
        )
        left_out = f" (samples left out for a missing value: {lost})" if lost else ""
        sentences.append(f"The models were adjusted for {names}{left_out}.")
    if record.adjust == AUTO and not exposure:
        sentences.append("The trait was tested less its fitted background.")
    if math.isfinite(record.lrt_threshold):
        by_permutation = record.permutations and statistic.tests_interaction
        basis = f"{record.permutations:,} permutations" if by_permutation else "Bonferroni's correction"
        sentences.append(
            f"The family-wise threshold at alpha {record.alpha:g} was {record.lrt_threshold:.2f}, "
            f"by {basis} for {tests} tests."
        )
    if sample := findings.calibration:
        sentences.append(f"In a fixed sample of {counted(sample['sets'], unit)}, \u03bb was {sample['lambda']:.2f}.")
    if findings.model.is_measured and (order > 1 or exposure):
        sentences.append("An interaction had to pass on the trait's normal scores too.")
    if record.background or record.leads:
        held = describe_background(record.background, record.leads or [], _LEADS_NAMED)
        sentences.append(f"Passing {unit} were tested again given the background, which held {held}.")
    if exposure:
        sentences.append(
            "To count as an interaction, a SNP also had to pass given sex, ancestry and the lead SNPs around it, and "
            "after division by the inflation that unrelated SNPs "
            f"show{', or that a sandwich estimator found for it' if findings.model.is_measured else ''}."
        )
    elif record.background:
        sentences.append(
            "To count as an interaction, a set also had to be unlinked, and to pass after division by the inflation "
            "that its SNPs show with unrelated partners."
        )
    return [*sentences, f"The {unit} were clumped by linkage disequilibrium."]
