"""What the benchmarks share: timing, peak memory, Markdown tables and finding the topics."""

import compileall
import importlib
import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from episcan.engine.resources import default_threads

EPISCAN = (sys.executable, "-m", "episcan")
PROJECT = Path(__file__).parents[1]
SHARED_DATA = PROJECT.parent / "shared" / "data"

# Linux starts a child's peak memory at its parent's, so a small process of its own starts and measures the command.
_MEASURE = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as report:
    print(time.perf_counter() - start, usage.ru_maxrss, file=report)
sys.exit(status != 0)
"""


@dataclass(frozen=True)
class Measurement:
    seconds: float
    peak_mb: float
    stdout: str


def run_process(*command: object, repeats: int = 1, env: Mapping[str, str] | None = None) -> Measurement:
    """The fastest of `repeats` runs of a command that must succeed, with `env` added to the environment."""
    runs = []
    for _ in range(repeats):
        with tempfile.NamedTemporaryFile("r") as report:
            words = [sys.executable, "-S", "-c", _MEASURE, report.name, *map(str, command)]
            finished = subprocess.run(words, capture_output=True, text=True, env={**os.environ, **(env or {})})
            if finished.returncode:
                raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{finished.stderr}")
            seconds, peak = map(float, report.read().split())
        runs.append(Measurement(seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e6, finished.stdout))
    return min(runs, key=lambda run: run.seconds)


def compile_bytecode(project: Path) -> None:
    """Do what installing does. A checkout in which Python may not write would be parsed again at every start."""
    compileall.compile_dir(project / "episcan", quiet=2)


def time_call(function: Callable[[], object], repeats: int = 3) -> float:
    """The seconds that the fastest of `repeats` calls takes."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, each row as soon as it is known."""
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(_cell, row))} |", flush=True)
    print()


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def describe_cpu() -> str:
    listing = Path("/proc/cpuinfo")
    text = listing.read_text() if listing.exists() else ""
    model = re.search(r"model name\s*: (.*)", text)
    features = [name for name in ("avx2", "avx512f", "avx512_vpopcntdq") if name in text.split()]
    return ", ".join([model[1] if model else platform.machine(), *features, f"{default_threads()} threads"])


def run_topics(package: str, chosen: Sequence[str]) -> None:
    """Call `main()` of the chosen modules of `package`, or of every module that has one."""
    folder = Path(importlib.import_module(package).__path__[0])
    topics = sorted(path.stem for path in folder.glob("*.py") if "\ndef main(" in path.read_text())
    names = [name for word in chosen for name in word.split(",")]
    if unknown := [name for name in names if name not in topics]:
        sys.exit(f"No such topic: {', '.join(unknown)}. Choose from: {', '.join(topics)}.")
    compile_bytecode(PROJECT)
    print(describe_cpu(), end="\n\n")
    for name in names or topics:
        print(f"## {name}\n", flush=True)
        sys.argv[1:] = []
        importlib.import_module(f"{package}.{name}").main()
