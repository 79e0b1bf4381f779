"""Vector arithmetic for intrinsics: ordinary Python operators that emit LLVM instructions.

LLVM lowers these vectors to whatever the processor has, so one source serves AVX-512, AVX2, SSE and NEON.
"""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config

FLOAT = ir.FloatType()
INDEX = ir.IntType(64)
INT32 = ir.IntType(32)

_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
HAS_AVX512 = "+avx512f" in _FEATURES
HAS_BYTE_COMPRESS = "+avx512vbmi2" in _FEATURES
FLOAT_LANES = 16 if HAS_AVX512 else 8 if "+avx" in _FEATURES else 4
"""One register's worth: a wider vector would only spill."""
ROUGH_ERROR = 1e-4
"""The relative error of `Lanes.roughly_over` is below this."""


def _operator(on_integers: str, on_floats: str = "", reflected: bool = False) -> Callable[["Lanes", Any], "Lanes"]:
    def apply(self: "Lanes", other: Any) -> "Lanes":
        operands = (self.value, self.like(other).value)[:: -1 if reflected else 1]
        if isinstance(self.value.type.element, ir.FloatType | ir.DoubleType):
            # Fusing is the only liberty allowed: the screens' error bounds assume IEEE arithmetic.
            return Lanes(self.builder, getattr(self.builder, on_floats)(*operands, flags=["contract"]))
        return Lanes(self.builder, getattr(self.builder, on_integers)(*operands))

    return apply


