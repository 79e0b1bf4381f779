"""The report's methods paragraph, which a paper can start from."""

import math
import re
from importlib.metadata import version

from episcan.defaults import AUTO
from episcan.inference.background import describe_background
from episcan.inference.verdicts import Verdict
from episcan.methods.registry import SEARCHES
from episcan.models.statistics import LRT, STATISTICS
from episcan.version import __version__
from episcan.wording import counted, joined, singular, tally
from episcan.workflows.report.findings import UNTESTED, Findings

_LEADS_NAMED = 12
_FLAG = re.compile(r" \([-`]+\w+`?\)$")
"""The option that a reason for leaving something out ends with, which a paper has no use for."""
_HIGH_LAMBDA, _SETS_FOR_LAMBDA = 1.1, 1_000
"""In fewer sets, chance alone often gives a lambda that is this high."""


def methods(findings: Findings) -> str:
    provenance, run, data = findings.hits.provenance, findings.hits.source_run, findings.data
    tool = f"episcan {provenance.episcan_version}" if provenance else "episcan (version not recorded)"
    if provenance and run.get("episcan_version") not in (None, provenance.episcan_version):
        tool += f" (the scan with {run['episcan_version']})"
    sentences = _quality_control(findings)
    sentences.append(f"We analysed {counted(data.n_snps, 'SNP')} in {data.trait.describe()}.")
    if findings.is_search:
        sentences += _search(findings, tool)
    else:
        sentences += _choice_of_rows(findings, tool) + _test(findings) + _threshold(findings) + _checks(findings)
    sentences += _limits(findings)
    if run.get("seed") is not None:
        sentences.append(f"The random seed was {run['seed']}.")
    libraries = joined(f"{name} {version(name)}" for name in ("NumPy", "numba", "Matplotlib"))
    return " ".join([*sentences, f"This report was made by episcan {__version__} with {libraries}."])


def _quality_control(findings: Findings) -> list[str]:
    account, filters = findings.account, findings.data.origin.filters
    is_own = account.dropped_snps == findings.data.origin.dropped_snps
    sentences = []
    if filters and is_own:
        sentences.append(f"Quality control was set to exclude {joined(filters)}.")
    elif is_own and findings.data.origin.checksums:
        sentences.append("episcan applied no threshold of call rate, allele frequency or Hardy-Weinberg equilibrium.")
    lost = []
    for noun, dropped in (("sample", account.dropped_samples), ("SNP", account.dropped_snps)):
        if counts := {_FLAG.sub("", why): count for why, count in dropped.items() if isinstance(count, int) and count}:
            reasons = tally(counts, "; ") if len(counts) > 1 else next(iter(counts))
            lost.append(f"{counted(sum(counts.values()), noun)} ({reasons})")
    return [*sentences, f"In all, we left out {joined(lost)}." if lost else "No sample or SNP was left out."]


def _names(covariates: object) -> str:
    return joined(map(str, covariates)) if isinstance(covariates, list) else ""


def _search(findings: Findings, tool: str) -> list[str]:
    record, chosen = findings.hits.record, dict(findings.hits.record.options)
    search = SEARCHES[record.method].title if record.method in SEARCHES else "a rule search"
    if chosen.pop("as_published", False):
        search += ", as published"
    if options := ", ".join(f"{name} = {value}" for name, value in chosen.items() if value is not None):
        tool += f" ({options})"
    sentences = [f"We searched them for rules by {search}, with {tool}."]
    if UNTESTED not in findings.verdict_counts:
        how_many = counted(record.permutations, "permutation") if record.permutations else "permutations"
        sentences.append(
            f"Each rule's p compares it with the best that the same search found under {how_many}, and so allows for "
            f"the search; alpha was {record.alpha:g}."
        )
        if record.permuted:
            sentences.append(f"Each permutation {record.permuted}.")
    if names := _names(record.covariates.get("names")):
        sentences.append(f"The search and its tests allowed for {names}.")
    if "p_interaction" in findings.rows.columns:
        sentences.append(
            "A rule holds an interaction if two to four of its SNPs pass the likelihood-ratio test of interaction at "
            "Bonferroni's threshold for all sets of that size, and then the checks of a scan."
        )
    return sentences


def _choice_of_rows(findings: Findings, tool: str) -> list[str]:
    hits, unit = findings.hits, findings.unit
    tests, rows = counted(findings.n_tests, unit), counted(len(findings.rows), unit)
    if hits.record.replication:
        return [f"With {tool}, we tested {tests} from the discovery in this cohort."]
    if not hits.source_run:
        return [
            f"We tested a list of {rows} with {tool}. How the list was chosen was not recorded; it is taken to be the "
            f"best of {tests}."
        ]
    if hits.source_run.get("method"):
        return [f"With {tool}, we tested {rows} from the rules of a search, as if they were the best of all {tests}."]
    ranking = STATISTICS[hits.record.statistic].description if hits.order > 1 else "association"
    ranked = f"We ranked {tests} by {LRT.description if hits.exposure else ranking}"
    if hits.record.scan is None:
        return [f"{ranked}, with {tool}."]
    if "covariates" in hits.source_run:
        names = _names(hits.source_run["covariates"])
        ranked += f", adjusted for {names}" if names else ", without covariates"
    return [f"{ranked}, and then refitted {rows} by regression, with {tool}."]


