"""Power curves."""

import math
import textwrap
from collections import Counter, defaultdict
from typing import TYPE_CHECKING, Any

import numpy as np

from episcan.data.table import Table
from episcan.io.files import FilePath, whole_file
from episcan.simulate.design import StudyDesign
from episcan.stats import Floats
from episcan.workflows.figure_style import PALETTE, figure_bytes, figure_format, figure_style
from episcan.workflows.power.grid import setting_of
from episcan.workflows.power.result import PowerResult

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_AXIS_LABELS = {
    "cases": "Cases",
    "controls": "Controls",
    "samples": "Samples",
    "h2": "Heritability",
    "maf": "MAF of the causal SNPs",
    "odds_ratio": "Odds ratio",
    "tag_r2": "r² with the causal SNPs",
    "target_power": "Power",
}
_SIZES = ("cases", "controls", "samples")
_MARKERS = "osD^vP*X"
_TITLE_WIDTH = 42
_APART, _NEAREST_TICKS = 0.018, 0.12
# For each curve: the prefix of its interval's columns if it has one, its name and its style.
_CURVES: dict[str, tuple[str | None, str, dict[str, Any]]] = {
    "power": ("", "ranked first", {"ls": "-", "markersize": 3.5}),
    "power_significant": ("significant_", "past the threshold", {"ls": "--", "markersize": 6.5, "fillstyle": "none"}),
    "power_expected": (None, "expected", {"ls": "-.", "marker": ""}),
    "false_positives": ("false_", "false positive", {"ls": ":", "markersize": 3.5}),
}


def _axis(result: PowerResult) -> str:
    """The setting, among the table's columns, that takes most values within a model."""
    table = result.table

    def most_values(name: str) -> int:
        values = table[name] if name == "target_power" else [getattr(design, name) for design in result.designs]
        distinct = {pair for pair in zip(table["model"], values, strict=True) if pair[1] is not None}
        return max(Counter(model for model, _ in distinct).values(), default=0)

    unset = _SIZES if result.has_targets else ("target_power",)
    return max((name for name in _AXIS_LABELS if name in table.columns and name not in unset), key=most_values)


def _title(design: StudyDesign, target: float, axis: str) -> str:
    parts = [setting_of(design, without=axis)]
    if not math.isnan(target):
        controls, cases = design.sizes()
        if (ratio := float(f"{controls / cases:.2g}")) != 1:
            parts.append(f"{ratio:g} controls a case")
        if axis != "target_power":
            parts.append(f"{100 * target:g}% power")
    elif axis not in _SIZES:
        parts.append(
            f"{design.samples:,} samples" if design.is_quantitative else f"{design.cases:,} + {design.controls:,}"
        )
    return textwrap.fill(", ".join(parts), _TITLE_WIDTH)


def _scale(axes: "Axes", values: Floats) -> Floats:
    """Label the x axis, and give each value its place from 0 to 1: by its logarithm if the range is wide."""
    spread = np.log(values) if 0 < 8 * values.min() <= values.max() else values
    places = (spread - spread.min()) / (np.ptp(spread) or 1)
    ticks: dict[float, str] = {}
    for place, value in sorted(zip(places.tolist(), values.tolist(), strict=True)):
        if place >= max(ticks, default=-1) + _NEAREST_TICKS:
            ticks[place] = f"{value:,.10g}"
    axes.set_xticks(list(ticks), list(ticks.values()))
    axes.set_xlim((-0.08, 1.08) if np.ptp(places) else (-0.6, 0.6))
    return places


def _draw_method(axes: "Axes", rows: Table, x: Any, number: int, size: str | None) -> list[str]:
    """Draw one method's column `size`, or else its powers with their intervals, and name the curves."""
    own: dict[str, Any] = {"color": PALETTE[number % len(PALETTE)], "marker": _MARKERS[number % len(_MARKERS)]}
    if size:
        axes.plot(x, rows[size], linewidth=1.3, markersize=3.5, **own)
        return []
    curves = [curve for curve in _CURVES if not np.isnan(rows[curve]).all()]
    curves = [curve for curve in curves if curve != "false_positives"] or curves
    for curve in curves:
        prefix, _, style = _CURVES[curve]
        if prefix is not None:
            low, high = rows[f"{prefix}ci_low"], rows[f"{prefix}ci_high"]
            axes.vlines(x, low, high, color=own["color"], linewidth=0.8, alpha=0.6)
        axes.plot(x, rows[curve], linewidth=1.3, **(own | style))
    return curves


def _draw(result: PowerResult) -> "Figure":
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

    table, axis, methods = result.table, _axis(result), list(dict.fromkeys(result.table["method"]))
    size = next(name for name in _SIZES if name in table.columns) if result.has_targets else None
    panels = defaultdict(list)
    for at, design in enumerate(result.designs):
        panels[_title(design, table["target_power"][at], axis)].append(at)
    columns = min(len(panels), max(3, math.ceil(math.sqrt(len(panels)))) - (len(panels) == 4))
    n_rows = math.ceil(len(panels) / columns)
    figure = Figure(figsize=(3.1 * columns + 1.8, 2.7 * n_rows + 0.3), layout="constrained")
    drawn: set[str] = set()
    for place, (title, members) in enumerate(panels.items()):
        axes, panel = figure.add_subplot(n_rows, columns, place + 1), table.take(members)
        values = np.nan_to_num(panel[axis])
        places = _scale(axes, values)
        for number, method in enumerate(methods):
            own = np.flatnonzero(panel["method"] == method)
            own = own[np.argsort(values[own], kind="stable")]
            # Methods stand a little apart, so that equal results do not hide each other.
            x = places[own] + (number - (len(methods) - 1) / 2) * (_APART if np.ptp(places) else 1 / len(methods))
            drawn.update(_draw_method(axes, panel.take(own), x, number, size))
        axes.set(title=title, xlabel=_AXIS_LABELS[axis])
        if size:
            axes.set(ylabel=f"{_AXIS_LABELS[size]} needed", ylim=(0, 1.08 * np.nanmax([1, *panel[size]])))
            axes.yaxis.set_major_formatter("{x:,.0f}")
        else:
            plants = any(result.designs[at].plants for at in members)
            axes.set(ylabel="Power" if plants else "Share of replicates", ylim=(-0.03, 1.03))
        axes.grid(axis="y", color="0.9")
        axes.set_axisbelow(True)
    keys = [
        Line2D([], [], color=PALETTE[k % len(PALETTE)], marker=_MARKERS[k % len(_MARKERS)], markersize=4, label=name)
        for k, name in enumerate(methods)
    ]
    styles: Any = [(name, {"marker": "o"} | style) for curve, (_, name, style) in _CURVES.items() if curve in drawn]
    keys += [Line2D([], [], color="0.3", label=name, **style) for name, style in styles]
    if not size:
        keys.append(Line2D([], [], color="0.3", ls="", marker="|", markersize=9, label="95% interval"))
    figure.legend(handles=keys, loc="outside right center", handlelength=3)
    return figure


def plot_power(result: PowerResult, path: FilePath) -> None:
    """Draw a power study, as .svg, .pdf or .png: a panel for each setting and a curve for each method."""
    with figure_style(), whole_file(path) as file:
        file.write(figure_bytes(_draw(result), figure_format(path)))
