"""`episcan simulate` beside PLINK's simulator, and a replicate of `episcan power` beside its scan."""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import EPISCAN, Measurement, print_table, run_process, time_call
from episcan import Runner, StudyDesign, ii_scan, power, simulate_study

SNPS, CASES = 100_000, 5000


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
    large = (*ours, "--snps", SNPS, "--cases", CASES)
    commands = {
        "episcan, one thread": (*large, "--threads", 1),
        "episcan, all threads": large,
        "episcan, one thread, with LD, missing calls and errors": (*large, *spoiled, "--threads", 1),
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


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        print_table([f"{SNPS:,} SNPs x {2 * CASES:,}", "Seconds", "Peak MB", "Speed-up"], simulators(Path(folder)))
    print_table(
        ["SNPs x samples", "Scan alone, ms", "Power replicate, ms", "Ratio", "Replicate on all threads, ms"],
        (replicate(*size) for size in ((100, 125, 60), (1000, 200, 30), (5000, 1000, 4))),
    )
    print_table(["Threads", "Seconds for 2,000 replicates of 100 x 250"], scaling())
