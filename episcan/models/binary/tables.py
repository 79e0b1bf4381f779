"""The statistics that a scan can rank by, computed exactly from genotype tables."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from episcan.data.dataset import Dataset
from episcan.data.genotypes import pack_bits
from episcan.kernels import bounds, tables
from episcan.kernels.grouped_logistic import likelihood_ratio
from episcan.kernels.packing import Words
from episcan.kernels.tables import Sets, Tables
from episcan.stats import DECIMALS, Floats, williams_factor

_PLANE_BYTES = 1 << 25
# With 1.1, triples of common SNPs in 200 samples were called in 8.6% of null studies.
_WILLIAMS_CAPS = {1: 1.1, 2: 1.1, 3: 1.16}


def rounded(scores: Floats) -> Floats:
    return np.round(scores, DECIMALS) + 0.0


def lrt_of(counts: Tables) -> Floats:
    return likelihood_ratio(counts)[0]


@dataclass(frozen=True)
class Statistic:
    name: str
    column: str
    screen: str
    exact: Callable[[Tables], Floats]

    def score(self, counts: Tables) -> Floats:
        return rounded(self.exact(counts))

    def df(self, order: int) -> int | None:
        """The degrees of freedom of its chi-square null, if it has one."""
        return {bounds.INTERACTION: 2**order, bounds.JOINT: 3**order - 1}.get(self.screen)


STATISTICS = {
    statistic.name: statistic
    for statistic in (
        Statistic("ii", "g", bounds.INTERACTION, tables.interaction_g),
        Statistic("lrt", "lrt", bounds.INTERACTION, lrt_of),
        Statistic("joint", "joint_g", bounds.JOINT, tables.joint_g),
        Statistic("mdr", "balanced_accuracy", bounds.ACCURACY, tables.balanced_accuracy),
    )
}


def with_planes(data: Dataset, sets: Sets, compute: Callable[[Words, Sets, slice], NDArray]) -> NDArray:
    """Call `compute` on batches of `sets`, with their SNPs' planes and the sets renumbered to match."""
    snps_at_once = max(8, _PLANE_BYTES // (data.n_samples // 4 + 16))
    batch = len(sets) + 1 if data.n_snps <= snps_at_once else snps_at_once // sets.shape[1]
    parts = []
    for start in range(0, max(len(sets), 1), batch):
        rows = slice(start, start + batch)
        snps, renumbered = np.unique(sets[rows].ravel(), return_inverse=True)
        parts.append(compute(data.genotypes.planes(snps), renumbered.reshape(-1, sets.shape[1]), rows))
    return np.concatenate(parts)


def count_tables(
    data: Dataset, sets: Sets, cases: Words | None = None, labels: NDArray[np.int64] | None = None
) -> Tables:
    """Each set's table under the true status, or else under its row `labels` of the packed flags `cases`."""
    flags = pack_bits(data.classes[1:]) if cases is None else cases
    chosen = np.zeros(len(sets), np.int64) if labels is None else np.ascontiguousarray(labels)

    def count(planes: Words, renumbered: Sets, rows: slice) -> Tables:
        out = np.empty((len(renumbered), 3 ** sets.shape[1], 2), np.int32)
        tables.count_tables(planes, renumbered, data.everyone, flags, chosen[rows], out)
        return out

    return with_planes(data, sets, count)


def margin(counts: Tables, *positions: int) -> Floats:
    """Counts [set, genotype at each of `positions`..., class], summed over the other SNPs."""
    order = tables.order_of(counts)
    # NumPy sums over short axes slowly; products of whole numbers are exact in floating point.
    cells = np.eye(2 * 3**order).reshape(-1, *(3,) * order, 2)
    pooling = cells.sum(tuple(1 + k for k in range(order) if k not in positions))
    return np.tensordot(counts.reshape(-1, len(pooling)).astype(np.float64), pooling, 1)


def small_sample_factor(counts: Tables, df: int) -> Floats:
    """Williams' factor for the tables' test with `df` degrees of freedom: the joint test, or the highest term's."""
    order = tables.order_of(counts)
    is_joint = df == counts.shape[1] - 1
    variables = [counts] if is_joint else [margin(counts, position) for position in range(order)]
    return williams_factor([*(totals @ np.ones(2) for totals in variables), margin(counts)], df, _WILLIAMS_CAPS[order])
