import itertools
import json
import os
import re
import shutil
import subprocess
from html import unescape
from xml.etree import ElementTree

import numpy as np
import pytest

import episcan
from episcan.workflows.report.marks import p_text
from episcan.workflows.report.rule_cells import cells_of_rule, grid_snps
from tests.reference import searches as slow
from tests.reference.follow_up import draw_status, write_fileset

NAMES = {0: "<b>x</b>", 1: "$a_&\x07<script>"}

# The page forbids scripts of its own, so a second page inspects it in a frame.
INSPECTOR = """<iframe src="report.html" width=1280 height=900 onload="inspect(this.contentDocument)"></iframe>
<script>function inspect(page) {
  const overlaps = [], outside = [];
  for (const svg of page.querySelectorAll('svg')) {
    const frame = svg.getBoundingClientRect();
    const texts = [...svg.querySelectorAll('text')].map(text => [text.textContent, text.getBoundingClientRect()]);
    texts.forEach(([name, a], at) => {
      if (a.left < frame.left || a.right > frame.right || a.top < frame.top || a.bottom > frame.bottom)
        outside.push(name);
      for (const [other, b] of texts.slice(0, at))
        if (Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1
            && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 1) overlaps.push([name, other]);
    });
  }
  const all = query => [...page.querySelectorAll(query)];
  document.body.textContent = JSON.stringify({
    overlaps, outside, result: page.querySelector('#result').innerText, markup: all('b, script').length,
    figures: all('figure').filter(figure => figure.offsetHeight > 100).map(figure => figure.id),
    risk: all('#risk-1 text').map(text => text.textContent), ids: all('[id]').map(node => node.id),
    loaded: page.defaultView.performance.getEntriesByType('resource').length,
    scrolls: page.documentElement.scrollWidth > page.documentElement.clientWidth,
  });
}</script>"""


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    rng = np.random.default_rng(1)
    codes = rng.binomial(2, 0.4, (12, 800)).astype(np.uint8)
    status = draw_status(rng, 1.5 * ((codes[0] + codes[1]) % 2) + 0.7 * codes[5] - 1.3)
    return write_fileset(tmp_path_factory.mktemp("report") / "study", codes, status, ids=NAMES), codes, status


def make(cli, folder, results, data, *options):
    made = cli("report", results, data, "-o", folder / "report.html", *options)
    assert made.exit_code == 0, made.stderr
    return (folder / "report.html").read_text()


def figures(page):
    return re.findall(r"<figure id=([\w-]+)>", page)


