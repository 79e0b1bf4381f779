import os
import re
from pathlib import Path

import pytest
from click.testing import CliRunner

import episcan
from episcan.cli.main import COMMANDS
from episcan.cli.main import cli as group
from tools import man_pages


def test_version(cli_process):
    assert cli_process("--version").stdout == f"episcan {episcan.__version__}\n"


def test_an_unknown_command_is_bad_usage(cli):
    result = cli("iiscan")
    assert result.exit_code == 2
    assert "ii-scan" in result.stderr


@pytest.mark.parametrize("words", [[], *([name] for name in COMMANDS)], ids=" ".join)
def test_help_has_an_example_and_imports_nothing_heavy(cli_process, words):
    finished = cli_process(*words, "--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert finished.returncode == 0
    assert re.search(rf"Examples?:.*episcan {''.join(words)}", finished.stdout, re.DOTALL)
    imported = {line.rpartition("|")[2].strip() for line in finished.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"numpy", "numba", "rich", "tqdm"}


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_the_shared_options(cli, name):
    assert {"--out", "--threads", "--quiet"} <= set(cli(name, "--help").stdout.split())


@pytest.mark.parametrize("name", COMMANDS)
def test_help_gives_each_option_once_and_the_common_ones_first(cli, name):
    text = cli(name, "--help").stdout
    titles = re.findall(r"^(\w.*):$", text, re.MULTILINE)
    assert (titles[0], titles[-1]) == ("Common options", "Running")
    shown = re.findall(r"^  (?:-\w, )?(--[\w-]+)", text.partition("Common options")[2], re.MULTILINE)
    options = [option for option in group.get_command(None, name).params if not getattr(option, "hidden", True)]
    assert sorted(shown) == sorted(["--help", *(option.opts[-1] for option in options)])


@pytest.mark.parametrize(("typed", "offered"), [("ii", "plain,ii-scan"), ("ii-scan --thr", "plain,--threads")])
def test_completion(cli_process, typed, offered):
    shell = {"_EPISCAN_COMPLETE": "bash_complete", "COMP_WORDS": f"episcan {typed}"}
    assert offered in cli_process(env=os.environ | shell | {"COMP_CWORD": str(len(typed.split()))}).stdout.split()


def test_every_public_name_is_typed_and_importable():
    typed = set(re.findall(r"\b(\w+) as \1\b", Path(episcan.__file__).with_suffix(".pyi").read_text()))
    assert sorted(typed) == episcan.__all__
    assert all(getattr(episcan, name) is not None for name in typed)
    assert not hasattr(episcan, "absent")


def test_man_pages_cover_every_command_and_staleness_is_noticed(tmp_path):
    def generate(*options):
        return CliRunner().invoke(man_pages.main, [str(tmp_path), *options], catch_exceptions=False).exit_code

    assert (generate("--check"), generate(), generate("--check")) == (1, 0, 0)
    for name in COMMANDS:
        assert r"\-\-threads" in (tmp_path / f"episcan-{name}.1").read_text()
    (tmp_path / "episcan-removed.1").touch()
    assert (generate("--check"), generate(), generate("--check")) == (1, 0, 0)
