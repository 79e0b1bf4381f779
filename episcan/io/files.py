"""Files that appear whole or not at all: each is written aside, then renamed."""

import contextlib
import errno
import fcntl
import io
import os
import re
import stat
import sys
import threading
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

from episcan.errors import DataError, UsageError

FilePath = str | os.PathLike[str]

STANDARD_OUTPUT = "-"

_DESCRIPTOR = re.compile(r"/(?:dev|proc/\d+)/fd/(\d+)")
_MOST_LINKS = 40
_changing_names = threading.RLock()


@contextlib.contextmanager
def whole_files(*paths: FilePath) -> Iterator[list[BinaryIO]]:
    """Binary files that replace `paths` together when the block ends, and leave no trace if it fails.

    A symbolic link is written through. "-", devices and pipes are written to directly.
    """
    with _new_batch() as batch:
        with contextlib.ExitStack() as stack:
            yield [stack.enter_context(batch.open(path)) for path in paths]
        batch.publish()


@contextlib.contextmanager
def whole_file(path: FilePath) -> Iterator[BinaryIO]:
    """`whole_files` for one file."""
    with whole_files(path) as (file,):
        yield file


def write_text(path: FilePath, text: str) -> None:
    """Write UTF-8 text whole, compressed if the name ends in .gz."""
    with whole_file(path) as file:
        file.writelines(packed_for(path, [text.encode()]))


def packed_for(path: FilePath, chunks: Iterable[bytes]) -> Iterator[bytes]:
    """`chunks`, as gzip with no name or time in its header if `path` ends in .gz."""
    if Path(path).suffix.lower() == ".gz":
        packer = zlib.compressobj(level=4, wbits=zlib.MAX_WBITS | 16)
        yield from map(packer.compress, chunks)
        yield packer.flush()
    else:
        yield from chunks


def settle_files(end_process: Callable[[], object] = lambda: None) -> None:
    """Leave no half-written file and no half-renamed group, and let no thread start one before `end_process`."""
    with _changing_names:
        for batch in list(_unsettled):
            batch.settle()
        end_process()


def remove_leftovers(outputs: Iterable[FilePath]) -> None:
    """Delete what killed runs had written aside for these outputs. A live run keeps its own files locked."""
    for path in outputs:
        target = Path(os.path.realpath(path))
        for aside in target.parent.glob(_temporary_name(target, "*")):
            with contextlib.suppress(OSError), aside.open("r+b") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                aside.unlink()


def _temporary_name(target: Path, mark: str) -> str:
    return f".episcan-{zlib.crc32(os.fsencode(target.name)):08x}-{mark}.tmp"


def is_stream(path: FilePath) -> bool:
    """Whether `path` is standard output, a device or a pipe, which can be neither replaced nor read back."""
    if os.fspath(path) == STANDARD_OUTPUT or _descriptor(path) is not None:
        return True
    return Path(path).exists() and not Path(path).is_file() and not Path(path).is_dir()


def check_outputs(outputs: Iterable[FilePath], inputs: Iterable[FilePath] = ()) -> None:
    """Refuse, before any work, outputs that cannot be written or that would replace an input or each other."""
    sources = [Path(path) for path in inputs if Path(path).is_file()]
    targets = set()
    for path in outputs:
        if is_stream(path):
            continue
        target = _target(path)
        for source in sources:
            if target.exists() and target.samefile(source):
                raise UsageError(f"Writing {path} would overwrite the input {source}. Choose another output name.")
        if target in targets:
            raise UsageError(f"Two outputs would be written to {path}. Give each its own name.")
        targets.add(target)
        # Only trying tells: permission bits say nothing of read-only mounts or a network file system's rules.
        with _new_batch() as batch:
            batch.open(path).close()


def _descriptor(path: FilePath) -> int | None:
    """The open descriptor that a name such as /dev/stdout stands for."""
    link = Path(path)
    for _ in range(_MOST_LINKS):
        link = Path(os.path.realpath(link.parent), link.name)
        if match := _DESCRIPTOR.fullmatch(str(link)):
            return int(match[1])
        if not link.is_symlink():
            break
        link = link.parent / link.readlink()
    return None