class Lanes:
    """A vector value in the function being built."""

    def __init__(self, builder: ir.IRBuilder, value: ir.Value) -> None:
        self.builder = builder
        self.value = value

    @classmethod
    def load(cls, builder: ir.IRBuilder, pointer: ir.Value, width: int) -> "Lanes":
        vector = ir.VectorType(pointer.type.pointee, width)
        return cls(builder, builder.load(builder.bitcast(pointer, vector.as_pointer()), align=1))

    @classmethod
    def splat(cls, builder: ir.IRBuilder, scalar: ir.Value, width: int) -> "Lanes":
        empty = ir.Constant(ir.VectorType(scalar.type, width), None)
        first = builder.insert_element(empty, scalar, INT32(0))
        return cls(builder, builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(INT32, width), None)))

    @classmethod
    def set_bits(cls, builder: ir.IRBuilder, word: ir.Value) -> "Lanes":
        """64 bytes that begin with the places of a word's set bits. It needs HAS_BYTE_COMPRESS."""
        places = cls(builder, ir.Constant(ir.VectorType(ir.IntType(8), 64), list(range(64))))
        flags = builder.bitcast(word, ir.VectorType(ir.IntType(1), 64))
        return places.call("llvm.x86.avx512.mask.compress.v64i8", places.value, flags)

    def store(self, pointer: ir.Value) -> None:
        self.builder.store(self.value, self.builder.bitcast(pointer, self.value.type.as_pointer()), align=1)

    def like(self, other: Any) -> "Lanes":
        """`other` itself, or that number in every lane."""
        if isinstance(other, Lanes):
            return other
        return Lanes.splat(self.builder, self.value.type.element(other), self.value.type.count)

    __add__ = __radd__ = _operator("add", "fadd")
    __sub__ = _operator("sub", "fsub")
    __rsub__ = _operator("sub", "fsub", reflected=True)
    __mul__ = __rmul__ = _operator("mul", "fmul")
    __truediv__ = _operator("udiv", "fdiv")
    __rtruediv__ = _operator("udiv", "fdiv", reflected=True)
    __and__ = _operator("and_")
    __or__ = _operator("or_")
    __xor__ = _operator("xor")
    __lshift__ = _operator("shl")
    __rshift__ = _operator("lshr")

    def maximum(self, other: Any) -> "Lanes":
        right = self.like(other).value
        return Lanes(
            self.builder, self.builder.select(self.builder.fcmp_ordered(">", self.value, right), self.value, right)
        )

    def minimum(self, other: Any) -> "Lanes":
        right = self.like(other).value
        return Lanes(
            self.builder, self.builder.select(self.builder.fcmp_ordered("<", self.value, right), self.value, right)
        )

    def sqrt(self) -> "Lanes":
        return self.call(f"llvm.sqrt.v{self.value.type.count}f32")

    def roughly_over(self, divisor: "Lanes") -> "Lanes":
        """A quotient that takes the processor's estimate of the reciprocal, where that is close and saves time."""
        if HAS_AVX512 and self.value.type == ir.VectorType(FLOAT, 16):
            return self * divisor.call("llvm.x86.avx512.rcp14.ps.512", divisor.value, ir.IntType(16)(-1))
        return self / divisor

    def call(self, name: str, *arguments: ir.Value) -> "Lanes":
        """Apply an LLVM intrinsic whose first argument and result are such lanes."""
        signature = ir.FunctionType(self.value.type, [value.type for value in (self.value, *arguments)])
        function = cgutils.get_or_insert_function(self.builder.module, signature, name)
        return Lanes(self.builder, self.builder.call(function, [self.value, *arguments]))

    def shuffled(self, places: Iterable[int], other: "Lanes | None" = None) -> "Lanes":
        """The lanes at `places`, which count on into `other`."""
        chosen = list(places)
        mask = ir.Constant(ir.VectorType(INT32, len(chosen)), chosen)
        return Lanes(self.builder, self.builder.shuffle_vector(self.value, (other or self).value, mask))

    def total(self) -> ir.Value:
        """The sum of float lanes, added by halves so that it is the same on every processor."""
        lanes = self
        while (half := lanes.value.type.count // 2) > 0:
            lanes = lanes.shuffled(range(half)) + lanes.shuffled(range(half, 2 * half))
        return self.builder.extract_element(lanes.value, INT32(0))

    def __abs__(self) -> "Lanes":
        return self.maximum(self * -1)

    def may_reach(self, floor: "Lanes") -> "Lanes":
        """Flags the lanes that are not certainly below `floor`, so an overflow to NaN passes."""
        return Lanes(self.builder, self.builder.fcmp_unordered(">=", self.value, floor.value))

    def as_mask(self) -> ir.Value:
        """Flags as the bits of one integer."""
        return self.builder.zext(self.builder.bitcast(self.value, ir.IntType(self.value.type.count)), INDEX)

    def widened(self, integer: ir.IntType, is_signed: bool = False) -> "Lanes":
        extend = self.builder.sext if is_signed else self.builder.zext
        return Lanes(self.builder, extend(self.value, ir.VectorType(integer, self.value.type.count)))

    def as_float(self) -> "Lanes":
        """Signed integers as floats, or floats as they are."""
        if self.value.type.element == FLOAT:
            return self
        return Lanes(self.builder, self.builder.sitofp(self.value, ir.VectorType(FLOAT, self.value.type.count)))

    def as_double(self) -> "Lanes":
        doubles = ir.VectorType(ir.DoubleType(), self.value.type.count)
        return Lanes(self.builder, self.builder.fpext(self.as_float().value, doubles))


class Variable:
    """A vector that can be reassigned across branches and loops."""

    def __init__(self, initial: Lanes) -> None:
        self._builder = initial.builder
        self._slot = cgutils.alloca_once(self._builder, initial.value.type)
        self.set(initial)

    def get(self) -> Lanes:
        return Lanes(self._builder, self._builder.load(self._slot))

    def set(self, lanes: Lanes) -> None:
        self._builder.store(lanes.value, self._slot)


class Memory:
    """A place in an array, from which elements and vectors are addressed."""

    def __init__(self, builder: ir.IRBuilder, pointer: ir.Value) -> None:
        self.builder = builder
        self.pointer = pointer

    @classmethod
    def of(cls, context: Any, builder: ir.IRBuilder, array_type: Any, array: ir.Value) -> "Memory":
        return cls(builder, context.make_array(array_type)(context, builder, array).data)

    @classmethod
    def each_of(cls, context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> list["Memory"]:
        """The places that an intrinsic's first two arguments give: a tuple of arrays, and a tuple of offsets."""
        return [
            cls.of(context, builder, kind, builder.extract_value(args[0], k)) + builder.extract_value(args[1], k)
            for k, kind in enumerate(signature.args[0])
        ]

    def __add__(self, offset: int | ir.Value) -> "Memory":
        index = INDEX(offset) if isinstance(offset, int) else offset
        return Memory(self.builder, self.builder.gep(self.pointer, [index]))

    def element(self) -> ir.Value:
        return self.builder.load(self.pointer)

    def prefetch(self) -> None:
        address = self.builder.bitcast(self.pointer, cgutils.voidptr_t)
        signature = ir.FunctionType(ir.VoidType(), [address.type, INT32, INT32, INT32])
        prefetch = cgutils.get_or_insert_function(self.builder.module, signature, "llvm.prefetch.p0")
        self.builder.call(prefetch, [address, INT32(0), INT32(3), INT32(1)])

    def vector(self, width: int) -> Lanes:
        return Lanes.load(self.builder, self.pointer, width)

    def splat(self, width: int) -> Lanes:
        return Lanes.splat(self.builder, self.element(), width)


def forget_memory(builder: ir.IRBuilder) -> None:
    """Make the code that follows load its values again. Keeping them for a rare branch would crowd the registers."""
    builder.asm(ir.FunctionType(ir.VoidType(), []), "", "~{memory}", [], side_effect=True)


def offsets_into(arrays: Any) -> Any:
    """The type of the offsets that go with a tuple of arrays, for `Memory.each_of`."""
    return types.UniTuple(types.intp, len(arrays))


@contextlib.contextmanager
def loop(builder: ir.IRBuilder, start: ir.Value, stop: ir.Value, step: int) -> Iterator[ir.Value]:
    """Emit a loop over range(start, stop, step)."""
    with cgutils.for_range_slice(builder, start, stop, INDEX(step)) as (index, _):
        yield index
