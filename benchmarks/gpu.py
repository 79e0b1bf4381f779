"""The scan and its permutations on a GPU, beside the same machine's processor at one thread and at all of them."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import print_table, time_call
from benchmarks.peers import episcan, null_study
from episcan import Runner, ii_scan, read_dataset
from episcan.engine.resources import default_threads
from episcan.engine.space import Tile
from episcan.kernels.cuda.card import NoCardError, open_card
from episcan.models.binary.gpu import GpuScanScreen
from episcan.models.design import ScanDesign

SAMPLES = 5_000
GPU_SNPS, CPU_SNPS, ONE_THREAD_SNPS = 500_000, 60_000, 15_000
START_UP_SNPS = 2_000
TYPICAL_FLOOR = 45
"""About the 1,000th best score among the pairs of GPU_SNPS SNPs without effects."""
PERMUTED = {"snps": 15_436, "samples": 2_521}


def rate(study: Path, device: str, threads: int) -> float:
    """T pair-samples a second of `ii_scan`, with the data already opened. The first call warms the caches."""
    data = read_dataset(study)
    seconds = time_call(partial(ii_scan, data, runner=Runner(threads, device=device)), repeats=2)
    return data.n_snps * (data.n_snps - 1) / 2 * data.n_samples / seconds / 1e12


def kernel_rate(study: Path) -> float:
    """T pair-samples a second in one full tile whose SNPs are on the card already."""
    design = ScanDesign.of(read_dataset(study), 2, "ii", None, None)
    screen, floors = GpuScanScreen(design), np.full(3, TYPICAL_FLOOR, np.float32)
    rows, columns = screen.tile_shape
    tile = Tile(range(rows), range(rows, rows + columns))
    seconds = time_call(lambda: list(screen.candidates(tile, lambda: floors)), repeats=10)
    return rows * columns * design.data.n_samples / seconds / 1e12


def on_both_devices(command: str, study: Path, *options: object, threads: int, cpu_repeats: int) -> list[object]:
    """The seconds of a whole process on the GPU and on the CPU. Their outputs must be equal."""
    seconds: list[object] = []
    outputs = set()
    for device, repeats in ("cuda", 2), ("cpu", cpu_repeats):
        seconds.append(episcan(command, study, *options, "--device", device, threads=threads, repeats=repeats).seconds)
        outputs.add(study.with_name("out.tsv").read_bytes())
    if len(outputs) > 1:
        raise RuntimeError(f"The GPU and the CPU gave different results for {command}.")
    return seconds


def scan_rows(folder: Path, threads: int) -> Iterator[list[object]]:
    for missing in 0.0, 0.01:
        sizes = GPU_SNPS, CPU_SNPS, ONE_THREAD_SNPS
        large, medium, small = (null_study(folder, snps, SAMPLES, missing) for snps in sizes)
        whole = episcan("ii-scan", large, "--device", "cuda", threads=threads).seconds
        on_cpu = rate(small, "cpu", 1), rate(medium, "cpu", threads)
        yield [f"{missing:.0%}", kernel_rate(medium), rate(large, "cuda", threads), whole, *on_cpu]


def small_scan_rows(folder: Path, threads: int) -> Iterator[list[object]]:
    for snps in START_UP_SNPS, CPU_SNPS:
        study = null_study(folder, snps, SAMPLES, 0.01)
        yield [snps, *on_both_devices("ii-scan", study, threads=threads, cpu_repeats=2)]


def permutation_rows(folder: Path, threads: int) -> Iterator[list[object]]:
    for missing in 0.0, 0.01:
        snps, samples = PERMUTED.values()
        study = null_study(folder, snps, samples, missing, "--controls", samples - samples // 2)
        seconds = on_both_devices("permute", study, "--permutations", 1000, threads=threads, cpu_repeats=1)
        yield [f"{missing:.0%}", *seconds]


def main() -> None:
    try:
        card, threads = open_card(), default_threads()
    except NoCardError as error:
        print(f"Nothing was measured. {error}\n")
        return
    with tempfile.TemporaryDirectory() as folder:
        print(
            f"{card.name}; {SAMPLES:,} samples. {GPU_SNPS:,} SNPs on the GPU, {ONE_THREAD_SNPS:,} on one thread and "
            f"{CPU_SNPS:,} on {threads}.\n"
        )
        header = [
            "Missing",
            "Kernel, T/s",
            "GPU, T/s",
            "GPU, .bed to TSV, s",
            "1 thread, T/s",
            f"{threads} threads, T/s",
        ]
        print_table(header, scan_rows(Path(folder), threads))
        devices = ["GPU, s", f"{threads} threads, s"]
        print("Smaller scans with 1% missing calls, as whole processes.\n")
        print_table(["SNPs", *devices], small_scan_rows(Path(folder), threads))
        print("1,000 permutations of {snps:,} SNPs and {samples:,} samples, as whole processes.\n".format(**PERMUTED))
        print_table(["Missing", *devices], permutation_rows(Path(folder), threads))
