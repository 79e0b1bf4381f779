"""A fingerprint by which a cohort is recognised in any file, whatever its order of samples and its allele coding."""

import base64
import zlib

import numpy as np

from episcan.data.arrays import short_id
from episcan.data.dataset import MAX_SAMPLES, Dataset
from episcan.data.snp_index import ABSENT

Fingerprint = list[list[str]]
"""For each of a few pairs of SNPs: their two IDs, and a hash of how the trait is spread over their genotypes."""

_PAIRS = 8


def _hashes(data: Dataset, pairs: list[list[int]]) -> list[str]:
    codes = data.genotypes.codes([snp for pair in pairs for snp in pair])
    centred, hashes = data.trait.values - data.trait.values.mean(), []
    for cells in 4 * codes[::2] + codes[1::2]:
        # Sorting the cells and dropping the sign makes the coding of the alleles and of the trait irrelevant.
        # Complex numbers sort each cell's size and sum together.
        summary = np.sort(np.bincount(cells, minlength=16) + 1j * np.abs(np.bincount(cells, centred, 16)).round(4))
        hashes.append(short_id(summary))
    return hashes


def cohort_fingerprint(data: Dataset) -> Fingerprint:
    """The fingerprint of `data`. It uses common SNPs from all over the genome, which filters are likely to keep."""
    snps = data.common_snps(2 * _PAIRS).tolist()
    pairs = [[snps[at], snps[-1 - at]] for at in range(max(1, len(snps) // 2))]
    return [[*data.snps.ids[pair], digest] for pair, digest in zip(pairs, _hashes(data, pairs), strict=True)]


def is_same_cohort(data: Dataset, fingerprint: Fingerprint) -> bool | None:
    """Whether `data` has the samples and trait behind `fingerprint`; None if its SNPs are absent or disagree."""
    study = data.whole
    located = [(list(map(study.index.find, names)), digest) for *names, digest in fingerprint]
    located = [(pair, digest) for pair, digest in located if ABSENT not in pair]
    own = _hashes(study, [pair for pair, _ in located])
    answers = {ours == theirs for ours, (_, theirs) in zip(own, located, strict=True)}
    return answers.pop() if len(answers) == 1 else None


def samples_used(data: Dataset) -> dict[str, str]:
    """The checksum of the genotype file, and a packed bit for each of its samples. It names nobody."""
    if not data.origin.checksums:
        return {}
    bits = base64.b64encode(zlib.compress(np.packbits(data.genotypes.kept).tobytes())).decode()
    return {"file": next(iter(data.origin.checksums.values())), "bits": bits}


def samples_in_common(first: dict[str, str], second: dict[str, str]) -> int:
    """How many samples two records of `samples_used` show to be shared. Those of different files show none."""
    if not first or first.get("file") != second.get("file"):
        return 0
    return (sample_bits(first) & sample_bits(second)).bit_count()


def sample_bits(used: dict[str, str]) -> int:
    """The bits of `samples_used` as one number; 0 if they are damaged."""
    try:
        return int.from_bytes(zlib.decompressobj().decompress(base64.b64decode(used["bits"]), MAX_SAMPLES), "little")
    except (KeyError, TypeError, ValueError, zlib.error):
        return 0
