"""Vector arithmetic for intrinsics: ordinary Python operators that emit LLVM instructions.

LLVM lowers these vectors to whatever the processor has, so one source serves AVX-512, AVX2, SSE and NEON.
"""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from llvmlite import ir
from numba.core import cgutils, codegen, config

FLOAT = ir.FloatType()
INDEX = ir.IntType(64)
INT32 = ir.IntType(32)

_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
HAS_AVX512 = "+avx512f" in _FEATURES
FLOAT_LANES = 16 if HAS_AVX512 else 8 if "+avx" in _FEATURES else 4
"""One register's worth: a wider vector would only spill."""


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
        signature, name = ir.FunctionType(self.value.type, [self.value.type]), f"llvm.sqrt.v{self.value.type.count}f32"
        root = cgutils.get_or_insert_function(self.builder.module, signature, name)
        return Lanes(self.builder, self.builder.call(root, [self.value]))

    def total(self) -> ir.Value:
        """The sum of float lanes, added by halves so that it is the same on every processor."""
        lanes = self
        while (half := lanes.value.type.count // 2) > 0:
            halves = (ir.Constant(ir.VectorType(INT32, half), list(range(at, at + half))) for at in (0, half))
            low, high = (
                Lanes(self.builder, self.builder.shuffle_vector(lanes.value, lanes.value, at)) for at in halves
            )
            lanes = low + high
        return self.builder.extract_element(lanes.value, INT32(0))

    def __abs__(self) -> "Lanes":
        return self.maximum(self * -1)

    def may_reach(self, floor: "Lanes") -> "Lanes":
        """Flags the lanes that are not certainly below `floor`, so an overflow to NaN passes."""
        return Lanes(self.builder, self.builder.fcmp_unordered(">=", self.value, floor.value))

    def as_mask(self) -> ir.Value:
        """Flags as the bits of one integer."""
        return self.builder.zext(self.builder.bitcast(self.value, ir.IntType(self.value.type.count)), INDEX)

    def widened(self, integer: ir.IntType) -> "Lanes":
        return Lanes(self.builder, self.builder.zext(self.value, ir.VectorType(integer, self.value.type.count)))

    def as_float(self) -> "Lanes":
        floats = ir.VectorType(FLOAT, self.value.type.count)
        return Lanes(self.builder, self.builder.sitofp(self.widened(INT32).value, floats))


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


@contextlib.contextmanager
def loop(builder: ir.IRBuilder, start: ir.Value, stop: ir.Value, step: int) -> Iterator[ir.Value]:
    """Emit a loop over range(start, stop, step)."""
    with cgutils.for_range_slice(builder, start, stop, INDEX(step)) as (index, _):
        yield index