def _target(path: FilePath) -> Path:
    """The regular file that writing `path` creates or replaces."""
    target = Path(os.path.realpath(path))
    if target.is_dir() or os.fspath(path).endswith(os.sep):
        raise DataError(f"Cannot write {path}: it names a folder. Give the name of a file.")
    if not target.parent.is_dir():
        raise DataError(f"Cannot write {path}: there is no folder {target.parent}. Create it first.")
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), os.fspath(path))
    return target


@contextlib.contextmanager
def _errors_naming(path: FilePath) -> Iterator[None]:
    """Make errors name the file that the user asked for, rather than none or the one aside."""
    try:
        yield
    except OSError as error:
        name = "standard output" if path == STANDARD_OUTPUT else os.fspath(path)
        raise OSError(error.errno, error.strerror, name) from None


class _Sink(io.RawIOBase):
    """Passes bytes to an unbuffered file. A reader that has seen enough, such as `head`, is no error."""

    def __init__(self, file: Any, path: FilePath, owned: bool = True) -> None:
        self._file, self._path, self._owned = file, path, owned

    def writable(self) -> bool:
        return True

    def write(self, content: Any) -> int:
        with _errors_naming(self._path), contextlib.suppress(BrokenPipeError):
            return self._file.write(content)
        return memoryview(content).nbytes

    def close(self) -> None:
        super().close()
        if self._owned:
            with _errors_naming(self._path):
                self._file.close()


@dataclass(eq=False)
class _Batch:
    renames: list[tuple[Path, Path]] = field(default_factory=list)
    complete: bool = False
    _held: list[io.FileIO] = field(default_factory=list)

    def open(self, path: FilePath) -> BinaryIO:
        with _errors_naming(path):
            return io.BufferedWriter(self._sink(path))

    def _sink(self, path: FilePath) -> _Sink:
        if os.fspath(path) == STANDARD_OUTPUT:
            sys.stdout.flush()
            return _Sink(getattr(sys.stdout.buffer, "raw", sys.stdout.buffer), path, owned=False)
        if (descriptor := _descriptor(path)) is not None:
            # Opening it anew would truncate a log that the shell is appending to.
            return _Sink(io.FileIO(os.dup(descriptor), "w"), path)
        if is_stream(path):
            return _Sink(io.FileIO(path, "w"), path)
        target = _target(path)
        while True:
            aside = target.with_name(_temporary_name(target, os.urandom(8).hex()))
            with _changing_names:
                self.renames.append((aside, target))
                held = io.FileIO(aside, "x")
            with contextlib.suppress(OSError):
                fcntl.flock(held, fcntl.LOCK_EX)
            if aside.exists():
                break
            held.close()  # another run took it for a leftover before it was locked
            self.renames.pop()
        self._held.append(held)
        with contextlib.suppress(OSError):
            aside.chmod(stat.S_IMODE(target.stat().st_mode))
        return _Sink(io.FileIO(os.dup(held.fileno()), "w"), path)

    def publish(self) -> None:
        # Else a node that loses power could leave the new name with no content.
        for held, (_, target) in zip(self._held, self.renames, strict=True):
            with _errors_naming(target):
                os.fsync(held)
        with contextlib.ExitStack() as stack:
            if len(self.renames) > 1:
                # Runs with the same output take turns, on every file system that can lock a folder.
                with contextlib.suppress(OSError):
                    folder = os.open(self.renames[0][1].parent, os.O_RDONLY)
                    stack.callback(os.close, folder)
                    fcntl.flock(folder, fcntl.LOCK_EX)
            stack.enter_context(_changing_names)
            self.complete = True
            try:
                # The first file comes last, so that make never finds a new result without its companions.
                for aside, target in reversed(self.renames):
                    with _errors_naming(target):
                        aside.replace(target)
            except OSError:
                self.complete = False
                raise

    def settle(self) -> None:
        for held in self._held:
            with contextlib.suppress(OSError):
                held.close()
        for aside, target in self.renames:
            with contextlib.suppress(OSError):
                if self.complete:
                    aside.replace(target)
                else:
                    aside.unlink()


_unsettled: list[_Batch] = []


@contextlib.contextmanager
def _new_batch() -> Iterator[_Batch]:
    batch = _Batch()
    _unsettled.append(batch)
    try:
        yield batch
    finally:
        batch.settle()
        _unsettled.remove(batch)
