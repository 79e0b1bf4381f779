"""Slow, obvious versions of the simulator's kernels and of CMIM."""

import math
from collections import Counter

import numpy as np

STEP, WORD = 0x9E3779B97F4A7C15, 2**64
FREQUENCY, ALLELES, COPYING, ERRORS, FLIPS, MISSING, INHERITANCE, DRIFT = range(8)


def scramble(counter):
    word = counter % WORD
    word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9 % WORD
    word = (word ^ word >> 27) * 0x94D049BB133111EB % WORD
    return word ^ word >> 31


def stream(key, snp, purpose):
    return scramble(key + (8 * snp + purpose) * STEP)


def wyrand(start, position):
    counter = (start + position * 0x2D358DCCAA6C78A5) % WORD
    high, low = divmod(counter * (counter ^ 0x8BB84B93962EACC9), WORD)
    return high ^ low


def coins(key, snp, purpose, n_samples, probability):
    """Two coins [sample, 2], each comparing a whole uniform number with the probability."""
    heads = []
    for word in range(-(-n_samples // 32)):
        digits = [~wyrand(stream(key, snp, purpose), 64 * word + 1 + k) for k in range(60)]
        for bit in range(64):
            uniform = sum((digit >> bit & 1) << (63 - k) for k, digit in enumerate(digits))
            heads.append(uniform < 2 * int(probability * 2**63))
    return np.array(heads).reshape(-1, 2)[:n_samples]


def genotypes(key, n_snps, n_samples, block, correlation, maf_range, causal):
    """Codes [SNP, sample]. `causal` maps a SNP to its MAF and codes."""
    alleles = {}
    for start in range(0, n_snps, block):
        members = range(start, min(start + block, n_snps))
        anchor = next((snp for snp in members if snp in causal), start)
        if anchor in causal:
            maf, codes = causal[anchor]
            alleles[anchor] = np.stack([codes >= 1, codes == 2], 1)
        else:
            maf = maf_range[0] + (maf_range[1] - maf_range[0]) * ((stream(key, start, FREQUENCY) >> 11) / 2**53)
            alleles[anchor] = coins(key, anchor, ALLELES, n_samples, maf)
        for snp in sorted(set(members) - {anchor}, key=lambda snp: abs(snp - anchor)):
            neighbour = alleles[snp - 1 if snp > anchor else snp + 1]
            copies = coins(key, snp, COPYING, n_samples, correlation)
            alleles[snp] = np.where(copies, neighbour, coins(key, snp, ALLELES, n_samples, maf))
    return np.array([alleles[snp].sum(1) for snp in range(n_snps)])


def child_genotype(key, snp, family, child, block, segment, correlation, maf_range, causal, fst, n_ancestries):
    """One call. `causal` maps a block to its MAF."""
    start = snp // block * block
    if (maf := causal.get(snp // block)) is None:
        maf = maf_range[0] + (maf_range[1] - maf_range[0]) * ((stream(key, start, FREQUENCY) >> 11) / 2**53)
        high, low = divmod(scramble(stream(key, start, DRIFT) + family % n_ancestries * STEP), 2**32)
        normal = math.sqrt(-2 * math.log((high + 1) / 2**32)) * math.cos(2 * math.pi * low / 2**32)
        maf += math.sqrt(fst * maf * (1 - maf)) * normal

    def allele(haplotype, at):
        fresh, copy = divmod(scramble(stream(key, at, ALLELES) + haplotype * STEP), 2**32)
        return allele(haplotype, at - 1) if at > start and copy < correlation * 2**32 else fresh < maf * 2**32

    choices = scramble(scramble(stream(key, snp // segment, INHERITANCE) + family * STEP) + child * STEP)
    return sum(allele(4 * family + 2 * parent + (choices >> parent & 1), snp) for parent in range(2))


def call_coins(key, snp, purpose, n_samples, probability):
    """One coin for each sample: the first of each two for 32 samples, then the second for the next 32."""
    pairs = coins(key, snp, purpose, -(-n_samples // 64) * 32, probability)
    return pairs.reshape(-1, 32, 2).transpose(0, 2, 1).ravel()[:n_samples]


def spoiled(key, codes, error, missing):
    out = codes.copy()
    for snp, row in enumerate(out):
        for sample in np.flatnonzero(call_coins(key, snp, ERRORS, len(row), error)).tolist():
            side = scramble(stream(key, snp, FLIPS) + sample // 32 * STEP) >> 2 * (sample % 32) & 1
            row[sample] = {0: 1, 1: 0 if side else 2, 2: 1, 3: 3}[row[sample]]
        row[call_coins(key, snp, MISSING, len(row), missing)] = 3
    return out


def _entropy(*columns):
    return -sum(count * math.log(count) for count in Counter(zip(*columns, strict=True)).values())


def conditional_g(snp, status, given):
    """2 n I(snp; status | given) in nats, over the samples called at both SNPs."""
    called = (snp != 3) & (given != 3)
    x, y, z = snp[called], status[called], given[called]
    return 2 * (_entropy(x, z) + _entropy(y, z) - _entropy(x, y, z) - _entropy(z))


def cmim_scores(codes, status, picks):
    """Each SNP's least information about the status, alone or given any one of `picks`."""
    conditions = [np.zeros_like(status), *codes[picks]]
    return np.array([min(conditional_g(snp, status, given) for given in conditions) for snp in codes])
