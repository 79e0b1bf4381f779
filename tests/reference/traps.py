"""Studies that hold no interaction but could fool a scan, and studies whose real interactions a check could lose."""

from dataclasses import dataclass, field, replace

import numpy as np

from episcan.data.dataset import Dataset, Samples
from episcan.data.genotypes import MISSING, Genotypes
from episcan.data.snps import Snps
from episcan.data.trait import CaseControl

SPACING = 3_000_000


@dataclass
class Scenario:
    codes: np.ndarray
    logit: np.ndarray
    locus: int = 0
    """So many SNPs at the start lie 4 kb apart on a chromosome of their own. The others are spread over twenty."""
    positions: dict = field(default_factory=dict)
    is_placed: bool = True
    sex: np.ndarray | None = None
    noise: np.ndarray | None = None
    real: list = field(default_factory=list)
    """The sets that do interact."""
    options: dict = field(default_factory=dict)


def draw(rng, n_snps, n_samples, frequencies=None):
    p = rng.uniform(0.1, 0.5, (n_snps, 1)) if frequencies is None else frequencies
    uniform = rng.random((n_snps, n_samples), np.float32)
    return (uniform < p * (2 - p)).astype(np.uint8) + (uniform < p * p)


def haplotype_block(rng, n_snps, n_samples):
    """Ten founder haplotypes. The first SNP marks the first of them, which has a frequency of a quarter."""
    founders = rng.random((n_snps, 10)) < rng.uniform(0.2, 0.5, (n_snps, 1))
    founders[0] = np.arange(10) == 0
    carried = rng.choice(10, (2, n_samples), p=[0.25] + [0.75 / 9] * 9)
    return founders[:, carried[0]].astype(np.uint8) + founders[:, carried[1]]


def with_gaps(rng, codes, rate):
    return np.where(rng.random(codes.shape, np.float32) < rate, MISSING, codes).astype(np.uint8)


def centred(values):
    return values - values.mean()


def checkerboard(first, second):
    return ((first == 1) ^ (second == 1)) - 0.5


def population_frequencies(rng, n_snps, fst):
    p = rng.uniform(0.15, 0.5, (n_snps, 1))
    return rng.beta(p * (1 - fst) / fst, (1 - p) * (1 - fst) / fst, (n_snps, 2)).astype(np.float32)


def lead_missing(rng):
    codes = np.r_[haplotype_block(rng, 40, 30_000), draw(rng, 60, 30_000)]
    return Scenario(with_gaps(rng, codes, 0.02), 1.2 * centred(codes[0]), locus=40)


