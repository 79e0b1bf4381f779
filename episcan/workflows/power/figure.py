"""Power curves."""

import math
from collections import Counter, defaultdict
from typing import TYPE_CHECKING, Any

import numpy as np

from episcan.data.table import Table
from episcan.io.files import FilePath, whole_file
from episcan.simulate.design import StudyDesign
from episcan.stats import Floats
from episcan.workflows.figure_style import PALETTE, figure_bytes, figure_format, figure_style
from episcan.workflows.power.api import PowerResult

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_AXIS_LABELS = {
    "cases": "Cases",
    "controls": "Controls",
    "samples": "Samples",
    "h2": "Heritability",
    "maf": "MAF of the causal SNPs",
}
_MARKERS = "osD^vP*X"
_APART, _NEAREST_TICKS = 0.018, 0.12
# For each curve: the prefix of its interval's columns, its name and its style.
_CURVES: dict[str, tuple[str, str, dict[str, Any]]] = {
    "power": ("", "ranked first", {"ls": "-", "markersize": 3.5}),
    "power_significant": ("significant_", "past the threshold", {"ls": "--", "markersize": 6.5, "fillstyle": "none"}),
    "false_positives": ("false_", "false positive", {"ls": ":", "markersize": 3.5}),
}


def _axis(table: Table, designs: list[StudyDesign]) -> str:
    """The setting, among the table's columns, that takes most values within a model."""

    def most_values(name: str) -> int:
        return max(Counter(model for model, _ in {(each.model, getattr(each, name)) for each in designs}).values())

    return max((name for name in _AXIS_LABELS if name in table.columns), key=most_values)


def _title(design: StudyDesign, axis: str) -> str:
    parts = [design.model]
    if axis != "h2" and design.h2 is not None:
        parts.append(f"h² {design.h2:g}")
    if axis != "maf" and design.maf is not None:
        parts.append(f"MAF {design.maf:g}")
    if axis not in ("cases", "controls", "samples"):
        parts.append(
            f"{design.samples:,} samples" if design.is_quantitative else f"{design.cases:,} + {design.controls:,}"
        )
    return ", ".join(parts)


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


def _draw_method(axes: "Axes", rows: Table, x: Any, number: int) -> list[str]:
    """Draw one method's curves with their intervals, and name them."""
    colour, marker = PALETTE[number % len(PALETTE)], _MARKERS[number % len(_MARKERS)]
    curves = ["false_positives"] if np.isnan(rows["power"]).all() else ["power", "power_significant"]
    curves = [curve for curve in curves if not np.isnan(rows[curve]).all()]
    for curve in curves:
        prefix, _, style = _CURVES[curve]
        low, high = rows[f"{prefix}ci_low"], rows[f"{prefix}ci_high"]
        axes.vlines(x, low, high, color=colour, linewidth=0.8, alpha=0.6)
        axes.plot(x, rows[curve], color=colour, marker=marker, linewidth=1.3, **style)
    return curves


def _draw(table: Table, designs: list[StudyDesign]) -> "Figure":
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

    axis, methods = _axis(table, designs), list(dict.fromkeys(table["method"]))
    panels = defaultdict(list)
    for at, design in enumerate(designs):
        panels[_title(design, axis)].append(at)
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
            drawn.update(_draw_method(axes, panel.take(own), x, number))
        quantity = "Share of replicates" if np.isnan(panel["power"]).all() else "Power"
        axes.set(title=title, xlabel=_AXIS_LABELS[axis], ylabel=quantity, ylim=(-0.03, 1.03))
        axes.grid(axis="y", color="0.9")
        axes.set_axisbelow(True)
    keys = [
        Line2D([], [], color=PALETTE[k % len(PALETTE)], marker=_MARKERS[k % len(_MARKERS)], markersize=4, label=name)
        for k, name in enumerate(methods)
    ]
    styles = [(name, style) for curve, (_, name, style) in _CURVES.items() if curve in drawn]
    keys += [Line2D([], [], color="0.3", marker="o", label=name, **style) for name, style in styles]
    keys.append(Line2D([], [], color="0.3", ls="", marker="|", markersize=9, label="95% interval"))
    figure.legend(handles=keys, loc="outside right center", handlelength=3)
    return figure


def plot_power(result: PowerResult, path: FilePath) -> None:
    """Draw a power study, as .svg, .pdf or .png: a panel for each setting and a curve for each method."""
    with figure_style(), whole_file(path) as file:
        file.write(figure_bytes(_draw(result.table, result.designs), figure_format(path)))
