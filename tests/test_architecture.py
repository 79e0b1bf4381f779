"""Rules of the design that the import layers cannot express."""

import ast
import re
from pathlib import Path

import pytest

import episcan
from episcan.wording import option, options_as_flags

PACKAGE = Path(episcan.__file__).parent
FOR_ANY_TRAIT = ("methods/scan", "inference", "workflows/follow_up", "workflows/report")
ONLY_BINARY = {"status", "classes", "n_cases", "n_controls", "CaseControl", "CASE", "CONTROL"}
OTHER_PROGRAMS = re.compile("plink|--local-directory|--memory-limit|--make-bed", re.IGNORECASE)


def nodes(path):
    return list(ast.walk(ast.parse(path.read_text())))


@pytest.mark.parametrize("folder", FOR_ANY_TRAIT)
def test_only_the_binary_model_knows_of_cases_and_controls(folder):
    for path in (PACKAGE / folder).glob("*.py"):
        used = {node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "") for node in nodes(path)}
        assert not used & ONLY_BINARY, path
        assert "models.binary" not in path.read_text(), path


def test_the_library_spells_no_flag_itself():
    for path in set(PACKAGE.rglob("*.py")) - set(PACKAGE.glob("cli/*.py")):
        found = nodes(path)
        docstrings = [node.value for node in found if isinstance(node, ast.Expr)]
        texts = [node.value for node in found if isinstance(node, ast.Constant) and node not in docstrings]
        assert not [t for t in texts if re.search("--[a-z]{2}", str(t)) and not OTHER_PROGRAMS.search(t)], path


def test_an_option_is_named_as_its_caller_writes_it():
    with options_as_flags():
        assert (option("pheno_name", "CAD"), option("chromosomes")) == ("--pheno-name CAD", "--chr")
    assert (option("pheno_name", "CAD"), option("chromosomes")) == ("`pheno_name='CAD'`", "`chromosomes`")


def test_the_docs_show_only_public_names():
    pages = "".join(path.read_text() for path in (PACKAGE.parent / "docs").rglob("*.md"))
    assert set(re.findall(r"\bepiscan\.(\w+)", pages)) - {"io", "kernels"} <= set(dir(episcan))
