"""Rules, one sample at a time. A rule here is a list of terms, each a list of (SNP, the genotypes that pass)."""

import math
from collections import Counter
from itertools import product

import numpy as np
from scipy.special import betaln
from scipy.stats import chi2_contingency

from episcan.data.dataset import Dataset, Samples
from episcan.data.genotypes import MISSING, Genotypes
from episcan.data.snps import Snps
from episcan.data.trait import CaseControl


def dataset(codes, status, alleles=None):
    """From codes [SNP, sample], with nothing dropped. `alleles` holds each SNP's counted and other allele."""
    codes = np.asarray(codes, np.uint8)
    names = [f"s{snp}" for snp in range(len(codes))]
    snps = Snps.named(names)
    if alleles:
        counted, other = np.array([list(pair) for pair in alleles], object).T
        snps = Snps(snps.ids, snps.chromosomes, snps.positions, counted, other)
    return Dataset(
        Genotypes.from_codes(codes), snps, Samples.anonymous(codes.shape[1]), CaseControl(np.asarray(status, np.int8))
    )


def random_study(seed, n_snps, n_samples, missing=0.0):
    """Codes and status; every other SNP has missing calls."""
    rng = np.random.default_rng(seed)
    codes = rng.binomial(2, rng.uniform(0.2, 0.8, (n_snps, 1)), (n_snps, n_samples))
    codes[::2][rng.random(codes[::2].shape) < missing] = MISSING
    return codes, rng.permutation(np.arange(n_samples) % 5 < 2)


def pack(terms, predicts):
    tests = [
        snp << 4 | 8 * (at == 0) | sum(1 << g for g in passing)
        for term in terms
        for at, (snp, passing) in enumerate(term)
    ]
    return np.array([len(tests), predicts, *tests], np.int64)


def unpack(rule):
    terms = []
    for test in rule[2 : 2 + rule[0]].tolist():
        if test & 8:
            terms.append([])
        terms[-1].append((test >> 4, {g for g in range(3) if test >> g & 1}))
    return terms


def snps(terms):
    return sorted({snp for term in terms for snp, _ in term})


def holds(terms, calls):
    return any(all(calls[snp] in passing for snp, passing in term) for term in terms)


def decision(terms, calls):
    """Whether the rule holds, or None if that depends on a missing call."""
    choices = [range(3) if call == MISSING else [call] for call in calls]
    outcomes = {holds(terms, filled) for filled in product(*choices)}
    return outcomes.pop() if len(outcomes) == 1 else None


def table(terms, codes, status):
    """Controls and cases in whom the rule holds, then all the controls and cases called at its SNPs."""
    counts, named = [0] * 4, snps(terms)
    for calls, label in zip(codes.T.tolist(), np.asarray(status, int).tolist(), strict=True):
        if all(calls[snp] != MISSING for snp in named):
            counts[label] += holds(terms, calls)
            counts[2 + label] += 1
    return counts


def signed_statistic(counts, predicts, kind):
    """Pearson's or the log-likelihood statistic, negative against the predicted class."""
    cells = np.array([counts[:2], np.subtract(counts[2:], counts[:2])])
    if not (cells.sum(0).all() and cells.sum(1).all()):
        return 0.0
    lead = cells[0, 1] * cells[1, 0] - cells[0, 0] * cells[1, 1]
    return math.copysign(chi2_contingency(cells, correction=False, lambda_=kind)[0], lead if predicts else -lead)


def accuracies(counts, predicts):
    sensitivity, specificity = counts[1] / counts[3], 1 - counts[0] / counts[2]
    return (sensitivity, specificity) if predicts else (1 - sensitivity, 1 - specificity)


def log_bayes_factor(chosen, codes, status):
    called = (codes[chosen] != MISSING).all(axis=0)
    cells = Counter(zip(map(tuple, codes[chosen].T[called].tolist()), status[called].tolist(), strict=True))
    prior = 8 * status.mean(), 8 * (1 - status.mean())

    def marginal(cases, controls):
        return betaln(prior[0] + cases, prior[1] + controls) - betaln(*prior)

    separate = sum(marginal(cells[cell, True], cells[cell, False]) for cell in product(range(3), repeat=len(chosen)))
    return separate - marginal(status[called].sum(), (~status[called]).sum())


def derive(codons, n_snps, wraps):
    """Expand GEARM's grammar from the left: ([(SNP, value)], class), or None if the codons run out."""
    grammar = {
        "Rule": [["Antecedent", "Consequent"]],
        "Antecedent": [["SNP", "VAL"], ["SNP", "VAL", "Antecedent"]],
        "SNP": [[snp] for snp in range(n_snps)],
        "VAL": [[0], [1], [2]],
        "Consequent": [[0], [1]],
    }
    left, words, symbols = list(codons) * (wraps + 1), [], list(grammar["Rule"][0])
    while symbols:
        symbol = symbols.pop(0)
        if symbol not in grammar:
            words.append(symbol)
        elif not left:
            return None
        else:
            symbols[:0] = grammar[symbol][left.pop(0) % len(grammar[symbol])]
    return list(dict.fromkeys(zip(words[:-1:2], words[1::2], strict=True))), words[-1]


def move_swarm(swarm, fitness, chaos, iterations, n_snps):
    """The paper's update of a swarm's start, with its own parameters. Returns the positions and best scores."""
    x, v, r = swarm.positions.copy(), swarm.velocities.copy(), swarm.factors.copy()
    order = x.shape[1] // 2
    spans, best_x, best = np.repeat([n_snps, 3], order), x.copy(), np.full(len(x), -np.inf)
    for iteration in range(iterations):
        for particle, position in enumerate(np.minimum(x.astype(int), spans - 1).tolist()):
            chosen = []
            for snp in position[:order]:
                chosen.append(next(s % n_snps for s in range(snp, 2 * n_snps) if s % n_snps not in chosen))
            score = fitness([[(snp, {genotype}) for snp, genotype in zip(chosen, position[order:], strict=True)]])
            if score > best[particle] + 1e-9:
                best[particle], best_x[particle] = score, x[particle]
        r = chaos(r)
        pulls = 2 * r[:, :1] * (best_x - x) + 2 * r[:, 1:] * (best_x[best.argmax()] - x)
        v = np.clip((0.9 - 0.5 * iteration / iterations) * v + pulls, -spans, spans)
        x = np.clip(x + v, 0, spans)
    return x, best


def drawn(rng, codes, log_odds):
    """A dataset whose status is drawn with these log odds."""
    return dataset(codes, rng.random(codes.shape[1]) < 1 / (1 + np.exp(-log_odds)))


def xor(codes, *snps):
    """Half for the samples that are heterozygous at an odd number of `snps`, and minus half for the others."""
    return (codes[list(snps)] == 1).sum(axis=0) % 2 - 0.5


def two_ancestries(rng, n_snps, n_samples, fst=0.1):
    """Codes and each sample's population (Balding and Nichols 1995). The first two SNPs have frequency 0.5 in both."""
    shared, populations = rng.uniform(0.2, 0.8, (n_snps, 1)), np.arange(n_samples) % 2
    frequencies = rng.beta(shared * (1 - fst) / fst, (1 - shared) * (1 - fst) / fst, (n_snps, 2))
    frequencies[:2] = 0.5
    return rng.binomial(2, frequencies[:, populations]), populations
