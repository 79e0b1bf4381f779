"""How the process starts and ends: cheaply, and at once when it is told to."""

import atexit
import contextlib
import gc
import os
import signal
import sys
from collections.abc import Callable
from typing import Any

from episcan.io.files import settle_files

_BLAS_THREADS = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


def run_process(program: Callable[[], Any]) -> None:
    """Run `program`, which ends by raising SystemExit, as the whole life of this process."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, _stop)
    # Every thread comes from the runner, so that --threads is the limit and sums do not depend on it.
    os.environ.update(dict.fromkeys(_BLAS_THREADS, "1"))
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


def _stop(number: int, frame: Any) -> None:
    # Not an exception, which the compiler's callbacks would swallow and running threads would delay.
    settle_files()
    os._exit(128 + number)


def _skip_teardown(status: list[int]) -> None:
    """End without freeing every object of numba's, which takes longer than a small scan."""
    if status:
        with contextlib.suppress(OSError, AttributeError):  # Python reports a failed flush itself
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(status[0])
