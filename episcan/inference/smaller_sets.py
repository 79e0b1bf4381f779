"""The interacting smaller sets in LD with a larger set. Two SNPs that tag one SNP of a real pair mimic a triple."""

import itertools
import math
from dataclasses import replace

import numpy as np

from episcan.engine.job import Shard
from episcan.engine.runner import Runner
from episcan.inference.linkage import Linkage
from episcan.inference.thresholds import Threshold
from episcan.kernels.loci import LEAST_CHI2
from episcan.kernels.packing import Integers
from episcan.kernels.tables import Sets
from episcan.models.base import TraitModel
from episcan.models.design import ScanDesign
from episcan.models.statistics import LRT

_IN_LD, _NEAREST = 50, 10
"""A SNP's neighbourhood: so many of the SNPs most in LD with it, and so many on either side of it in the file."""
_KEPT_OF_A_KIND = 2


def _neighbourhoods(linkage: Linkage, snps: Integers) -> dict[int, Integers]:
    found, data = {}, linkage.data
    for snp, (others, r2) in zip(snps.tolist(), linkage.neighbours(snps, LEAST_CHI2 / data.n_samples), strict=True):
        nearest = np.arange(max(snp - _NEAREST, 0), min(snp + _NEAREST + 1, data.n_snps))
        nearest = nearest[linkage.may_be_linked(np.array([snp]), nearest)]
        found[snp] = np.union1d(others[np.argsort(-r2, kind="stable")[:_IN_LD]], nearest)
    return found


def _passing_sets(model: TraitModel, snps: Integers, order: int, alpha: float) -> Sets:
    """The sets among `snps` that pass the threshold for all sets of their order in the study, strongest first."""
    data, plain = model.data, replace(model, terms=model.terms[:0])
    threshold = Threshold.of(LRT, data, order, alpha, math.comb(data.n_snps, order))
    design = ScanDesign.of(data, order, LRT.name, snps, snps)
    screening = plain.screening(design)
    screen, floors = screening.for_scan(Runner(1, device="cpu")), screening.floors([np.inf, *[threshold.lowest] * 2])
    tiles = design.space.tiles(*screen.tile_shape, Shard())
    batches = [np.sort(batch, axis=1) for tile, _ in tiles for batch in screen.candidates(tile, lambda: floors)]
    tests = plain.test(np.concatenate([np.empty((0, order), np.int64), *batches]), LRT)
    tests = tests.take(tests.lrt > threshold.cutoffs(tests))
    return tests.sets[np.lexsort((*tests.sets.T[::-1], -tests.lrt))]


def smaller_sets_beside(model: TraitModel, linkage: Linkage, sets: Sets, alpha: float) -> list[list[tuple[int, ...]]]:
    """For each set, the smaller sets that pass among the neighbours of its SNPs, strongest first within each order.

    Only the strongest few are kept of those that lie beside the same SNPs of the set, since the rest are their proxies.
    """
    neighbourhoods = _neighbourhoods(linkage, np.unique(sets))
    pool, found = np.unique(np.concatenate(list(neighbourhoods.values()))), [list[tuple[int, ...]]() for _ in sets]
    for order in range(2, sets.shape[1]):
        passing = _passing_sets(model, pool, order, alpha)
        for members, own in zip(sets.tolist(), found, strict=True):
            # For each SNP of each smaller set, a bit for each member in whose neighbourhood it lies.
            beside = sum(np.isin(passing, neighbourhoods[snp]) << at for at, snp in enumerate(members))
            rows = np.flatnonzero(np.all(beside, axis=1) & ~np.isin(passing, members).all(1))
            kinds = np.bitwise_or.reduce(beside, axis=1)[rows]
            kept = itertools.chain(*(rows[kinds == kind][:_KEPT_OF_A_KIND] for kind in np.unique(kinds)))
            own += [tuple(passing[row].tolist()) for row in sorted(kept)]
    return found
