"""A small scan on the card before the real one, so that a faulty card or driver gives an error and never a result."""

import functools
import itertools

import numpy as np

from episcan.data.dataset import Dataset
from episcan.data.genotypes import pack_bits
from episcan.engine.space import Tile
from episcan.kernels.bounds import screening_floors
from episcan.kernels.cuda.card import Card, CardError
from episcan.kernels.cuda.pairs import Variant
from episcan.models.binary.gpu_sweep import Sweeper
from episcan.models.binary.tables import count_tables, score_tables
from episcan.models.design import ScanDesign
from episcan.models.statistics import STATISTICS
from episcan.wording import option

_SNPS, _CONTROLS, _CASES = 80, 780, 130
"""These fill five steps, so that the kernel uses a stage of its shared memory a second time."""
_PASSING_SHARES = np.array([0.5, 0.02])
_LEEWAY = 0.9
"""With common genotypes the bounds are tight: a pair that passes is this far up from the least score to the floor."""


def _study(variant: Variant, rng: np.random.Generator) -> ScanDesign:
    calls = rng.integers(0, 3, (_CONTROLS + _CASES, _SNPS))
    if variant.planes == 3:
        calls[rng.random(calls.shape) < 0.05] = -1
    stat = next(name for name, statistic in STATISTICS.items() if statistic.screen == variant.screen)
    return ScanDesign.of(Dataset.from_arrays(calls, np.arange(len(calls)) >= _CONTROLS), 2, stat, None, None)


@functools.cache
def check_card(card: Card, variant: Variant) -> None:
    """Under two labellings, the kernels must list once each pair that reaches the floor, and none far below it."""
    rng = np.random.default_rng(0)
    design = _study(variant, rng)
    data, places = design.data, range(_SNPS)
    cases = pack_bits(np.array([rng.permutation(data.classes[1]) for _ in _PASSING_SHARES]))
    every = np.array([(*pair, label) for label in range(len(cases)) for pair in itertools.combinations(places, 2)])
    scores = score_tables(design.statistic, count_tables(data, design.space.snps[every[:, :2]], cases, every[:, 2]))
    scores = scores.reshape(len(cases), -1)
    floors = np.array([np.quantile(row, 1 - share) for row, share in zip(scores, _PASSING_SHARES, strict=True)])
    limits = screening_floors(variant.screen, [[floor, np.inf, floor] for floor in floors], data.n_samples)

    sweeper = Sweeper(card, design, variant)
    packed = sweeper.pack(sweeper.upload(places, conditional=False), cases)
    batches = sweeper.sweep(Tile(places, places), packed, packed, lambda: limits)
    found = [tuple(entry) for batch in batches for entry in batch.tolist()]

    def reaching(least: np.ndarray) -> set[tuple[int, ...]]:
        return set(map(tuple, every[(scores >= least[:, None]).ravel()].tolist()))

    lowest = scores.min(1)
    near = reaching(lowest + _LEEWAY * (floors - lowest))
    if len(set(found)) < len(found) or not reaching(floors) <= set(found) <= near:
        raise CardError(
            f"The {card.name} gave wrong answers in a self-check, so it was not used. Use {option('device', 'cpu')}, "
            "which gives the same results, and report this with the output of `nvidia-smi`."
        )
