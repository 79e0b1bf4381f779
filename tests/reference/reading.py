"""Slow, obvious twins of the reading kernels, and writers of test files."""

from fractions import Fraction
from math import factorial

import numpy as np

COUNTS = ("0", "1", "2", "NA")


def hardy_weinberg_p(first, mixed, second):
    """The exact test, in rational numbers."""
    size, copies = first + mixed + second, 2 * first + mixed

    def weight(hets):
        homs = (copies - hets) // 2
        return Fraction(2**hets, factorial(homs) * factorial(hets) * factorial(size - homs - hets))

    weights = [weight(hets) for hets in range(copies % 2, min(copies, 2 * size - copies) + 1, 2)]
    return float(sum(w for w in weights if w <= weight(mixed)) / sum(weights))


def random_study(n_samples=60, n_snps=5, seed=1, missing=0.05):
    """Codes [SNP, sample], in which every SNP has all genotypes and counts its minor allele, and a status."""
    random = np.random.default_rng(seed)
    codes = random.binomial(2, 0.2, (n_snps, n_samples))
    codes[random.random(codes.shape) < missing] = 3
    codes[:, :6] = [0, 1, 2, 0, 0, 0]
    return codes, np.arange(n_samples) % 2


def table_rows(codes, status, spelling=COUNTS, labels=("0", "1"), **columns):
    """A header and a row for each sample: `columns`, then SNPs rs1, rs2, ..., then `class`."""
    header = [*columns, *(f"rs{at + 1}" for at in range(len(codes))), "class"]
    others = [[str(values[at]) for values in columns.values()] for at in range(len(status))]
    calls = [[spelling[code] for code in sample] for sample in codes.T]
    return [header, *([*a, *b, labels[y]] for a, b, y in zip(others, calls, status, strict=True))]


def joined(rows, delimiter=",", end="\n"):
    return "".join(delimiter.join(map(str, row)) + end for row in rows)


def bed_bytes(codes):
    content = bytearray(b"\x6c\x1b\x01")
    for row in codes.tolist():
        for start in range(0, len(row), 4):
            content.append(sum((3, 2, 0, 1)[code] << 2 * at for at, code in enumerate(row[start : start + 4])))
    return bytes(content)


def write_fileset(prefix, codes, phenotypes, chromosomes=None, ids=None):
    """SNPs rs1, rs2, ... at 1000, 2000, ... and samples (F0, S0), (F1, S1), ..."""
    chromosomes = chromosomes or ["1"] * len(codes)
    ids = ids or [f"rs{at + 1}" for at in range(len(codes))]
    prefix.with_suffix(".bed").write_bytes(bed_bytes(codes))
    markers = [[chromosomes[at], ids[at], 0, 1000 * (at + 1), "G", "A"] for at in range(len(codes))]
    prefix.with_suffix(".bim").write_text(joined(markers, "\t"))
    people = [[f"F{at}", f"S{at}", 0, 0, 1 + at % 2, value] for at, value in enumerate(phenotypes)]
    prefix.with_suffix(".fam").write_text(joined(people, " "))
    return prefix
