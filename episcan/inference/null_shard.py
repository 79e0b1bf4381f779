"""Turns the maxima of a permutation job into a null, or into one shard of it."""

from dataclasses import dataclass

import numpy as np

from episcan.engine.job import Part, Shard, State
from episcan.errors import DataError
from episcan.inference.null import Null


@dataclass(frozen=True, eq=False)
class NullShard(Null):
    """The maxima over one shard's work, which are too low for any threshold."""

    part: Part

    def check_design(self, design: dict[str, str]) -> None:
        raise DataError(f"The null is only shard {self.part.shard}. Merge all the shards first.")


def null_from(maxima: State, permutations: range, seed: int, design: dict[str, str], shard: Shard | None) -> Null:
    """`maxima` holds the fields of `Null` that are maxima, by name."""
    numbers = np.arange(permutations.start, permutations.stop)
    seeds = np.full_like(numbers, seed)
    if shard is None:
        return Null(numbers, seeds, design=design, **maxima)
    analysis = design | {"seed": seed, "first": permutations.start, "permutations": len(permutations)}
    # It names no data, so that it is refused even after a trip through a null file.
    unusable = design | {"data": f"shard {shard}"}
    return NullShard(numbers, seeds, design=unusable, part=Part("permute", shard, analysis, maxima), **maxima)
