"""From the genotype cells of a few SNPs to the one rule that joins the high-risk cells.

A box is a conjunction: for each SNP, a bit for each genotype that passes.
"""

import functools
from itertools import product

import numpy as np
from numpy.typing import NDArray

from episcan.kernels.packing import Integers
from episcan.kernels.search.evaluate import GENOTYPES, ONE_GENOTYPE, SNP_SHIFT, PackedStudy
from episcan.methods.search.base import packed
from episcan.methods.search.statistics import chi_square
from episcan.methods.search.study import conjunctions, tables


def _packed(snps: tuple[int, ...], boxes: list[list[int]], predicts: int) -> Integers:
    terms = (
        [snp << SNP_SHIFT | bits for snp, bits in zip(snps, box, strict=True) if bits != GENOTYPES] for box in boxes
    )
    return packed(terms, predicts)


@functools.cache
def _geometry(order: int) -> tuple[Integers, Integers, NDArray[np.bool_]]:
    """The cells; every box, those with fewest tests first; and which cells each holds [box, cell]."""
    cells = np.array(list(product(ONE_GENOTYPE, repeat=order)))
    boxes = np.array(sorted(product(range(1, GENOTYPES + 1), repeat=order), key=lambda box: -box.count(GENOTYPES)))
    return cells, boxes, (boxes[:, None] & cells).all(axis=2)


def _cover(order: int, wanted: NDArray[np.bool_], forbidden: NDArray[np.bool_]) -> Integers:
    """Boxes that hold every wanted cell and no forbidden one, each taking as many more as it can."""
    _, boxes, holds = _geometry(order)
    allowed, chosen = np.flatnonzero(~holds[:, forbidden].any(axis=1)), []
    while wanted.any():
        chosen.append(allowed[(holds[allowed] & wanted).sum(axis=1).argmax()])
        wanted = wanted & ~holds[chosen[-1]]
    return boxes[chosen]


def high_risk_rule(study: PackedStudy, snps: tuple[int, ...], predicts: int = 1) -> Integers:
    """The cut of the cells, in order of risk, that has the highest chi-square among those that need every SNP.

    With `predicts` 0 the risk is that of being a control.
    """
    cells = _geometry(len(snps))[0].tolist()
    counts = tables(study, conjunctions(np.array([snps]), ONE_GENOTYPE, predicts))
    sizes = counts[:, 0] + counts[:, 1]
    seen = np.flatnonzero(sizes)
    by_risk = seen[np.argsort(-counts[seen, predicts] / sizes[seen], kind="stable")]
    cuts = np.hstack([np.cumsum(counts[by_risk, :2], axis=0), counts[by_risk, 2:]])[:-1]
    for cut in np.argsort(-np.nan_to_num(chi_square(cuts)), kind="stable").tolist():
        wanted = np.zeros(len(cells), bool)
        wanted[by_risk[: cut + 1]] = True
        boxes = _cover(len(snps), wanted, ~wanted & (sizes > 0))
        if (boxes != GENOTYPES).any(axis=0).all():
            return _packed(snps, boxes.tolist(), predicts)
    # Some SNP tells no cells apart, as when it is a copy of another.
    return _packed(snps, [cells[by_risk[0] if len(seen) else 0]], predicts)
