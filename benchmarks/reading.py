"""Time and memory to read each form of input. The tables have 1% of their calls missing."""

import gzip
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from benchmarks.harness import Measurement, print_table, run_process
from episcan.data.genotypes import BED_MAGIC, MISSING

COUNTS = ("0", "1", "2", "NA")
LETTERS = ("AA", "AG", "GG", "NA")
QUOTED = ('"A/A"', '"A/G"', '"G/G"', "NA")

# File name, samples, SNPs, and the cell for each genotype code.
TABLES = (
    ("small.csv", 1_600, 20, COUNTS),
    ("counts.csv", 2_000, 20_000, COUNTS),
    ("counts.csv.gz", 2_000, 20_000, COUNTS),
    ("letters.csv", 2_000, 20_000, LETTERS),
    ("quoted.csv", 2_000, 20_000, QUOTED),
    ("tall.csv", 200_000, 50, COUNTS),
    ("wide.csv", 100, 200_000, COUNTS),
)
FILESETS = (("dense", 2_000, 500_000), ("large", 200_000, 1_000))

_READ = """
import sys, time
from episcan.io.read import read_dataset
read_dataset(sys.argv[1])
start = time.perf_counter()
read_dataset(sys.argv[2])
print(time.perf_counter() - start)
"""

# The study of the comparison with PLINK 2: by suffix, how PLINK 2 writes the format and how it reads it.
SAMPLES, SNPS = 5_000, 100_000
FORMATS = {
    "bed": ("--make-bed", ""),
    "pgen": ("", ""),
    "bgen": ("--export bgen-1.2 bits=8 ref-first", "--bgen {}.bgen ref-first --sample {}.sample"),
    "bcf": ("--export bcf", "--bcf {}.bcf"),
    "vcf.gz": ("--export vcf bgz", "--vcf {}.vcf.gz"),
}
PLINK2 = ("plink2", "--threads", "1", "--memory", "2000", "--silent")

_DECODE = """
import os, sys, time
threads, warm_up, *files = sys.argv[1:]
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: int(threads)])
from episcan.io.read import read_dataset
read_dataset(warm_up, require_phenotype=False)
start = time.perf_counter()
read_dataset(files, require_phenotype=False)
print(time.perf_counter() - start)
"""


