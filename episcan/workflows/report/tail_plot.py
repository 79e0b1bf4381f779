"""The top statistics against what chance alone would give."""

import math

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from episcan.inference.thresholds import full_df
from episcan.models.statistics import JOINT_TEST, STATISTICS
from episcan.stats import chi2_log10p
from episcan.workflows.report.findings import Findings
from episcan.workflows.report.marks import legend_entries, scatter

_BAND = "#dcdcdc"
_LINEAR_UP_TO = 4
"""Past so many times the null's own range, the axis turns logarithmic, or the null would be a sliver."""


def _observed(findings: Findings) -> tuple[np.ndarray, str]:
    order = findings.hits.order
    if not STATISTICS[findings.hits.record.statistic].tests_interaction and "joint_g" in findings.rows.columns:
        return chi2_log10p(np.nan_to_num(findings.rows["joint_g"]), full_df(JOINT_TEST, order)), "joint association"
    return findings.rows["log10p"], "association" if order == 1 else "interaction"


def draw_tail(findings: Findings) -> Figure:
    """A quantile plot of the listed rows, taken as the best of all the tests."""
    from scipy.special import betaincinv

    observed, tested = _observed(findings)
    tests, ranked = max(findings.n_tests, len(observed)), np.argsort(-observed, kind="stable")
    expected = -np.log10(np.arange(1, len(ranked) + 1) / (tests + 1))
    ranks = np.unique(np.geomspace(1, min(tests, max(len(ranked), 10)), 60).round())
    centre = -np.log10(ranks / (tests + 1))
    high, low = (-np.log10(betaincinv(ranks, float(tests) + 1 - ranks, level)) for level in (0.025, 0.975))
    bonferroni = math.log10(tests) - math.log10(findings.hits.record.alpha)

    figure = Figure(figsize=(6.4, 6.4))
    axes = figure.add_axes((0.12, 0.08, 0.84, 0.8), xlabel="Expected \u2212log10 p")
    null_top, highest = max(high[0], bonferroni), observed.max(initial=0)
    axes.set(xlim=(max(centre[-1] - 0.1, 0), centre[0] + 0.1), ylim=(0, 1.08 * max(null_top, highest)))
    axes.set_ylabel(f"Observed \u2212log10 p of {tested}")
    scatter(axes, expected, observed[ranked], findings.rows["verdict"][ranked])
    if highest > _LINEAR_UP_TO * null_top:
        ticks = [0, *(step * 10**power for power in range(7) for step in (1, 2, 5))]
        axes.set_yscale("symlog", linthresh=10, linscale=0.8)
        shown = [tick for tick in ticks if tick <= 1.08 * highest and tick not in (1, 2)]
        axes.set_yticks(shown, [f"{tick:,}" for tick in shown])
        axes.set_ylabel(f"{axes.get_ylabel()} (logarithmic above 10)")
    axes.fill_between(centre, low, high, color=_BAND, linewidth=0)
    (null,) = axes.plot(centre, centre, color="black", linewidth=0.8, label="chance", zorder=4)
    line = axes.axhline(
        bonferroni, color="black", linewidth=0.8, linestyle="--", label="Bonferroni threshold", zorder=4
    )
    guides: list[Line2D | Patch] = [null, Patch(color=_BAND, label="95% range of chance"), line]
    entries = legend_entries(findings.verdict_counts)
    figure.legend(handles=entries, loc="upper center", ncols=6, handletextpad=0, columnspacing=0.8)
    figure.legend(handles=guides, loc="upper center", bbox_to_anchor=(0.5, 0.955), ncols=3)
    return figure
