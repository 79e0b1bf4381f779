"""The best rows of the clumps as chords between loci on a circle."""

import math
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from episcan.defaults import LINKED_R2
from episcan.inference.clumping import index_snps
from episcan.workflows.report.findings import SIGNIFICANT, Findings
from episcan.workflows.report.genome_map import Genome
from episcan.workflows.report.marks import MARKS, label

MOST_EDGES = 30

_FEW = 12
_DASHES = {"linked": "-.", "phantom": "--", "main-effects": ":", "associated": "--", "inflated": ":", "scale": "-."}


def _node_names(findings: Findings) -> dict[int, str]:
    """By SNP: its genes if a follow-up named them, else its ID."""
    snps, names = findings.data.snps, {}
    for row in findings.featured:
        for number, snp in enumerate(findings.sets[row], 1):
            genes = findings.rows[f"gene{number}"][row] if f"gene{number}" in findings.rows.columns else ""
            place = f" ({label(snps.chromosomes[snp], 5)})" if snps.chromosomes[snp] else ""
            names[snp] = label(genes or snps.ids[snp], 16) + place
    return names


def draw_network(findings: Findings) -> Figure:
    pairs, rows = findings.pairs(findings.featured)
    # Artefacts fill in only where there are few findings to show.
    real = np.count_nonzero(np.isin(findings.rows["verdict"][rows], ("interaction", SIGNIFICANT)))
    pairs, rows = (values[: np.clip(real, _FEW, MOST_EDGES)] for values in (pairs, rows))
    ends = index_snps(findings.data, pairs, LINKED_R2)
    # Two SNPs of one locus stay apart, or their chord would vanish.
    ends = np.where(ends[:, :1] == ends[:, 1:], pairs, ends)
    nodes = np.unique(ends)
    nodes = nodes[np.argsort(Genome.of(findings.data.snps).places[nodes], kind="stable")].tolist()
    radial = len(nodes) > _FEW
    angles = {node: 180 - 360 * (at + (len(nodes) > 3) / 2) / len(nodes) for at, node in enumerate(nodes)}
    points = {node: np.array([math.cos(math.radians(a)), math.sin(math.radians(a))]) for node, a in angles.items()}

    reach = 2 if radial else 1.15 * max(0.3, *(abs(y) for _, y in points.values()))
    figure = Figure(figsize=(6.4, 3 * reach + 0.4))
    axes = figure.add_axes((0.03, 0, 0.94, 3 * reach / (3 * reach + 0.4)), xlim=(-2, 2), ylim=(-reach, reach))
    axes.set_axis_off()
    verdicts = findings.rows["verdict"][rows].tolist()
    styles: dict[str, dict[str, Any]] = {
        verdict: {"color": mark.colour, "linestyle": _DASHES.get(verdict, "-"), "linewidth": 1.6}
        for verdict, mark in MARKS.items()
        if verdict in verdicts
    }
    for (first, second), verdict in reversed(list(zip(ends.tolist(), verdicts, strict=True))):
        corners = [points[first], (points[first] + points[second]) / 6, points[second]]
        axes.add_patch(PathPatch(Path(corners, [Path.MOVETO, Path.CURVE3, Path.CURVE3]), fill=False, **styles[verdict]))
    axes.plot(*np.array(list(points.values())).T, "o", color="#333333", markersize=5)
    names = _node_names(findings)
    for node, (x, y) in points.items():
        rotation = (angles[node] + 180 * (x < 0)) * radial
        place = (1.06 * x, 1.06 * y) if radial else (x + math.copysign(0.06, x), 1.05 * y)
        side = "right" if x < 0 else "left"
        axes.text(*place, names[node], ha=side, va="center", size=8, rotation=rotation, rotation_mode="anchor")
    handles = [Line2D([], [], label=verdict, **style) for verdict, style in styles.items()]
    figure.legend(handles=handles, loc="upper center", ncols=5)
    return figure
