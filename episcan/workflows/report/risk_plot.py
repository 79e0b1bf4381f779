"""The trait in each genotype cell of one to three SNPs."""

import math
from typing import Any

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from episcan.workflows.figure_style import PALETTE
from episcan.workflows.report.findings import Findings
from episcan.workflows.report.marks import label, p_text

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
    grid = findings.model.cell_grid(snps)
    names = [(label(data.snps.ids[snp], 28), [label(name, 9) for name in data.genotype_names(snp)]) for snp in snps]
    top = depth * _CELL + _BELOW
    width, height = _LEFT + panels * (3 * _CELL + _GAP), top + _ABOVE + 0.2 * (panels > 1)
    figure = Figure(figsize=(width, height))
    inches = figure.dpi_scale_trans

    def write(x: float, y: float, text: str, **style: Any) -> None:
        figure.text(x, y, text, transform=inches, ha="center", va="center", **style)

    squares = []
    for (panel, down, across), value, size in zip(np.ndindex(panels, depth, 3), grid.values, grid.sizes, strict=True):
        x, y = _LEFT + panel * (3 * _CELL + _GAP) + (across + 0.5) * _CELL, top - (down + 0.5) * _CELL
        squares.append(np.array([x, y]) + np.array([(-1, -1), (-1, 1), (1, 1), (1, -1)]) * _CELL / 2)
        if value:
            write(x, y + 0.11, value, size=13)
        write(x, y - 0.15 if value else y, size, size=min(8.5, 95 / len(size)))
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
    shades = _COLOURS(0.5 + grid.shades / 2)
    figure.add_artist(PolyCollection(squares, facecolors=shades, edgecolors="white", linewidths=2, transform=inches))
    middle = (_LEFT + width - _GAP) / 2
    write(middle, height - 0.2, _title(findings, row), size=10)
    write(middle, _BELOW / 2, grid.legend, size=7.5, color="#444444")
    return figure
