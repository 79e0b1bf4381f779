"""The meta-analysis of three cohorts, and its report, for a short list and for a long one."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

import episcan
from benchmarks.harness import EPISCAN, print_table, run_process

COHORTS, SAMPLES, SNPS = 3, 1_000, 450


def write_cohorts(folder: Path, rows: int) -> list[Path]:
    rng, paths = np.random.default_rng(1), [folder / f"cohort{number}.tsv" for number in range(COHORTS)]
    pairs = np.column_stack(np.triu_indices(SNPS, 1))[:rows]
    for path in paths:
        data = episcan.Dataset.from_arrays(rng.binomial(2, 0.3, (SAMPLES, SNPS)), rng.integers(2, size=SAMPLES))
        episcan.write_table(episcan.follow_up(data, data.snps.ids[pairs].tolist()).table, path)
    return paths


def _row(rows: int) -> Sequence[object]:
    with tempfile.TemporaryDirectory() as name:
        paths, out = write_cohorts(Path(name), rows), Path(name, "meta.tsv")
        joined = run_process(*EPISCAN, "meta", *paths, "-o", out, repeats=2)
        report = run_process(*EPISCAN, "report", out, "-o", out.with_suffix(".html"), repeats=2)
        return rows, sum(path.stat().st_size for path in paths) / 1e6, joined.seconds, joined.peak_mb, report.seconds


def main() -> None:
    print_table(("Rows", "Input MB", "meta, s", "Peak MB", "report, s"), map(_row, (100, 100_000)))
