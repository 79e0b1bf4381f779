"""The inner loops of a dense logistic regression, as explicit vectors of doubles.

Points are stored in blocks [block, row, BLOCK points], and the loops take the blocks from `start` to `stop`. They take
rows several at a time and so run past the last, which needs spare blocks at the end but no padding in between.
"""

import contextlib
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from episcan.kernels.lanes import INDEX, INT32, Lanes, Memory, Variable, loop

BLOCK = 8
TILE_ROWS, TILE_COLUMNS = 2, 4

_DOUBLE = ir.DoubleType()
_ROUNDER = 1.5 * 2.0**52 + 1023
"""Adding this rounds to a whole number k, and leaves the exponent field of 2^k in the lowest bits."""


def _first_axis(context: Any, builder: Any, array_type: Any, array: ir.Value) -> Callable[[ir.Value], Memory]:
    """What finds an entry of the first axis of a contiguous array of doubles."""
    stride = builder.extract_value(context.make_array(array_type)(context, builder, array).strides, 0)
    memory, size = Memory.of(context, builder, array_type, array), builder.lshr(stride, INDEX(3))
    return lambda entry: memory + builder.mul(entry, size)


def _row(block: Memory, row: ir.Value, further: int = 0) -> Memory:
    return block + block.builder.mul(row, INDEX(BLOCK)) + further * BLOCK


def _polynomial(x: Lanes, coefficients: Sequence[float]) -> Lanes:
    # Even and odd terms apart: two short chains of dependent instructions finish sooner than a long one.
    square = x * x
    even, odd = (
        reduce(lambda total, term: total * square + term, part[-2::-1], x.like(part[-1]))
        for part in (coefficients[::2], coefficients[1::2])
    )
    return even + odd * x


def _exp(x: Lanes) -> Lanes:
    """For x from -700 to 0."""
    builder, shifted = x.builder, x * (1 / math.log(2)) + _ROUNDER
    bits = Lanes(builder, builder.bitcast(shifted.value, ir.VectorType(INDEX, x.value.type.count))) << 52
    rest = x - (shifted - _ROUNDER) * math.log(2)
    power_of_two = Lanes(builder, builder.bitcast(bits.value, x.value.type))
    return _polynomial(rest, [1 / math.factorial(k) for k in range(13)]) * power_of_two


def _log1p(x: Lanes) -> Lanes:
    """For x from 0 to 1, by the series of 2 artanh(x / (2 + x))."""
    ratio = x / (x + 2)
    return ratio * _polynomial(ratio * ratio, [2 / (2 * k + 1) for k in range(15)])


def _where_positive(sign: Lanes, then: Lanes, otherwise: Lanes) -> Lanes:
    builder = sign.builder
    return Lanes(builder, builder.select(sign.may_reach(sign.like(0)).value, then.value, otherwise.value))


def _shuffled(first: Lanes, second: Lanes, lanes: list[int]) -> Lanes:
    chosen = ir.Constant(ir.VectorType(INT32, len(lanes)), lanes)
    return Lanes(first.builder, first.builder.shuffle_vector(first.value, second.value, chosen))


def _folded(lanes: Lanes, combine: Callable[[Lanes, Lanes], Lanes]) -> ir.Value:
    for distance in (4, 2, 1):
        lanes = combine(lanes, _shuffled(lanes, lanes, [lane ^ distance for lane in range(BLOCK)]))
    return lanes.builder.extract_element(lanes.value, INT32(0))


def _zeros(builder: ir.IRBuilder) -> Variable:
    return Variable(Lanes.splat(builder, _DOUBLE(0), BLOCK))


