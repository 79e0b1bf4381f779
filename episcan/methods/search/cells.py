"""From the genotype cells of a few SNPs to the one rule that joins the high-risk cells."""

import numpy as np
from numpy.typing import NDArray

from episcan.kernels.search.evaluate import GENOTYPES, OPENS_TERM, SNP_SHIFT, Integers, PackedStudy
from episcan.methods.search.statistics import association
from episcan.methods.search.study import tables

Box = tuple[int, ...]
"""For each SNP, a bit for each genotype that passes."""


def _packed(snps: tuple[int, ...], boxes: list[Box]) -> Integers:
    tests = []
    for box in boxes:
        term = [snp << SNP_SHIFT | bits for snp, bits in zip(snps, box, strict=True) if bits != GENOTYPES]
        tests += [term[0] | OPENS_TERM, *term[1:]]
    return np.array([len(tests), 1, *tests], np.int64)


def _cells_of(box: Box) -> tuple[NDArray[np.intp], ...]:
    return np.ix_(*([code for code in range(3) if bits >> code & 1] for bits in box))


def cover(wanted: NDArray[np.bool_], forbidden: NDArray[np.bool_]) -> list[Box]:
    """Few boxes that hold every wanted cell and no forbidden one: each is a cell, widened as far as it goes."""
    boxes, left = [], wanted.copy()
    while left.any():
        box = [1 << code for code in np.argwhere(left)[0].tolist()]
        for axis, code in np.ndindex(wanted.ndim, 3):
            wider = [*box[:axis], box[axis] | 1 << code, *box[axis + 1 :]]
            if not forbidden[_cells_of(tuple(wider))].any():
                box = wider
        boxes.append(tuple(box))
        left[_cells_of(boxes[-1])] = False
    return boxes


def high_risk_rule(study: PackedStudy, snps: tuple[int, ...]) -> Integers:
    """The cut of the cells, in order of risk, that has the highest chi-square among those that need every SNP."""
    shape = (3,) * len(snps)
    cells = [tuple(1 << code for code in cell) for cell in np.ndindex(shape)]
    counts = tables(study, [_packed(snps, [cell]) for cell in cells])
    sizes = counts[:, 0] + counts[:, 1]
    seen = np.flatnonzero(sizes)
    by_risk = seen[np.argsort(-counts[seen, 1] / sizes[seen], kind="stable")]
    cuts = np.hstack([np.cumsum(counts[by_risk, :2], axis=0), counts[by_risk, 2:]])[:-1]
    for cut in np.argsort(-np.nan_to_num(association(cuts)["chi2"]), kind="stable").tolist():
        wanted = np.isin(np.arange(len(cells)), by_risk[: cut + 1])
        boxes = cover(wanted.reshape(shape), (~wanted & (sizes > 0)).reshape(shape))
        if (np.array(boxes) != GENOTYPES).any(axis=0).all():
            return _packed(snps, boxes)
    # Some SNP tells no cells apart, as when it is a copy of another.
    return _packed(snps, [cells[by_risk[0] if len(seen) else 0]])
