"""The trait in each genotype cell of one to four SNPs."""

import math
from typing import Any

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from episcan.workflows.figure_style import PALETTE
from episcan.workflows.report.findings import Findings
from episcan.workflows.report.marks import label, p_text
from episcan.workflows.report.rule_cells import cells_of_rule, grid_snps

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
    """The last SNP runs across, the one before it down, a third gives panels across, and a fourth rows of panels.

    An exposure's groups run down.
    """
    data, snps = findings.data, grid_snps(findings, row)
    bands, panels, depth = (3 if len(snps) >= order else 1 for order in (4, 3, 2))
    grid = findings.model.cell_grid(snps)
    names = [(label(data.snps.ids[snp], 28), [label(name, 9) for name in data.genotype_names(snp)]) for snp in snps]
    if findings.with_exposure:
        groups = findings.with_exposure.exposure.groups()
        names, depth = (
            [(label(groups.name, 28), [label(name, 13) for name in groups.levels]), *names],
            len(groups.levels),
        )
    tops = depth * _CELL + _BELOW + np.arange(bands)[::-1] * (3 * _CELL + _ABOVE)
    width, height = _LEFT + panels * (3 * _CELL + _GAP), tops[0] + _ABOVE + 0.2 * (panels > 1)
    figure = Figure(figsize=(width, height))
    inches = figure.dpi_scale_trans

    def write(x: float, y: float, text: str, **style: Any) -> None:
        figure.text(x, y, text, transform=inches, ha="center", va="center", **style)

    squares = []
    cells = zip(np.ndindex(bands, panels, depth, 3), grid.values, grid.sizes, strict=True)
    for (band, panel, down, across), value, size in cells:
        top = tops[band]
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
                outer = zip(names[:-2], (band, panel)[4 - len(snps) :], strict=True)
                heading = ", ".join(f"{name}: {genotypes[at]}" for (name, genotypes), at in outer)
                write(x, top + 0.54, heading, **({"size": min(9, 330 / len(heading))} if bands > 1 else {}))
        if panel == across == 0 and depth > 1:
            genotype = names[-2][1][down]
            write(
                _LEFT - 0.18,
                y,
                genotype,
                rotation=90 * (len(genotype) > 2),
                **({"size": 7.5} if len(genotype) > 9 else {}),
            )
    for top in tops if depth > 1 else ():
        write(0.22, top - depth / 2 * _CELL, names[-2][0], weight="bold", rotation=90)
    shades = _COLOURS(0.5 + grid.shades / 2)
    figure.add_artist(PolyCollection(squares, facecolors=shades, edgecolors="white", linewidths=2, transform=inches))
    if findings.is_search:
        framed = np.array(squares)[cells_of_rule(findings, row)]
        inset = list(0.92 * framed + 0.08 * framed.mean(axis=1, keepdims=True))
        figure.add_artist(PolyCollection(inset, facecolors="none", edgecolors="black", transform=inches))
    middle = (_LEFT + width - _GAP) / 2
    write(middle, height - 0.2, _title(findings, row), size=10)
    write(middle, _BELOW / 2, grid.legend, size=7.5, color="#444444")
    return figure
