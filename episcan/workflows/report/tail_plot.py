"""The test in a fixed sample of unlinked sets, against what chance alone would give."""

import numpy as np
from matplotlib.figure import Figure

from episcan.wording import counted
from episcan.workflows.report.findings import Findings

_BAND = "#dcdcdc"


def draw_tail(findings: Findings) -> Figure:
    """A quantile plot. Its sets were chosen without looking at the trait, so a calibrated test follows the line."""
    from scipy.special import betaincinv

    sample = findings.calibration
    ranks, observed, size = np.array(sample["ranks"]), np.array(sample["log10p"]), sample["sets"]
    expected = -np.log10(ranks / (size + 1))
    high, low = (-np.log10(betaincinv(ranks, size + 1 - ranks, level)) for level in (0.025, 0.975))
    figure = Figure(figsize=(6.4, 6.4))
    axes = figure.add_axes((0.12, 0.08, 0.84, 0.84), xlabel="Expected \u2212log10 p", ylabel="Observed \u2212log10 p")
    axes.fill_between(expected, low, high, color=_BAND, linewidth=0, label="95% range of chance")
    axes.plot(expected, expected, color="black", linewidth=0.8, label="chance")
    label = f"{counted(size, f'sampled {findings.unit}')}, \u03bb = {sample['lambda']:.2f}"
    axes.plot(expected, observed, "o", color="#333333", markersize=3.5, label=label)
    axes.set(xlim=(0, None), ylim=(0, None))
    figure.legend(loc="upper center", ncols=3)
    return figure
