import sys

import pytest

from benchmarks.harness import print_table, run_process, run_topics


def test_peak_memory_is_the_commands_own():
    ballast = b"x" * 200_000_000
    measured = run_process(sys.executable, "-c", "print(len(b'x' * 50_000_000))")
    assert measured.stdout == "50000000\n"
    assert 50 < measured.peak_mb < len(ballast) / 2e6


def test_a_failed_command_is_no_timing():
    with pytest.raises(RuntimeError, match="the cause"):
        run_process(sys.executable, "-c", "raise SystemExit('the ' + 'cause')")


def test_tables_are_markdown(capsys):
    print_table(["SNPs", "s"], [[20000, 1.2345]])
    assert capsys.readouterr().out == "| SNPs | s |\n|---|---|\n| 20,000 | 1.23 |\n\n"


def test_an_unknown_topic_is_refused():
    with pytest.raises(SystemExit, match="No such topic: harness"):
        run_topics("benchmarks", ["harness"])
