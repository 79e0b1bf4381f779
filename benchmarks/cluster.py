"""Dask against threads, the cost of checkpoints, the balance of shards, merging, and a shard at a biobank's depth."""

import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

import episcan
from benchmarks.harness import EPISCAN, print_table, run_process, time_call
from episcan import Checkpoint, Runner, Shard
from episcan.io.read import read_dataset
from tests.clusters import Loopback

BIOBANK_SNPS, BIOBANK_SAMPLES = 500_000, 400_000


def study(folder: Path, snps: int, samples: int) -> Path:
    prefix = folder / f"{snps}x{samples}"
    if not prefix.with_suffix(".bed").exists():
        size = ["--snps", snps, "--cases", samples // 2]
        run_process(*EPISCAN, "simulate", "--model", "xor", "--h2", 0.02, "--missing", 0.01, *size, "-o", prefix)
    return prefix


def dask(folder: Path, snps: int = 100_000) -> None:
    scan = [*EPISCAN, "ii-scan", study(folder, snps, 4000), "--threads", 2, "-o"]
    run_process(*EPISCAN, "ii-scan", study(folder, 100, 4000))
    local = run_process(*scan, folder / "local.tsv").seconds
    with tempfile.TemporaryDirectory() as scratch, Loopback(scratch) as cluster:
        cluster.add_workers(2)
        remote = run_process(*scan, folder / "dask.tsv", "--scheduler", cluster.address).seconds
    same = (folder / "local.tsv").read_bytes() == (folder / "dask.tsv").read_bytes()
    header = ["Scan", "2 threads, s", "2 new workers, s", "Ratio", "Same bytes"]
    print_table(header, [[f"{snps:,} x 4,000", local, remote, remote / local, str(same)]])


def checkpoints(folder: Path) -> None:
    """Saving takes far less than runs vary by, so it is timed itself, as if the run stood still meanwhile."""
    data = read_dataset(study(folder, 20_000, 4000))
    jobs = {
        "ii-scan": partial(episcan.ii_scan, data.select(slice(5000))),
        "ii-scan, 100,000 rows": partial(episcan.ii_scan, data.select(slice(1000)), top=100_000),
        "permute -n 100000": partial(episcan.permute, data.select(slice(20)), 100_000),
    }
    rows = []
    for name, job in jobs.items():
        with Checkpoint(folder / "timed.ckpt", seconds=1e6) as checkpoint:
            job(runner=Runner(checkpoint=checkpoint))
            seconds = time_call(checkpoint.save, repeats=1)
            rows.append([name, (folder / "timed.ckpt").stat().st_size // 1000, seconds * 1000, seconds / 20 * 100])
    print_table(["Checkpoint of", "kB", "First save, ms", "% of its 20 s"], rows)


def balance(folder: Path) -> None:
    data = read_dataset(study(folder, 20_000, 4000))
    jobs = {
        "ii-scan, 12,000 SNPs": partial(episcan.ii_scan, data.select(slice(12_000)), top=20),
        "ii-scan, --set1 of 10 against 20,000": partial(episcan.ii_scan, data, top=20, set1=range(10)),
        "permute -n 200, 1,500 SNPs": partial(episcan.permute, data.select(slice(1500)), 200),
    }
    rows = []
    for name, job in jobs.items():
        done, times = [], np.empty((3, 64))
        for turn, shard in np.ndindex(times.shape):
            start = time.process_time()
            job(shard=Shard(shard + 1, 64), runner=Runner(1, lambda _, count, total: count or done.append(total)))  # noqa: B023
            times[turn, shard] = time.process_time() - start
        best = times.min(0)
        rows.append([name, f"{max(done) / np.mean(done):.3f}", best.mean(), f"{best.max() / best.mean():.3f}"])
    print_table(["64 shards of", "Most sets / mean", "Mean CPU s", "Slowest / mean"], rows)


def merging(folder: Path) -> None:
    wide, narrow = read_dataset(study(folder, 2000, 200)), read_dataset(study(folder, 12, 64))
    jobs = [
        ("ii-scan", partial(episcan.ii_scan, wide), 1000),
        ("permute -n 100000", partial(episcan.permute, narrow, 100_000), 64),
        ("permute -n 100000", partial(episcan.permute, narrow, 100_000), 1000),
    ]
    rows = []
    for name, job, count in jobs:
        paths = [folder / f"{name.split()[0]}.{number}-of-{count}.shard" for number in range(1, count + 1)]
        for number, path in enumerate(paths, 1):
            if not path.exists():
                episcan.write_shard(job(shard=Shard(number, count), runner=Runner(1)), path)
        run = run_process(*EPISCAN, "merge", *paths, "-o", folder / "merged.tsv")
        rows.append([name, count, sum(path.stat().st_size for path in paths) / 1e6, run.seconds, run.peak_mb])
    print_table(["Merge of", "Shards", "Their MB", "Seconds", "Peak MB"], rows)


def biobank_scan(folder: Path, snps: int = 16_384, cap_mb: int = 1400) -> None:
    """Two shards of unequal size tell the cost of a pair from what every shard pays for each SNP."""
    data, counts = study(folder, snps, BIOBANK_SAMPLES), (512, 32)
    run_process(*EPISCAN, "ii-scan", study(folder, 48, BIOBANK_SAMPLES))
    capped = ["sh", "-c", f'ulimit -d {cap_mb * 1000**2 // 1024} && exec "$@"', "sh", *EPISCAN]
    runs = [
        run_process(*capped, "ii-scan", data, "--threads", 1, "--shard", f"1/{count}", "-o", folder / "deep.shard")
        for count in counts
    ]
    pairs = [snps * (snps - 1) // 2 // count for count in counts]
    a_pair = (runs[1].seconds - runs[0].seconds) / (pairs[1] - pairs[0])
    a_snp = (runs[0].seconds - pairs[0] * a_pair) / snps
    size = data.with_suffix(".bed").stat().st_size / 1e6
    rows = [[f"1/{count}", size, cap_mb, run.peak_mb, run.seconds] for count, run in zip(counts, runs, strict=True)]
    print_table([f"Shard of {snps:,} x {BIOBANK_SAMPLES:,}", ".bed MB", "Cap MB", "Peak MB", "Seconds"], rows)
    hours = [a_pair * BIOBANK_SNPS**2 / 2 / 3600, a_snp * BIOBANK_SNPS / 3600]
    header = ["us a pair", "ms a SNP and shard", f"Core-hours for {BIOBANK_SNPS:,} SNPs", "and for each shard"]
    print_table(header, [[a_pair * 1e6, a_snp * 1e3, *hours]])


def biobank_permutations(folder: Path) -> None:
    permute, sizes = [*EPISCAN, "permute", "-n", 1000, "--threads", 1], (48, 144)
    run_process(*permute, study(folder, 48, BIOBANK_SAMPLES), "-n", 1)
    small, large = (run_process(*permute, study(folder, snps, BIOBANK_SAMPLES)) for snps in sizes)
    each = (large.seconds - small.seconds) / (1000 * np.diff([snps * (snps - 1) // 2 for snps in sizes])[0])
    header = ["us a pair and permutation", "Peak MB", f"Core-hours a permutation of {BIOBANK_SNPS:,} SNPs"]
    print_table(header, [[each * 1e6, large.peak_mb, each * BIOBANK_SNPS**2 / 2 / 3600]])


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for measure in (dask, checkpoints, balance, merging, biobank_scan, biobank_permutations):
            measure(Path(folder))
