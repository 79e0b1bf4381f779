"""Sex and sex x each SNP, which both models of every test hold once X is analysed.

Males are never heterozygous on X, so a SNP there stands in for sex. An effect that differs between the sexes would
otherwise pass for an interaction with that SNP.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from episcan.data.dataset import Dataset
from episcan.data.genotypes import pack_bits
from episcan.data.sex import MALE
from episcan.kernels.packing import Words
from episcan.kernels.tables import Sets
from episcan.models.batches import with_planes
from episcan.stats import Floats

SEX_TERMS = "sex and sex x each SNP"
"""How a summary and a record name them."""


def males_to_allow_for(data: Dataset) -> NDArray[np.bool_] | None:
    """Flags for the males; None if X is not analysed or there is only one sex."""
    if not data.includes_x:
        return None
    is_male = data.samples.sexes == MALE
    return is_male if 0 < np.count_nonzero(is_male) < len(is_male) else None


def _with_sex_products(terms: Floats, order: int) -> Floats:
    """Genotype `terms` [cell, term] for the cells of the same SNPs and then sex, as one more SNP that is 1 in males.

    In front of them comes the product of sex with each term that belongs to a single SNP.
    """
    table = terms.reshape(*[3] * order, -1)
    n_snps = sum(np.ptp(table, axis=snp).reshape(-1, terms.shape[1]).any(0) for snp in range(order))
    by_sex = terms.repeat(3, axis=0)
    return np.column_stack([by_sex[:, n_snps == 1] * np.tile([0, 1, 0], len(terms))[:, None], by_sex])


def batches_to_fit(
    data: Dataset, sets: Sets, terms: Floats, is_male: NDArray[np.bool_] | None
) -> tuple[Iterator[tuple[Words, Sets]], Floats]:
    """Batches of planes and sets, and the terms to fit to them. With `is_male`, sex x each SNP comes before `terms`."""
    batches = ((planes, some) for planes, some, _ in with_planes(data, sets))
    if is_male is None or sets.shape[1] == 1:
        return batches, terms
    sex = pack_bits(np.array([[is_male, np.zeros_like(is_male)]]))
    with_sex = ((np.vstack([own, sex]), np.insert(some, some.shape[1], len(own), 1)) for own, some in batches)
    return with_sex, _with_sex_products(terms, sets.shape[1])
