"""What each reading of Boutorh and Guessoum (2014) gives, as means over the 15 settings of their Tables 1 to 3."""

from collections.abc import Iterator

import numpy as np

from benchmarks.harness import print_table
from benchmarks.papers.gearm import PAPER, draw, seeds_of
from episcan import Runner
from episcan.kernels.search.evaluate import ONE_GENOTYPE
from episcan.kernels.search.grammar import Breeding
from episcan.kernels.search.scores import PRODUCT, Objective
from episcan.methods.gearm import Gearm
from episcan.methods.search.base import Found
from episcan.methods.search.study import conjunctions, scored, split, study_of

REPLICATES = 20
SEARCH = Gearm(as_published=True)
BY_CODON = SEARCH.breeding()._replace(mutates_each_codon=True)
BREEDINGS = {
    ("Tournaments", 1, "Codon"): BY_CODON._replace(survivors=1, parents=0),
    ("The best 150", 1, "Codon"): BY_CODON._replace(survivors=1),
    ("The best 150", 150, "Codon"): BY_CODON,
    ("The best 150", 150, "Individual"): SEARCH.breeding(),
    ("The best 150", "150, younger first", "Codon"): BY_CODON._replace(younger_wins_ties=True),
    ("The best 150", "150, younger first", "Individual"): SEARCH.breeding()._replace(younger_wins_ties=True),
}
RULE_SETS = ("Best distinct", "Last generation")
STUDIES = [(setting, seed) for setting in PAPER for seed in seeds_of(setting)[:REPLICATES]]


def percentages(signals: np.ndarray, planted: list[int], seed: int, ties_count: bool = False) -> list[float]:
    """Whether both planted SNPs are among the first two of a ranking, and whether one is."""
    first = np.lexsort((np.random.default_rng(seed).random(len(signals)), -signals))[:2]
    count = (signals[planted] >= signals[first[1]]).sum() if ties_count else np.isin(planted, first).sum()
    return [100 * (count == 2), 100 * (count >= 1)]


def replicate(breeding: Breeding, setting: tuple[str, float, float], seed: int) -> list[list[float]]:
    """For each of `RULE_SETS`: its mean fitness, and the percentages of the rankings."""
    data, planted = draw(setting, seed)
    folds = split(study_of(data), SEARCH.folds, seed)
    figures = []
    for sets in zip(*(SEARCH.evolve(f.train, Objective(PRODUCT), breeding, f.seed) for f in folds), strict=True):
        equal, appearance = SEARCH.signals([Found([], scores, rules) for rules, scores in sets], data.n_snps)
        rankings = (equal, False), (equal, True), (appearance, False)
        found = [share for signals, ties in rankings for share in percentages(signals, planted, seed, ties)]
        figures.append([np.mean([scores.mean() for _, scores in sets]), *found])
    return figures


def best_single_tests(setting: tuple[str, float, float], seed: int) -> list[float]:
    """The percentages when SNPs are ranked by the fitness of their best test alone, with no evolution."""
    data, planted = draw(setting, seed)
    snps, study = np.arange(data.n_snps)[:, None], study_of(data)
    scores = [scored(study, Objective(PRODUCT), conjunctions(snps, ONE_GENOTYPE, predicts))[1] for predicts in (0, 1)]
    return percentages(np.reshape(scores, (2, -1, 3)).max(axis=(0, 2)), planted, seed)


def cells(figures: np.ndarray) -> list[str]:
    return [f"{figures[0]:.2f}", *(f"{both:.0f} / {one:.0f}" for both, one in figures[1:].reshape(-1, 2))]


def rows() -> Iterator[list[object]]:
    paper = np.mean(list(PAPER.values()), axis=0)
    yield ["The paper", "", "", "", *cells(paper[[0, 2, 4, 2, 4, 3, 5]])]
    for reading, breeding in BREEDINGS.items():
        runs = Runner().map(lambda study, breeding=breeding: replicate(breeding, *study), STUDIES)
        for rule_set, figures in zip(RULE_SETS, np.mean(list(runs), axis=0), strict=True):
            yield [*reading, rule_set, *cells(figures)]


def with_stronger_effects(factor: int) -> list[object]:
    """The reading that episcan uses, on studies whose heritability is `factor` times the paper's."""
    studies = [((model, h2 * factor, maf), seed) for (model, h2, maf), seed in STUDIES]
    runs = Runner().map(lambda study: replicate(SEARCH.breeding(), *study)[1], studies)
    return [factor, *cells(np.mean(list(runs), axis=0))]


def main() -> None:
    reading = ["Parents", "Survivors", "Mutation by", "Rule set"]
    figures = ["Mean fitness", "Equal", "Equal, ties count", "Appearance"]
    print_table([*reading, *figures], rows())
    print_table(["Heritability, times the paper's", *figures], map(with_stronger_effects, (2, 3)))
    both, one = np.mean([best_single_tests(*study) for study in STUDIES], axis=0)
    print(f"By each SNP's best single test: both in {both:.0f}%, and at least one in {one:.0f}%.\n")
