"""The report's sentences: the result, and a methods paragraph that a paper can start from."""

from importlib.metadata import version

import numpy as np

from episcan.version import __version__
from episcan.wording import counted
from episcan.workflows.follow_up.standard import source_details
from episcan.workflows.report.findings import FAILING, SIGNIFICANT, UNTESTED, Findings
from episcan.workflows.report.marks import MARKS, p_text

_RANKINGS = {
    "ii": "interaction information",
    "lrt": "the likelihood-ratio test",
    "joint": "their joint association",
    "mdr": "the balanced accuracy of multifactor dimensionality reduction",
}
_SEARCHES = {
    "gearm": "grammatical evolution of association rules (GEARM)",
    "dbmpso": "particle swarm optimisation (DBM-PSO)",
    "gaba": "a genetic algorithm over Boolean models (GABA)",
}
_LEADS_NAMED = 12


def headline(findings: Findings) -> str:
    """The result in a sentence."""
    counts = findings.verdict_counts
    if findings.is_search:
        if UNTESTED in counts:
            return "The search ran without permutations, so its rules may be chance."
        if not counts[SIGNIFICANT]:
            return "No rule is better than those that the search finds in shuffled data."
        best = findings.passing_leads[0]
        rule, p = findings.rows["rule"][best], findings.rows["p_search"][best]
        return f"{counted(counts[SIGNIFICANT], 'significant rule')}; the best is \u201c{rule}\u201d (p = {p:.2g})."
    verdict, noun = ("associated", "associated SNP") if findings.results.order == 1 else ("interaction", "interaction")
    found = findings.rows["verdict"] == verdict
    if "replicated" in findings.rows.columns:
        found, noun = np.char.lower(findings.rows["replicated"].astype(str)) == "true", f"replicated {noun}"
    among = f"among {counted(findings.n_tests, findings.unit)}"
    if found.any():
        best = int(np.argmax(np.where(found, findings.rows["log10p"], -1)))
        named = f"{findings.name_of(best)} (p = {p_text(findings.rows['log10p'][best])})"
        if found.sum() == 1:
            return f"One {noun} {among}: {named}."
        clumps = int(found[findings.leads].sum())
        grouped = f" in {counted(clumps, 'clump')}" if 0 < clumps < found.sum() else ""
        return f"{found.sum():,} {noun}s{grouped} {among}; the strongest is {named}."
    passing = [f"{counts[name]:,} {name}" for name in MARKS if counts[name] and name not in FAILING]
    if not passing:
        return f"No {noun} {among}: none passes the threshold."
    return f"No {noun} {among}: all that pass the threshold have another explanation ({', '.join(passing)})."


def methods(findings: Findings) -> str:
    results, data = findings.results, findings.data
    run = source_details(results)["scan"]
    tool = f"episcan {results.record.episcan_version}" if results.record else "episcan (version not recorded)"
    if results.record and run.get("episcan_version") not in (None, results.record.episcan_version):
        tool += f" (the scan with {run['episcan_version']})"
    study = f"{data.n_snps:,} SNPs in {data.n_cases:,} cases and {data.n_controls:,} controls"
    sentences = _search_methods(findings, tool, study) if findings.is_search else _scan_methods(findings, tool, study)
    if run.get("seed") is not None:
        sentences.append(f"The random seed was {run['seed']}.")
    libraries = ", ".join(f"{name} {version(name)}" for name in ("NumPy", "numba", "Matplotlib"))
    return " ".join([*sentences, f"This report was made by episcan {__version__} with {libraries}."])


def _search_methods(findings: Findings, tool: str, study: str) -> list[str]:
    results = findings.results
    search = _SEARCHES.get(results.detail("method", ""), "a rule search")
    published = ", as published" * results.detail("as_published", False)
    chosen = {name: value for name, value in results.detail("options", {}).items() if name != "as_published"}
    options = ", ".join(f"{name} = {value}" for name, value in chosen.items() if value is not None)
    sentences = [f"We searched {study} for rules by {search}{published}, with {tool}{f' ({options})' * bool(options)}."]
    if UNTESTED not in findings.verdict_counts:
        how_many = f"{permutations:,} " if (permutations := results.detail("permutations", 0)) else ""
        sentences.append(
            f"Each rule's p compares it with the best that the same search found under {how_many}"
            f"permutations of the phenotype, and so allows for the search; alpha was {results.detail('alpha', 0.05):g}."
        )
    return [*sentences, "Odds ratios come from the data that was searched, and are therefore optimistic."]


def _scan_methods(findings: Findings, tool: str, study: str) -> list[str]:
    results, unit = findings.results, findings.unit
    order, tests = results.order, f"{findings.n_tests:,}"
    if results.detail("replication", False):
        sentences = [f"With {tool}, we tested {tests} of the discovery's {unit} in an independent cohort of {study}."]
    elif not source_details(results)["scan"]:
        sentences = [
            f"We tested {len(findings.rows):,} listed {unit} of {study} with {tool}. How they were chosen was not "
            f"recorded; they are taken to be the best of {tests}."
        ]
    else:
        ranking = _RANKINGS.get(results.detail("statistic", "ii"), "their score") if order > 1 else "association"
        sentences = [f"We ranked {tests} {unit} of {study} by {ranking}, with {tool}."]
    term = "genotype terms" if order == 1 else "interaction terms"
    sentences.append(
        f"The p values come from the likelihood-ratio test of the {term} in a logistic model (up to {2**order} degrees "
        "of freedom), with Williams' correction, over the samples with all calls."
    )
    if covariates := results.detail("covariates", {}):
        left_out = (
            f" (samples left out for a missing value: {lost})" if (lost := covariates.get("samples_left_out")) else ""
        )
        sentences.append(
            f"The models were adjusted for {', '.join(map(str, covariates.get('names') or ()))}{left_out}."
        )
    if threshold := results.detail("lrt_threshold", 0.0):
        by_permutation = results.detail("permutations", 0) and results.detail("statistic", "ii") in ("ii", "lrt")
        basis = f"{results.detail('permutations', 0):,} permutations" if by_permutation else "Bonferroni's correction"
        alpha = results.detail("alpha", 0.05)
        sentences.append(
            f"The family-wise threshold at alpha {alpha:g} was {threshold:.2f}, by {basis} for {tests} tests."
        )
    if leads := list(map(str, results.detail("leads", []))):
        named = ", ".join(leads[:_LEADS_NAMED]) + ", \u2026" * (len(leads) > _LEADS_NAMED)
        sentences.append(f"Passing {unit} were tested again given {counted(len(leads), 'lead SNP')} ({named}).")
    return [*sentences, f"The {unit} were clumped by linkage disequilibrium."]
