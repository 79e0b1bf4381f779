"""The scan's statistics and verdicts, written the slow and obvious way."""

import itertools
import math
from collections import Counter

import numpy as np
from scipy import special, stats

from episcan.data.dataset import Dataset, Samples
from episcan.data.genotypes import MISSING, Genotypes
from episcan.data.snps import Snps
from episcan.data.trait import CaseControl


def study(codes, status, chromosomes=None):
    """A dataset of genotype codes [SNP, sample], with SNPs named s0, s1 and so on."""
    snps = Snps.named([f"s{snp}" for snp in range(len(codes))])
    if chromosomes is not None:
        snps = Snps(snps.ids, np.array(chromosomes, object), snps.positions, snps.counted_alleles, snps.other_alleles)
    genotypes = Genotypes.from_codes(np.asarray(codes, np.uint8))
    return Dataset(genotypes, snps, Samples.anonymous(len(status)), CaseControl(np.asarray(status, np.int8)))


def random_study(seed, n_snps, n_samples, missing=0.0, case_share=0.5, maf=(0.05, 0.95), linkage=0.0):
    """Codes and a status that has nothing to do with them. `linkage` is the chance of copying the SNP before."""
    rng = np.random.default_rng(seed)
    codes = rng.binomial(2, rng.uniform(*maf, (n_snps, 1)), (n_snps, n_samples)).astype(np.uint8)
    for snp in range(1, n_snps if linkage else 0):
        codes[snp] = np.where(rng.random(n_samples) < linkage, codes[snp - 1], codes[snp])
    codes[rng.random(codes.shape) < missing] = MISSING
    status = (rng.random(n_samples) < case_share).astype(np.int8)
    status[:2] = 0, 1
    return codes, status


def called(codes, status, snps):
    keep = (codes[list(snps)] != MISSING).all(0)
    return codes[list(snps)][:, keep].astype(int), status[keep].astype(int)


