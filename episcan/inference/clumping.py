"""Clumping: SNPs in LD form a locus, and rows with the same loci are one finding."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from episcan.data.chromosomes import by_chromosome
from episcan.data.dataset import Dataset
from episcan.inference.verdicts import BEST_FIRST
from episcan.kernels.loci import assign_loci
from episcan.kernels.packing import Integers
from episcan.kernels.tables import Sets
from episcan.stats import Floats


def best_first(verdicts: NDArray[Any], log10p: Floats) -> Integers:
    """Row numbers by verdict and then by p, so that no artefact can stand for a clump that holds an interaction."""
    rank_of = {verdict.label: rank for rank, verdict in enumerate(BEST_FIRST)}
    return np.lexsort(
        (-np.nan_to_num(log10p), np.array([rank_of.get(verdict, len(rank_of)) for verdict in verdicts.tolist()]))
    )


def index_snps(data: Dataset, sets: Sets, least_r2: float) -> Sets:
    """The index SNP of the locus of each SNP of `sets`, which come best first."""
    snps, firsts, renumbered = np.unique(sets.ravel(), return_index=True, return_inverse=True)
    indices, everyone = np.empty_like(snps), data.everyone
    for members in by_chromosome(data.snps.chromosomes[snps]).values():
        members = members[np.argsort(data.snps.positions[snps[members]], kind="stable")]
        loci = np.full(len(members), -1)
        assign_loci(data.genotypes.planes(snps[members]), everyone, np.argsort(firsts[members]), least_r2, loci)
        indices[members] = snps[members][loci]
    return indices[renumbered].reshape(sets.shape)


def clump(
    data: Dataset, sets: Sets, ranked: Integers, explained_by: NDArray[Any], least_r2: float
) -> tuple[Integers, NDArray[np.bool_]]:
    """Each row's clump, numbered from 1 in the order of `ranked`, and whether it is its best, or index, row.

    Locus pairs whose index rows are phantoms of one SNP are one clump: they are all that SNP's signal.
    """
    loci = map(tuple, np.sort(index_snps(data, sets[ranked], least_r2), axis=1).tolist())
    signal_of: dict[Any, Any] = {}
    signals = [signal_of.setdefault(key, cause or key) for key, cause in zip(loci, explained_by[ranked], strict=True)]
    numbers: dict[Any, int] = {}
    in_rank_order = np.array([numbers.setdefault(signal, len(numbers) + 1) for signal in signals], np.int64)
    clumps, is_index = np.empty_like(in_rank_order), np.zeros(len(sets), bool)
    clumps[ranked] = in_rank_order
    is_index[ranked[np.unique(in_rank_order, return_index=True)[1]]] = True
    return clumps, is_index
