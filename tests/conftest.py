import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

from episcan.cli.main import cli as group

ROOT = Path(__file__).parent.parent

# pytest's workers already fill the cores.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile(
    "quick", derandomize=True, deadline=None, max_examples=25, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def cli():
    """Run episcan in this process. The result has `exit_code`, `stdout` and `stderr`; a traceback fails the test."""

    def run(*arguments, input=None):
        return CliRunner().invoke(group, list(map(str, arguments)), input=input, catch_exceptions=False)

    return run


@pytest.fixture(scope="session")
def cli_process():
    """Run episcan as a process of its own, with any options of `subprocess.run`."""

    def run(*arguments, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "timeout": 300} | options
        return subprocess.run([sys.executable, "-m", "episcan", *map(str, arguments)], **options)

    return run


@pytest.fixture(scope="session")
def demo():
    """The prefix of a small study with a planted pair."""
    return ROOT / "test_data" / "demo"


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public data sets beside the checkout."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("../shared/data is absent")
    return folder


def _peer(name):
    """A function that runs a PLINK on one thread, and fails if it does."""
    program = shutil.which(name)
    if program is None:
        pytest.skip(f"{name} is not installed")

    def run(*arguments):
        command = [program, "--threads", "1", "--memory", "1024", *map(str, arguments)]
        finished = subprocess.run(command, capture_output=True, text=True)
        assert finished.returncode == 0, finished.stdout + finished.stderr
        return finished

    return run


@pytest.fixture(scope="session")
def plink():
    return _peer("plink1.9")


@pytest.fixture(scope="session")
def plink2():
    return _peer("plink2")
