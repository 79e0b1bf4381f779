"""The commands and code in the README and the docs run as they stand, and print what the pages show."""

import re

import pytest

from episcan.inference.verdicts import Verdict
from tests.reference.examples import ROOT, code_blocks, run_script

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def assert_shown(shown, printed):
    """Each line that a page shows must be a line of the output. "..." stands for whatever the page leaves out."""
    lines = [" ".join(line.split()) for line in printed.splitlines()]
    for line in shown.splitlines():
        pattern = ".*".join(map(re.escape, " ".join(line.split()).split("...")))
        assert any(re.fullmatch(pattern, candidate) for candidate in lines), f"{line}\nis not in:\n{printed}"


def run_section(heading, folder):
    """Run the commands under one heading of the guide, each against the output that follows it."""
    section = (ROOT / "docs/guide.md").read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    blocks, printed = code_blocks(section), ""
    assert {language for language, _ in blocks} == {"sh", "text"}
    for language, text in blocks:
        if language == "sh":
            printed = run_script(text, folder)
        else:
            assert_shown(text, printed)


def test_the_guide_on_a_negative_result(tmp_path):
    run_section('What "No interaction found" means', tmp_path)


@pytest.mark.parametrize(
    ("heading", "study", "report"),
    [("A case/control study", "study", "report.html"), ("A quantitative study", "families", "families.html")],
)
def test_a_worked_study_reports_its_planted_pair(tmp_path, heading, study, report):
    run_section(heading, tmp_path)
    planted = (tmp_path / f"{study}.truth.tsv").read_text().splitlines()[1].split("\t")[1].split(",")
    page = (tmp_path / report).read_text()
    assert all(snp in page for snp in planted)
    assert "No interaction found" not in page


def test_the_guide_explains_every_verdict():
    guide = (ROOT / "docs/guide.md").read_text()
    assert all(f"\n| `{verdict.label}` |" in guide for verdict in Verdict)


def test_the_readme_shows_real_output(tmp_path):
    (tmp_path / "test_data").symlink_to(ROOT / "test_data")
    blocks = code_blocks((ROOT / "README.md").read_text())
    (session,) = [text for language, text in blocks if language == "console"]
    command, _, shown = session.partition("\n")
    assert_shown(shown, run_script(command.removeprefix("$ "), tmp_path))
    run_script("".join(text for _, text in blocks if text.startswith("episcan")), tmp_path)
    assert "snp42" in (tmp_path / "report.html").read_text()


def test_the_page_on_exposures(tmp_path):
    run_script(code_blocks((ROOT / "docs/exposures.md").read_text())[0][1], tmp_path)
    assert "One interaction among 500 SNPs" in (tmp_path / "report.html").read_text()


def test_the_python_page(tmp_path, monkeypatch, capsys):
    (tmp_path / "test_data").symlink_to(ROOT / "test_data")
    monkeypatch.chdir(tmp_path)
    ((_, code),) = code_blocks((ROOT / "docs/python.md").read_text())
    exec(code, {})
    assert "snp42 x snp157" in capsys.readouterr().out
    assert len((tmp_path / "interactions.tsv").read_text().splitlines()) == 2


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\]\((docs/[^)#]*\.md)", (ROOT / "README.md").read_text()))
    assert listed == {str(page.relative_to(ROOT)) for page in PAGES[1:]}