def _test(findings: Findings) -> list[str]:
    record, exposure = findings.hits.record, findings.hits.exposure
    terms = f"allele count \u00d7 {exposure}" if exposure else "genotype" if findings.hits.order == 1 else "interaction"
    sentences = [
        f"The p values come from the likelihood-ratio test of the {terms} terms in {findings.description}. "
        "Each test compared the models with and without those terms, in the samples that were called at all its SNPs."
    ]
    if exposure:
        sentences.append(
            "Both models held the SNP's genotypes, the exposure (as a cubic spline, if it is a measurement), and each "
            "covariate's products with the exposure and with the allele count."
        )
    names, lost = record.covariates.get("names"), record.covariates.get("samples_left_out")
    # The exposure stands first among the covariates.
    if names := _names(names[1:] if exposure and isinstance(names, list) else names):
        sentences.append(f"Both models were adjusted for {names}.")
    elif findings.hits.provenance:
        sentences.append("No covariates were given.")
    if isinstance(lost, int) and lost:
        sentences.append(f"For want of a value of one of those terms, the tests left out {counted(lost, 'sample')}.")
    if record.adjust == AUTO and not exposure:
        sentences.append(f"The trait was tested after subtraction of its fitted background: {_background(findings)}.")
    return sentences


def _background(findings: Findings) -> str:
    record = findings.hits.record
    return describe_background(record.background, record.leads or [], _LEADS_NAMED)


def _threshold(findings: Findings) -> list[str]:
    record, sentences = findings.hits.record, []
    if math.isfinite(record.lrt_threshold):
        start = (
            f"The family-wise threshold of the test statistic at alpha {record.alpha:g} was {record.lrt_threshold:.2f}"
        )
        if record.permutations and STATISTICS[record.statistic].tests_interaction:
            sentences.append(f"{start}, from the scan's maximum in {counted(record.permutations, 'permutation')}.")
        else:
            sentences.append(f"{start}, by Bonferroni's correction for {counted(findings.n_tests, 'test')}.")
            if record.permutations:
                permutations = counted(record.permutations, "permutation")
                sentences.append(f"That of the ranked statistic was {record.threshold:.4g}, from {permutations}.")
    if record.permutations and record.permuted:
        sentences.append(f"Each permutation {record.permuted}.")
    if record.replication and "p_pattern" in findings.rows.columns:
        sentences.append("To replicate, a row also had to pass a one-sided test of the discovery's pattern of cells.")
    if sample := findings.calibration:
        sets = counted(sample["sets"], findings.unit if findings.hits.order == 1 else f"unlinked {findings.unit}")
        is_high = sample["lambda"] > _HIGH_LAMBDA and sample["sets"] >= _SETS_FOR_LAMBDA
        remark = ", which may reflect relatives or ancestry" if is_high else ""
        sentences.append(
            f"In a fixed sample of {sets}, the inflation factor \u03bb was {sample['lambda']:.2f}{remark}."
        )
    return sentences


def _checks(findings: Findings) -> list[str]:
    record, unit, exposure = findings.hits.record, findings.unit, findings.hits.exposure
    is_measured, sentences = findings.model.is_measured, []
    if record.background or record.leads:
        is_named = record.adjust == AUTO and not exposure
        held = "that background" if is_named else f"the fitted background, which held {_background(findings)}"
        sentences.append(f"Any {singular(unit)} that passed was tested again given {held}.")
    if exposure:
        sentences.append(
            "To count as an interaction, a SNP also had to pass given sex, ancestry and the lead SNPs around it, and "
            "after division by the inflation that unrelated SNPs "
            f"show{', or that a sandwich estimator found for it' if is_measured else ''}."
        )
    elif record.background and findings.hits.order > 1:
        sentences.append(
            "To count as an interaction, its SNPs also had to be unlinked (over 1 Mb apart and not in LD), and it had "
            "to pass after division by the inflation that they show with unrelated partners."
        )
    if is_measured and (findings.hits.order > 1 or exposure):
        sentences.append("An interaction had to pass on the trait's normal scores too.")
    return [*sentences, "SNPs in linkage disequilibrium were counted as one locus."]


def _limits(findings: Findings) -> list[str]:
    """What the analysis cannot rule out."""
    hits = findings.hits
    if not findings.is_search and Verdict.sought(hits.order, hits.exposure) == Verdict.ASSOCIATED:
        return ["The analysis cannot rule out confounding by ancestry, relatives or genotyping batches."]
    sentences = []
    if findings.found.any():
        own = (
            "a confounder of the exposure that was not measured"
            if hits.exposure
            else "an untyped variant that the SNPs tag together"
        )
        scale = "the trait's own scale" if findings.model.is_measured else "the scale of log odds"
        sentences += [
            f"The analysis cannot rule out {own}, genotyping errors that differ between batches, or ancestry that "
            "these SNPs are too few to show.",
            f"An interaction here is a departure from additivity on {scale}, and need not be a biological one.",
        ]
        if not hits.record.replication:
            sentences.append("The effects were estimated in the samples that chose them, and so are likely too large.")
    missed = "rare or untested" if hits.exposure else "rare, untested or closely linked"
    return [*sentences, f"Weak interactions may have been missed, as may those of {missed} variants."]
