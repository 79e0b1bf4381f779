"""The commands and code in the README and the docs run as they stand."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)


def run_script(script, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    finished = subprocess.run(
        ["sh", "-ec", script], cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


def test_the_tutorial(tmp_path):
    shown = run_script("".join(blocks("docs/tutorial.md", "sh")), tmp_path)
    planted = (tmp_path / "study.truth.tsv").read_text().splitlines()[1].split("\t")[1].split(",")
    first = (tmp_path / "pairs.tsv").read_text().splitlines()[1].split("\t")
    assert {first[0], first[3]} == set(planted)
    assert "power_significant" in shown
    assert "1 clump" in (tmp_path / "report.html").read_text()


def test_the_readme_shows_real_output(tmp_path):
    (tmp_path / "test_data").symlink_to(ROOT / "test_data")
    (session,) = blocks("README.md", "console")
    command, _, shown = session.partition("\n")
    assert run_script(command.removeprefix("$ "), tmp_path).split() == shown.split()
    run_script("".join(block for block in blocks("README.md", "sh") if block.startswith("episcan")), tmp_path)
    assert "snp42" in (tmp_path / "report.html").read_text()


def test_the_python_page(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    exec(blocks("docs/python.md", "python")[0], {})
    assert "1 interaction: snp42 x snp157" in capsys.readouterr().out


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
