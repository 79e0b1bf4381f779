"""Simulated studies, and the programs that episcan is timed against. FIUNCHO names that program's binary."""

import math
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


def scaled_plink_seconds(study: Path, work: float, *options: object) -> float | None:
    """PLINK's time for all pairs. It would take minutes, so it gets about `work` pairs x samples, and is scaled up."""
    if PLINK is None:
        return None
    snps, samples = (len(study.with_suffix(suffix).read_text().splitlines()) for suffix in (".bim", ".fam"))
    few = min(round(math.sqrt(2 * work / samples)), snps)
    command = (PLINK, "--bfile", study, "--allow-no-sex", *options, "--threads", 1, "--out", study)
    whole, reading = (run_process(*command, "--thin-count", count).seconds for count in (few, 2))
    return reading + (whole - reading) * math.comb(snps, 2) / math.comb(few, 2)


def plink_seconds(study: Path) -> float | None:
    samples = len(study.with_suffix(".fam").read_text().splitlines())
    return scaled_plink_seconds(study, 6e7 * min(samples, 2_500), "--fast-epistasis", "boost")


def fiuncho_seconds(study: Path, order: int, snps: int = 10**9) -> float | None:
    """Its time for at most so many `snps`. It reads text, and needs the cases first; the conversion is not timed."""
    if FIUNCHO is None or PLINK is None:
        return None
    text, samples = study.with_name("text"), study.with_name("cases_first.txt")
    rows = sorted(map(str.split, study.with_suffix(".fam").read_text().splitlines()), key=lambda row: row[5] != "2")
    samples.write_text("".join(f"{row[0]} {row[1]}\n" for row in rows))
    run_process(PLINK, "--bfile", study, "--allow-no-sex", "--indiv-sort", "f", samples, "--make-bed", "--out", text)
    thinning = ("--thin-count", snps) if snps < len(study.with_suffix(".bim").read_text().splitlines()) else ()
    run_process(PLINK, "--bfile", text, *thinning, "--allow-no-sex", "--recode", "transpose", "--out", text)
    files = [text.with_suffix(suffix) for suffix in (".tped", ".tfam", ".out")]
    return run_process(FIUNCHO, "-t", 1, "-o", order, "-n", 1000, *files).seconds


def beside(theirs: float | None, ours: float) -> str:
    """A peer's time, and how many times ours that is."""
    return "-" if theirs is None else f"{theirs:.3g} s, {theirs / ours:.1f}x"
