"""Which rows a scan keeps. The choice is the same whether it is made at once or part by part."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from episcan.engine.job import State
from episcan.inference.verdicts import Verdict
from episcan.kernels.tables import Sets
from episcan.stats import Floats

BEST_ROWS = 1_000
MOST_ROWS = 100_000
UNJUDGED = -1
"""The verdict of a row that does not pass, and is kept only for its rank or its p."""

_NOT_BY_ROW = ("cut", "floor", "pending")


def new_rows(sets: Sets, scores: Floats, verdicts: NDArray[np.int8], has_wanted_p: NDArray[np.bool_]) -> State:
    """Some scored sets as the state of a scan.

    Beside its arrays with a value for each row, a state has `cut`, which counts by verdict the passing sets that were
    dropped, and `floor`, the score that a row now needs to be among the best.
    """
    rows: State = {"sets": sets, "scores": scores, "verdicts": verdicts, "has_wanted_p": has_wanted_p}
    return rows | {"cut": np.zeros(len(Verdict), np.int64), "floor": np.array(-np.inf)}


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
    """So many of the wanted rows are shown, whether or not they pass."""
    keeps_passing: bool
    """Whether the wanted rows that pass are shown too."""
    only: tuple[Verdict, ...] = ()
    """The verdicts that are wanted; all of them if this is empty."""
    max_p: float | None = None
    has_exposure: bool = False

    @property
    def ranks_every_set(self) -> bool:
        """Whether a set can be shown for its rank alone."""
        return self.max_p is None and (not self.only or Verdict.NOT_SIGNIFICANT in self.only)

    def floor(self, rows: State) -> float:
        """A set that scores below this is of interest only if it passes, or for its p."""
        return float(rows["floor"]) if self.ranks_every_set else np.inf

    def _sought(self, rows: State) -> Verdict:
        return Verdict.sought(rows["sets"].shape[1], self.has_exposure)

    def _wanted(self, rows: State) -> NDArray[np.bool_]:
        verdicts = np.maximum(rows["verdicts"], Verdict.NOT_SIGNIFICANT)
        return rows["has_wanted_p"] & (np.isin(verdicts, self.only) if self.only else True)

    def shown(self, rows: State) -> NDArray[np.bool_]:
        """Flag the rows that the result shows, among rows that are sorted best first."""
        verdicts, wanted = rows["verdicts"], self._wanted(rows)
        among_best = wanted & (np.cumsum(wanted) <= self.best)
        shown = among_best | (wanted & self.keeps_passing & (verdicts > Verdict.NOT_SIGNIFICANT))
        # Past the limit the weakest artefacts go first, then the weakest associations, and never a real finding.
        expendable = shown & ~among_best & (verdicts != self._sought(rows))
        associated = verdicts == Verdict.ASSOCIATED
        queue = np.concatenate([np.flatnonzero(expendable & tier)[::-1] for tier in (~associated, associated)])
        shown[queue[: max(0, np.count_nonzero(shown) - MOST_ROWS)]] = False
        return shown

    def combine(self, *parts: State) -> State:
        """The rows of `parts` that are shown or are real findings, best first with ties in input order.

        Any further arrays with a value for each row come along.
        """
        rows = {name: np.concatenate([part[name] for part in parts]) for name in parts[0] if name not in _NOT_BY_ROW}
        scores, wanted = rows["scores"], self._wanted(rows)
        floor = np.partition(scores[wanted], -self.best)[-self.best] if wanted.sum() >= self.best else -np.inf
        ranked = np.flatnonzero((wanted & (scores >= floor)) | (rows["verdicts"] > Verdict.NOT_SIGNIFICANT))
        ranked = ranked[_best_first(rows["sets"][ranked], scores[ranked])]
        rows = {name: values[ranked] for name, values in rows.items()}
        kept = self.shown(rows) | (rows["verdicts"] == self._sought(rows))
        cut = sum(part["cut"] for part in parts) + count_passing(rows["verdicts"][~kept])
        return {name: values[kept] for name, values in rows.items()} | {"cut": cut, "floor": np.array(floor)}


def count_passing(verdicts: NDArray[np.int8]) -> NDArray[np.int64]:
    """How many rows have each verdict, with none for those that do not pass."""
    return np.bincount(verdicts[verdicts > Verdict.NOT_SIGNIFICANT], minlength=len(Verdict))
