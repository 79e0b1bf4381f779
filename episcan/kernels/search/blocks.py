"""A block: one bit for each of 512 samples, held in vector registers. Kernels combine blocks with &, |, ^, ~ and +."""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from episcan.kernels.lanes import INDEX, Lanes

BLOCK_WORDS = 8

Block = Any

_VECTOR = ir.VectorType(INDEX, BLOCK_WORDS)


class _BlockType(types.Type):
    def __init__(self) -> None:
        super().__init__("Block")


_BLOCK = _BlockType()
register_model(_BlockType)(lambda manager, block_type: models.PrimitiveModel(manager, block_type, _VECTOR))


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, args[0])
    index = zip(cgutils.unpack_tuple(builder, args[1]), index_type, strict=True)
    offsets = [context.cast(builder, value, kind, types.intp) for value, kind in index]
    return cgutils.get_item_pointer(context, builder, array_type, array, offsets)


def _call(builder: Any, name: str, result: ir.Type, vector: ir.Value) -> Any:
    function = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(result, [_VECTOR]), f"llvm.{name}.v{BLOCK_WORDS}i64"
    )
    return builder.call(function, [vector])


@intrinsic
def load(_: Any, words: Any, index: Any) -> Any:
    """The block that starts at `words[index]`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return Lanes.load(builder, _address(context, builder, signature, args), BLOCK_WORDS).value

    return _BLOCK(words, index), emit


@intrinsic
def store(_: Any, words: Any, index: Any, block: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        Lanes(builder, args[2]).store(_address(context, builder, signature, args))
        return context.get_dummy_value()

    return types.void(words, index, _BLOCK), emit


@intrinsic
def filled(_: Any, word: Any) -> Any:
    """`word` in every lane: 0 for no sample, and -1 for all."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return Lanes.splat(builder, args[0], BLOCK_WORDS).value

    return _BLOCK(types.int64), emit


@intrinsic
def ones(_: Any, block: Any) -> Any:
    """The number of set bits in each lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, "ctpop", _VECTOR, args[0])

    return _BLOCK(_BLOCK), emit


@intrinsic
def totals(_: Any, first: Any, second: Any) -> Any:
    """The sum of each block's lanes. The two share one reduction, so each must be below 2**32."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        packed = Lanes(builder, args[0]) | Lanes(builder, args[1]) << 32
        both = _call(builder, "vector.reduce.add", INDEX, packed.value)
        halves = [builder.and_(both, INDEX(0xFFFFFFFF)), builder.lshr(both, INDEX(32))]
        return context.make_tuple(builder, signature.return_type, halves)

    return types.UniTuple(types.int64, 2)(_BLOCK, _BLOCK), emit


def _define(instruction: str, arity: int, *operators: Any) -> None:
    """Make operators on blocks one instruction each; as overloads, each would be a function to compile."""
    operands = (_BLOCK,) * arity
    for symbol in operators:
        type_callable(symbol)(lambda _: lambda left, right=_BLOCK: _BLOCK if left == right == _BLOCK else None)
        lower_builtin(symbol, *operands)(lambda context, builder, signature, args: getattr(builder, instruction)(*args))


_define("and_", 2, operator.and_, operator.iand)
_define("or_", 2, operator.or_, operator.ior)
_define("xor", 2, operator.xor)
_define("add", 2, operator.add, operator.iadd)
_define("not_", 1, operator.invert)
