"""The rule searches: their inner loops on one core, each paper's study with defaults, and other shapes."""

import tempfile
from pathlib import Path

from benchmarks.harness import EPISCAN, SHARED_DATA, print_table, run_process, time_call
from episcan import Runner, StudyDesign, gearm, simulate_study, write_study
from episcan.methods.dbmpso import Dbmpso
from episcan.methods.gaba import PUBLISHED_OBJECTIVE, Gaba
from episcan.methods.search.study import study_of

METHODS = ("gearm", "dbmpso", "gaba")
# A planted effect makes all 99 permutations run, where noise would stop early.
PAPERS = {
    "gearm": StudyDesign("xor", h2=0.1, maf=0.5, snps=100, cases=125, controls=125),
    "dbmpso": StudyDesign("box", h2=0.05, maf=0.3, snps=26, cases=5000, controls=5000),
    "gaba": StudyDesign("boolean:5", snps=50, cases=200, controls=200, noise_maf=(0.5, 0.5)),
}
# The first is about the largest study whose triples are scanned too.
SCANNED_SNPS = (300, 2_000, 20_000)
SHAPES = {
    "50 x 200,000, 2% missing": StudyDesign(
        "box", h2=0.05, maf=0.3, snps=50, cases=10_000, controls=190_000, missing=0.02
    ),
    "200,000 x 100, 2% missing": StudyDesign("box", h2=0.3, maf=0.3, snps=200_000, cases=50, controls=50, missing=0.02),
    "1,000 x 2,000, 15% missing": StudyDesign("box", h2=0.1, maf=0.3, snps=1000, missing=0.15),
}


def inner_loops() -> None:
    small, large = (simulate_study(PAPERS[name]).dataset() for name in ("gearm", "dbmpso"))
    seconds = time_call(lambda: gearm(small, as_published=True, permutations=0, runner=Runner(1)))
    rows = [["GEARM, 10 folds, 100 SNPs x 250", f"{seconds:.3f} s"]]
    noise = study_of(simulate_study(StudyDesign("null", snps=50, cases=200, controls=200)).dataset())
    search = Gaba(as_published=True, patience=2000)
    models = search.evolve(noise, PUBLISHED_OBJECTIVE, 1, distinct=True)[2] * (search.population - search.keep_models)
    seconds = time_call(lambda: search.evolve(noise, PUBLISHED_OBJECTIVE, 1, distinct=True))
    rows.append(["GABA, 50 SNPs x 400", f"{models / seconds / 1e6:.1f} million models a second"])
    study = study_of(large)
    for order in (2, 4, 7):
        seconds = time_call(lambda order=order: [Dbmpso().swarm(study, order, 1, seed) for seed in range(10)]) / 10
        rows.append([f"Swarm of order {order}, 26 SNPs x 10,000", f"{seconds * 1000:.1f} ms"])
    print_table(["As published, on one core", "Speed"], rows)


def written(design: StudyDesign, prefix: Path) -> Path:
    write_study(simulate_study(design), prefix)
    return prefix


def measured(*arguments: object) -> str:
    run = run_process(*EPISCAN, *arguments, "--quiet")
    return f"{run.seconds:.1f} s, {run.peak_mb:.0f} MB"


def papers_studies(folder: Path) -> None:
    rows = []
    for method, design in PAPERS.items():
        data, rules = written(design, folder / method), folder / f"{method}.rules"
        # This first run also compiles.
        measured(method, data, "--permutations", 0, "--rules", rules)
        measured("predict", rules, data)
        rows.append([f"`{method}`", measured(method, data, "--threads", 2), measured("predict", rules, data)])
    print_table(["The paper's study size", "Defaults, two threads", "`predict`"], rows)


def against_the_scan(folder: Path) -> None:
    def row(snps: int) -> list[object]:
        data = written(StudyDesign("xor", h2=0.02, maf=0.5, snps=snps, cases=1000, controls=1000), folder / str(snps))
        scan = run_process(*EPISCAN, "ii-scan", data, "--threads", 2, "--quiet", repeats=2).seconds
        searches = (
            run_process(*EPISCAN, name, data, "--threads", 2, "--quiet", "--permutations", 0) for name in METHODS
        )
        return [snps, f"{scan:.1f} s", *(f"{run.seconds:.1f} s, {run.seconds / scan:.1f} scans" for run in searches)]

    header = ["SNPs x 2,000 samples; no permutations, two threads", "`ii-scan`", *(f"`{name}`" for name in METHODS)]
    print_table(header, map(row, SCANNED_SNPS))


def other_shapes(folder: Path) -> None:
    studies = {name: written(design, folder / f"shape{at}") for at, (name, design) in enumerate(SHAPES.items())}
    if (SHARED_DATA / "mice").is_dir():
        studies["Mice, 10,074 x 1,814"] = SHARED_DATA / "mice" / "mice"
    print_table(
        ["SNPs x samples; 19 permutations, two threads", *(f"`{method}`" for method in METHODS)],
        (
            [name, *(measured(method, data, "--threads", 2, "--permutations", 19) for method in METHODS)]
            for name, data in studies.items()
        ),
    )


def main() -> None:
    inner_loops()
    with tempfile.TemporaryDirectory() as folder:
        papers_studies(Path(folder))
        against_the_scan(Path(folder))
        other_shapes(Path(folder))
