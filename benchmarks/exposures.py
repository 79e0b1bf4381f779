"""A scan against an exposure, beside `plink2 --glm interaction`."""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import print_table, run_process
from benchmarks.peers import beside, episcan, null_study
from episcan import read_dataset

SNPS, SAMPLES = 100_000, 5_000
PLINK2 = shutil.which("plink2")
PLINK_SNPS = 10_000
"""PLINK takes the same time for each SNP, so it is timed on so many, and its time is scaled up."""
SETTINGS = {"Binary": "smokes", "Continuous": "dose", "Continuous, and four covariates": "dose,c1,c2,c3,c4"}


def write_columns(study: Path) -> tuple[Path, Path]:
    """Two traits in which the first SNP acts with the dose, so that the checks are timed too; and the covariates."""
    data, rng = read_dataset(study), np.random.default_rng(0)
    dose, *others = rng.normal(size=(5, SAMPLES))
    counts = data.genotypes.codes([0])[0] % 3
    predictor = 0.3 * dose + 0.3 * others[0] + 0.4 * dose * (counts - counts.mean()) / counts.std()
    traits = {"height": predictor + rng.normal(size=SAMPLES), "status": 1 + (rng.logistic(size=SAMPLES) < predictor)}
    covariates = {"smokes": (dose > 0.5) * 1, "dose": dose} | {f"c{k}": values for k, values in enumerate(others, 1)}
    paths = study.with_suffix(".pheno"), study.with_suffix(".covar")
    for path, columns in zip(paths, (traits, covariates), strict=True):
        cells = np.array([data.samples.family_ids, data.samples.ids, *columns.values()], object).T
        np.savetxt(path, cells, "%s", header=" ".join(["FID", "IID", *columns]), comments="")
    return paths


def plink_seconds(study: Path, options: tuple[object, ...]) -> float | None:
    if PLINK2 is None:
        return None
    command = (PLINK2, "--bfile", study, *options, "--glm", "interaction", "--threads", 1, "--out", study)
    whole, reading = (run_process(*command, "--thin-count", count).seconds for count in (PLINK_SNPS, 1))
    return reading + (whole - reading) * SNPS / PLINK_SNPS


def rows(folder: Path) -> Iterator[list[object]]:
    study = null_study(folder, SNPS, SAMPLES, 0.01)
    pheno, covar = write_columns(study)
    for trait, kind in (("height", "Quantitative"), ("status", "Case/control")):
        for setting, names in SETTINGS.items():
            options = ("--pheno", pheno, "--pheno-name", trait, "--covar", covar, "--covar-name", names)
            run = episcan("ii-scan", study, *options, "--exposure", names.split(",")[0])
            yield [kind, setting, run.seconds, beside(plink_seconds(study, options), run.seconds), run.peak_mb]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        print_table(["Trait", "Exposure", "Seconds", "PLINK 2", "Peak MB"], rows(Path(folder)))
