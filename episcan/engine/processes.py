"""Worker processes, for work that holds the GIL. They end with their parent, however that ends."""

import os
import signal
import threading
import time
from collections.abc import Callable
from typing import Any


def process_pool(size: int, setup: Callable[[], object] = tuple) -> Any:
    """An executor whose processes each call `setup` first. Stop it with `shutdown(kill_workers=True)`."""
    from loky import ProcessPoolExecutor

    environment = {"OPENBLAS_NUM_THREADS": "1"}
    return ProcessPoolExecutor(size, env=environment, initializer=_start, initargs=(setup, os.getpid()))


def _start(setup: Callable[[], object], parent: int) -> None:
    def follow_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow_parent, daemon=True).start()
    setup()
