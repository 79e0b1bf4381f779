"""Tables 2 and 3 of Yang et al. (2014), the three swarms compared, and the default against exhaustive search."""

import csv
import functools
from itertools import combinations, product

import numpy as np

from benchmarks.harness import SHARED_DATA, print_table
from episcan import Dataset, Runner, StudyDesign, dbmpso, simulate_study
from episcan.kernels.search.evaluate import OPENS_TERM, SNP_SHIFT, TESTS, tabulate_rules
from episcan.methods.search.statistics import association, chi_square
from episcan.methods.search.study import study_of

SEEDS = range(1, 101)
ORDERS, EXHAUSTED_ORDERS = range(2, 8), range(2, 5)
VARIANTS = ("pso", "cpso", "dbm")
MODELS = SHARED_DATA / "published" / "dbmpso_models.tsv"

# The chi-square of the paper's DBM-PSO at each order, by the class that the rule predicts.
PAPER = {"case": (9.451, 8.772, 8.374, 6.417, 6.417, 7.372), "control": (10.789, 9.238, 8.381, 7.026, 6.710, 6.139)}
# The paper rounded its intervals twice.
TOLERANCES = {"chi2": 0.00051, "odds_ratio": 0.00051, "ci_low": 0.006, "ci_high": 0.006, "p_nominal": 0.00051}


def misprints() -> tuple[int, list[tuple[str, str, str, str, float, float]]]:
    """How many statistics the paper prints, and those that its own counts do not give."""
    with MODELS.open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    cells = np.array(
        [[int(row[name]) for name in ("controls", "cases", "other_controls", "other_cases")] for row in rows]
    )
    ours = association(np.hstack([cells[:, :2], cells[:, :2] + cells[:, 2:]]), pad_chi2=True)
    printed = dict(zip(TOLERANCES, ("chi2", "or", "ci_low", "ci_high", "p"), strict=True))
    return len(rows) * len(printed), [
        (row["direction"], row["order"], row["method"], name, float(row[column]), round(float(ours[name][at]), 3))
        for at, row in enumerate(rows)
        for name, column in printed.items()
        if abs(float(row[column]) - ours[name][at]) > TOLERANCES[name]
    ]


@functools.cache
def every_rule(n_snps: int, order: int) -> np.ndarray:
    snps, genotypes = (
        np.array(list(combinations(range(n_snps), order))),
        np.array(list(product((1, 2, 4), repeat=order))),
    )
    tests = (snps[:, None] << SNP_SHIFT | genotypes).reshape(-1, order)
    rules = np.hstack([np.full((len(tests), TESTS), order), tests])
    rules[:, TESTS] |= OPENS_TERM
    return rules


def optima(data: Dataset, order: int) -> list[float]:
    """The highest chi-square of any risk rule and of any protection rule."""
    rules = every_rule(data.n_snps, order)
    counts = np.empty((len(rules), 4), np.int64)
    tabulate_rules(study_of(data), rules, counts)
    chi2, is_risk = np.nan_to_num(chi_square(counts)), counts[:, 1] * counts[:, 2] > counts[:, 0] * counts[:, 3]
    return [chi2[is_risk].max(), chi2[~is_risk].max()]


def best_scores(data: Dataset, seed: int, orders: range, **options: object) -> np.ndarray:
    """[direction, order]"""
    table = dbmpso(data, order=orders, permutations=0, seed=seed, runner=Runner(1), **options).table
    found = {(row["predicts"], row["order"]): row["fitness"] for row in table.rows()}
    return np.array([[found.get((predicts, order), 0.0) for order in orders] for predicts in PAPER])


def replicate(seed: int) -> np.ndarray:
    """[the three swarms, then the default and the optimum; direction; order], on a study of its own."""
    data = simulate_study(StudyDesign("breast-cancer"), seed=seed).dataset()
    swarms = [best_scores(data, seed, ORDERS, as_published=True, variant=variant) for variant in VARIANTS]
    best = np.full_like(swarms[0], np.nan)
    best[:, : len(EXHAUSTED_ORDERS)] = np.transpose([optima(data, order) for order in EXHAUSTED_ORDERS])
    return np.array([*swarms, best_scores(data, seed, ORDERS), best])


def print_tables(scores: np.ndarray) -> None:
    places = [(name, side, at) for side, name in enumerate(("risk", "protection")) for at in range(len(ORDERS))]
    paper = np.array(list(PAPER.values()))
    print(f"Mean chi-square over {len(scores)} studies\n")
    print_table(
        ["Direction", "Order", "Paper", "PSO", "CPSO", "DBM-PSO", "Default", "Default, lowest"],
        (
            [
                name,
                ORDERS[at],
                *(
                    f"{x:.1f}"
                    for x in (paper[side, at], *scores[:, :4, side, at].mean(axis=0), scores[:, 3, side, at].min())
                ),
            ]
            for name, side, at in places
        ),
    )
    print("Runs that reach the exhaustive optimum, %\n")
    reached = 100 * (scores[:, :4] >= scores[:, 4:] - 1e-5).mean(axis=(0, 2))
    print_table(
        ["Order", "PSO", "CPSO", "DBM-PSO", "Default"],
        ([order, *(f"{x:.1f}" for x in reached[:, at])] for at, order in enumerate(EXHAUSTED_ORDERS)),
    )
    for other in range(2):
        leads = (scores[:, 2] - scores[:, other]).mean(axis=(1, 2))
        margin = 1.96 * leads.std(ddof=1) / len(leads) ** 0.5
        print(f"DBM-PSO less {VARIANTS[other].upper()}: {leads.mean():+.2f} ± {margin:.2f} (95%), over all orders.")
    print(f"The default beats the paper's chi-square in {(scores[:, 3] > paper).mean():.1%} of runs.\n")


def main() -> None:
    if MODELS.exists():
        count, wrong = misprints()
        print(f"{count - len(wrong)} of the paper's {count} statistics follow from its counts. The rest:\n")
        print_table(
            ["Direction", "Order", "Method", "Statistic", "Printed", "Ours"], (list(map(str, row)) for row in wrong)
        )
    print_tables(np.array(list(Runner().map(replicate, SEEDS))))
