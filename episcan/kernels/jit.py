"""The @kernel decorator and its cache of machine code.

numba's own cache fails on a read-only install, misses changes to callees in other modules, and shares an
index between processes. Here an entry is one checksummed file, named by everything that its code depends on.
"""

import contextlib
import functools
import hashlib
import logging
import os
import pickle
import re
import sys
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba import types
from numba.core import caching, codegen, compiler, serialize
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parent
_KERNEL_IMPORT = re.compile(rb"^from episcan\.kernels\.([\w.]+) import", re.MULTILINE)
_DIGEST_BYTES = 32


class _KernelLibrary(codegen.JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """numba optimises each function and then the whole module. The first of these only takes time."""
        module.data_layout = self._codegen._data_layout


class _HelperLibrary(_KernelLibrary):
    """A helper is copied into each kernel that calls it, so it needs no optimising or machine code of its own."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"
        super()._finalize_final_module()


class _Compiler(compiler.Compiler):
    def __init__(
        self, typing_context: Any, context: Any, _: Any, args: Any, result: Any, flags: Any, *others: Any
    ) -> None:
        library = (_HelperLibrary if flags.no_cpython_wrapper else _KernelLibrary)(context.codegen(), "episcan")
        library.enable_object_caching()
        super().__init__(typing_context, context, library, args, result, flags, *others)


_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, "pipeline_class": _Compiler}


def kernel(function: Function, variant: str = "", allocates: bool = True) -> Function:
    """Compile `function` on first use, without the GIL, and keep the machine code for later runs.

    A closure needs a `variant` that tells its specialisations apart.
    """
    function.__qualname__ += variant
    dispatcher = numba.njit(nogil=True, _nrt=allocates, **_OPTIONS)(function)
    dispatcher._cache = _KernelCache(function)
    return cast(Function, dispatcher)


def bare_kernel(function: Function, variant: str = "") -> Function:
    """A `kernel` that makes no array. It counts no references, so it compiles sooner and its calls cost less."""
    return kernel(function, variant, allocates=False)


def helper(function: Function, **options: bool) -> Function:
    """Mark a function that only kernels call. It is compiled, and cached, as part of them."""
    dispatcher = numba.njit(no_cpython_wrapper=True, **_OPTIONS, **options)(function)
    # Otherwise numba compiles it again for every constant that it is called with.
    resolve = dispatcher.get_call_template
    dispatcher.get_call_template = lambda arguments, named: resolve(tuple(map(types.unliteral, arguments)), named)
    return cast(Function, dispatcher)


def bare_helper(function: Function) -> Function:
    """A `helper` that makes no array, and so counts no references."""
    return helper(function, _nrt=False)


def inlined(function: Function) -> Function:
    """A `bare_helper` that is too short to be worth a call."""
    return helper(function, _nrt=False, forceinline=True)


def cache_folder() -> Path:
    """Where compiled kernels are kept."""
    if chosen := os.environ.get("EPISCAN_CACHE_DIR"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "episcan"  # noqa: PTH111


@functools.cache
def source_digest(path: Path) -> bytes:
    """A hash of a kernel module and of every kernel module that it imports."""
    source = path.read_bytes()
    imported = [_PACKAGE / (name.decode().replace(".", "/") + ".py") for name in _KERNEL_IMPORT.findall(source)]
    return hashlib.sha256(source + b"".join(map(source_digest, imported))).digest()


def load_cached(name: str) -> bytes | None:
    """The cache entry `name`, unless it is absent, unreadable or damaged."""
    with contextlib.suppress(OSError):
        stored = (cache_folder() / name).read_bytes()
        if hashlib.sha256(stored[_DIGEST_BYTES:]).digest() == stored[:_DIGEST_BYTES]:
            return stored[_DIGEST_BYTES:]
    return None


def save_cached(name: str, content: bytes) -> None:
    """Store a cache entry if the folder allows it; a run never fails for want of a cache."""
    aside = cache_folder() / f"{name}.{uuid.uuid4().hex}"
    with contextlib.suppress(OSError):
        aside.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            aside.write_bytes(hashlib.sha256(content).digest() + content)
            aside.replace(aside.with_name(name))
        finally:
            aside.unlink(missing_ok=True)


@functools.cache
def announce_compilation() -> None:
    """Say, once in a process, why the run is slower than later ones will be."""
    logging.getLogger("episcan").info("Compiling kernels for this processor; later runs reuse them.")


class _KernelCache(caching.NullCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        # Hashed now, as the files may be upgraded before the kernel is first called.
        self._sources = source_digest(Path(function.__code__.co_filename))

    def _entry(self, signature: Any, codegen: Any) -> str:
        function = self._function
        identity = (
            self._sources,
            function.__qualname__,
            str(signature),
            codegen.magic_tuple(),
            (numba.__version__, np.__version__, sys.version, numba.config.BOUNDSCHECK),
        )
        return f"{function.__name__}-{hashlib.sha256(repr(identity).encode()).hexdigest()[:32]}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        stored = load_cached(self._entry(signature, context.codegen()))
        if stored is None:
            announce_compilation()
            return None
        rtsys.initialize(context)
        return compiler.CompileResult._rebuild(context, *pickle.loads(stored))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if not compiled.library.has_dynamic_globals:
            save_cached(self._entry(signature, compiled.codegen), serialize.dumps(compiled._reduce()))
