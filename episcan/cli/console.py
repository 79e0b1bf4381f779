"""Everything that goes to standard error: the summary, notices and progress."""

import contextlib
import logging
import re
import sys
import time
from collections.abc import Callable
from typing import Any

from episcan.wording import counted, duration

_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_SECONDS_TO_MEASURE = 2.0
_SECONDS_A_LOG_LINE = 60.0


def printable(text: str) -> str:
    """`text` with the characters that would steer a terminal spelled out."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


class Console(logging.Handler):
    """Prints sentences, log records and progress. When quiet, it prints warnings only."""

    def __init__(self, quiet: bool, clock: Callable[[], float] = time.monotonic) -> None:
        super().__init__(logging.WARNING if quiet else logging.INFO)
        self._quiet, self._clock = quiet, clock
        self._terminal = sys.stderr is not None and sys.stderr.isatty()
        self._announced: set[str] = set()
        self._job: tuple[str, int] | None = None
        self._first: tuple[float, int] | None = None
        self._last_line: float | None = None
        self._bar: Any = None

    def say(self, text: str, style: str = "") -> None:
        if not self._quiet:
            self._print(text, style)

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            self._print(f"Warning: {record.getMessage()}", "yellow")
        else:
            self._print(record.getMessage(), "dim")

    def progress(self, unit: str, done: int, total: int) -> None:
        """A `Runner`'s progress. A job that ends within seconds shows its size and no more."""
        if self._quiet:
            return
        now = self._clock()
        if done == 0 or self._job != (unit, total):
            self.end_progress()
            self._job = (unit, total)
            if total and unit not in self._announced:
                self._announced.add(unit)
                self.say(f"Working through {counted(total, unit)}.")
        if done >= total:
            self.end_progress()
        elif self._first is None:
            # The clock starts after the first tile, which may include compiling or all that a checkpoint held.
            self._first = (now, done) if done else None
        elif now - self._first[0] >= _SECONDS_TO_MEASURE and done > self._first[1]:
            with contextlib.suppress(OSError):
                self._show(unit, done, total, now, self._first)

    def end_progress(self) -> None:
        if self._bar is not None:
            self._bar.close()
        self._job = self._first = self._last_line = self._bar = None

    def _show(self, unit: str, done: int, total: int, now: float, first: tuple[float, int]) -> None:
        elapsed = now - first[0]
        rate = (done - first[1]) / elapsed
        if self._last_line is None:
            self._last_line = now
            self.say(f"Expected time for {counted(total, unit)}: about {duration(elapsed + (total - done) / rate)}.")
        if not self._terminal and now - self._last_line < _SECONDS_A_LOG_LINE:
            return
        from tqdm import tqdm

        style: dict[str, Any] = {"total": total, "unit": f" {unit}", "unit_scale": total >= 10_000}
        if not self._terminal:
            self._last_line = now
            self.say(tqdm.format_meter(done, elapsed=elapsed, rate=rate, ncols=0, **style))
        elif self._bar is None:
            self._bar = tqdm(initial=done, leave=False, dynamic_ncols=True, miniters=1, smoothing=0, **style)
        else:
            self._bar.update(done - self._bar.n)

    def _print(self, text: str, style: str) -> None:
        # A closed or full log must not cost the result.
        with contextlib.suppress(OSError):
            if self._terminal:
                import rich.console

                if self._bar is not None:
                    self._bar.clear()
                rich.console.Console(stderr=True).out(printable(text), style=style, highlight=False)
            elif sys.stderr is not None:
                print(printable(text), file=sys.stderr, flush=True)
