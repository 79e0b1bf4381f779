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
    """What a shell script prints on either stream. Its `episcan` runs this checkout, whichever one is installed."""
    program = folder / "bin" / "episcan"
    program.parent.mkdir(exist_ok=True)
    program.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m episcan "$@"\n')
    program.chmod(0o755)
    finished = subprocess.run(
        ["sh", "-ec", script],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(ROOT), "PATH": f"{program.parent}{os.pathsep}{os.environ['PATH']}"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert finished.returncode == 0, script + finished.stdout
    return finished.stdout
