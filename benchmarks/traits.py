"""Quantitative traits beside PLINK's --epistasis, and case/control scans with and without covariates."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import print_table
from benchmarks.peers import beside, episcan, null_study, scaled_plink_seconds
from episcan import read_dataset

SHAPES = ((400, 24_000), (2_000, 20_000), (2_000, 40_000), (16_000, 10_000), (200_000, 1_500))


def write_columns(study: Path) -> tuple[Path, Path]:
    """A trait of which 200 SNPs explain 30%, and a file of sex, age and four more covariates."""
    data, rng = read_dataset(study), np.random.default_rng(0)
    genetic = sum(rng.normal() * (data.genotypes.codes([snp])[0] % 3) for snp in rng.choice(data.n_snps, 200))
    trait = 0.3**0.5 * genetic / genetic.std() + 0.7**0.5 * rng.normal(size=data.n_samples)
    sex = rng.random(data.n_samples) < 0.4 + 0.2 * data.status
    covariates = [sex * 1, 0.4 * data.status + rng.normal(size=data.n_samples), *rng.normal(size=(4, data.n_samples))]
    paths = study.with_suffix(".pheno"), study.with_suffix(".covar")
    for path, columns in zip(paths, ([trait], covariates), strict=True):
        np.savetxt(path, np.array([data.samples.family_ids, data.samples.ids, *columns], object).T, "%s")
    return paths


def rows(folder: Path) -> Iterator[list[object]]:
    for samples, snps in SHAPES:
        study = null_study(folder, snps, samples, 0.01)
        pheno, covar = write_columns(study)
        # The three take turns, so that a busy spell of the machine does not fall on one of them alone.
        kinds, rounds = ((), ("--pheno", pheno), ("--covar", covar)), 1 if samples > 100_000 else 2
        for more in kinds:
            episcan("ii-scan", study, *more, "--chr", 1, "--top", 1, repeats=1)  # compiles the kernels
        runs = [[episcan("ii-scan", study, *more, repeats=1) for more in kinds] for _ in range(rounds)]
        plain, measured, adjusted = (min(own, key=lambda run: run.seconds) for own in zip(*runs, strict=True))
        yield [
            f"{samples:,} x {snps:,}",
            measured.seconds,
            beside(scaled_plink_seconds(study, 4e9, "--pheno", pheno, "--epistasis"), measured.seconds),
            plain.seconds,
            beside(adjusted.seconds, plain.seconds),
            " / ".join(f"{run.peak_mb:.0f}" for run in (measured, plain, adjusted)),
        ]


def main() -> None:
    header = ["Samples x SNPs", "Quantitative, s", "PLINK", "Case/control, s", "With six covariates", "Peak MB"]
    with tempfile.TemporaryDirectory() as folder:
        print_table(header, rows(Path(folder)))
