"""Today's code beside release 0.1.0, which is taken from git. Their scores must be the same."""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import EPISCAN, PROJECT, SHARED_DATA, compile_bytecode, print_table, run_process
from benchmarks.peers import beside, null_study
from episcan import read_dataset
from episcan.data.genotypes import BED_MAGIC, pack_bed

RELEASE = "7048f80"
SCORE_COLUMNS = ("snp1", "snp2", "snp3", "n", "g", "joint_g", "lrt", "max")


def check_out_release(folder: Path) -> Path:
    run_process("git", "-C", PROJECT, "archive", "--output", folder / "release.tar", RELEASE, "episcan")
    shutil.unpack_archive(folder / "release.tar", folder / "release")
    compile_bytecode(folder / "release")
    return folder / "release"


def with_genotypes(study: Path, blocks: Iterator[np.ndarray]) -> Path:
    """Replace a study's calls by blocks of codes [SNP, sample]."""
    with study.with_suffix(".bed").open("wb") as bed:
        bed.writelines([BED_MAGIC, *(pack_bed(codes).tobytes() for codes in blocks)])
    return study


def resampled_mice(folder: Path, snps: int, samples: int) -> Path:
    """Each block of 200 neighbouring SNPs is that of mice drawn at random, so LD is real within a block."""
    codes, rng = read_dataset(SHARED_DATA / "mice" / "mice").genotypes.codes(), np.random.default_rng(0)
    blocks = (
        codes[start % 10_000 :][:200, rng.integers(codes.shape[1], size=samples)] for start in range(0, snps, 200)
    )
    return with_genotypes(null_study(folder, snps, samples), blocks)


def very_rare(folder: Path, snps: int, samples: int) -> Path:
    """Each SNP has from 1 to 40 carriers."""
    rng = np.random.default_rng(0)
    blocks = (
        np.isin(np.arange(samples), rng.integers(samples, size=rng.integers(1, 41)))[None].view(np.uint8)
        for _ in range(snps)
    )
    return with_genotypes(null_study(folder, snps, samples), blocks)


def scores_of(result: Path) -> list[list[str]]:
    header, *rows = (line.split("\t") for line in result.read_text().splitlines())
    return [[row[header.index(name)] for row in rows] for name in SCORE_COLUMNS if name in header]


def compared(
    release: Path, command: str, study: Path, *options: object, repeats: int = 3, cold: bool = False
) -> list[object]:
    """Our best time and the release's, from runs that take turns. With `cold`, no kernel has been compiled yet."""
    seconds, results = {release: [], PROJECT: []}, [study.with_name(name) for name in ("old.tsv", "new.tsv")]
    for _ in range(repeats):
        for (code, times), result in zip(seconds.items(), results, strict=True):
            env = {"PYTHONPATH": str(code), "PYTHONSAFEPATH": "1"}
            if cold:
                env["EPISCAN_CACHE_DIR"] = tempfile.mkdtemp(dir=study.parent)
            times.append(run_process(*EPISCAN, command, study, *options, "--threads", 1, "-o", result, env=env).seconds)
    assert scores_of(results[0]) == scores_of(results[1]) != [], "The scores differ from the release's."
    return [min(seconds[PROJECT]), beside(min(seconds[release]), min(seconds[PROJECT]))]


def rows(folder: Path) -> Iterator[list[object]]:
    release = check_out_release(folder)
    for missing in (0, 0.01):
        small = null_study(folder, 20, 2_000, missing)
        for command, *options in (("ii-scan",), ("ii-scan", "--order", 3), ("permute",)):
            compared(release, command, small, *options, repeats=1)
    yield ["First run, with compiling", "20 x 2,000", *compared(release, "ii-scan", small, cold=True)]
    for samples, snps in ((400, 32_000), (2_000, 26_000), (16_000, 11_000)):
        for name, missing in (("Pairs", 0), ("Pairs, 1% missing", 0.01)):
            yield [
                name,
                f"{snps:,} x {samples:,}",
                *compared(release, "ii-scan", null_study(folder, snps, samples, missing)),
            ]
    if (SHARED_DATA / "mice").is_dir():
        for snps in (10_000, 20_000):
            yield [
                "Pairs in LD",
                f"{snps:,} x 16,000",
                *compared(release, "ii-scan", resampled_mice(folder, snps, 16_000), repeats=2),
            ]
    for name, make in (("Common SNPs", null_study), ("Very rare SNPs", very_rare)):
        yield [name, "2,000 x 100,000", *compared(release, "ii-scan", make(folder, 2_000, 100_000), repeats=2)]
    for name, samples, missing, repeats in (
        ("Triples", 2_000, 0, 2),
        ("Triples, 1% missing", 2_000, 0.01, 1),
        ("Triples", 16_000, 0, 1),
    ):
        study = null_study(folder, 1_000, samples, missing)
        yield [name, f"1,000 x {samples:,}", *compared(release, "ii-scan", study, "--order", 3, repeats=repeats)]
    study = null_study(folder, 5_000, 2_000, 0.01)
    for count in (20, 99, 1_000):
        yield [
            f"{count:,} permutations, 1% missing",
            "5,000 x 2,000",
            *compared(release, "permute", study, "-n", count, repeats=1),
        ]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        print_table(["Work", "SNPs x samples", "Seconds", "Release 0.1.0"], rows(Path(folder)))
