"""The report as HTML. It has no script and loads nothing; every piece of text goes through `escape`."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from html import escape

from episcan.data.dataset import Snps
from episcan.workflows.report.findings import Findings
from episcan.workflows.report.marks import MARKS, p_text
from episcan.workflows.report.network_plot import MOST_EDGES
from episcan.workflows.report.risk_plot import FULL_COLOUR_ODDS
from episcan.workflows.report.sentences import headline, methods

_ROWS_OPEN, _ROWS_OF_NOTHING, _MOST_ROWS, _PLOTS_OPEN = 20, 10, 1_000, 6

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c1c1c; background: #fff; max-width: 74rem; margin: 2rem auto;
  padding: 0 1.2rem; overflow-wrap: break-word; }
h1 { font-size: 1rem; font-weight: 400; color: #555; margin: 0; }
h2 { font-size: 1.15rem; margin: 2.2rem 0 .6rem; border-bottom: 1px solid #ddd; }
#result { font-size: 1.5rem; line-height: 1.3; margin: .3rem 0; }
.two, .many { display: flex; flex-wrap: wrap; gap: 1rem 2.5rem; align-items: flex-start; }
.two > * { flex: 1 1 26rem; min-width: 0; max-width: 38rem; }
.many figure { max-width: 100%; }
figure { margin: 0; break-inside: avoid; }
svg { max-width: 100%; height: auto; }
figcaption, .note { color: #555; font-size: .9rem; }
.table { overflow-x: auto; }
table { border-collapse: collapse; font-size: .9rem; font-variant-numeric: tabular-nums; }
th, td { text-align: left; padding: .2rem 1.2rem .2rem 0; border-bottom: 1px solid #eee; vertical-align: top; }
.number { text-align: right; white-space: nowrap; }
td.verdict { white-space: nowrap; }
summary { cursor: pointer; margin: .6rem 0; color: #00598c; }
code { font-size: .85rem; }
"""
_NONE = "\u2013"
_BLANKS = {_NONE, " ", "\u00d7"}
_NUMBER = re.compile(r"[\d,.e+\- ()to]+|\u2013")


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    def kind(at: int) -> str:
        numeric = all(_NUMBER.fullmatch(row[at]) for row in rows)
        return " class=number" if numeric else " class=verdict" if header[at] == "Verdict" else ""

    kinds = list(map(kind, range(len(header))))
    lines = (
        "".join(f"<{tag}{style}>{escape(cell)}</{tag}>" for cell, style in zip(row, kinds, strict=True))
        for tag, row in (("th", header), *(("td", row) for row in rows))
    )
    return f"<div class=table><table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table></div>"


def _note(text: str) -> str:
    return f"<p class=note>{escape(text)}</p>"


def _folded(count: int, content: str) -> str:
    return f"<details><summary>{count:,} more</summary>{content}</details>" if count > 0 else ""


def _figure(name: str, svg: bytes, caption: str = "") -> str:
    # Every figure numbers its groups alike, and an ID may stand in a page only once.
    inline = re.sub(r'<g id="[\w.]+">', "<g>", svg[svg.index(b"<svg") :].decode())
    return f"<figure id={name}>{inline}{f'<figcaption>{escape(caption)}</figcaption>' * bool(caption)}</figure>"


def _study(findings: Findings) -> str:
    data, record = findings.data, findings.results.record
    source = record if record and record.command else data.origin
    rows = [["Cases", f"{data.n_cases:,}"], ["Controls", f"{data.n_controls:,}"], ["SNPs", f"{data.n_snps:,}"]]
    for things, dropped in (("Samples", source.dropped_samples), ("SNPs", source.dropped_snps)):
        lines = [[f"{things} dropped: {reason}", _number(count, ",")] for reason, count in dropped.items()]
        rows += lines or [[f"{things} dropped", "0"]]
    table = _table(("In the analysis", "Number"), rows)
    return f"<h2>Data and filters</h2>{table}{_note(' '.join(map(str, source.notes)))}"


def _verdicts(findings: Findings) -> str:
    counts, notes = findings.verdict_counts, []
    rows = [[name, f"{counts[name]:,}", mark.meaning] for name, mark in MARKS.items() if counts[name]]
    if cut := findings.results.detail("cut", {}):
        notes.append(f"Judged but cut from the results: {', '.join(f'{count} {name}' for name, count in cut.items())}.")
    if lacking := len(findings.results) - len(findings.rows):
        notes.append(f"Rows not shown, because they were not tested or their SNPs are not in the data: {lacking:,}.")
    table = _table(("Verdict", "Rows", "Meaning"), rows) if rows else _note("The results have no rows.")
    return f"<h2>Verdicts</h2>{table}{_note(' '.join(notes))}"


def _number(value: object, specification: str) -> str:
    return format(value, specification) if isinstance(value, int | float) and math.isfinite(value) else _NONE


def _place(snps: Snps, snp: int) -> str:
    return snps.chromosomes[snp] + f":{snps.positions[snp]:,}" * bool(snps.positions[snp] > 0)


