"""Fills the templates of the reports, which escape every piece of text."""

import html
import math
import re
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup

FEWEST_ROWS, MOST_ROWS = 10, 1_000
NONE = "\u2013"
_BLANKS = {NONE, " ", "\u00a0", "\u00d7"}
_CLASSES = {"Verdict": " class=verdict", "Significance": " class=verdict", "Rule": " class=rule", "SNPs": " class=snps"}
_NUMBER = re.compile(r"[\d,.e+\- ()to]+|\u2013")


def _column_classes(header: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    """The attribute that aligns each column of a table."""
    numeric = (all(_NUMBER.fullmatch(row[at]) for row in rows) for at in range(len(header)))
    kinds = zip(header, numeric, strict=True)
    return [" class=number" if is_number else _CLASSES.get(name, "") for name, is_number in kinds]


def _inline(svg: bytes) -> Markup:
    # Every figure numbers its groups alike, and an ID may stand in a page only once.
    return Markup(re.sub(r'<g id="[\w.]+">', "<g>", svg[svg.index(b"<svg") :].decode()))


def number_text(value: object, specification: str = ",") -> str:
    return format(value, specification) if isinstance(value, int | float) and math.isfinite(value) else NONE


def _escaped(value: object) -> Markup:
    return value if isinstance(value, Markup) else Markup(html.escape(str(value)))


def best_table(columns: Mapping[str, list[str]]) -> dict[str, Any]:
    """The header and the rows of a page's main table, without the columns that would be blank."""
    filled = {name: cells for name, cells in columns.items() if set("".join(cells)) - _BLANKS}
    return {"best_header": list(filled), "best_rows": list(zip(*filled.values(), strict=True))}


def interval_texts(*estimates_and_limits: list[str]) -> list[str]:
    intervals = zip(*estimates_and_limits, strict=True)
    return [NONE if value == NONE else f"{value} ({low} to {high})" for value, low, high in intervals]


def _read(name: str) -> str:
    return (files(__package__) / name).read_text("utf-8")


def render(template: str, svgs: Mapping[str, bytes], content: Mapping[str, Any]) -> str:
    """A whole page, with the figures `svgs` by name. It has no script and loads nothing."""
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: re.sub(r"\n +", "", _read(name))),
        autoescape=True,
        finalize=_escaped,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["number"] = number_text
    return environment.get_template(template).render(
        content,
        svgs={name: _inline(svg) for name, svg in svgs.items()},
        style=Markup(_read("page.css")),
        column_classes=_column_classes,
    )
