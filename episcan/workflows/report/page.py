"""The content of the report's page. The template `page.html.jinja` lays it out."""

from collections.abc import Mapping
from typing import Any

from episcan.data.hits import Hits
from episcan.data.provenance import Provenance
from episcan.data.snps import Snps
from episcan.inference.verdicts import Verdict
from episcan.io.rules.file import parse_rule
from episcan.wording import tally
from episcan.workflows.report.findings import Findings
from episcan.workflows.report.marks import MARKS, p_text
from episcan.workflows.report.methods import methods
from episcan.workflows.report.network_plot import MOST_EDGES
from episcan.workflows.report.sentences import headline, meaning_of_nothing, threshold_notes
from episcan.workflows.report.templates import (
    FEWEST_ROWS,
    MOST_ROWS,
    NONE,
    best_table,
    interval_texts,
    number_text,
    render,
)


def _study(findings: Findings) -> dict[str, Any]:
    data, source = findings.data, findings.account
    rows = [[noun.capitalize(), f"{size:,}"] for noun, size in data.trait.sizes().items()]
    rows.append(["SNPs", f"{data.n_snps:,}"])
    for things, dropped in (("Samples", source.dropped_samples), ("SNPs", source.dropped_snps)):
        lines = [[f"{things} dropped: {reason}", number_text(count, ",")] for reason, count in dropped.items()]
        rows += lines or [[f"{things} dropped", "0"]]
    return {"study_rows": rows, "notes": source.notes, "has_chromosomes": any(data.snps.chromosomes)}


def _verdicts(findings: Findings) -> dict[str, Any]:
    counts, notes = findings.verdict_counts, []
    if cut := findings.hits.record.cut:
        notes.append(f"Counted here, but not among the rows of the results: {tally(cut)}.")
    if lacking := len(findings.hits) - len(findings.rows):
        notes.append(f"Rows not shown, because they were not tested or their SNPs are not in the data: {lacking:,}.")
    names, unit = [name for name in MARKS if counts[name]], findings.unit[0].upper() + findings.unit[1:]
    columns = {"Verdict": names}
    if not findings.is_search:
        loci = (findings.count_loci(findings.rows["verdict"] == name) for name in names)
        is_single = findings.hits.order == 1
        columns["Loci" if is_single else f"{unit} of loci"] = [f"{count:,}" if count else NONE for count in loci]
        unit = unit if is_single else f"{unit} of SNPs"
        notes.append("SNPs in LD count as one locus.")
        if counts[Verdict.PHANTOM.label]:
            notes.append("Phantoms with one explanation count once.")
    columns |= {unit: [f"{counts[name]:,}" for name in names], "Such a row": [MARKS[name].meaning for name in names]}
    return {
        "verdict_header": list(columns),
        "verdict_rows": list(zip(*columns.values(), strict=True)),
        "left_out": notes,
    }


def _place(snps: Snps, snp: int) -> str:
    chromosome, position = snps.chromosomes[snp], snps.positions[snp]
    return f"{chromosome}:{position:,}" if position > 0 else chromosome


def _best_columns(findings: Findings, shown: list[int]) -> dict[str, list[str]]:
    rows, snps = findings.rows.take(shown), findings.data.snps
    effect, numbered = findings.model.effect, range(1, findings.hits.order + 1)

    def numbers(name: str, specification: str) -> list[str]:
        return [number_text(value, specification) for value in findings.numbers(name)[shown].tolist()]

    def texts(*names: str) -> list[str]:
        cells = zip(*(rows[name].tolist() for name in names if name in rows.columns), strict=True)
        return [" \u00d7 ".join(str(cell or NONE) for cell in row) for row in cells]

    # The odds ratio for one unit of a measured exposure can be very near 1.
    digits = ".5g" if findings.hits.exposure else ".3g"
    effects = interval_texts(*(numbers(name, digits) for name in (effect.column, "ci_low", "ci_high")))
    columns = {"#": [str(number + 1) for number in range(len(shown))]}
    if findings.is_search:
        columns["Rule"] = ["\n".join(parse_rule(rule).lines()) for rule in rows["rule"].tolist()]
        columns |= {"p of the search": numbers("p_search", ".2g"), "Significance": texts("verdict")}
        columns |= {"Verdict": texts("interaction_verdict"), "Set judged": texts("interaction_snps")}
        columns |= {"Its p": numbers("p_interaction", ".2g"), "Explained by": texts("explained_by")}
        columns |= {"Cases": numbers("cases", ",.0f"), "Controls": numbers("controls", ",.0f")}
        columns[f"{effect.label.capitalize()} (95% CI)"] = effects
        return columns | {"Held-out accuracy": numbers("cv_accuracy", ".3f")}
    places = [[_place(snps, snp) for snp in findings.sets[row]] for row in shown]
    columns |= {"SNPs": list(map(findings.name_of, shown)), "Genes": texts(*(f"gene{k}" for k in numbered))}
    columns["Place"] = ["\u00a0\u00d7 ".join(place) for place in places] if any(snps.chromosomes) else []
    columns |= {"Rows": [f"{size:,}" for size in findings.clump_sizes[: len(shown)]], "lrt": numbers("lrt", ".2f")}
    columns |= {"Given the background": numbers("lrt_adjusted", ".2f"), "Inflation": numbers("inflation", ".2f")}
    columns |= {"p": list(map(p_text, rows["log10p"].tolist())), f"{effect.label.capitalize()} (95% CI)": effects}
    columns |= {"Counted alleles": texts(*(f"allele{k}" for k in numbered)), "Direction": texts("direction")}
    return columns | {"Verdict": texts("verdict"), "Explained by": texts("explained_by")}


def _best_rows(findings: Findings) -> dict[str, Any]:
    """The table of the clumps' index rows, or of a search's rules."""
    shown = findings.best_rows[: min(max(len(findings.passing), FEWEST_ROWS), MOST_ROWS)]
    return best_table(_best_columns(findings, shown) if shown else {})


def _commands(hits: Hits) -> list[str]:
    """The commands behind the results, with the options that the last one inherited."""
    own = hits.provenance or Provenance()
    last = " ".join(filter(None, [own.command, str(own.details.get("inherited", ""))]))
    return [(hits.record.scan or {}).get("command", ""), own.details.get("shard_command", ""), last]


def page(findings: Findings, svgs: Mapping[str, bytes]) -> str:
    """The whole page, with the figures `svgs` by name."""
    hits = findings.hits
    content = {
        "findings": findings,
        "name": hits.name,
        "headline": headline(findings),
        "methods": methods(findings),
        "meaning": meaning_of_nothing(findings),
        "threshold_notes": threshold_notes(findings),
        "commands": _commands(hits),
        "grid_names": [name for name in svgs if name.startswith("risk")],
        "most_edges": MOST_EDGES,
    }
    return render("page.html.jinja", svgs, content | _study(findings) | _verdicts(findings) | _best_rows(findings))