def write_table(path: Path, n_samples: int, n_snps: int, spelling: Sequence[str]) -> None:
    random = np.random.default_rng(1)
    frequencies = random.uniform(0.05, 0.5, n_snps)
    cells = np.array([f"{cell},".encode() for cell in spelling])
    with gzip.open(path, "wb", 1) if path.suffix == ".gz" else path.open("wb") as file:
        file.write(",".join(["id", *(f"rs{snp}" for snp in range(n_snps)), "status\n"]).encode())
        step = max(1, 1_000_000 // n_snps)
        for start in range(0, n_samples, step):
            draws = random.random((3, min(step, n_samples - start), n_snps), np.float32)
            codes = np.where(draws[2] < 0.01, MISSING, (draws[:2] < frequencies).sum(axis=0))
            for sample, row in enumerate(cells[codes], start):
                file.write(b"S%d,%b%d\n" % (sample, row.tobytes().replace(b"\0", b""), sample % 2))


def write_fileset(prefix: Path, n_samples: int, n_snps: int) -> None:
    """Reading does not depend on the genotypes, so 100 rows of random bytes are repeated."""
    rows = np.random.default_rng(1).bytes(100 * n_samples // 4)
    with prefix.with_suffix(".bed").open("wb") as file:
        file.writelines([BED_MAGIC, *[rows] * (n_snps // 100)])
    prefix.with_suffix(".fam").write_text("".join(f"F{at} S{at} 0 0 1 {1 + at % 2}\n" for at in range(n_samples)))
    markers = (f"{1 + 22 * at // n_snps}\trs{at}\t0\t{1000 * at}\tA\tG\n" for at in range(n_snps))
    prefix.with_suffix(".bim").write_text("".join(markers))


def measure(folder: Path, path: Path, n_samples: int, n_snps: int) -> list[object]:
    """The small table is read first, so that the time leaves out imports and loading kernels."""
    run = run_process(sys.executable, "-c", _READ, folder / TABLES[0][0], path)
    return [path.name, n_samples, n_snps, float(run.stdout), run.peak_mb, 300 + 2.5 * n_samples * n_snps / 4e6]


def rows(folder: Path) -> Iterator[list[object]]:
    for name, n_samples, n_snps, spelling in TABLES:
        write_table(folder / name, n_samples, n_snps, spelling)
        yield measure(folder, folder / name, n_samples, n_snps)
    for name, n_samples, n_snps in FILESETS:
        write_fileset(folder / name, n_samples, n_snps)
        yield measure(folder, folder / f"{name}.bed", n_samples, n_snps)


def write_formats(prefix: Path, n_snps: int, suffixes: Sequence[str] = tuple(FORMATS)) -> Path:
    """PLINK 2's dummy study in some formats."""
    study = f"--dummy {SAMPLES} {n_snps} 0.01 acgt --seed 1 --make-pgen"
    for options in (study, *(f"--pfile {prefix} {FORMATS[suffix][0]}" for suffix in suffixes if suffix != "pgen")):
        subprocess.run([*PLINK2, *options.split(), "--out", prefix], check=True)
    return prefix


def decode(folder: Path, suffix: str, *prefixes: Path, threads: int = 1) -> Measurement:
    files = (f"{prefix}.{suffix}" for prefix in (folder / "tiny", *prefixes))
    return run_process(sys.executable, "-c", _DECODE, threads, *files, repeats=3 if suffix in ("bed", "pgen") else 1)


def beside_plink(folder: Path, suffix: str) -> list[object]:
    """Our call and our whole process, beside the whole process of PLINK 2 or, for a .pgen, our call on a .bed."""
    ours, study = decode(folder, suffix, folder / "study"), folder / "study"
    if reading := FORMATS[suffix][1]:
        theirs = run_process(*PLINK2, *reading.replace("{}", str(study)).split(), "--make-bed", "--out", folder / "out")
        return [f".{suffix}", float(ours.stdout), ours.seconds, theirs.seconds, ours.seconds / theirs.seconds]
    bed = float(decode(folder, "bed", study).stdout)
    return [f".{suffix}", float(ours.stdout), ours.seconds, bed, float(ours.stdout) / bed]


def write_halves(folder: Path) -> list[Path]:
    halves = [folder / "first", folder / "second"]
    for half, ends in zip(halves, (("--to-bp", SNPS // 2 - 1), ("--from-bp", SNPS // 2)), strict=True):
        options = ["--pfile", folder / "study", "--chr", 1, *ends, "--export", "bcf", "--out", half]
        subprocess.run([*PLINK2, *map(str, options)], check=True)
    return halves


def compare_formats(folder: Path) -> None:
    for name, n_snps in (("tiny", 10), ("tenth", SNPS // 10), ("study", SNPS)):
        write_formats(folder / name, n_snps)
    decoded = list(FORMATS)[1:]
    print_table(
        ["Format", "Call, s", "Process, s", "Reference, s", "Ratio"], (beside_plink(folder, s) for s in decoded)
    )
    halves = write_halves(folder)
    times = ([threads, float(decode(folder, "bcf", *halves, threads=threads).stdout)] for threads in (1, 2))
    print_table(["Threads, for the study as two BCF files", "Seconds"], times)
    write_formats(folder / "tenfold", 10 * SNPS, ["bgen"])
    sizes = [(suffix, name) for suffix in decoded for name in ("tenth", "study")]
    sizes += [("pgen", "tenfold"), ("bgen", "tenfold")]
    peaks = ([f"{name}.{suffix}", decode(folder, suffix, folder / name).peak_mb] for suffix, name in sizes)
    print_table(["Input", "Peak MB"], peaks)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        print_table(["Input", "Samples", "SNPs", "Seconds", "Peak MB", "Allowed MB"], rows(Path(folder)))
        if shutil.which(PLINK2[0]):
            compare_formats(Path(folder))