def test_the_page_in_a_browser(cli, study, tmp_path):
    if (browser := shutil.which("chromium")) is None:
        pytest.skip("chromium is not installed")
    prefix, codes, status = study
    cli("ii-scan", prefix, "-o", tmp_path / "hits.tsv")
    make(cli, tmp_path, tmp_path / "hits.tsv", prefix)
    (tmp_path / "inspect.html").write_text(INSPECTOR)
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update "
    flags += "disable-sync allow-file-access-from-files dump-dom" + " no-sandbox" * (os.geteuid() == 0)
    command = [browser, *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={tmp_path / 'profile'}"]
    dom = subprocess.run([*command, (tmp_path / "inspect.html").as_uri()], capture_output=True, text=True, timeout=120)
    seen = json.loads(unescape(re.search(r"<body>(.*)</body>", dom.stdout, re.DOTALL)[1]))
    assert seen["result"].startswith("One interaction among 66 pairs: <b>x</b> \u00d7 $a_&")
    assert seen["figures"] == ["risk-1", "map", "tail", "network"]
    cell = (codes[0] == 1) & (codes[1] == 2)
    assert {"<b>x</b>", "$a_&\ufffd<script>", f"{sum(cell & status)} / {sum(cell & ~status)}"} <= set(seen["risk"])
    assert (seen["markup"], seen["loaded"], seen["scrolls"], seen["overlaps"], seen["outside"]) == (0, 0, False, [], [])
    assert len(set(seen["ids"])) == len(seen["ids"])


def test_figures_are_saved_and_the_same_each_time(cli, study, tmp_path):
    cli("ii-scan", study[0], "--seed", 77, "--maf", 0.01, "-o", tmp_path / "hits.tsv")
    pages = [make(cli, tmp_path, tmp_path / "hits.tsv", study[0], "--figures", tmp_path / run / "in") for run in "ab"]
    assert pages[0] == pages[1]
    for fact in ("66 tests", "seed was 77", f"episcan {episcan.__version__}", "--maf 0.01", "1 lead SNP (rs5)"):
        assert fact in pages[0]
    for fact in ("minor allele frequency below 0.01", "No covariates", "\u03bb was", "cannot rule out"):
        assert fact in pages[0].partition("id=methods")[2]
    for name in figures(pages[0]):
        svg, pdf = (tmp_path / "a" / "in" / f"{name}.{suffix}" for suffix in ("svg", "pdf"))
        assert ElementTree.parse(svg).getroot().tag.endswith("svg")
        assert pdf.read_bytes().startswith(b"%PDF")
        assert pdf.with_suffix(".png").read_bytes().startswith(b"\x89PNG")
        assert pdf.read_bytes() == (tmp_path / "b" / "in" / pdf.name).read_bytes()


@pytest.mark.parametrize(
    ("command", "expected", "figure"),
    [
        (("ii-scan", "--order", 1), "associated SNP among 12 SNPs: rs5", "risk-1"),
        (("ii-scan", "--order", 3), "No interaction among 220 triples", "map"),
        (("ii-scan", "--stat", "mdr"), "One interaction among 66 pairs", "tail"),
        (("ii-scan", "--min-ii", 5), "The results leave it out", None),
        (("gearm", "--permutations", 19), "significant rule", "rules"),
        (("dbmpso", "--permutations", 19), "significant rule", "rules"),
        (("gaba", "--permutations", 19), "significant rule", "rules"),
    ],
)
def test_every_kind_of_result_with_and_without_its_record(cli, study, tmp_path, command, expected, figure):
    assert cli(*command, study[0], "-o", tmp_path / "hits.tsv").exit_code == 0
    for results in (tmp_path / "hits.tsv", shutil.copy(tmp_path / "hits.tsv", tmp_path / "bare.tsv")):
        page = make(cli, tmp_path, results, study[0])
        # Without its record, a result cannot tell what it leaves out.
        assert (expected if figure or results.name == "hits.tsv" else "No interaction among 66 pairs") in page
        assert figure in (figures(page) or [None])
        assert "<b>" not in page


def test_a_follow_up_and_a_bare_list(study):
    data = episcan.read_dataset(study[0])
    adjusted = episcan.follow_up(data, episcan.ii_scan(data), covariates={"<i>": np.arange(800) % 7})
    page = episcan.report(data, adjusted).html
    assert "adjusted for &lt;i&gt;" in page
    assert "<td>A \u00d7 A</td>" in page
    assert f"{adjusted.table['odds_ratio'][0]:.3g} (" in page
    listed = episcan.report(data, [tuple(NAMES.values()), ("rs3", "gone")])
    assert listed.headline.startswith("One interaction among 66 pairs")
    assert "not in the data: 1." in listed.html


@pytest.mark.parametrize("command", [("ii-scan",), ("dbmpso", "--permutations", 0)])
def test_data_with_another_phenotype_is_refused(cli, study, tmp_path, command):
    prefix, codes, status = study
    cli(*command, prefix, "-o", tmp_path / "hits.tsv")
    other = write_fileset(tmp_path / "other", codes, np.roll(status, 1), ids=NAMES)
    refused = cli("report", tmp_path / "hits.tsv", other, "-o", tmp_path / "report.html")
    assert (refused.exit_code, (tmp_path / "report.html").exists()) == (1, False)
    assert "phenotypes are not those behind" in refused.stderr


@pytest.mark.parametrize(
    ("log10p", "text"), [(0, "1"), (1.5, "0.032"), (4, "1.0e-4"), (7.001, "1.0e-7"), (512.3, "5.0e-513")]
)
def test_p_values_print_at_any_size(log10p, text):
    assert p_text(log10p) == text


@pytest.mark.parametrize("size", [1, 2, 4, 5])
def test_a_rule_has_a_line_a_term_and_a_grid_that_frames_its_cells(size):
    codes, status = slow.random_study(1, 6, 300)
    data = slow.dataset(codes, status, ["AG", "GA"] * 3)
    rest = "".join(f" AND s{snp} != AG" for snp in range(2, size))
    text = "IF s0 = GG THEN case" if size == 1 else f"IF s0 = GG OR (s1 = GG{rest}) THEN case"
    row = {"rule": text, "chi2": 9.0, "p_search": 0.01, "p_nominal": 0.001, "interaction_snps": "s0,s1"}
    table = episcan.Table(
        {name: np.array([value], type(value) if name[0] in "cp" else object) for name, value in row.items()}
    )
    result = episcan.report(data, table)
    drawn = range(size if size < 5 else 2)
    terms = [[(0, {0})], [(1, {2}), *((snp, {0, 2}) for snp in range(2, size))]][: 1 if size in (1, 5) else 2]
    assert grid_snps(result.findings, 0) == tuple(drawn)
    expected = [slow.holds(terms, cell) for cell in itertools.product(range(3), repeat=len(drawn))]
    assert cells_of_rule(result.findings, 0).tolist() == expected
    assert "id=risk-1" in result.html and ("IF s0 = GG\nOR " in result.html) == (size > 1)


def test_a_quantitative_trait_from_the_command_line(cli, study, tmp_path):
    data, hits, null, pheno = episcan.read_dataset(study[0]), *(tmp_path / name for name in ("hits", "null", "pheno"))
    first, second = data.genotypes.codes([0, 1]) == 1
    values = 170 + 8 * (first ^ second) + 10 * np.random.default_rng(0).normal(size=data.n_samples)
    np.savetxt(pheno, np.array([data.samples.family_ids, data.samples.ids, values], object).T, "%s")
    options = study[0], "--pheno", pheno, "--pcs", 1
    assert cli("permute", *options, "-n", 19, "-o", null).exit_code == 0
    assert "1 interaction" in cli("ii-scan", *options, "--null", null, "-o", hits).stderr
    page = make(cli, tmp_path, hits, *options[:3])
    assert "Mean by genotype" in page and "linear model" in page and "heritability" in page
    assert "logistic" not in page and "odds" not in page.lower()


def test_a_null_study_has_no_network_and_says_what_that_means(study, tmp_path):
    data = slow.dataset(study[1], np.roll(study[2], 1))
    scan = episcan.ii_scan(data, permutations=19, within=np.arange(800) % 2)
    report = episcan.report(data, scan)
    assert scan.summary()[-2] == "No interaction found."
    assert "does not mean" in scan.summary()[-1] and scan.summary()[-1] in unescape(report.html)
    assert "network" not in figures(report.html)
    assert "shuffled the labels of cases and controls, within the given strata" in report.html
    report.save_figures(tmp_path, "png")
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted(f"{name}.png" for name in figures(report.html))


def test_interactions_are_counted_by_loci_first(study, tmp_path):
    codes = study[1].copy()
    codes[4, 40:] = codes[0, 40:]
    data = episcan.read_dataset(write_fileset(tmp_path / "proxy", codes, study[2]))
    scan = episcan.ii_scan(data)
    assert episcan.report(data, scan).headline.startswith("Interaction at 1 pair of loci (2 pairs of SNPs) among 66")
    assert "the 2 interactions lie at 1 pair of loci" in " ".join(episcan.follow_up(data, scan).summary())


def test_a_row_above_the_threshold_that_does_not_pass_is_explained(study):
    data = slow.dataset(study[1][:, :60], study[2][:60])
    pair = [data.snps.ids[:2]]
    (row,) = episcan.follow_up(data, pair, tests=1).table.rows()
    # This alpha is too strict for the corrected p, but not for the plain chi-square's.
    refit = episcan.follow_up(data, pair, tests=1, alpha=0.95 * row["p_fwer"])
    assert refit.table["lrt"][0] > refit.record.lrt_threshold and refit.table["verdict"][0] != "interaction"
    assert (
        f"though its lrt is {row['lrt']:.2f}: its family-wise p is {row['p_fwer']:.3g}"
        in episcan.report(data, refit).html
    )
    assert "1 row has an lrt above the threshold" in " ".join(refit.summary())