def association_g(genotypes, status):
    """2 n ln 2 times the mutual information between the status and all of `genotypes` together."""
    cells = 3 ** np.arange(len(genotypes)) @ genotypes
    joint, sizes, classes = Counter((2 * cells + status).tolist()), Counter(cells.tolist()), Counter(status.tolist())
    return 2 * sum(n * math.log(n * len(status) / (sizes[key // 2] * classes[key % 2])) for key, n in joint.items())


def interaction_g(genotypes, status):
    order = len(genotypes)
    subsets = [list(kept) for size in range(1, order + 1) for kept in itertools.combinations(range(order), size)]
    return sum((-1) ** (order - len(kept)) * association_g(genotypes[kept], status) for kept in subsets)


def balanced_accuracy(genotypes, status):
    cells = 3 ** np.arange(len(genotypes)) @ genotypes
    cases, controls = cells[status == 1], cells[status == 0]
    if not len(cases) or not len(controls):
        return 0.5
    high = [cell for cell in set(cells) if np.mean(cases == cell) > np.mean(controls == cell)]
    return (np.isin(cases, high).mean() + 1 - np.isin(controls, high).mean()) / 2


def indicators(genotypes, highest_order):
    """An intercept, and the products of genotype indicators of up to `highest_order` SNPs."""
    columns = [np.ones(genotypes.shape[1])]
    for size in range(1, highest_order + 1):
        for snps in itertools.combinations(genotypes, size):
            for levels in itertools.product((1, 2), repeat=size):
                columns.append(np.prod([snp == level for snp, level in zip(snps, levels, strict=True)], axis=0))
    return np.column_stack(columns)


def deviance(design, status):
    """Minus twice the largest log-likelihood of a logistic model, and the model's rank."""
    rows, row_of = np.unique(design, axis=0, return_inverse=True)
    sizes, cases = np.bincount(row_of.ravel()), np.bincount(row_of.ravel(), status)

    def at(beta):
        return 2 * (cases @ np.logaddexp(0, -rows @ beta) + (sizes - cases) @ np.logaddexp(0, rows @ beta))

    beta = np.zeros(rows.shape[1])
    for _ in range(100):
        risk = special.expit(rows @ beta)
        root = np.sqrt(sizes * risk * (1 - risk) + 1e-14)
        step = np.linalg.lstsq(rows * root[:, None], (cases - sizes * risk) / root, rcond=1e-10)[0]
        before = at(beta)
        while at(beta + step) > before + 1e-12:
            step /= 2
        beta = beta + step
        if before - at(beta) < 1e-11:
            break
    return at(beta), np.linalg.matrix_rank(rows)


def likelihood_ratio(genotypes, status, leads=()):
    """The test of the highest-order term and its degrees of freedom, given the codes of some `leads`."""
    if not len(status):
        return 0.0, 0
    factors = [lead == code for lead in leads for code in (1, 2, MISSING)]
    order = len(genotypes)
    reduced, full = (
        deviance(np.column_stack([indicators(genotypes, k), *factors]), status) for k in (order - 1, order)
    )
    return max(0.0, reduced[0] - full[0]), full[1] - reduced[1]


def williams(genotypes, status, df):
    n = max(len(status), 1)
    spreads = [n * sum(1 / total for total in Counter(values.tolist()).values()) - 1 for values in (*genotypes, status)]
    return min({3: 1.16, 4: 1.25}.get(len(genotypes), 1.1), max(1, 1 + math.prod(spreads) / (6 * df * n)))


SCORES = {
    "ii": interaction_g,
    "joint": association_g,
    "mdr": balanced_accuracy,
    "lrt": lambda genotypes, status: likelihood_ratio(genotypes, status)[0],
}
COLUMNS = {"ii": "g", "joint": "joint_g", "mdr": "balanced_accuracy", "lrt": "lrt"}


def all_sets(n_snps, order, first=None, second=None):
    """The sets, inside the union of `first` and `second`, that hold a SNP of one and another SNP of the other."""
    first, second = (set(range(n_snps) if chosen is None else chosen) for chosen in (first, second))
    if order == 1:
        return [(snp,) for snp in sorted(first)]
    return [
        snps
        for snps in itertools.combinations(sorted(first | second), order)
        if any(a in first and b in second for a, b in itertools.permutations(snps, 2))
    ]


def scores(codes, status, sets, stat):
    return {snps: SCORES[stat](*called(codes, status, snps)) for snps in sets}


def given_leads(codes, status, snps, leads):
    keep = (codes[list(snps)] != MISSING).all(0)
    return likelihood_ratio(*called(codes, status, snps), codes[list(leads)][:, keep])[0]


def select_leads(codes, status, alpha=0.05):
    leads = []
    while True:
        tests = np.round([given_leads(codes, status, [snp], leads) for snp in range(len(codes))], 3)
        if tests.max() < stats.chi2.isf(alpha / len(codes), 2):
            return leads
        leads.append(int(tests.argmax()))


def pair_verdict(codes, status, chromosomes, pair, leads, alpha=0.05):
    """The verdict and the explaining lead of a pair, in a scan of all pairs by `g`."""
    genotypes, labels = called(codes, status, pair)
    cutoff = stats.chi2.isf(alpha / math.comb(len(codes), 2), 4) * williams(genotypes, labels, 4)
    if likelihood_ratio(genotypes, labels)[0] <= cutoff:
        return "main-effects" if interaction_g(genotypes, labels) > cutoff else "not-significant", None
    if given_leads(codes, status, pair, leads) <= cutoff:
        return "phantom", min(leads, key=lambda lead: round(given_leads(codes, status, pair, [lead]), 2))
    same_chromosome = chromosomes[pair[0]] == chromosomes[pair[1]]
    return "linked" if same_chromosome and np.corrcoef(genotypes)[0, 1] ** 2 >= 0.1 else "interaction", None


def shuffled_cases(is_case, seed, permutation, strata):
    """Selection sampling driven by SplitMix64, in Python's own integers."""
    word, golden = 2**64, 0x9E3779B97F4A7C15

    def scramble(x):
        x = (x % word ^ x % word >> 30) * 0xBF58476D1CE4E5B9 % word
        x = (x ^ x >> 27) * 0x94D049BB133111EB % word
        return x ^ x >> 31

    counter = scramble(scramble(seed + golden) + permutation * golden)
    samples_left, cases_left = Counter(strata.tolist()), Counter(strata[is_case].tolist())
    shuffled = []
    for stratum in strata.tolist():
        counter += golden
        shuffled.append((scramble(counter) >> 24) * samples_left[stratum] >> 40 < cases_left[stratum])
        samples_left[stratum] -= 1
        cases_left[stratum] -= shuffled[-1]
    return np.array(shuffled, np.int8)
