"""The simulation of Liang et al. (2006): random Boolean models in 50 SNPs at 1:2:1, with 200 + 200 samples."""

from collections.abc import Callable

import numpy as np

from benchmarks.harness import print_table
from episcan import Dataset, Runner, StudyDesign, gaba, simulate_study
from episcan.kernels.search.boolean import PERFECT_FITNESS
from episcan.kernels.search.evaluate import SIZE
from episcan.methods.gaba import PUBLISHED_OBJECTIVE, Gaba
from episcan.methods.search.base import snps_of
from episcan.methods.search.study import study_of

REPLICATES = 100
NOISY_RULE = "(A dominant AND B dominant) OR C recessive"
# The paper's run went 74,000 iterations without a gain.
LONG_PATIENCE = 100_000


def draw(model: str, seed: int, **options: object) -> tuple[Dataset, set[int]]:
    study = simulate_study(
        StudyDesign(model, snps=50, cases=200, controls=200, noise_maf=(0.5, 0.5), **options), seed=seed
    )
    return study.dataset(), set(study.planted[0].snps)


def noiseless(size: int, seed: int) -> list[float]:
    data, planted = draw(f"boolean:{size}", seed)
    search = Gaba(as_published=True, patience=LONG_PATIENCE)
    models, scores, iterations = search.evolve(study_of(data), PUBLISHED_OBJECTIVE, seed, distinct=True)
    result = gaba(data, folds=0, permutations=0, seed=seed, runner=Runner(1))
    is_lean = result.table["fitness"][0] == 3 and result.rules[0].n_tests <= size
    is_exact = set(snps_of(models[0])) == planted and models[0, SIZE] == size
    return [scores[0] > PERFECT_FITNESS, is_exact, is_lean, set(result.sets[0]) == planted, iterations]


def noisy(as_published: bool, seed: int) -> list[float]:
    data, planted = draw("boolean", seed, rule=NOISY_RULE, label_noise=0.1)
    result = gaba(data, as_published=as_published, folds=0, permutations=0, seed=seed, runner=Runner(1))
    return [set(result.sets[0]) == planted, set(result.sets[0]) >= planted, result.rules[0].n_tests]


def replicates(run: Callable[..., list[float]], setting: int) -> np.ndarray:
    seeds = range(setting * REPLICATES + 1, (setting + 1) * REPLICATES + 1)
    return np.array(list(Runner().map(lambda seed: run(setting, seed), seeds)), float)


def noiseless_row(size: int) -> list[object]:
    runs = replicates(noiseless, size)
    iterations, shares = runs[runs[:, 0] == 1, 4], [f"{share:.0%}" for share in runs[:, :4].mean(axis=0)]
    return [size, *shares[:2], int(np.median(iterations)), int(iterations.max()), *shares[2:]]


def noisy_row(as_published: bool) -> list[object]:
    exact, covered, tests = replicates(noisy, as_published).mean(axis=0)
    return ["As published" if as_published else "Default", f"{exact:.0%}", f"{covered:.0%}", f"{tests:.1f}"]


def main() -> None:
    published = ["Published: fitness 3", "and no other test", "Median iterations", "Most"]
    print_table(
        ["SNPs", *published, "Default: fitness 3, no more tests", "Exactly the SNPs"], map(noiseless_row, range(1, 6))
    )
    print(f"{NOISY_RULE}, with 10% of labels flipped\n")
    print_table(["Search", "Exactly the SNPs", "All three SNPs", "Mean tests"], map(noisy_row, (True, False)))
