"""What the background and the checks cost, beside the same genotypes with a shuffled trait."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import print_table
from benchmarks.peers import episcan
from episcan import read_provenance
from episcan.data.genotypes import BED_MAGIC
from episcan.io.genotypes.writing import bim_lines, fam_lines
from tests.reference import traps

# Each has a planted pair, since nothing is fitted unless a set passes.
STUDIES = {
    "150 additive SNPs": lambda rng: traps.polygenic(rng, 2_000, 50_000, 150, 0.12),
    "A strong locus of 300 SNPs, and 30 additive SNPs": lambda rng: traps.strong_locus(rng, 300, 20_000, 200),
    "30 additive SNPs": lambda rng: traps.polygenic(rng, 1_000, 100_000, 30, 0.12),
    "300 additive SNPs": lambda rng: traps.polygenic(rng, 1_000, 100_000, 300, 0.12),
}


def rows(prefix: Path) -> Iterator[list[object]]:
    for name, make in STUDIES.items():
        rng = np.random.default_rng(0)
        data = traps.realise(rng, traps.planted(rng, make(rng)))[0]
        prefix.with_suffix(".bed").write_bytes(BED_MAGIC + data.genotypes.source.read(data.genotypes.rows).tobytes())
        prefix.with_suffix(".bim").write_bytes(bim_lines(data.snps))
        seconds = []
        for status in rng.permutation(data.status), data.status:
            prefix.with_suffix(".fam").write_bytes(fam_lines(data.samples, status))
            seconds.append(episcan("ii-scan", prefix).seconds)
        record = read_provenance(prefix.with_name("out.tsv")).details
        checked = sum(record["verdicts"][verdict] for verdict in ("interaction", "phantom", "linked", "inflated"))
        shape = f"{data.n_snps:,} x {data.n_samples:,}"
        yield [name, shape, len(record["leads"]), checked, seconds[1], seconds[0], f"{seconds[1] / seconds[0]:.1f}x"]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        header = ["Trait", "SNPs x samples", "Leads", "Sets checked", "Seconds", "Shuffled, s", "Ratio"]
        print_table(header, rows(Path(folder, "study")))
