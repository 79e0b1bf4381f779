"""Simulated studies, and the programs that episcan is timed against. FIUNCHO names that program's binary."""

import os
import shutil
from pathlib import Path

from benchmarks.harness import EPISCAN, Measurement, run_process

PLINK = shutil.which("plink1.9")
FIUNCHO = os.environ.get("FIUNCHO")


def null_study(folder: Path, snps: int, samples: int, missing: float = 0.0, *options: object) -> Path:
    """The prefix of a new PLINK fileset with equal classes and MAF 0.05 to 0.5, unless `options` say otherwise."""
    prefix = folder / f"study_{len(list(folder.glob('study_*.bed')))}"
    shape = ("--snps", snps, "--cases", samples // 2, "--controls", samples // 2, "--missing", missing)
    run_process(*EPISCAN, "simulate", "--model", "null", *shape, *options, "-o", prefix)
    return prefix


def episcan(command: str, study: Path, *options: object, threads: int = 1, repeats: int = 2, **env: str) -> Measurement:
    """The best of some runs, so that with two or more the kernel cache is warm."""
    arguments = (command, study, *options, "--threads", threads, "-o", study.with_name("out.tsv"))
    return run_process(*EPISCAN, *arguments, repeats=repeats, env=env)


def plink_seconds(study: Path, folder: Path) -> float | None:
    if PLINK is None:
        return None
    options = ("--allow-no-sex", "--fast-epistasis", "boost", "--threads", 1, "--out", folder / "plink")
    return run_process(PLINK, "--bfile", study, *options).seconds


def fiuncho_seconds(study: Path, order: int) -> float | None:
    """Fiuncho reads text, and needs the cases first. The conversion is not timed."""
    if FIUNCHO is None or PLINK is None:
        return None
    text, samples = study.with_name("text"), study.with_name("cases_first.txt")
    rows = sorted(map(str.split, study.with_suffix(".fam").read_text().splitlines()), key=lambda row: row[5] != "2")
    samples.write_text("".join(f"{row[0]} {row[1]}\n" for row in rows))
    run_process(PLINK, "--bfile", study, "--allow-no-sex", "--indiv-sort", "f", samples, "--make-bed", "--out", text)
    run_process(PLINK, "--bfile", text, "--allow-no-sex", "--recode", "transpose", "--out", text)
    files = [text.with_suffix(suffix) for suffix in (".tped", ".tfam", ".out")]
    return run_process(FIUNCHO, "-t", 1, "-o", order, "-n", 1000, *files).seconds


def beside(theirs: float | None, ours: float) -> str:
    """A peer's time, and how many times ours that is."""
    return "-" if theirs is None else f"{theirs:.3g} s, {theirs / ours:.1f}x"
