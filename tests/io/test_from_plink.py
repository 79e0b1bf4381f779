"""Each row of the table in docs/from-plink.md, with PLINK on one side and episcan on the other."""

import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import chi2_contingency

from episcan.io.read import read_dataset
from tests.reference.reading import joined, write_fileset

PAGE = (Path(__file__).parents[2] / "docs" / "from-plink.md").read_text()
CHECKS = {}
N = 800


def row(flag):
    """Register the check of the row that starts with this flag."""
    return lambda check: CHECKS.setdefault(flag, check)


@pytest.fixture
def both(tmp_path, monkeypatch, cli, plink, plink2):
    """Ways to run each program on the fileset `s`, in a folder of their own."""
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(1)
    codes = random.binomial(2, np.linspace(0.3, 0.45, 12)[:, None], (12, N))
    status = random.random(N) < 0.35 + 0.3 * (codes[0] == codes[7])
    codes[random.random(codes.shape) < 0.02] = 3
    write_fileset(Path("s"), codes, status + 1, ["1"] * 6 + ["2"] * 6)

    def table(text):
        header, *rows = map(str.split, text.splitlines() or [""])
        return [dict(zip(header, cells, strict=False)) for cells in rows]

    def theirs(options, suffix=None):
        plink("--bfile", "s", "--keep-allele-order", *options.split(), "--out", "out")
        return table(Path(f"out.{suffix}").read_text()) if suffix else read_dataset("out").fingerprint

    def ours(command):
        result = cli(*command.split())
        assert result.exit_code == 0, result.stderr
        return table(result.stdout)

    return SimpleNamespace(ours=ours, theirs=theirs, plink=plink, plink2=plink2)


def by_pair(rows, column):
    pairs = (frozenset(each.get(name) or each[name.upper()] for name in ("snp1", "snp2")) for each in rows)
    return {pair: float(each[column]) for pair, each in zip(pairs, rows, strict=True)}


def boost(both, options="--epi1 1"):
    return by_pair(both.theirs(f"--fast-epistasis boost {options}", "epi.cc"), "STAT")


def rewrite(name, change):
    Path(name).write_text(joined([change(line.split()) for line in Path(name).read_text().splitlines()], " "))


@row("--bfile")
def formats(both):
    expected = both.ours("ii-scan s")
    for form in ("ped", "tped", "vcf", "bcf", "bgen-1.2 ref-first"):
        both.plink2("--bfile", "s", "--export", *form.split(), "--out", "o")
    both.plink2("--bfile", "s", "--make-pgen", "--out", "o")
    for suffix in ("pgen", "ped", "tped", "vcf", "bcf", "bgen"):
        assert both.ours(f"ii-scan o.{suffix} --pheno s.fam --pheno-name phenotype") == expected, suffix


@row("--bmerge")
def merging(both):
    for chromosome in (1, 2):
        both.plink("--bfile", "s", "--chr", chromosome, "--keep-allele-order", "--make-bed", "--out", f"c{chromosome}")
    both.plink("--bfile", "c1", "--bmerge", "c2", "--keep-allele-order", "--make-bed", "--out", "m")
    assert both.ours("ii-scan c1 c2") == both.ours("ii-scan m")


@row("--fast-epistasis")
def statistic(both):
    assert by_pair(both.ours("ii-scan s --stat lrt"), "lrt") == pytest.approx(boost(both), abs=2e-3, rel=1e-4)


@row("--epi1")
def threshold(both):
    assert by_pair(both.ours("ii-scan s --max-p 0.01"), "lrt").keys() == boost(both, "--epi1 0.01").keys() != set()


@row("--set")
def sets(both):
    for mode, text in (("set-by-all", "A\nrs1\nrs2\nEND\n"), ("set-by-set", "A\nrs1\nrs2\nEND\nB rs3 rs8 rs9 END\n")):
        Path("sets").write_text(text)
        assert (
            by_pair(both.ours("ii-scan s --set1 sets"), "lrt").keys()
            == boost(both, f"{mode} --set sets --epi1 1").keys()
        )


@row("--epistasis")
def odds_ratios(both):
    theirs = by_pair(both.theirs("--epistasis --epi1 1", "epi.cc"), "OR_INT")
    assert by_pair(both.ours("follow-up out.epi.cc s"), "odds_ratio") == pytest.approx(theirs, rel=1e-3)


@row("--model")
def single_snps(both):
    tables = {
        each["SNP"]: [list(map(int, each[group].split("/"))) for group in ("AFF", "UNAFF")]
        for each in both.theirs("--model", "model")
        if each["TEST"] == "GENO"
    }
    expected = {snp: chi2_contingency(table, lambda_="log-likelihood")[0] for snp, table in tables.items()}
    assert {each["snp1"]: float(each["lrt"]) for each in both.ours("ii-scan s --order 1")} == pytest.approx(
        expected, abs=1e-5
    )