def _lead_columns(findings: Findings, leads: list[int]) -> dict[str, list[str]]:
    rows, snps = findings.rows.take(leads), findings.data.snps

    def numbers(name: str, specification: str) -> list[str]:
        return [_number(value, specification) for value in findings.numbers(name)[leads].tolist()]

    def texts(*names: str) -> list[str]:
        cells = zip(*(rows[name].tolist() for name in names if name in rows.columns), strict=True)
        return [" \u00d7 ".join(str(cell or _NONE) for cell in row) for row in cells]

    intervals = zip(*(numbers(name, ".3g") for name in ("odds_ratio", "ci_low", "ci_high")), strict=True)
    odds = [_NONE if ratio == _NONE else f"{ratio} ({low} to {high})" for ratio, low, high in intervals]
    columns = {"#": [str(number + 1) for number in range(len(leads))]}
    if findings.is_search:
        columns |= {"Rule": texts("rule"), "Cases": numbers("cases", ",.0f"), "Controls": numbers("controls", ",.0f")}
        columns |= {"Odds ratio (95% CI)": odds, "Held-out accuracy": numbers("cv_accuracy", ".3f")}
        return columns | {"p of the search": numbers("p_search", ".2g"), "Verdict": texts("verdict")}
    places = [[_place(snps, snp) for snp in findings.sets[row]] for row in leads]
    columns |= {"SNPs": list(map(findings.name_of, leads)), "Genes": texts("gene1", "gene2", "gene3")}
    columns["Place"] = [" \u00d7 ".join(place) for place in places] if any(snps.chromosomes) else []
    columns |= {"Rows": [f"{size:,}" for size in findings.clump_sizes[: len(leads)]], "lrt": numbers("lrt", ".1f")}
    columns |= {"p": list(map(p_text, rows["log10p"].tolist())), "Odds ratio (95% CI)": odds}
    columns |= {"Counted alleles": texts("allele1", "allele2", "allele3"), "Direction": texts("direction")}
    return columns | {"Verdict": texts("verdict"), "Explained by": texts("explained_by")}


def _leads(findings: Findings) -> str:
    leads = findings.leads[: min(max(len(findings.passing_leads), _ROWS_OF_NOTHING), _MOST_ROWS)]
    if not leads:
        return ""
    columns = {name: cells for name, cells in _lead_columns(findings, leads).items() if set("".join(cells)) - _BLANKS}
    header, rows = list(columns), list(zip(*columns.values(), strict=True))
    title = "Rules" if findings.is_search else f"Lead {findings.unit}"
    shown = f"The best {len(leads):,} of {len(findings.leads):,}. " * (len(leads) < len(findings.leads))
    meaning = "Each stands for a clump: the rows whose SNPs are in LD with its own, or the phantoms of one SNP."
    return (
        f"<h2>{title}</h2>{_note(shown + meaning * (not findings.is_search))}{_table(header, rows[:_ROWS_OPEN])}"
        + _folded(len(rows) - _ROWS_OPEN, _table(header, rows[_ROWS_OPEN:]))
    )


def _overview(findings: Findings, svgs: Mapping[str, bytes]) -> Iterable[str]:
    nothing = "Nothing passes the threshold; these come nearest. " * (not findings.passing_leads)
    captions = {
        "map": "Where the hits lie."
        + " Each two SNPs of a row appear on both sides of the diagonal." * (findings.results.order != 1),
        "tail": f"The listed {findings.unit} against the best of {findings.n_tests:,} tests of no effect. "
        "LD makes runs of equal values. Rare genotypes, or a list that skips some of the best, put points below "
        "the line.",
        "rules": "The search chose these rules from the same data, so their intervals flatter them: judge by its p.",
        "network": f"{nothing}The strongest links, up to {MOST_EDGES}. SNPs in LD share a node, named after the best "
        f"of them{', with its chromosome in brackets' * any(findings.data.snps.chromosomes)}.",
    }
    return (_figure(name, svgs[name], caption) for name, caption in captions.items() if name in svgs)


def _risks(findings: Findings, svgs: Mapping[str, bytes]) -> str:
    plots = [_figure(name, svg) for name, svg in svgs.items() if name.startswith("risk")]
    if not plots:
        return ""
    some = f" Shown for {len(plots):,} of {len(findings.featured):,}." * (len(plots) < len(findings.featured))
    note = _note(
        "Orange cells hold more cases than the whole study and blue cells fewer, with full colour at "
        f"{FULL_COLOUR_ODDS} times the odds. The counts are not adjusted for anything.{some}"
    )
    first, rest = (f"<div class=many>{''.join(part)}</div>" for part in (plots[:_PLOTS_OPEN], plots[_PLOTS_OPEN:]))
    return f"<h2>Risk by genotype</h2>{note}{first}{_folded(len(plots) - _PLOTS_OPEN, rest)}"


def page(findings: Findings, svgs: Mapping[str, bytes]) -> str:
    """The whole page, with the figures `svgs` by name."""
    results, title = findings.results, escape(f"episcan report: {findings.results.name}")
    commands = [results.detail("scan", {}).get("command"), results.record.command if results.record else ""]
    overview = "".join(_overview(findings, svgs))
    parts = [
        "<!DOCTYPE html>\n<html lang=en><head><meta charset=utf-8>",
        "<meta name=viewport content='width=device-width, initial-scale=1'>",
        "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src 'unsafe-inline'\">",
        f"<title>{title}</title><style>{_STYLE}</style></head><body>",
        f"<h1>{title}</h1><p id=result>{escape(headline(findings))}</p>",
        f"<div class=two><section>{_study(findings)}</section><section>{_verdicts(findings)}</section></div>",
        f"<section id=leads>{_leads(findings)}</section><section>{_risks(findings, svgs)}</section>",
        f"<section><h2>Overview</h2><div class=two>{overview}</div></section>" * bool(overview),
        f"<section id=methods><h2>Methods</h2><p>{escape(methods(findings))}</p>",
        *(f"<p><code>{escape(str(command))}</code></p>" for command in commands if command),
        "</section></body></html>\n",
    ]
    return "\n".join(parts)
