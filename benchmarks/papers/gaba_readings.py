"""How often each reading of Liang et al. (2006) solves the paper's hardest task, a model of five SNPs."""

import numpy as np

from benchmarks.harness import print_table
from benchmarks.papers.gaba import LONG_PATIENCE, draw, replicates
from episcan.kernels.search.boolean import PERFECT_FITNESS
from episcan.kernels.search.scores import SUM_AND_PRODUCT, Objective
from episcan.methods.gaba import PUBLISHED_OBJECTIVE, Gaba
from episcan.methods.search.study import study_of

TIES = {"The shorter": PUBLISHED_OBJECTIVE, "The older": Objective(SUM_AND_PRODUCT)}
# Whether the preserved models all differ, which of two equals is preserved, and the most tests in a model.
READINGS = [
    (False, "The shorter", 10),
    (True, "The older", 10),
    (True, "The shorter", 10),
    (True, "The shorter", 20),
    (True, "The shorter", 50),
]


def row(reading: tuple[bool, str, int]) -> list[object]:
    distinct, tie, most_tests = reading
    search = Gaba(as_published=True, patience=LONG_PATIENCE, max_tests=most_tests)

    def run(size: int, seed: int) -> list[float]:
        study = study_of(draw(f"boolean:{size}", seed)[0])
        _, scores, iterations = search.evolve(study, TIES[tie], seed, distinct)
        return [scores[0] > PERFECT_FITNESS, iterations]

    runs = replicates(run, 5)
    solved = runs[runs[:, 0] == 1]
    figures = f"{len(solved) / len(runs):.0%}", int(np.median(solved[:, 1]))
    return ["All differ" if distinct else "May repeat", tie, most_tests, *figures]


def main() -> None:
    header = ["Preserved models", "Of two equals", "Most tests", "Fitness 3", "Median iterations"]
    print_table(header, map(row, READINGS))
