"""`episcan simulate` beside PLINK's simulator, a replicate of `episcan power` beside its scan, and sample sizes."""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import EPISCAN, Measurement, print_table, run_process, time_call
from episcan import Runner, StudyDesign, ii_scan, power, simulate_study

SNPS, CASES = 100_000, 5000
POPULATION = ("--ancestries", 3, "--relatives", 0.2, "--polygenic", 0.3, "--exposure", "binary")
SIZE_QUESTIONS = {
    "5,000 cases": {"odds_ratio": 1.5, "maf": 0.3, "prevalence": 0.05},
    "A million cases": {"odds_ratio": 1.03, "maf": 0.3, "prevalence": 0.05},
    "Sparse cells": {"odds_ratio": 3, "maf": 0.1},
    "A quantitative trait": {"h2": 0.001, "maf": 0.3, "samples": 1000},
}


def writing_anew(folder: Path, *command: object) -> Measurement:
    """The faster of two runs, neither of which has to replace an earlier study."""
    runs = []
    for _ in range(2):
        for file in folder.glob("study.*"):
            file.unlink()
        runs.append(run_process(*command))
    return min(runs, key=lambda run: run.seconds)


def simulators(folder: Path) -> Iterator[list[object]]:
    ours = (*EPISCAN, "simulate", "--model", "xor", "--quiet", "-o", folder / "study")
    spoiled = ("--ld-block", 20, "--missing", 0.01, "--error", 0.001)
    run_process(*ours, *spoiled)
    run_process(*ours, *POPULATION)
    large = (*ours, "--snps", SNPS, "--cases", CASES)
    commands = {
        "episcan, one thread": (*large, "--threads", 1),
        "episcan, all threads": large,
        "episcan, one thread, with LD, missing calls and errors": (*large, *spoiled, "--threads", 1),
        "episcan, one thread, with ancestries, relatives and the rest": (*large, *POPULATION, "--threads", 1),
    }
    peer = None
    if plink := shutil.which("plink1.9"):
        (folder / "recipe").write_text(f"{SNPS - 2} null 0.05 0.5 1 1\n2 causal 0.4 0.4 1.5 mult\n")
        sizes = ("--simulate-ncases", CASES, "--simulate-ncontrols", CASES)
        peer = writing_anew(
            folder, plink, "--simulate", folder / "recipe", *sizes, "--make-bed", "--out", folder / "study"
        )
        yield ["plink1.9 --simulate", peer.seconds, peer.peak_mb, 1.0]
    for name, command in commands.items():
        run = writing_anew(folder, *command)
        yield [name, run.seconds, run.peak_mb, peer.seconds / run.seconds if peer else "PLINK is not installed"]


def replicate(snps: int, cases: int, replicates: int) -> list[object]:
    design, one = StudyDesign("xor", h2=0.02, snps=snps, cases=cases), Runner(1)
    power(["ii-scan"], [design], replicates=1)
    studies = [simulate_study(design, seed=seed).dataset() for seed in range(replicates)]
    calls = [
        lambda: [ii_scan(study, least_rows=4, runner=one) for study in studies],
        lambda: power(["ii-scan"], [design], replicates=replicates, runner=one),
        lambda: power(["ii-scan"], [design], replicates=replicates),
    ]
    scan, alone, threaded = (1000 * time_call(call, 2) / replicates for call in calls)
    return [f"{snps:,} x {2 * cases:,}", scan, alone, alone / scan, threaded]


def scaling() -> Iterator[list[object]]:
    """A run of replicates so small that it needs worker processes to use a second core."""
    command = (*EPISCAN, "power", "--model", "xor", "--snps", 100, "--cases", 125, "--replicates", 2000, "--quiet")
    for threads in sorted({1, Runner().threads}):
        yield [threads, run_process(*command, "--threads", threads).seconds]


def sample_size(name: str) -> list[object]:
    """The size with 80% power at a genome-wide threshold, from the shell and from Python."""
    fields, question = SIZE_QUESTIONS[name], {"tests": 1.25e11, "target_power": 0.8}
    flags = [word for key, value in (fields | question).items() for word in ("--" + key.replace("_", "-"), value)]
    process = run_process(*EPISCAN, "power", "--model", "interaction", *flags, "--threads", 1, repeats=2)
    call = time_call(lambda: power("ii-scan", [StudyDesign("interaction", **fields)], runner=Runner(1), **question))
    return [name, int(process.stdout.splitlines()[1].split("\t")[4]), process.seconds, call]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        print_table([f"{SNPS:,} SNPs x {2 * CASES:,}", "Seconds", "Peak MB", "Speed-up"], simulators(Path(folder)))
    print_table(
        ["SNPs x samples", "Scan alone, ms", "Power replicate, ms", "Ratio", "Replicate on all threads, ms"],
        (replicate(*size) for size in ((100, 125, 60), (1000, 200, 30), (5000, 1000, 4))),
    )
    print_table(["Threads", "Seconds for 2,000 replicates of 100 x 250"], scaling())
    print_table(
        ["Sample size for", "Cases or samples", "Process, s", "Python call, s"], map(sample_size, SIZE_QUESTIONS)
    )
