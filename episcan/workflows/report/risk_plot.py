"""The share of cases in each genotype cell of one to three SNPs."""

import math
from typing import Any

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from episcan.models.binary.effects import genotype_names
from episcan.models.binary.tables import count_tables
from episcan.workflows.figure_style import PALETTE
from episcan.workflows.report.findings import Findings
from episcan.workflows.report.marks import label, p_text

FULL_COLOUR_ODDS = 4

_COLOURS = LinearSegmentedColormap.from_list("risk", [PALETTE[5], "#f7f7f7", PALETTE[4]])
# In inches.
_CELL, _LEFT, _GAP, _ABOVE, _BELOW = 0.86, 0.72, 0.2, 0.86, 0.3


def _title(findings: Findings, row: int) -> str:
    verdict = findings.rows["verdict"][row]
    if not findings.is_search:
        return f"{verdict}, p = {p_text(findings.rows['log10p'][row])}"
    p_search = findings.rows["p_search"][row]
    return f"rule {row + 1}: {verdict}" + ("" if math.isnan(p_search) else f", p = {p_search:.2g}")


def draw_risk(findings: Findings, row: int) -> Figure:
    """The last SNP runs across, the one before it down, and a third SNP's genotypes are panels."""
    data, snps = findings.data, findings.sets[row]
    panels, depth = 3 if len(snps) == 3 else 1, 3 if len(snps) > 1 else 1
    counts = count_tables(data, np.array([snps])).reshape(panels, depth, 3, 2)
    names = [
        (label(data.snps.ids[snp], 28), [label(name, 9) for name in genotype_names(data.snps, snp)]) for snp in snps
    ]
    top = depth * _CELL + _BELOW
    width, height = _LEFT + panels * (3 * _CELL + _GAP), top + _ABOVE + 0.2 * (panels > 1)
    figure = Figure(figsize=(width, height))
    inches = figure.dpi_scale_trans

    def write(x: float, y: float, text: str, **style: Any) -> None:
        figure.text(x, y, text, transform=inches, ha="center", va="center", **style)

    # Half a sample of each class keeps a cell of one or two samples from taking full colour.
    overall = (counts[..., 1].sum() + 0.5) / (counts[..., 0].sum() + 0.5)
    odds = (counts[..., 1] + overall / (1 + overall)) / (counts[..., 0] + 1 / (1 + overall)) / overall
    squares = []
    for panel, down, across in np.ndindex(odds.shape):
        x, y = _LEFT + panel * (3 * _CELL + _GAP) + (across + 0.5) * _CELL, top - (down + 0.5) * _CELL
        squares.append(np.array([x, y]) + np.array([(-1, -1), (-1, 1), (1, 1), (1, -1)]) * _CELL / 2)
        controls, cases = counts[panel, down, across].tolist()
        if controls + cases:
            write(x, y + 0.11, f"{cases / (controls + cases):.0%}", size=13)
        tally = f"{cases:,} / {controls:,}" if controls + cases else "empty"
        write(x, y - 0.15 * bool(controls + cases), tally, size=min(8.5, 95 / len(tally)))
        if down == 0:
            write(x, top + 0.11, names[-1][1][across])
        if down == 0 and across == 1:
            write(x, top + 0.32, names[-1][0], weight="bold")
            if panels > 1:
                write(x, top + 0.54, f"{names[0][0]}: {names[0][1][panel]}")
        if panel == across == 0 and depth > 1:
            genotype = names[-2][1][down]
            write(_LEFT - 0.18, y, genotype, rotation=90 * (len(genotype) > 2))
    if depth > 1:
        write(0.22, top - 1.5 * _CELL, names[-2][0], weight="bold", rotation=90)
    shades = _COLOURS(0.5 + np.log(odds.ravel()) / (2 * math.log(FULL_COLOUR_ODDS)))
    figure.add_artist(PolyCollection(squares, facecolors=shades, edgecolors="white", linewidths=2, transform=inches))
    middle = (_LEFT + width - _GAP) / 2
    write(middle, height - 0.2, _title(findings, row), size=10)
    write(
        middle,
        _BELOW / 2,
        f"share of cases ({overall / (1 + overall):.0%} overall); cases / controls",
        size=7.5,
        color="#444444",
    )
    return figure
