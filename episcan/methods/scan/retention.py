"""Which rows a scan keeps. The choice is the same whether it is made at once or part by part."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from episcan.engine.job import State
from episcan.inference.judge import NO_LEAD
from episcan.inference.verdicts import Verdict
from episcan.kernels.tables import Sets
from episcan.stats import Floats

BEST_ROWS = 1_000
MOST_ROWS = 100_000
UNJUDGED = -1


def unjudged(sets: Sets, scores: Floats) -> State:
    """Top-ranked rows that did not pass the threshold, so have no verdict yet.

    Every entry has a value for each row, except `cut`, which counts by verdict the passing rows that were left out
    because the output is limited.
    """
    return {
        "sets": sets,
        "scores": scores,
        "verdicts": np.full(len(sets), UNJUDGED, np.int8),
        "explained_by": np.full(len(sets), NO_LEAD, np.int32),
        "cut": np.zeros(len(Verdict), np.int64),
    }


def _best_first(sets: Sets, scores: Floats) -> NDArray[np.intp]:
    """The order of falling score, then of input. A stable sort takes linear time on parts that are sorted already."""
    order = np.argsort(-scores, kind="stable")
    same = np.diff(scores[order]) == 0
    places = np.flatnonzero(np.append(same, False) | np.append(False, same))
    tied = order[places]
    order[places] = tied[np.lexsort((*sets[tied].T[::-1], -scores[tied]))]
    return order


@dataclass(frozen=True)
class Retention:
    best: int
    """So many rows stay whatever their verdict."""
    keeps_passing: bool

    def floor(self, hits: State) -> float:
        """A score below this can no longer be among the best."""
        return float(hits["scores"][self.best - 1]) if len(hits["scores"]) >= self.best else -np.inf

    def combine(self, *parts: State) -> State:
        """The rows of `parts` that stay, best first with ties in input order. Any further per-row arrays come along."""
        rows = {name: np.concatenate([part[name] for part in parts]) for name in parts[0] if name != "cut"}
        scores = rows["scores"]
        least = np.partition(scores, -self.best)[-self.best] if len(scores) > self.best else -np.inf
        ranked = np.flatnonzero((scores >= least) | (rows["verdicts"] > Verdict.NOT_SIGNIFICANT))
        ranked = ranked[_best_first(rows["sets"][ranked], scores[ranked])]
        verdicts = rows["verdicts"][ranked]
        among_best = np.arange(len(ranked)) < self.best
        keep = among_best | (self.keeps_passing & (verdicts > Verdict.NOT_SIGNIFICANT))
        expendable = keep & ~among_best & (verdicts != Verdict.INTERACTION) & (rows["sets"].shape[1] > 1)
        associated = verdicts == Verdict.ASSOCIATED
        queue = np.concatenate([np.flatnonzero(expendable & tier)[::-1] for tier in (~associated, associated)])
        cut = queue[: max(0, np.count_nonzero(keep) - MOST_ROWS)]
        keep[cut] = False
        counts = sum(part["cut"] for part in parts) + np.bincount(verdicts[cut], minlength=len(Verdict))
        return {name: values[ranked[keep]] for name, values in rows.items()} | {"cut": counts}
