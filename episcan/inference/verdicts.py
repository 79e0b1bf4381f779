"""The verdicts that a tested set can get, and how a summary counts them."""

import math
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from episcan.data.hits import id_columns
from episcan.data.table import Table
from episcan.models.base import EffectScale
from episcan.wording import counted


class Verdict(IntEnum):
    """Shards and checkpoints store these numbers."""

    NOT_SIGNIFICANT = 0
    MAIN_EFFECTS = 1
    PHANTOM = 2
    LINKED = 3
    ASSOCIATED = 4
    INTERACTION = 5
    INFLATED = 6
    SCALE = 7

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", "-")

    @classmethod
    def sought(cls, order: int, exposure: object = None) -> "Verdict":
        """The verdict of a real finding among sets of this order. A single SNP can interact only with an exposure."""
        return cls.ASSOCIATED if order == 1 and not exposure else cls.INTERACTION

    @property
    def noun(self) -> str:
        return "associated SNP" if self is Verdict.ASSOCIATED else self.label


BEST_FIRST = [
    *(Verdict.INTERACTION, Verdict.ASSOCIATED, Verdict.SCALE, Verdict.INFLATED, Verdict.LINKED, Verdict.PHANTOM),
    *(Verdict.MAIN_EFFECTS, Verdict.NOT_SIGNIFICANT),
]


def count_verdicts(labels: NDArray[Any]) -> dict[str, int]:
    """How many rows have each verdict, the best verdict first."""
    return {verdict.label: int(np.count_nonzero(labels == verdict.label)) for verdict in BEST_FIRST}


def conclusion(table: Table, found: NDArray[np.bool_], noun: str, effect: EffectScale | None = None) -> str:
    """The sentence that counts the `found` rows and names the one with the smallest p."""
    if not found.any():
        return f"No {noun} found."
    best = next(table.take([np.argmax(np.where(found, table["log10p"], -1))]).rows())
    names = " x ".join(best[name] for name in (*id_columns(best), "exposure") if name in best)
    evidence = f"p {best['p']:.2g}"
    if effect and math.isfinite(best[effect.column]):
        evidence += f", {effect.label} {best[effect.column]:.3g}"
    opening = ":" if found.sum() == 1 else "; the strongest is"
    return f"{counted(int(found.sum()), noun)}{opening} {names} ({evidence})."
