"""Runs the examples of a Markdown page, for the tests of the manual."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def code_blocks(markdown):
    """The language and the text of each fenced block."""
    return re.findall(r"^```(\w*)\n(.*?)^```", markdown, re.MULTILINE | re.DOTALL)


def run_script(script, folder):
    """What a shell script prints on either stream. Its `episcan` and `python` use this checkout."""
    python = shlex.quote(sys.executable)
    functions = f'python() {{ {python} "$@"; }}\nepiscan() {{ python -m episcan "$@"; }}\n'
    finished = subprocess.run(
        ["sh", "-ec", functions + script],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert finished.returncode == 0, script + finished.stdout
    return finished.stdout
