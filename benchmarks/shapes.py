"""Every command and its Python call, on studies of awkward shapes. Each cell: process s / call s / peak MB."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import episcan
from benchmarks.harness import EPISCAN, print_table, run_process, time_call

USUAL = {"snps": 2_000, "cases": 1_000, "controls": 1_000, "missing": 0.01}
SHAPES = {
    "small": USUAL | {"snps": 20, "cases": 200, "controls": 200},
    "usual": USUAL,
    "10x the SNPs": USUAL | {"snps": 20_000},
    "10x the samples": USUAL | {"cases": 10_000, "controls": 10_000},
    "null trait": USUAL | {"model": "null"},
    "null trait, 10x the SNPs": USUAL | {"model": "null", "snps": 20_000},
    "polygenic trait": USUAL | {"polygenic": 0.3},
    "50 x 200,000": USUAL | {"snps": 50, "cases": 100_000, "controls": 100_000},
    "200,000 x 100": USUAL | {"snps": 200_000, "cases": 50, "controls": 50},
    "rare alleles": USUAL | {"noise_maf": (0.002, 0.02)},
    "5% cases": USUAL | {"cases": 100, "controls": 1_900},
    "15% missing": USUAL | {"missing": 0.15},
    "strong LD": USUAL | {"ld_block": 50, "ld_r2": 0.95},
    "wide CSV": USUAL | {"snps": 20_000, "cases": 500, "controls": 500},
}
COMMANDS = "simulate info ii-scan permute merge follow-up report gearm dbmpso gaba predict power".split()  # noqa: SIM905
QUADRATIC_SNPS = 1_000
"""`permute`, `merge`'s shards and `power` get no more SNPs than this."""

Step = tuple[list[object], Callable[[], object]]


def flags(options: dict) -> list[object]:
    values = {name: ",".join(map(str, value)) if isinstance(value, tuple) else value for name, value in options.items()}
    return [word for name, value in values.items() for word in ("--" + name.replace("_", "-"), value)]


def steps(folder: Path, shape: dict, form: str) -> Iterator[Step]:
    """The arguments and the call of each of COMMANDS. A call includes reading the data, but no writing."""
    shape = shape if "model" in shape else shape | {"model": "xor", "h2": 0.05}
    path, pairs, rules, out = (folder / name for name in (f"study.{form}", "pairs.tsv", "study.rules", "out"))
    yield (
        ["simulate", *flags(shape), "--format", form, "-o", folder / "study"],
        lambda: episcan.simulate_study(episcan.StudyDesign(**shape)).dataset().counts,
    )

    def data(**options: object) -> episcan.Dataset:
        return episcan.read_dataset(path, **options)

    yield ["info", path], lambda: episcan.info(data())
    yield ["ii-scan", path, "-o", pairs], lambda: episcan.ii_scan(data())
    some = folder / "some.txt"
    some.write_text("\n".join(data().snps.ids[:QUADRATIC_SNPS]))
    yield ["permute", path, "--extract", some, "-n", 500], lambda: episcan.permute(data(extract=some), 500)
    parts = [folder / f"part{number}" for number in (1, 2)]
    for number, part in enumerate(parts, 1):
        episcan.write_shard(episcan.ii_scan(data(extract=some), shard=episcan.Shard(number, 2)), part)
    yield ["merge", *parts], lambda: episcan.merge(parts)

    def with_results(function: Callable) -> object:
        dataset = data()
        return function(dataset, episcan.read_results(pairs, dataset))

    yield ["follow-up", pairs, path, "--pcs", 2], lambda: with_results(lambda *both: episcan.follow_up(*both, pcs=2))
    yield ["report", pairs, path, "-o", out], lambda: with_results(lambda *both: episcan.report(*both).html)
    for name in ("gearm", "dbmpso", "gaba"):
        search = getattr(episcan, name)
        yield [name, path, "--permutations", 0, "--rules", rules], lambda run=search: run(data(), permutations=0)
    yield ["predict", rules, path], lambda: episcan.predict(episcan.read_rules(rules), data())
    few = shape | {"snps": min(shape["snps"], QUADRATIC_SNPS)}
    yield (
        ["power", *flags(few), "--replicates", 10],
        lambda: episcan.power(["ii-scan"], [episcan.StudyDesign(**few)], replicates=10),
    )


def row(name: str) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        cells = [name]
        for arguments, call in steps(Path(folder), SHAPES[name], "csv" if "CSV" in name else "bed"):
            process = run_process(*EPISCAN, *arguments)
            cells.append(f"{process.seconds:.1f} / {time_call(call, 1):.2f} / {process.peak_mb:.0f}")
        return cells


def main() -> None:
    row("small")  # compiles what the other rows use
    print_table(["SNPs x samples", *COMMANDS], map(row, SHAPES))