@intrinsic
def gather(_: Any, table: Any, chosen: Any, stop: Any, x: Any) -> Any:
    """Fill the blocks of `x` with the `chosen` rows of `table` [pattern, covariate]."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        table, x = (_first_axis(context, builder, signature.args[k], args[k]) for k in (0, 3))
        chosen = Memory.of(context, builder, signature.args[1], args[1])
        width = builder.extract_value(context.make_array(signature.args[0])(context, builder, args[0]).shape, 1)
        with loop(builder, INDEX(0), args[2], 1) as block, loop(builder, INDEX(0), width, BLOCK) as first:
            rows = [(table((_row(chosen, block) + k).element()) + first).vector(BLOCK) for k in range(BLOCK)]
            # Three perfect shuffles transpose the square.
            for _ in range(3):
                halves = [[lane // 2 + lane % 2 * BLOCK + half for lane in range(BLOCK)] for half in (0, 4)]
                rows = [_shuffled(rows[k], rows[k + 4], half) for k in range(4) for half in halves]
            for k, row in enumerate(rows):
                row.store(_row(x(block), first, k).pointer)

    return types.void(table, chosen, types.int64, x), emit


@intrinsic
def weigh(_: Any, x: Any, counts: Any, start: Any, stop: Any, beta: Any, sizes: Any, are_merged: Any, out: Any) -> Any:
    """Evaluate `beta` at points of `counts` samples, whose covariates `x` have the opposite sign in controls.

    `sizes` says how many covariates there are, and how many of them are to be weighted. From its first block on, `out`
    gets the residuals and then those weighted covariates. Unless points `are_merged`, no count may exceed 1.

    Returns a and b, for which a + log(1 + b) is minus the log-likelihood; and the largest log odds against a sample.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        x, out = (_first_axis(context, builder, signature.args[k], args[k]) for k in (0, 7))
        counts, beta = (Memory.of(context, builder, signature.args[k], args[k]) for k in (1, 4))
        (start, stop), (size, weighted) = args[2:4], (builder.extract_value(args[5], k) for k in range(2))
        loss, excess, misfit = (_zeros(builder) for _ in range(3))

        @contextlib.contextmanager
        def each_block() -> Iterator[tuple[Memory, Lanes, Memory]]:
            with loop(builder, start, stop, 1) as block:
                yield x(block), _row(counts, block).vector(BLOCK), out(builder.sub(block, start))

        # Several short loops, since the processor can overlap more of their turns than of one long loop's.
        with loop(builder, INDEX(0), size, BLOCK) as first:
            slopes = [(beta + first + k).splat(BLOCK) for k in range(BLOCK)]
            with each_block() as (points, samples, own):
                earlier = builder.select(
                    builder.icmp_signed(">", first, INDEX(0)), own.vector(BLOCK).value, samples.like(0).value
                )
                terms = (slope * _row(points, first, k).vector(BLOCK) for k, slope in enumerate(slopes))
                reduce(Lanes.__sub__, terms, Lanes(builder, earlier)).store(own.pointer)
        with each_block() as (points, samples, own):
            # The next run comes from memory while the processor is busy with this one.
            with loop(builder, INDEX(0), size, 1) as k:
                _row(points, builder.add(builder.mul(builder.sub(stop, start), size), k)).prefetch()
            against = own.vector(BLOCK)
            misfit.set(misfit.get().maximum(against))
            loss.set(loss.get() + samples * against.maximum(0))
            _exp(against.minimum(against * -1).maximum(-700)).store((own + BLOCK).pointer)
        with builder.if_then(args[6]), each_block() as (_, samples, own):
            loss.set(loss.get() + samples * _log1p((own + BLOCK).vector(BLOCK)))
        with each_block() as (points, samples, own):
            against, odds = own.vector(BLOCK), samples * (own + BLOCK).vector(BLOCK)
            likelier = 1 / ((own + BLOCK).vector(BLOCK) + 1)
            # One logarithm serves a whole product, which is kept less 1 so that small odds are not lost.
            excess.set(excess.get() * (odds + 1) + odds)
            (_where_positive(against, samples, odds) * likelier).store(own.pointer)
            (odds * likelier * likelier * points.vector(BLOCK)).store((own + BLOCK).pointer)
        with loop(builder, INDEX(1), weighted, 1) as k, each_block() as (points, _, own):
            weight = (own + BLOCK).vector(BLOCK) * points.vector(BLOCK)
            (weight * _row(points, k).vector(BLOCK)).store(_row(own, k, 1).pointer)
        totals = [
            loss.get().total(),
            builder.select(args[6], _DOUBLE(0), _folded(excess.get(), lambda a, b: a * b + a + b)),
        ]
        return context.make_tuple(builder, signature.return_type, [*totals, _folded(misfit.get(), Lanes.maximum)])

    whole = types.int64
    return types.UniTuple(types.float64, 3)(
        x, counts, whole, whole, beta, types.UniTuple(whole, 2), types.boolean, out
    ), emit


@intrinsic
def add_products(_: Any, weighted: Any, x: Any, start: Any, stop: Any, row: Any, column: Any, sums: Any) -> Any:
    """Add to a tile of `sums`, at `row` and `column`, the products of rows of `weigh`'s output and of `x`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        weighted, x, sums = (_first_axis(context, builder, signature.args[k], args[k]) for k in (0, 1, 6))
        start, stop, row, column = args[2:6]
        totals = {place: _zeros(builder) for place in itertools.product(range(TILE_ROWS), range(TILE_COLUMNS))}
        with loop(builder, start, stop, 1) as block:
            left = [_row(weighted(builder.sub(block, start)), row, i).vector(BLOCK) for i in range(TILE_ROWS)]
            right = [_row(x(block), column, j).vector(BLOCK) for j in range(TILE_COLUMNS)]
            for (i, j), total in totals.items():
                total.set(total.get() + left[i] * right[j])
        for (i, j), total in totals.items():
            entry = sums(builder.add(row, INDEX(i))) + column + j
            builder.store(builder.fadd(entry.element(), total.get().total()), entry.pointer)

    return types.void(weighted, x, *[types.int64] * 4, sums), emit
