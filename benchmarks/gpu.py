"""The scan and its permutations on a GPU, beside the same machine's processor at one thread and at all of them."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.harness import print_table, time_call
from benchmarks.peers import episcan, null_study
from episcan import Runner, ii_scan, read_dataset
from episcan.engine.resources import default_threads
from episcan.kernels.cuda.card import NoCardError, open_card

SAMPLES = 5_000
GPU_SNPS, CPU_SNPS = 500_000, 60_000
PERMUTED = {"snps": 15_436, "samples": 2_521}


def rate(study: Path, device: str, threads: int) -> float:
    """T pair-samples a second of `ii_scan`, with the data already opened. The first call warms the caches."""
    data = read_dataset(study)
    seconds = time_call(partial(ii_scan, data, runner=Runner(threads, device=device)), repeats=2)
    return data.n_snps * (data.n_snps - 1) / 2 * data.n_samples / seconds / 1e12


def scan_rows(folder: Path, threads: int) -> Iterator[list[object]]:
    for missing in 0.0, 0.01:
        large, small = (null_study(folder, snps, SAMPLES, missing) for snps in (GPU_SNPS, CPU_SNPS))
        whole = episcan("ii-scan", large, "--device", "cuda", threads=threads).seconds
        one, every = rate(small, "cpu", 1), rate(small, "cpu", threads)
        yield [f"{missing:.0%}", rate(large, "cuda", threads), whole, one, every, every / one]


def permutation_rows(folder: Path, threads: int) -> Iterator[list[object]]:
    for missing in 0.0, 0.01:
        snps, samples = PERMUTED.values()
        study = null_study(folder, snps, samples, missing, "--controls", samples - samples // 2)
        seconds, nulls = [], set()
        for device, repeats in ("cuda", 2), ("cpu", 1):
            options = ("--permutations", 1000, "--device", device)
            seconds.append(episcan("permute", study, *options, threads=threads, repeats=repeats).seconds)
            nulls.add(study.with_name("out.tsv").read_bytes())
        yield [f"{missing:.0%}", *seconds, "yes" if len(nulls) == 1 else "NO"]


def main() -> None:
    try:
        card, threads = open_card(), default_threads()
    except NoCardError as error:
        print(f"Nothing was measured. {error}\n")
        return
    with tempfile.TemporaryDirectory() as folder:
        print(f"{card.name}. {GPU_SNPS:,} SNPs on it, {CPU_SNPS:,} on the CPU; {SAMPLES:,} samples.\n")
        header = ["Missing", "GPU, T/s", "GPU, .bed to TSV, s", "1 thread, T/s", f"{threads} threads, T/s", "Speed-up"]
        print_table(header, scan_rows(Path(folder), threads))
        print("1,000 permutations of {snps:,} SNPs and {samples:,} samples, as whole processes.\n".format(**PERMUTED))
        header = ["Missing", "GPU, s", f"{threads} threads, s", "Same bytes"]
        print_table(header, permutation_rows(Path(folder), threads))
