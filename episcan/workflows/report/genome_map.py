"""Where the hits lie: genome against genome, or along the genome for single SNPs."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from matplotlib.axis import Axis, XAxis
from matplotlib.figure import Figure

from episcan.data.chromosomes import by_chromosome
from episcan.data.snps import Snps
from episcan.stats import Floats
from episcan.workflows.report.findings import Findings
from episcan.workflows.report.marks import label, legend_entries, scatter

_MOST_BORDERS = 60
_CHARACTER = 0.016
"""The width of a tick label's character, as a share of the axis."""


@dataclass(frozen=True, eq=False)
class Genome:
    """The chromosomes end to end, from 0 to 1."""

    places: Floats
    """Of each SNP."""
    borders: Floats
    names: list[str]

    @classmethod
    def of(cls, snps: Snps) -> Self:
        chromosomes = by_chromosome(snps.chromosomes)
        has_positions = all(np.ptp(snps.positions[members]) or len(members) == 1 for members in chromosomes.values())
        places, borders = np.empty(len(snps.ids)), [0.0]
        for members in chromosomes.values():
            own = snps.positions[members] - snps.positions[members].min() if has_positions else np.arange(len(members))
            margin = max(own.max() / max(len(members) - 1, 1), 1) / 2
            places[members] = borders[-1] + margin + own
            borders.append(borders[-1] + own.max() + 2 * margin)
        names = [label(snps.chromosomes[members[0]], 8) for members in chromosomes.values()]
        return cls(places / borders[-1], np.array(borders) / borders[-1], names)

    def mark(self, axis: Axis) -> None:
        """Name the chromosomes that have room, and rule lines between them."""
        if self.names == [""]:
            axis.set_label_text("SNP, in the order of the data")
            numbers = np.unique(np.linspace(1, len(self.places), 5).round().astype(int))
            axis.set_ticks(self.places[numbers - 1], [f"{number:,}" for number in numbers])
            return
        ticks, free = {}, -1.0
        for name, centre in zip(self.names, (self.borders[1:] + self.borders[:-1]) / 2, strict=True):
            reach = _CHARACTER * (len(name) + 0.3) / 2 if isinstance(axis, XAxis) else _CHARACTER * 0.8
            if centre - reach >= free:
                ticks[centre], free = name, centre + reach
        axis.set_label_text("Chromosome")
        axis.set_ticks(list(ticks), list(ticks.values()), fontsize=8)
        axis.set_tick_params(which="both", length=0)
        if len(self.borders) <= _MOST_BORDERS:
            axis.remove_overlapping_locs = False
            axis.set_ticks(self.borders, minor=True)
            axis.grid(which="minor", color="#e6e6e6", linewidth=0.6)


def draw_map(findings: Findings) -> Figure:
    genome, verdicts = Genome.of(findings.data.snps), findings.rows["verdict"]
    figure = Figure(figsize=(6.4, 6.4))
    axes = figure.add_axes((0.12, 0.08, 0.84, 0.84), xlim=(0, 1), ylim=(0, 1))
    genome.mark(axes.xaxis)
    if findings.hits.order == 1:
        strength = findings.rows["log10p"]
        axes.set(ylabel="\u2212log10 p", ylim=(0, 1.05 * strength.max(initial=1)))
        scatter(axes, genome.places[[snp for (snp,) in findings.sets]], strength, verdicts)
    else:
        pairs, rows = findings.pairs(range(len(verdicts)))
        # A rule with one SNP lies on the diagonal.
        alone = [row for row, snps in enumerate(findings.sets) if len(snps) == 1]
        pairs = np.concatenate([pairs, np.array([findings.sets[row] * 2 for row in alone], int).reshape(-1, 2)])
        places, verdicts = genome.places[pairs], verdicts[[*rows.tolist(), *alone]]
        genome.mark(axes.yaxis)
        axes.plot((0, 1), (0, 1), color="#cccccc", linewidth=0.6)
        scatter(axes, places.ravel(), places[:, ::-1].ravel(), np.repeat(verdicts, 2))
    figure.legend(
        handles=legend_entries(set(verdicts)), loc="upper center", ncols=6, handletextpad=0, columnspacing=0.8
    )
    return figure
