import sys

import pytest

from episcan.cli.console import Console
from episcan.wording import duration


def work(ticks, quiet=False):
    """Report progress at each (second, pairs done) of a million pairs."""
    console = Console(quiet, clock=iter(second for second, _ in ticks).__next__)
    for _, done in ticks:
        console.progress("pairs", done, 1_000_000)


# Twenty seconds of compiling, then half of the work at once from a checkpoint, then 2,500 pairs a second.
LONG = [(0, 0), *((20 + second, 500_000 + 2500 * second) for second in range(201))]


def test_a_log_gets_the_expected_time_and_a_line_a_minute(capsys):
    work(LONG)
    size, expected, *lines = capsys.readouterr().err.splitlines()
    assert size == "Working through 1,000,000 pairs."
    assert expected == "Expected time for 1,000,000 pairs: about 3 min."
    assert [line.split()[0] for line in lines] == ["66%", "80%", "96%"]


def test_a_terminal_gets_a_bar(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    work(LONG)
    shown = capsys.readouterr().err
    assert ("\r 50%|" in shown, shown.count("\n")) == (True, 2)


def test_short_jobs_give_their_size_once(capsys):
    work([(0, 0), (0.5, 10), (1, 1_000_000), (5, 0), (6, 1_000_000)])
    assert capsys.readouterr().err == "Working through 1,000,000 pairs.\n"


def test_quiet_shows_no_progress(capsys):
    work(LONG, quiet=True)
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(("seconds", "text"), [(0.1, "1 s"), (720, "12 min"), (12600, "3.5 h"), (432000, "5.0 days")])
def test_duration(seconds, text):
    assert duration(seconds) == text
