"""How verdicts, names and p values look, in every figure and on the page."""

import math
from collections.abc import Container
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from episcan.inference.conclusions import MEANINGS
from episcan.inference.verdicts import Verdict
from episcan.stats import Floats
from episcan.workflows.figure_style import PALETTE
from episcan.workflows.report.findings import SIGNIFICANT, UNTESTED

_GREY = "#808080"

_GRIDS = (260, 130, 90)
"""One point is drawn in each square of such a grid: the finest that leaves few enough."""
_MOST_POINTS = 9_000


class Mark(NamedTuple):
    colour: str
    shape: str
    size: float
    meaning: str


# Shapes differ as well as colours, for print and for colour-blind readers. Earlier marks are drawn on top.
MARKS = {
    "interaction": Mark(PALETTE[1], "o", 6.5, MEANINGS[Verdict.INTERACTION]),
    SIGNIFICANT: Mark(PALETTE[1], "o", 6.5, "beats what the same search finds in shuffled data"),
    "associated": Mark(PALETTE[2], "D", 4, MEANINGS[Verdict.ASSOCIATED]),
    "scale": Mark(PALETTE[3], "P", 4.5, MEANINGS[Verdict.SCALE]),
    "inflated": Mark(PALETTE[5], "X", 4.5, MEANINGS[Verdict.INFLATED]),
    "linked": Mark(PALETTE[6], "v", 4.5, MEANINGS[Verdict.LINKED]),
    "phantom": Mark(PALETTE[0], "^", 3.2, MEANINGS[Verdict.PHANTOM]),
    "main-effects": Mark(PALETTE[4], "s", 2.8, MEANINGS[Verdict.MAIN_EFFECTS]),
    "not-significant": Mark(_GREY, ".", 4, MEANINGS[Verdict.NOT_SIGNIFICANT]),
    UNTESTED: Mark(_GREY, "x", 4, "comes from a search that ran without permutations"),
}


def _style(verdict: str, size: float = 0) -> dict[str, Any]:
    mark = MARKS[verdict]
    return {
        "color": mark.colour,
        "marker": mark.shape,
        "markersize": size or mark.size,
        "markeredgewidth": mark.shape == "x",
    }


def scatter(axes: Axes, x: Floats, y: Floats, verdicts: NDArray[Any], size: float = 0) -> None:
    """Draw points by verdict on axes whose limits are set."""
    (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    across, up = (x - left) / (right - left), (y - bottom) / (top - bottom)
    for verdict in reversed(MARKS):
        rows = np.flatnonzero((verdicts == verdict) & np.isfinite(across + up))
        for grid in _GRIDS:
            places = np.round(across[rows] * grid) * 2 * grid + np.round(up[rows] * grid)
            rows = rows[np.unique(places, return_index=True)[1]]
            if len(rows) <= _MOST_POINTS:
                break
        if len(rows):
            axes.plot(x[rows], y[rows], linestyle="", clip_on=False, zorder=3, **_style(verdict, size))


def legend_entries(verdicts: Container[str]) -> list[Line2D]:
    return [
        Line2D([], [], linestyle="", label=verdict, **_style(verdict, 6.5)) for verdict in MARKS if verdict in verdicts
    ]


def label(name: str, longest: int = 22) -> str:
    """A name as a figure can show it: short, and without the control characters that SVG forbids."""
    shown = "".join(character if character.isprintable() else "\ufffd" for character in name)
    return shown if len(shown) <= longest else f"{shown[: longest // 2]}\u2026{shown[1 - longest // 2 :]}"


def p_text(log10p: float) -> str:
    """A p value to two digits, however small."""
    if not math.isfinite(log10p):
        return "NA"
    if log10p < 3:
        return f"{10 ** -max(log10p, 0):.2g}"
    power = math.ceil(log10p)
    digits, _, carry = f"{10 ** (power - log10p):.1e}".partition("e")
    return f"{digits}e-{power - int(carry)}"
