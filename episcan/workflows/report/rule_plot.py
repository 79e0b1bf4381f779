"""The odds ratios of a search's rules."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from episcan.workflows.report.findings import Findings
from episcan.workflows.report.marks import MARKS, legend_entries, scatter

MOST_RULES = 25


def draw_rules(findings: Findings) -> Figure:
    """A forest plot of the best rules, numbered as in the page's table."""
    odds, low, high = (findings.numbers(name)[:MOST_RULES] for name in ("odds_ratio", "ci_low", "ci_high"))
    odds, low, high = (np.where((values > 0) & np.isfinite(values), values, np.nan) for values in (odds, low, high))
    numbers, verdicts = np.arange(1.0, len(odds) + 1), findings.rows["verdict"][:MOST_RULES]
    smallest, largest = np.nanmin([1, *odds, *low]) / 1.3, np.nanmax([1, *odds, *high]) * 1.3
    figure = Figure(figsize=(6.4, 6.4))
    axes = figure.add_axes(
        (0.12, 0.08, 0.84, 0.84), xscale="log", xlim=(smallest, largest), ylim=(len(odds) + 0.7, 0.3)
    )
    axes.set(xlabel="Odds ratio of being a case where the rule holds, with its 95% interval", ylabel="Rule")
    axes.set_yticks(numbers, [f"{number:.0f}" for number in numbers])
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if largest / smallest < 2000 else (1,)))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter("{x:g}")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.hlines(numbers, low, high, [MARKS[verdict].colour for verdict in verdicts])
    scatter(axes, odds, numbers, verdicts, size=9)
    figure.legend(handles=legend_entries(set(verdicts)), loc="upper center", ncols=3, handletextpad=0)
    return figure
