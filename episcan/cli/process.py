"""How the process starts and ends: cheaply, and at once when it is told to."""

import atexit
import contextlib
import gc
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

from episcan.io.files import settle_files

_BLAS_THREADS = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
_STOPPING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

_last_acts: list[Callable[[], None]] = []


def run_process(program: Callable[[], Any]) -> None:
    """Run `program`, which ends by raising SystemExit, as the whole life of this process."""
    _heed_signals()
    # Every thread comes from the runner, so that --threads is the limit and sums do not depend on it.
    os.environ.update(dict.fromkeys(_BLAS_THREADS, "1"))
    # A process that ends at a signal leaves its workers' locks to loky's tracker, which frees them but would complain.
    os.environ["PYTHONWARNINGS"] = f"{os.environ.get('PYTHONWARNINGS', '')},ignore:resource_tracker".lstrip(",")
    # Importing numba makes some hundred thousand objects and next to no garbage.
    gc.set_threshold(500_000)
    status: list[int] = []
    atexit.register(_skip_teardown, status)  # the first to be registered runs last
    try:
        program()
    except SystemExit as end:
        if isinstance(end.code, int):
            status.append(end.code)
        raise


@contextlib.contextmanager
def before_termination(act: Callable[[], None]) -> Iterator[None]:
    """During the block, SIGTERM and SIGHUP end the process only after `act`, which runs on a thread of its own."""
    _last_acts.append(act)
    try:
        yield
    finally:
        _last_acts.remove(act)


def _heed_signals() -> None:
    """Listen on a thread: Python's handlers wait for the main one, which may be in a kernel or the compiler."""
    listening, waking = os.pipe()
    os.set_blocking(waking, False)
    signal.set_wakeup_fd(waking, warn_on_full_buffer=False)

    def listen() -> None:
        while True:
            if (number := os.read(listening, 1)[0]) in _STOPPING:
                threading.Thread(target=_stop, args=[number]).start()

    def on_main_thread(number: int, frame: Any) -> None:
        # Ctrl-C also ends the rest of a pipeline, which must not be mistaken for the end of the input.
        if number == signal.SIGINT or not _last_acts:
            _end(number)

    threading.Thread(target=listen, daemon=True).start()
    for number in _STOPPING:
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, on_main_thread)


def _stop(number: int) -> None:
    try:
        for act in () if number == signal.SIGINT else list(_last_acts):
            act()
    finally:
        _end(number)


def _end(number: int) -> None:
    # Not an exception, which the compiler's callbacks would swallow and running threads would delay.
    settle_files(lambda: os._exit(128 + number))


def _skip_teardown(status: list[int]) -> None:
    """End without freeing every object of numba's, which takes longer than a small scan."""
    if status:
        with contextlib.suppress(OSError, AttributeError):  # Python reports a failed flush itself
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(status[0])
