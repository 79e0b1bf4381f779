"""The generator of Yang et al. 2014: each SNP's exact genotype counts, shuffled within cases and within controls."""

import numpy as np
from numpy.typing import NDArray

from episcan.data.genotypes import Genotypes, pack_bed
from episcan.simulate.design import Counts, Frequencies


def _genotypes_of(counts: Counts, size: int) -> NDArray[np.uint8]:
    """`size` genotype codes in the proportions of `counts`, rounded by largest remainder."""
    exact = np.array(counts, float) * size / sum(counts)
    whole = exact.astype(np.int64)
    whole[np.argsort(whole - exact, kind="stable")[: size - whole.sum()]] += 1
    return np.repeat(np.arange(3, dtype=np.uint8), whole)


def shuffled_genotypes(frequencies: Frequencies, controls: int, cases: int, rng: np.random.Generator) -> Genotypes:
    """Genotypes of the cases, then the controls."""
    rows = []
    for snp in frequencies:
        groups = _genotypes_of(snp.cases, cases), _genotypes_of(snp.controls, controls)
        rows.append(pack_bed(np.concatenate([rng.permutation(codes) for codes in groups])[None]))
    return Genotypes.from_bed(np.concatenate(rows), len(rows), controls + cases)