def gappy_leads(rng):
    """Three loci on one chromosome, each with a lead that lacks 5% of its calls."""
    codes = np.concatenate([*(haplotype_block(rng, 15, 20_000) for _ in range(3)), draw(rng, 50, 20_000)])
    places = {snp: 20_000_000 * (snp // 15) + 4_000 * (snp + 1) for snp in range(45)}
    return Scenario(with_gaps(rng, codes, 0.05), centred(1.1 * codes[[0, 15, 30]].sum(0)), 45, places)


def untyped(rng):
    first, second, carries = (rng.random((2, 6_000)) < p for p in (0.4, 0.3, 0.85))
    codes = np.r_[np.array([first.sum(0), second.sum(0)], np.uint8), draw(rng, 200, 6_000)]
    return Scenario(codes, 1.2 * centred((first & second & carries).sum(0)), locus=2)


def same_site(rng):
    alleles = rng.choice(3, (2, 2_500), p=[0.55, 0.25, 0.2])
    codes = np.r_[np.array([(alleles == 1).sum(0), (alleles == 2).sum(0)], np.uint8), draw(rng, 100, 2_500)]
    return Scenario(codes, 1.8 * centred((alleles > 0).all(0)), 2, {0: 777_000, 1: 777_000})


def ancestry_specific(rng):
    group, frequencies = rng.integers(2, size=8_000), population_frequencies(rng, 500, 0.15)
    frequencies[0] = 0.35
    codes = draw(rng, 500, 8_000, frequencies[:, group])
    return Scenario(codes, 0.5 * centred(group) + 0.75 * group * centred(codes[0]))


def admixture(rng):
    """Risk rises with the share of one ancestry, and so does the effect of the first SNP."""
    share, frequencies = rng.beta(0.5, 0.5, 6_000).astype(np.float32), population_frequencies(rng, 600, 0.15)
    codes = draw(rng, 600, 6_000, frequencies @ np.array([share, 1 - share]))
    return Scenario(codes, 2 * centred(share) + share * centred(codes[0]))


def siblings(rng):
    """Sibships of four, who share their status."""
    parents = rng.random((2, 2, 300, 250, 1)) < rng.uniform(0.1, 0.5, (300, 1, 1))
    codes = sum(np.where(rng.random((300, 250, 4)) < 0.5, *parent).astype(np.uint8) for parent in parents)
    return Scenario(codes.reshape(300, -1), np.zeros(1_000), noise=rng.logistic(size=250).repeat(4))


def duplicates(rng):
    """Half the people were genotyped twice, under two IDs."""
    people = np.r_[0:1_000, 0:500]
    return Scenario(draw(rng, 200, 1_000)[:, people], np.zeros(1_500), noise=rng.logistic(size=1_000)[people])


def sex_linked(rng):
    codes, is_male = draw(rng, 80, 3_000), rng.random(3_000) < 0.5
    codes[:10, is_male] = 2 * (rng.random((10, is_male.sum())) < 0.4)
    return Scenario(codes, 3 * centred(is_male), is_placed=False, sex=np.where(is_male, "1", "2"))


def pair_in_triples(rng):
    codes = np.r_[haplotype_block(rng, 25, 8_000), draw(rng, 12, 8_000, np.float32(0.3))]
    return Scenario(codes, 1.3 * centred((codes[0] > 0) ^ (codes[30] > 0)), locus=25, options={"order": 3})


def uneven_calls(rng, n_cases=100, rates=(0.01, 0.15), stat="mdr"):
    is_case = np.arange(2_000) < n_cases
    codes = with_gaps(rng, draw(rng, 30, 2_000), np.array(rates)[is_case * 1])
    return Scenario(codes, np.where(is_case, 50.0, -50.0), options={"stat": stat, "permutations": 99})


def few_cases_and_gappy_controls(rng):
    return uneven_calls(rng, 30, (0.5, 0.0), "ii")


def hidden_by_top(rng):
    codes = np.r_[haplotype_block(rng, 50, 8_000), draw(rng, 100, 8_000, np.float32(0.5))]
    logit = 1.4 * centred(codes[0]) + 0.6 * checkerboard(codes[60], codes[140])
    return Scenario(codes, logit, locus=50, real=[(60, 140)], options={"top": 20})


def inbred(rng):
    codes = 2 * (rng.random((200, 600)) < 0.5).astype(np.uint8)
    return Scenario(codes, 0.5 * (codes[3] - 1.0) * (codes[150] - 1.0), real=[(3, 150)])


def polygenic(rng, n_snps=300, n_samples=20_000, causal=60, effect=0.2):
    codes = draw(rng, n_snps, n_samples)
    effects = rng.choice([-effect, effect], causal).astype(np.float32)
    return Scenario(codes, centred(effects @ codes[rng.choice(n_snps, causal, replace=False)]) - 0.5)


def strong_locus(rng, n_snps=80, n_samples=12_000, others=100):
    codes = np.r_[haplotype_block(rng, n_snps, n_samples), draw(rng, others, n_samples)]
    return Scenario(codes, centred(1.4 * codes[0] + 0.35 * codes[n_snps : n_snps + 30].sum(0)), locus=n_snps)


def small_panel(rng):
    codes = draw(rng, 20, 1_000, np.float32(0.4))
    return Scenario(codes, 0.9 * checkerboard(codes[2], codes[11]), is_placed=False, real=[(2, 11)])


def hub(rng):
    codes = draw(rng, 20, 2_000, np.float32(0.45))
    real = [(0, 5), (0, 10), (0, 15)]
    return Scenario(codes, sum(0.75 * checkerboard(*codes[list(pair)]) for pair in real), is_placed=False, real=real)


def two_pairs(rng):
    """One pair has no main effects, and the other has strong ones."""
    codes = with_gaps(rng, whole := draw(rng, 200, 3_000, np.float32(0.4)), 0.01)
    logit = 0.7 * checkerboard(whole[5], whole[90]) + 1.6 * centred((whole[40] > 0) & (whole[170] > 0))
    return Scenario(codes, logit, real=[(5, 90), (40, 170)])


def cross(rng):
    """Inbred lines with five chromosomes of twenty markers in LD, and a hub with two partners."""
    switches = rng.random((5, 20, 500)) < np.where(np.arange(20), 0.08, 0.5)[:, None]
    codes = 2 * (np.cumsum(switches, axis=1) % 2).astype(np.uint8).reshape(100, -1)
    logit = 0.7 * (codes[10] - 1.0) * (codes[50] + codes[90] - 2.0)
    return Scenario(codes, logit, real=[(10, 50), (10, 90)], options={"chromosomes": np.arange(100) // 20 + 1})


TRAPS = {
    function.__name__.replace("_", "-"): function
    for function in (
        *(lead_missing, gappy_leads, untyped, same_site, ancestry_specific, admixture, siblings, duplicates),
        *(sex_linked, pair_in_triples, uneven_calls, few_cases_and_gappy_controls, polygenic, strong_locus),
    )
}
FINDINGS = {f.__name__.replace("_", "-"): f for f in (hidden_by_top, inbred, small_panel, hub, two_pairs, cross)}


def planted(rng, scenario):
    """The scenario with a pure interaction of new SNPs, of the order that it is scanned at."""
    n_snps, n_samples = scenario.codes.shape
    order = scenario.options.get("order", 2)
    new = draw(rng, order, n_samples, np.float32(0.5))
    pattern = np.prod(2.0 * (new == 1) - 1, axis=0)
    if np.abs(scenario.logit).min() > 10:
        # The status is fixed, so the genotypes are made to fit it.
        redrawn = (scenario.logit > 0) & (pattern < 0) & (rng.random(n_samples) < 0.9)
        new[0, redrawn] = np.where(new[0, redrawn] == 1, 2 * rng.integers(2, size=redrawn.sum()), 1)
    codes, logit = np.r_[scenario.codes, new], scenario.logit + 22 / np.sqrt(n_samples) * pattern
    return replace(scenario, codes=codes, logit=logit, real=[tuple(range(n_snps, n_snps + order))])


def realise(rng, scenario):
    """The dataset of a scenario, and the options to scan it with."""
    (n_snps, n_samples), options = scenario.codes.shape, dict(scenario.options)
    numbers = np.arange(n_snps)
    in_locus = numbers < scenario.locus
    chromosomes = options.pop("chromosomes", np.where(in_locus, 21, numbers % 20 + 1)).astype(str).astype(object)
    positions = np.where(in_locus, 4_000, SPACING) * (numbers + 1)
    positions[list(scenario.positions)] = list(scenario.positions.values())
    snps = Snps.named([f"s{snp}" for snp in numbers])
    if scenario.is_placed:
        snps = replace(snps, chromosomes=chromosomes, positions=positions)
    columns = {} if scenario.sex is None else {"sex": scenario.sex.astype(object)}
    noise = rng.logistic(size=n_samples) if scenario.noise is None else scenario.noise
    trait = CaseControl((scenario.logit > noise).astype(np.int8))
    samples = replace(Samples.anonymous(n_samples), columns=columns)
    return Dataset(Genotypes.from_codes(scenario.codes), snps, samples, trait), options


def study_of(name, seed, plant=False):
    """A dataset, its options and its real sets."""
    rng = np.random.default_rng(seed)
    scenario = (TRAPS | FINDINGS)[name](rng)
    scenario = planted(rng, scenario) if plant else scenario
    return *realise(rng, scenario), scenario.real