@row("--parallel")
def shards(both):
    for part in (1, 2):
        both.plink("--bfile", "s", "--fast-epistasis", "boost", "--epi1", 1, "--parallel", part, 2, "--out", "out")
        assert both.ours(f"ii-scan s --shard {part}/2 -o {part}.shard --quiet") == []
    lines = "".join(Path(f"out.epi.cc.{part}").read_text() for part in (1, 2)).splitlines()[1:]
    assert by_pair(both.ours("merge 1.shard 2.shard"), "lrt").keys() == {
        frozenset(line.split()[1:4:2]) for line in lines
    }


@row("--pheno")
def filters(both):
    Path("p").write_text(joined([["FID", "IID", "a", "b"], *([f"F{at}", f"S{at}", 1, at % 3] for at in range(N))], " "))
    Path("keep").write_text(joined([[f"F{at}", f"S{at}"] for at in range(700)], " "))
    Path("remove").write_text("F1 S1\nF2 S4\n")
    Path("extract").write_text("".join(f"rs{at}\n" for at in range(2, 12)))
    Path("exclude").write_text("rs3\n")
    lists = {name: name for name in ("keep", "remove", "extract", "exclude")}
    options = lists | {"pheno": "p", "pheno_name": "b", "maf": 0.33, "geno": 0.03, "mind": 0.2, "hwe": 0.05}
    flags = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in options.items())
    ours = read_dataset("s", **options, chromosomes="1-2")
    assert ours.fingerprint == both.theirs(f"{flags} --chr 1-2 --prune --make-bed") != read_dataset("s").fingerprint


@row("--mpheno")
def second_trait(both):
    rewrite("s.fam", lambda cells: [*cells, 1 + len(cells[0]) % 2])
    assert read_dataset("s", pheno_name="PHENO2").fingerprint == both.theirs("--pheno s.fam --mpheno 5 --make-bed")


@row("--autosome")
def sex_chromosomes(both):
    rewrite("s.bim", lambda cells: [{"rs11": "X", "rs12": "Y"}.get(cells[1], cells[0]), *cells[1:]])
    assert read_dataset("s").fingerprint == both.theirs("--autosome --make-bed")


@row("--chr-set")
def other_species(both):
    rewrite("s.bim", lambda cells: [int(cells[1][2:]) + 17, *cells[1:]])
    both.plink("--bfile", "s", "--chr-set", 26, "--autosome", "--write-snplist", "--out", "out")
    assert read_dataset("s", autosomes=26).snps.ids.tolist() == Path("out.snplist").read_text().split()


@row("--1")
def zeros_and_ones(both):
    rewrite("s.fam", lambda cells: [*cells[:5], int(cells[5]) - 1])
    assert read_dataset("s").fingerprint == both.theirs("--1 --make-bed")


@row("--allow-no-sex")
def unknown_sex(both):
    rewrite("s.fam", lambda cells: [*cells[:4], 0, cells[5]])
    assert by_pair(both.ours("ii-scan s"), "lrt") == pytest.approx(
        boost(both, "--epi1 1 --allow-no-sex"), abs=2e-3, rel=1e-4
    )


@row("--glm")
def exposure(both):
    data, random = read_dataset("s"), np.random.default_rng(2)
    smokes = random.integers(2, size=N)
    height = 0.8 * smokes * (data.genotypes.codes([3])[0] % 3) + random.normal(size=N)
    for name, values in ("smokes", smokes), ("height", height):
        cells = zip(data.samples.family_ids, data.samples.ids, values, strict=True)
        Path(name).write_text(joined([("FID", "IID", name), *cells], " "))
    both.plink2("--bfile", "s", "--pheno", "height", "--covar", "smokes", "--glm", "interaction", "--out", "out")
    header, *rows = map(str.split, Path("out.height.glm.linear").read_text().splitlines())
    _, theirs = min((float(row[header.index("P")]), row[header.index("ID")]) for row in rows if "ADDxsmokes" in row)
    best = both.ours("ii-scan s --pheno height --covar smokes --exposure smokes")[0]
    assert best["snp1"] == theirs == data.snps.ids[3]


@row("--out")
def output(both):
    both.ours("ii-scan s -o pairs.tsv")
    assert len(Path("pairs.tsv").read_text().splitlines()) - 1 == len(both.ours("ii-scan s")) == len(boost(both))


@pytest.mark.parametrize("flag", re.findall(r"^\| `(--[\w-]+)", PAGE, re.MULTILINE))
def test_row(both, flag):
    CHECKS[flag](both)
