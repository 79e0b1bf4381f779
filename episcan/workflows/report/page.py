"""The content of the report's page. The template `page.html.jinja` lays it out, and escapes every piece of text."""

import html
import math
import re
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup

from episcan.data.snps import Snps
from episcan.io.rules.file import parse_rule
from episcan.wording import tally
from episcan.workflows.report.findings import Findings
from episcan.workflows.report.marks import MARKS, p_text
from episcan.workflows.report.network_plot import MOST_EDGES
from episcan.workflows.report.sentences import headline, methods

_FEWEST_ROWS, _MOST_ROWS = 10, 1_000
_NONE = "\u2013"
_BLANKS = {_NONE, " ", "\u00d7"}
_CLASSES = {"Verdict": " class=verdict", "Significance": " class=verdict", "Rule": " class=rule"}
_NUMBER = re.compile(r"[\d,.e+\- ()to]+|\u2013")


def _column_classes(header: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    """The attribute that aligns each column of a table."""
    numeric = (all(_NUMBER.fullmatch(row[at]) for row in rows) for at in range(len(header)))
    kinds = zip(header, numeric, strict=True)
    return [" class=number" if is_number else _CLASSES.get(name, "") for name, is_number in kinds]


def _inline(svg: bytes) -> Markup:
    # Every figure numbers its groups alike, and an ID may stand in a page only once.
    return Markup(re.sub(r'<g id="[\w.]+">', "<g>", svg[svg.index(b"<svg") :].decode()))


def _study(findings: Findings) -> dict[str, Any]:
    data, provenance = findings.data, findings.hits.provenance
    source = provenance if provenance and provenance.command else data.origin
    rows = [[noun.capitalize(), f"{size:,}"] for noun, size in data.trait.sizes().items()]
    rows.append(["SNPs", f"{data.n_snps:,}"])
    for things, dropped in (("Samples", source.dropped_samples), ("SNPs", source.dropped_snps)):
        lines = [[f"{things} dropped: {reason}", _number(count, ",")] for reason, count in dropped.items()]
        rows += lines or [[f"{things} dropped", "0"]]
    return {"study_rows": rows, "notes": source.notes, "has_chromosomes": any(data.snps.chromosomes)}


def _verdicts(findings: Findings) -> dict[str, Any]:
    counts, notes = findings.verdict_counts, []
    if cut := findings.hits.record.cut:
        notes.append(f"Counted here, but not among the rows of the results: {tally(cut)}.")
    if lacking := len(findings.hits) - len(findings.rows):
        notes.append(f"Rows not shown, because they were not tested or their SNPs are not in the data: {lacking:,}.")
    rows = [[name, f"{counts[name]:,}", mark.meaning] for name, mark in MARKS.items() if counts[name]]
    return {"verdict_rows": rows, "left_out": notes}


def _number(value: object, specification: str = ",") -> str:
    return format(value, specification) if isinstance(value, int | float) and math.isfinite(value) else _NONE


def _place(snps: Snps, snp: int) -> str:
    chromosome, position = snps.chromosomes[snp], snps.positions[snp]
    return f"{chromosome}:{position:,}" if position > 0 else chromosome


def _best_columns(findings: Findings, shown: list[int]) -> dict[str, list[str]]:
    rows, snps = findings.rows.take(shown), findings.data.snps
    effect, numbered = findings.model.effect, range(1, findings.hits.order + 1)

    def numbers(name: str, specification: str) -> list[str]:
        return [_number(value, specification) for value in findings.numbers(name)[shown].tolist()]

    def texts(*names: str) -> list[str]:
        cells = zip(*(rows[name].tolist() for name in names if name in rows.columns), strict=True)
        return [" \u00d7 ".join(str(cell or _NONE) for cell in row) for row in cells]

    intervals = zip(*(numbers(name, ".3g") for name in (effect.column, "ci_low", "ci_high")), strict=True)
    effects = [_NONE if value == _NONE else f"{value} ({low} to {high})" for value, low, high in intervals]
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
    columns["Place"] = [" \u00d7 ".join(place) for place in places] if any(snps.chromosomes) else []
    columns |= {"Rows": [f"{size:,}" for size in findings.clump_sizes[: len(shown)]], "lrt": numbers("lrt", ".1f")}
    columns |= {"Given the background": numbers("lrt_adjusted", ".1f"), "Inflation": numbers("inflation", ".2f")}
    columns |= {"p": list(map(p_text, rows["log10p"].tolist())), f"{effect.label.capitalize()} (95% CI)": effects}
    columns |= {"Counted alleles": texts(*(f"allele{k}" for k in numbered)), "Direction": texts("direction")}
    return columns | {"Verdict": texts("verdict"), "Explained by": texts("explained_by")}


def _best_rows(findings: Findings) -> dict[str, Any]:
    """The table of the clumps' best rows, or of a search's rules, without the columns that would be blank."""
    shown = findings.best_rows[: min(max(len(findings.passing), _FEWEST_ROWS), _MOST_ROWS)]
    every = _best_columns(findings, shown) if shown else {}
    columns = {name: cells for name, cells in every.items() if set("".join(cells)) - _BLANKS}
    return {"best_header": list(columns), "best_rows": list(zip(*columns.values(), strict=True))}


def _escaped(value: object) -> Markup:
    return value if isinstance(value, Markup) else Markup(html.escape(str(value)))


def page(findings: Findings, svgs: Mapping[str, bytes]) -> str:
    """The whole page, with the figures `svgs` by name. It has no script and loads nothing."""
    folder, hits = files(__package__), findings.hits
    environment = jinja2.Environment(
        autoescape=True, finalize=_escaped, keep_trailing_newline=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["number"] = _number
    template = environment.from_string(re.sub(r"\n +", "", (folder / "page.html.jinja").read_text("utf-8")))
    return template.render(
        _study(findings) | _verdicts(findings) | _best_rows(findings),
        findings=findings,
        headline=headline(findings),
        methods=methods(findings),
        commands=[(hits.record.scan or {}).get("command"), hits.provenance and hits.provenance.command],
        svgs={name: _inline(svg) for name, svg in svgs.items()},
        grid_names=[name for name in svgs if name.startswith("risk")],
        style=Markup((folder / "page.css").read_text("utf-8")),
        most_edges=MOST_EDGES,
        column_classes=_column_classes,
    )
