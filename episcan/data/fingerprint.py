"""A fingerprint by which a cohort is recognised in any file, whatever its order of samples and its allele coding."""

import hashlib

import numpy as np

from episcan.data.dataset import Dataset
from episcan.data.genotypes import MISSING
from episcan.data.snp_index import ABSENT

Fingerprint = list[list[str]]
"""For each of a few pairs of SNPs: their two IDs, and a hash of how the trait is spread over their genotypes."""

_PAIRS = 8


def _hash(data: Dataset, pair: list[int]) -> str:
    first, second = data.genotypes.codes(pair)
    cells, values = 4 * first + second, data.trait.values
    sizes, deviations = np.bincount(cells), np.abs(np.bincount(cells, values - values.mean()))
    # Sorting the cells and dropping the sign makes the coding of the alleles and of the trait irrelevant.
    summary = sorted(
        (size, round(sum_, 4)) for size, sum_ in zip(sizes.tolist(), deviations.tolist(), strict=True) if size
    )
    return hashlib.sha256(repr(summary).encode()).hexdigest()[:16]


def cohort_fingerprint(data: Dataset) -> Fingerprint:
    """The fingerprint of `data`. It uses common SNPs from all over the genome, which filters are likely to keep."""
    calls = data.counts.sum(1)[:, :MISSING]
    spread = calls.sum(1) - calls.max(1)
    stretches = np.array_split(np.arange(data.n_snps), max(1, min(2 * _PAIRS, data.n_snps)))
    snps = [int(stretch[spread[stretch].argmax()]) for stretch in stretches]
    pairs = map(list, zip(snps, snps[len(snps) // 2 :], strict=False))
    return [[*data.snps.ids[pair], _hash(data, pair)] for pair in pairs][: max(1, len(snps) // 2)]


def is_same_cohort(data: Dataset, fingerprint: Fingerprint) -> bool | None:
    """Whether `data` has the samples and trait behind `fingerprint`; None if its SNPs are absent or disagree."""
    study = data.whole
    located = [(list(map(study.index.find, names)), digest) for *names, digest in fingerprint]
    answers = {_hash(study, pair) == digest for pair, digest in located if ABSENT not in pair}
    return answers.pop() if len(answers) == 1 else None
