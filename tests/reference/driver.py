"""A stand-in for cuda.bindings.driver, whose card is the PTX interpreter."""

import ctypes
import enum
import sys
import threading
from types import SimpleNamespace

import numpy as np

from episcan.kernels.cuda import card
from tests.reference.ptx import Memory, Program


class Status(enum.IntEnum):
    CUDA_SUCCESS = 0
    CUDA_ERROR_OUT_OF_MEMORY = 2
    CUDA_ERROR_NO_DEVICE = 100
    CUDA_ERROR_ILLEGAL_ADDRESS = 700


DONE = (Status.CUDA_SUCCESS,)


def _host_words(address, size):
    return np.ctypeslib.as_array((ctypes.c_uint32 * (size // 4)).from_address(address))


class Driver:
    CUresult, CUstream, CU_STREAM_PER_THREAD = Status, int, 2
    CUctx_flags = SimpleNamespace(CU_CTX_SCHED_BLOCKING_SYNC=4)
    CUdevice_attribute = SimpleNamespace(
        CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR=75, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR=76
    )

    def __init__(self, capability=90, memory_bytes=8 << 30):
        self.capability, self.memory_bytes = capability, memory_bytes
        self.memory = Memory()
        self.launches = []
        """The grid and the threads a block of each launch."""
        self._contexts = threading.local()
        self._lock = threading.RLock()

    def install(self, monkeypatch):
        monkeypatch.setitem(sys.modules, "cuda.bindings.driver", self)
        monkeypatch.setattr(card, "_cards", [])
        return self

    def _stack(self):
        return vars(self._contexts).setdefault("stack", [])

    def used_bytes(self):
        return sum(values.nbytes for values, _ in list(self.memory.allocations.values()))

    def cuInit(self, flags):
        return DONE

    def cuDeviceGet(self, ordinal):
        return *DONE, ordinal

    def cuDeviceGetName(self, size, device):
        return *DONE, b"Interpreted card".ljust(size, b"\0")

    def cuDeviceGetAttribute(self, attribute, device):
        return *DONE, divmod(self.capability, 10)[attribute - 75]

    def cuDevicePrimaryCtxSetFlags(self, device, flags):
        return DONE

    def cuDevicePrimaryCtxRetain(self, device):
        return *DONE, 1

    def cuCtxPushCurrent(self, context):
        self._stack().append(context)
        return DONE

    def cuCtxPopCurrent(self):
        return *DONE, self._stack().pop()

    def cuStreamSynchronize(self, stream):
        assert self._stack()
        return DONE

    def cuMemGetInfo(self):
        assert self._stack()
        return *DONE, self.memory_bytes - self.used_bytes(), self.memory_bytes

    def cuMemAlloc(self, size):
        assert self._stack()
        with self._lock:
            if self.used_bytes() + size > self.memory_bytes:
                return Status.CUDA_ERROR_OUT_OF_MEMORY, None
            return *DONE, self.memory.allocate(size)

    def cuMemFree(self, address):
        assert self._stack()
        self.memory.free(address)
        return DONE

    def cuMemcpyHtoDAsync(self, target, source, size, stream):
        self.memory.store(np.array([target]), _host_words(source, size)[:, None])
        return DONE

    def cuMemcpyDtoHAsync(self, target, source, size, stream):
        _host_words(target, size)[:] = self.memory.load(np.array([source]), size // 4).ravel()
        return DONE

    def cuModuleLoadData(self, text):
        program = Program(ctypes.string_at(text).decode())
        assert self._stack() and program.target <= self.capability
        return *DONE, program

    def cuModuleGetFunction(self, program, name):
        assert name.decode() == program.name
        return *DONE, program

    def cuLaunchKernel(self, program, x, y, z, threads, height, depth, shared_bytes, stream, pointers, extra):
        assert (z, height, depth, shared_bytes, extra) == (1, 1, 1, 0, 0)
        places = (ctypes.c_uint64 * len(program.parameters)).from_address(pointers)
        with self._lock:
            self.launches.append(((x, y), threads))
            program.run(self.memory, [ctypes.c_uint64.from_address(at).value for at in places], (x, y), threads)
        return DONE
