"""The content of the report on a meta-analysis. The template `meta.html.jinja` lays it out."""

from collections.abc import Mapping

import numpy as np

from episcan.data.hits import UNITS
from episcan.wording import counted
from episcan.workflows.follow_up.replication import allele_columns
from episcan.workflows.meta.result import SIGNIFICANT, heterogeneity_sentence
from episcan.workflows.report.marks import p_text
from episcan.workflows.report.meta_findings import MetaFindings
from episcan.workflows.report.templates import (
    FEWEST_ROWS,
    MOST_ROWS,
    NONE,
    best_table,
    interval_texts,
    number_text,
    render,
)

_TIMES = " \u00d7 "


def meta_headline(findings: MetaFindings) -> str:
    """The result in two sentences."""
    hits = findings.hits
    found, noun = np.flatnonzero(hits.table["verdict"] == SIGNIFICANT), f"significant {UNITS[hits.order][:-1]}"
    where, differing = f"in {counted(len(findings.cohorts), 'cohort')} together", heterogeneity_sentence(hits, _TIMES)
    if not len(found):
        return f"No {noun} {where}. {differing}"
    best = f"{findings.name_of(found[0])} (p = {p_text(hits.table['log10p'][found[0]])})"
    return f"{counted(len(found), noun)} {where}{':' if len(found) == 1 else '; the strongest is'} {best}. {differing}"


def _methods(findings: MetaFindings) -> str:
    hits, record = findings.hits, findings.hits.record
    program = f"episcan {hits.provenance.episcan_version}" if hits.provenance else "episcan"
    threshold = (
        f"Significance was judged at a family-wise level of {record.alpha:g} over {counted(record.tests, 'test')}. "
    )
    return (
        f"The summary statistics of {counted(len(findings.cohorts), 'cohort')} ({', '.join(findings.cohorts)}) were "
        f"aligned by allele and joined with {program} in a fixed-effect meta-analysis, in which each cohort kept its "
        f"own covariates and lower-order terms. The highest-order terms (up to {2**hits.order} degrees of freedom) "
        f"were tested jointly by the cohorts' summed scores. {threshold if record.tests else ''}Common effects were "
        "estimated by inverse-variance weighting, and heterogeneity was tested by Cochran's Q over all the terms."
    )


def _columns(findings: MetaFindings, shown: list[int]) -> dict[str, list[str]]:
    rows, effect = findings.hits.table.take(shown), findings.effect

    def numbers(name: str, specification: str) -> list[str]:
        return [number_text(value, specification) for value in rows[name].tolist()]

    alleles = zip(*(rows[name].tolist() for name, _ in allele_columns(findings.hits.order)), strict=True)
    return {
        "#": [str(row + 1) for row in shown],
        "SNPs": list(map(findings.name_of, shown)),
        "Cohorts": numbers("cohorts", ".0f"),
        "Samples": numbers("n", ",.0f"),
        "df": numbers("df", ".0f"),
        "p": [NONE if np.isnan(value) else p_text(value) for value in rows["log10p"].tolist()],
        "Heterogeneity p": numbers("p_heterogeneity", ".2g"),
        "I\u00b2": numbers("i2", ".2f"),
        f"Additive {effect.label} (95% CI)": interval_texts(
            *(numbers(name, ".3g") for name in (effect.column, "ci_low", "ci_high"))
        ),
        "Counted alleles": [_TIMES.join(allele or NONE for allele in row) for row in alleles],
        "Verdict": rows["verdict"].tolist(),
    }


def meta_page(findings: MetaFindings, svgs: Mapping[str, bytes]) -> str:
    hits = findings.hits
    best = range(min(max(len(findings.passing), FEWEST_ROWS), MOST_ROWS, len(hits)))
    shown = sorted({*best, *findings.featured})
    content = {
        "name": hits.name,
        "headline": meta_headline(findings),
        "methods": _methods(findings),
        "commands": [hits.provenance and hits.provenance.command],
        "unit": UNITS[hits.order],
        "notes": [(row + 1, note) for row in shown if (note := hits.table["note"][row])],
        "n_rows": len(hits),
    }
    return render("meta.html.jinja", svgs, content | best_table(_columns(findings, shown) if shown else {}))
