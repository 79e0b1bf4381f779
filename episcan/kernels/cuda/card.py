"""The calls to NVIDIA's driver. Each thread has its own stream, so one thread's kernel runs while another waits."""

import contextlib
import hashlib
import importlib
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import llvmlite
import numpy as np
from numpy.typing import NDArray

from episcan.errors import UsageError
from episcan.kernels.cuda.ptx import ENTRY, OLDEST_TARGET, TENSOR_TARGET
from episcan.kernels.jit import load_cached, save_cached, source_digest
from episcan.wording import option


class CardError(UsageError):
    """The GPU cannot do the job."""


class NoCardError(CardError):
    """There is no GPU to use."""


def cached_ptx(write: Callable[..., bytes], *arguments: Any) -> bytes:
    """What `write` makes of `arguments`. The driver keeps its own cache of the machine code that it makes of that."""
    identity = (source_digest(Path(write.__code__.co_filename)), arguments, llvmlite.__version__)
    name = f"{write.__name__}-{hashlib.sha256(repr(identity).encode()).hexdigest()[:32]}"
    if (ptx := load_cached(name)) is None:
        save_cached(name, ptx := write(*arguments))
    return ptx


class Buffer:
    """Memory on the card, freed with the last reference to it."""

    def __init__(self, address: int, free: Callable[[int], None]) -> None:
        self.address = address
        weakref.finalize(self, free, address).atexit = False


class Card:
    """The first GPU that CUDA_VISIBLE_DEVICES shows. Every method returns only when its work is done."""

    def __init__(self) -> None:
        try:
            self._driver = driver = importlib.import_module("cuda.bindings.driver")
        except ImportError:
            raise NoCardError(
                f"{option('device', 'cuda')} needs the cuda extra. "
                'Install it with `pip install ".[cuda]"` in episcan\'s folder.'
            ) from None
        try:
            (status,) = driver.cuInit(0)
            problem = None if status == driver.CUresult.CUDA_SUCCESS else status.name
        except RuntimeError:
            problem = "no driver"
        if problem:
            raise NoCardError(
                f"{option('device', 'cuda')} found no GPU ({problem}). It needs an NVIDIA card and NVIDIA's driver, "
                "version 525 or later: `nvidia-smi` should list both. On a cluster, request a GPU for the job. Or "
                f"use {option('device', 'cpu')}."
            )
        device = self._call("cuDeviceGet", 0)
        self.name = self._call("cuDeviceGetName", 128, device).split(b"\0")[0].decode()
        major, minor = (
            self._call("cuDeviceGetAttribute", attribute, device)
            for attribute in (
                driver.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                driver.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
            )
        )
        if 10 * major + minor < OLDEST_TARGET:
            raise NoCardError(
                f"The {self.name} has compute capability {major}.{minor}, and {option('device', 'cuda')} needs "
                f"{OLDEST_TARGET / 10} or later. Use {option('device', 'cpu')}."
            )
        self.has_tensor_cores = 10 * major + minor >= TENSOR_TARGET
        # Waiting threads would otherwise spin, on the cores that score the candidates.
        self._call("cuDevicePrimaryCtxSetFlags", device, int(driver.CUctx_flags.CU_CTX_SCHED_BLOCKING_SYNC))
        self._context = self._call("cuDevicePrimaryCtxRetain", device)
        self._stream = driver.CUstream(driver.CU_STREAM_PER_THREAD)
        self._functions: dict[tuple[Any, ...], Any] = {}
        self._loading = threading.Lock()

    def _call(self, function: str, *arguments: Any) -> Any:
        status, *results = getattr(self._driver, function)(*arguments)
        if status != self._driver.CUresult.CUDA_SUCCESS:
            full = status == self._driver.CUresult.CUDA_ERROR_OUT_OF_MEMORY
            advice = "Stop other programs that use its memory, or use" if full else "Check `nvidia-smi`, or use"
            raise CardError(f"The GPU failed in {function} with {status.name}. {advice} {option('device', 'cpu')}.")
        return results[0] if results else None

    @contextlib.contextmanager
    def _current(self) -> Iterator[None]:
        self._call("cuCtxPushCurrent", self._context)
        try:
            yield
        finally:
            self._driver.cuCtxPopCurrent()

    def _finish(self, function: str, *arguments: Any) -> None:
        with self._current():
            self._call(function, *arguments)
            self._call("cuStreamSynchronize", self._stream)

    def _free(self, address: int) -> None:
        # A card that has failed refuses this too, and its first error is the one to show.
        with contextlib.suppress(CardError), self._current():
            self._call("cuMemFree", address)

    def free_bytes(self) -> int:
        with self._current():
            return int(self._call("cuMemGetInfo"))

    def allocate(self, size: int) -> Buffer:
        with self._current():
            return Buffer(int(self._call("cuMemAlloc", size)), self._free)

    def write(self, buffer: Buffer, values: NDArray[Any], offset: int = 0) -> None:
        values = np.ascontiguousarray(values)
        self._finish("cuMemcpyHtoDAsync", buffer.address + offset, values.ctypes.data, values.nbytes, self._stream)

    def upload(self, values: NDArray[Any]) -> Buffer:
        self.write(buffer := self.allocate(values.nbytes), values)
        return buffer

    def read(self, buffer: Buffer, size: int, dtype: Any) -> NDArray[Any]:
        """The first `size` elements of a buffer."""
        values = np.empty(size, dtype)
        self._finish("cuMemcpyDtoHAsync", values.ctypes.data, buffer.address, values.nbytes, self._stream)
        return values

    def function(self, write: Callable[..., bytes], *arguments: Any) -> Any:
        """The kernel that `write` makes of `arguments`, ready to launch."""
        with self._loading, self._current():
            if (write, *arguments) not in self._functions:
                text = np.frombuffer(cached_ptx(write, *arguments) + b"\0", np.uint8)
                module = self._call("cuModuleLoadData", text.ctypes.data)
                self._functions[write, *arguments] = self._call("cuModuleGetFunction", module, ENTRY.encode())
            return self._functions[write, *arguments]

    def launch(self, function: Any, grid: tuple[int, int], threads: int, arguments: Sequence[Buffer | int]) -> None:
        values = np.array([value.address if isinstance(value, Buffer) else value for value in arguments], np.uint64)
        pointers = np.array([values.ctypes.data + 8 * index for index in range(len(values))], np.uint64)
        self._finish("cuLaunchKernel", function, *grid, 1, threads, 1, 1, 0, self._stream, pointers.ctypes.data, 0)


_cards: list[Card] = []
_opening = threading.Lock()


def open_card() -> Card:
    """This process's one Card."""
    with _opening:
        if not _cards:
            _cards.append(Card())
        return _cards[0]
