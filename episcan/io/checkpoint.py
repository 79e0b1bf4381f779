"""Checkpoints: how far each job of a run has come, saved in the background so that a killed run can go on."""

import contextlib
import hashlib
import json
import logging
import os
import threading
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Self

from episcan.engine.job import Job, Position
from episcan.errors import DataError
from episcan.io.bundle import DamagedError, ForeignFileError, bundle_chunks, parse_bundle
from episcan.io.files import FilePath, whole_file
from episcan.version import __version__
from episcan.wording import counted

KIND, FORMAT_VERSION = "checkpoint", 1

_log = logging.getLogger("episcan")


@dataclass(eq=False)
class _Watched:
    job: Job
    position: Position

    @cached_property
    def key(self) -> str:
        """Takes a pass over the genotypes, so a run that ends before its first checkpoint never asks."""
        identity = [__version__, type(self.job).__name__, self.job.identity()]
        return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()


class Checkpoint:
    """Saves a `Runner`'s jobs to `path` every so many `seconds`, and resumes the ones that are found there.

    Use it in a `with` block, which removes the file unless an exception ends it. A file at `path` that is no
    checkpoint is never changed.
    """

    def __init__(self, path: FilePath, seconds: float = 20.0) -> None:
        self._path, self._seconds = path, seconds
        self._watched: list[_Watched] = []
        self._stored: dict[str, Position] = {}
        """What the file holds. Another command's jobs stay until success, so a mistyped option loses nothing."""
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._has_failed = False

    def __enter__(self) -> Self:
        try:
            self._stored = _read(self._path)
        except ForeignFileError as error:
            _log.warning(f"{error} It is left as it is, and this run saves no checkpoint.")
            self._closed.set()
        except DamagedError as error:
            _log.warning(f"{error} Starting from the beginning.")
        threading.Thread(target=self._save_regularly, daemon=True).start()
        return self

    def __exit__(self, kind: type | None, *_: object) -> None:
        if kind is not None and self._stored:
            self.save()
        with self._lock:
            if kind is None and not self._closed.is_set():
                with contextlib.suppress(OSError):
                    Path(self._path).unlink()
            self._closed.set()

    def resume(self, job: Job) -> Position:
        watched = _Watched(job, Position(job.empty()))
        stored = self._stored.get(watched.key) if self._stored else None
        if stored and sum(size for _, size in islice(job.tiles(), stored.tiles)) == stored.done:
            watched.position = stored.copy()
            _log.info(f"Resuming from {self._path}: {stored.done:,} of {counted(job.size, job.unit)} done.")
        elif self._stored and not self._watched:
            _log.info(f"Not using {self._path}, which is of other data or options, or another device or version.")
        self._watched.append(watched)
        return watched.position

    def save(self) -> None:
        """Save now, from any thread. A failure costs the run its checkpoint and nothing else."""
        try:
            begun = {watched.key: watched.position for watched in self._watched if watched.position.tiles}
            with self._lock:
                saved = {key: position.tiles for key, position in self._stored.items()}
                moved = {key: position.copy() for key, position in begun.items() if position.tiles != saved.get(key)}
                if moved and not self._closed.is_set():
                    _write(self._path, self._stored | moved)
                    self._stored = self._stored | moved
        except (OSError, DataError) as error:
            if not self._has_failed:
                self._has_failed = True
                cause = f"Cannot write {self._path}: {error.strerror}." if isinstance(error, OSError) else error
                _log.warning(f"{cause} The run goes on without a new checkpoint.")

    def _save_regularly(self) -> None:
        while not self._closed.wait(self._seconds):
            self.save()


def _write(path: FilePath, positions: dict[str, Position]) -> None:
    jobs = {key: [position.tiles, position.done] for key, position in positions.items()}
    arrays = {f"{key}/{name}": values for key, position in positions.items() for name, values in position.state.items()}
    with whole_file(path) as file:
        file.writelines(bundle_chunks(KIND, FORMAT_VERSION, {"jobs": jobs}, arrays))


def _read(path: FilePath) -> dict[str, Position]:
    try:
        content = Path(path).read_bytes()
    except FileNotFoundError:
        return {}
    header, arrays = parse_bundle(content, os.fspath(path), KIND, FORMAT_VERSION)
    positions = {key: Position({}, tiles, done) for key, (tiles, done) in header["jobs"].items()}
    for label, values in arrays.items():
        key, name = label.split("/", 1)
        positions[key].state[name] = values
    return positions
