"""The refit against statsmodels, and the follow-up and the report on large results."""

import tempfile
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import statsmodels.api as sm

import episcan
from benchmarks.harness import EPISCAN, SHARED_DATA, print_table, run_process, time_call

# Samples, covariates, share of cases, allele frequency, share of missing calls, pairs.
SHAPES = (
    (5_000, 10, 0.5, 0.3, 0.0, 500),
    (5_000, 10, 0.05, 0.3, 0.15, 500),
    (500, 3, 0.5, 0.4, 0.02, 2_000),
    (200_000, 10, 0.1, 0.2, 0.02, 16),
)
_ONE_THREAD = episcan.Runner(1)


def _statsmodels_refit(calls: np.ndarray, status: np.ndarray, covariates: np.ndarray) -> float:
    """The three fits behind a row of the follow-up. Returns the likelihood ratio."""
    called = (calls >= 0).all(1)
    (first, second), status, base = calls[called].T, status[called], sm.add_constant(covariates[called])
    main = [first == 1, first == 2, second == 1, second == 2]
    products = [a & b for a in main[:2] for b in main[2:]]
    designs = (main, main + products, [first, second, first * second])
    reduced, full, additive = (sm.Logit(status, np.column_stack([base, *terms])).fit(disp=0) for terms in designs)
    additive.conf_int()
    return 2 * (full.llf - reduced.llf)


def _refit_row(n: int, width: int, cases: float, maf: float, missing: float, n_pairs: int) -> Sequence[object]:
    rng = np.random.default_rng(1)
    calls, covariates = rng.binomial(2, maf, (n, 80)).astype(np.int8), rng.normal(size=(n, width))
    calls[rng.random(calls.shape) < missing] = -1
    status = (rng.logistic(size=n) < np.log(cases / (1 - cases)) + 0.2 * covariates.sum(1)) * 1
    data, columns = episcan.Dataset.from_arrays(calls, status), {f"x{k}": x for k, x in enumerate(covariates.T)}
    pairs = rng.permutation(np.column_stack(np.triu_indices(80, 1)))[:n_pairs]
    some, names = pairs[: max(1, 50_000 // n)], data.snps.ids[pairs].tolist()
    theirs = [_statsmodels_refit(calls[:, pair], status, covariates) for pair in some]
    ours = episcan.follow_up(data, names[: len(some)], covariates=columns).table["lrt"]
    slow = time_call(lambda: [_statsmodels_refit(calls[:, pair], status, covariates) for pair in some], 2) / len(some)
    fast = time_call(lambda: episcan.follow_up(data, names, covariates=columns, runner=_ONE_THREAD), 2) / n_pairs
    return n, width, f"{cases:.0%}", f"{missing:.0%}", 1e3 * slow, 1e3 * fast, slow / fast, np.abs(ours - theirs).max()


def _mice_rows(folder: Path) -> Iterator[Sequence[object]]:
    mice, hits, page = SHARED_DATA / "mice" / "mice", folder / "hits.tsv", folder / "report.html"
    covariates = ("--covar", mice.with_name("mice_covar.csv"), "--covar-name")
    run_process(*EPISCAN, "ii-scan", mice, "-o", hits)
    for name, command, options, out in (
        ("follow-up", "follow-up", (), folder / "out.tsv"),
        ("follow-up, sex", "follow-up", (*covariates, "GENDER"), folder / "out.tsv"),
        ("follow-up, sex and 10 components", "follow-up", (*covariates, "GENDER", "--pcs", 10), folder / "out.tsv"),
        ("report", "report", (), page),
    ):
        run = run_process(*EPISCAN, command, hits, mice, *options, "-o", out, repeats=2)
        yield name, run.seconds, run.peak_mb, out.stat().st_size / 1e6


def refits() -> None:
    warnings.filterwarnings("ignore", "Maximum Likelihood optimization failed")
    header = ("Samples", "Covariates", "Cases", "Missing", "statsmodels, ms a pair", "episcan, ms a pair", "Ratio")
    print("One thread. The whole `follow_up` call, against three `Logit` fits a pair.\n")
    print_table((*header, "Largest difference in lrt"), (_refit_row(*shape) for shape in SHAPES))


def mice() -> None:
    with tempfile.TemporaryDirectory() as folder:
        print_table(("The mice's scan, all rows", "Seconds", "Peak MB", "Output MB"), _mice_rows(Path(folder)))


def components() -> None:
    with tempfile.TemporaryDirectory() as folder:
        study, hits = Path(folder) / "study", Path(folder) / "hits.tsv"
        shape = ("--snps", 3_000, "--cases", 200_000, "--controls", 200_000, "--missing", 0.01)
        run_process(*EPISCAN, "simulate", "--model", "null", *shape, "-o", study)
        commands = {
            "ii-scan --top 10": (study, "-o", hits),
            "follow-up --pcs 10": (hits, study, "-o", Path(folder) / "out.tsv"),
        }
        runs = {name: run_process(*EPISCAN, *name.split(), *more, "--threads", 1) for name, more in commands.items()}
        header = ("3,000 SNPs x 400,000 samples, one thread", "Seconds", "Peak MB")
        print_table(header, ((name, run.seconds, run.peak_mb) for name, run in runs.items()))


def main() -> None:
    refits()
    components()
    if SHARED_DATA.is_dir():
        mice()
