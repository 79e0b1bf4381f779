"""Scripts that follow the manual of release 0.1.0 still work."""

import re
from pathlib import Path

import numpy as np
import pytest

import episcan
from tests.reference.examples import ROOT, code_blocks, run_script

_, *SECTIONS = Path(__file__).with_name("examples-0.1.0.md").read_text().split("\n## ")
PAGES = {section.split()[0]: code_blocks(section) for section in SECTIONS}


def shortened(script):
    """The same commands with fewer replicates and permutations, where those would take minutes."""
    script = re.sub(r" --replicates \d+", "", script).replace("episcan power", "episcan power --replicates 2")
    return script.replace("-n 9999", "-n 19")


@pytest.fixture
def folder(tmp_path, monkeypatch, cli):
    """A working folder with the files that the examples name. The three cohorts share one planted pair."""
    monkeypatch.chdir(tmp_path)
    Path("test_data").symlink_to(ROOT / "test_data")
    for cohort, cases in {"study": 300, "cohort": 400, "cohort2": 500}.items():
        made = cli("simulate", "--model", "xor", "--maf", 0.3, "--snps", 100, "--cases", cases, "-o", cohort)
        assert made.exit_code == 0, made.stderr
    samples = [line.split() for line in Path("study.fam").read_text().splitlines()]
    ages = np.random.default_rng(1).integers(30, 70, len(samples))
    covariates = [
        f"{row[1]},{age},site{number % 3}\n" for number, (row, age) in enumerate(zip(samples, ages, strict=True))
    ]
    Path("covariates.csv").write_text("ID,age,site\n" + "".join(covariates))
    Path("clinical.csv").write_text("ID,CAD\n" + "".join(f"{row[1]},{int(row[5]) - 1}\n" for row in samples))
    Path("genes.bed").write_text("1\t0\t1000\tGENE1\n")
    return tmp_path


def names_left_to_the_reader(page, folder):
    """What a page's Python examples use without defining it."""
    data = episcan.read_dataset("study.bed")
    names = {"episcan": episcan, "data": data}
    if page == "input":
        array = pytest.importorskip("pandas_plink").read_plink1_bin("study.bed", verbose=False)
        names |= {"array": array, "counts": array.values, "status": np.repeat([1, 0], 300), "names": array.snp.values}
    if page == "output":
        run_script("episcan ii-scan study.bed -o pairs.tsv", folder)
    return names


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_of_a_page_run(page, folder):
    names = names_left_to_the_reader(page, folder)
    for language, text in PAGES[page]:
        if language == "python":
            exec(text, names)
        elif language == "console":
            command, _, shown = text.removeprefix("$ ").partition("\n")
            assert run_script(f"{{ {command}; }} 2>summary.txt", folder).split() == shown.split()
        elif language == "make":
            Path("Makefile").write_text(text)
            run_script("make --always-make && test -s report.html", folder)
        else:
            run_script(shortened(text), folder)
