"""The forest plot of one row of a meta-analysis: each term in each cohort, and in all together."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from episcan.models.base import EffectScale
from episcan.stats import Z_95, Floats
from episcan.workflows.figure_style import PALETTE
from episcan.workflows.report.marks import label, p_text
from episcan.workflows.report.meta_findings import MetaFindings

_PANELS_ACROSS = 5
_WIDTH, _LABELS, _PANEL, _GAP = 11.4, 3.3, 1.42, 0.18
_LINE, _ABOVE, _BELOW, _TITLE = 0.24, 0.3, 0.35, 0.3
"""In inches, as the widths are."""
_ROUND_RATIOS = (1.01, 1.02, 1.05, 1.1, 1.2, 1.5, 2, 3, 5, 10, 20, 50, 100, 1000)


def _set_scale(axes: Axes, effect: EffectScale, estimates: Floats, errors: Floats) -> None:
    """An axis on the model's scale, centred on no effect, with ticks that are round on the effect's own."""
    reach = 1.08 * np.nanmax(np.append(np.abs(estimates) + Z_95 * np.abs(errors), 0)) or 1.0
    axes.set_xlim(-reach, reach)
    if effect.no_effect == 0:
        axes.xaxis.set_major_locator(MaxNLocator(3, symmetric=True))
        axes.xaxis.set_major_formatter("{x:.3g}")
        return
    ratio = max(
        (ratio for ratio in _ROUND_RATIOS if math.log(ratio) < 0.85 * reach), default=math.exp(min(reach, 1) / 2)
    )
    axes.set_xticks([-math.log(ratio), 0, math.log(ratio)], [f"{1 / ratio:.3g}", "1", f"{ratio:.4g}"])


def _draw_term(axes: Axes, estimates: Floats, errors: Floats) -> None:
    lines, reach, last = np.arange(len(estimates)), Z_95 * errors, len(estimates) - 1
    axes.axvline(0, color="black", linewidth=0.8)
    axes.hlines(lines[:-1], (estimates - reach)[:-1], (estimates + reach)[:-1], PALETTE[0])
    # A square's area shows the cohort's weight.
    weights = np.nan_to_num(errors[:-1] ** -2.0)
    axes.scatter(estimates[:-1], lines[:-1], 10 + 50 * weights / (weights.max() or 1), PALETTE[0], marker="s", zorder=3)
    corners = estimates[-1] + reach[-1] * np.array([-1, 0, 1, 0]), last + np.array([0, 0.33, 0, -0.33])
    axes.fill(*corners, color=PALETTE[1], zorder=3)
    for line in np.flatnonzero(np.isnan(estimates)).tolist():
        axes.text(0.25, line, "\u2013", transform=axes.get_yaxis_transform(), ha="center", va="center", color="#808080")


def draw_forest(findings: MetaFindings, row: int) -> Figure:
    """A panel for the additive term and one for each term of the joint test, with a line for each cohort."""
    forest, table = findings.forest(row), findings.hits.table
    titles, names = ["Additive", *findings.term_names(row)], [*findings.cohorts, "Together"]
    tall = _LINE * (len(names) + 0.4)
    band = _ABOVE + tall + _BELOW
    height = _TITLE + band * math.ceil(len(titles) / _PANELS_ACROSS) + _LINE
    figure = Figure(figsize=(_WIDTH, height))
    title = f"{row + 1}. {label(findings.name_of(row), 80)}: p = {p_text(table['log10p'][row])}"
    if not np.isnan(p := table["p_heterogeneity"][row]):
        title += f"; heterogeneity p = {p:.2g}"
    figure.text(0.003, 1 - 0.22 / height, title, fontweight="bold", fontsize=10)
    scale = f"{findings.effect.label.capitalize()}, with its 95% interval"
    figure.text((_LABELS + _WIDTH) / 2 / _WIDTH, 0.15 / height, scale, ha="center")
    for term, term_title in enumerate(titles):
        down, across = divmod(term, _PANELS_ACROSS)
        left, bottom = _LABELS + across * (_PANEL + _GAP), height - _TITLE - band * (down + 1) + _BELOW
        axes = figure.add_axes((left / _WIDTH, bottom / height, _PANEL / _WIDTH, tall / height))
        axes.set(ylim=(len(names) - 0.3, -0.7), yticks=[], title=label(term_title))
        axes.spines["left"].set_visible(False)
        _set_scale(axes, findings.effect, forest.estimates[:, term], forest.errors[:, term])
        _draw_term(axes, forest.estimates[:, term], forest.errors[:, term])
        if not across:
            _label_lines(axes, names, forest.sizes, forest.log10p)
    return figure


def _label_lines(axes: Axes, names: list[str], sizes: Floats, log10p: Floats) -> None:
    """Left of the first panel: each line's cohort, its samples, and the p of its joint test."""
    lines = [
        (label(name, 24), "absent" if np.isnan(size) else f"{size:,.0f}", "" if np.isnan(size) else p_text(p))
        for name, size, p in zip(names, sizes.tolist(), log10p.tolist(), strict=True)
    ]
    columns = (0.04 - _LABELS, "left"), (-0.95, "right"), (-0.2, "right")
    for line, cells in [(-1.25, ("Cohort", "n", "p")), *enumerate(lines)]:
        for cell, (inches, side) in zip(cells, columns, strict=True):
            axes.text(inches / _PANEL, line, cell, transform=axes.get_yaxis_transform(), ha=side, va="center")
