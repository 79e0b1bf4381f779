"""Tables 1 to 3 of Boutorh and Guessoum (2014), as published and with the default search."""

import time

import numpy as np

from benchmarks.harness import print_table
from episcan import Dataset, Runner, StudyDesign, gearm, simulate_study

REPLICATES = 100

# By model, heritability and MAF: training fitness, test accuracy, and then the percentages of studies with both SNPs
# found and with at least one, each by equal weights and by weight of appearance.
PAPER = {
    ("xor", 0.025, 0.25): (0.25, 0.44, 1, 2, 3, 4),
    ("xor", 0.025, 0.5): (0.26, 0.45, 5, 4, 5, 5),
    ("xor", 0.075, 0.25): (0.26, 0.40, 7, 10, 7, 10),
    ("xor", 0.075, 0.5): (0.25, 0.29, 5, 5, 10, 14),
    ("xor", 0.1, 0.5): (0.24, 0.40, 3, 5, 10, 10),
    ("box", 0.025, 0.25): (0.29, 0.38, 20, 40, 40, 50),
    ("box", 0.025, 0.5): (0.30, 0.44, 40, 30, 60, 60),
    ("box", 0.075, 0.25): (0.30, 0.55, 70, 90, 100, 96),
    ("box", 0.075, 0.5): (0.32, 0.60, 80, 70, 90, 100),
    ("box", 0.1, 0.5): (0.24, 0.50, 90, 80, 90, 97),
    ("mod", 0.025, 0.25): (0.29, 0.38, 30, 20, 40, 50),
    ("mod", 0.025, 0.5): (0.30, 0.40, 10, 15, 10, 30),
    ("mod", 0.075, 0.25): (0.27, 0.51, 30, 40, 90, 70),
    ("mod", 0.075, 0.5): (0.30, 0.50, 50, 50, 60, 74),
    ("mod", 0.1, 0.5): (0.27, 0.42, 60, 80, 67, 80),
}


def draw(setting: tuple[str, float, float], seed: int) -> tuple[Dataset, list[int]]:
    """A study of the paper's size, and its planted pair."""
    model, h2, maf = setting
    study = simulate_study(StudyDesign(model, h2=h2, maf=maf, snps=100, cases=125, controls=125), seed=seed)
    return study.dataset(), list(study.planted[0].snps)


def seeds_of(setting: tuple[str, float, float]) -> range:
    first = list(PAPER).index(setting) * REPLICATES + 1
    return range(first, first + REPLICATES)


def replicate(setting: tuple[str, float, float], seed: int, as_published: bool) -> list[float]:
    """The figures of `PAPER` for one study, whether the best rule has exactly the pair, and the seconds taken."""
    data, pair = draw(setting, seed)
    planted, start = set(pair), time.thread_time()
    result = gearm(data, as_published=as_published, top=1, permutations=0, seed=seed, runner=Runner(1))
    seconds, ranking = time.thread_time() - start, np.array(result.ranking)
    # Equal weights tie often, and the other ranking must not settle those ties.
    by_folds = ranking[np.lexsort((np.random.default_rng(seed).random(len(ranking)), -result.signals["equal_weight"]))]
    hits = [len(planted & set(order[:2].tolist())) for order in (by_folds, ranking)]
    found = [100 * (count >= least) for least in (2, 1) for count in hits]
    return [result.table["fitness"][0], result.cv_accuracy, *found, 100 * (set(result.sets[0]) == planted), seconds]


def means(setting: tuple[str, float, float], as_published: bool) -> np.ndarray:
    return np.mean(list(Runner().map(lambda seed: replicate(setting, seed, as_published), seeds_of(setting))), axis=0)


def print_tables(published: np.ndarray, default: np.ndarray) -> None:
    names = [f"{model.upper()}, {h2:.1%}, {maf}" for model, h2, maf in PAPER] + ["Mean"]
    paper = np.array(list(PAPER.values()))
    sources = [np.vstack([figures, figures.mean(axis=0)]) for figures in (paper, published, default)]
    for title, first, labels, digits in (
        ("Table 1", 0, ("Fitness", "Accuracy"), 2),
        ("Table 2: both SNPs found, %", 2, ("Equal", "Appearance"), 0),
        ("Table 3: at least one SNP found, %", 4, ("Equal", "Appearance"), 0),
    ):
        print(title, end="\n\n")
        header = [f"{label}: {source}" for label in labels for source in ("paper", "published", "default")]
        columns = [[f"{value:.{digits}f}" for value in source[:, first + at]] for at in (0, 1) for source in sources]
        print_table(["Model, h², MAF", *header], zip(names, *columns, strict=True))
    for name, source in zip(("As published", "Default"), sources[1:], strict=True):
        print(f"{name}: the best rule has exactly the pair in {source[-1, 6]:.0f}%; a run takes {source[-1, 7]:.2f} s.")
    print()


def main() -> None:
    print_tables(*(np.array([means(setting, mode) for setting in PAPER]) for mode in (True, False)))
