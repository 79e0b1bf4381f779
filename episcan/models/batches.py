"""Working through many SNP sets in batches, so that memory stays small and every thread has work."""

from collections.abc import Callable, Iterator

import numpy as np

from episcan.data.dataset import Dataset
from episcan.data.hits import UNITS
from episcan.data.table import Columns
from episcan.engine.runner import Runner
from episcan.kernels.packing import Words
from episcan.kernels.tables import Sets

_PLANE_BYTES = 1 << 25
_SETS_A_BATCH = 256


def with_planes(data: Dataset, sets: Sets) -> Iterator[tuple[Words, Sets, slice]]:
    """For each batch of `sets`: the bit planes of its SNPs, the sets as indices into those planes, and its rows."""
    snps_at_once = max(8, _PLANE_BYTES // (data.n_samples // 4 + 16))
    batch = len(sets) + 1 if data.n_snps <= snps_at_once else snps_at_once // sets.shape[1]
    for start in range(0, max(len(sets), 1), batch):
        rows = slice(start, start + batch)
        snps, renumbered = np.unique(sets[rows].ravel(), return_inverse=True)
        yield data.genotypes.planes(snps), renumbered.reshape(-1, sets.shape[1]), rows


def in_batches(compute: Callable[[Sets], Columns], sets: Sets, runner: Runner) -> Columns:
    """The columns that `compute` gives for `sets`, worked out on all threads with progress."""
    parts, done, unit = [], 0, UNITS[sets.shape[1]]
    batches = np.array_split(sets, max(len(sets) // _SETS_A_BATCH + 1, min(len(sets) // 8, runner.threads)))
    runner.progress(unit, done, len(sets))
    for batch, part in zip(batches, runner.map(compute, batches), strict=True):
        parts.append(part)
        runner.progress(unit, done := done + len(batch), len(sets))
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
