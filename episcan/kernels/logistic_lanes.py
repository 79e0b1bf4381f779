"""The two inner loops of a dense logistic regression, as explicit vectors of doubles.

Both work on a run of points, from `start` to `stop`, that is a whole number of RUN_STEP long.
"""

import itertools
import math
from collections.abc import Sequence
from functools import reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from episcan.kernels.lanes import FLOAT_LANES, INDEX, INT32, Lanes, Memory, Variable, loop

RUN_STEP = 8
TILE = 3

_DOUBLE = ir.DoubleType()
_REGISTER = FLOAT_LANES // 2
_ROUNDER = 1.5 * 2.0**52 + 1023
"""Adding this rounds to a whole number k, and leaves the exponent field of 2^k in the lowest bits."""


class _Matrix:
    def __init__(self, context: Any, builder: ir.IRBuilder, array_type: Any, array: ir.Value) -> None:
        self._memory = Memory.of(context, builder, array_type, array)
        self._width = cgutils.unpack_tuple(builder, context.make_array(array_type)(context, builder, array).shape)[1]

    def row(self, row: int | ir.Value) -> Memory:
        return self._memory + self._memory.builder.mul(INDEX(row) if isinstance(row, int) else row, self._width)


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


def _scalars(lanes: Lanes) -> list[ir.Value]:
    return [lanes.builder.extract_element(lanes.value, INT32(lane)) for lane in range(lanes.value.type.count)]


def _zeros(builder: ir.IRBuilder, width: int) -> Variable:
    return Variable(Lanes.splat(builder, _DOUBLE(0), width))


@intrinsic
def weigh(_: Any, x: Any, counts: Any, start: Any, stop: Any, beta: Any, size: Any, offset: Any, out: Any) -> Any:
    """Evaluate the model `offset` + beta[:size] . x [covariate, point] for `counts` [class, point].

    The first `size` rows of `out` get x times the weights, and the next the residuals, from column 0 on. Returns
    minus the log-likelihood, and the largest log odds by which the model speaks against a sample.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        x, counts, out = (_Matrix(context, builder, signature.args[k], args[k]) for k in (0, 1, 7))
        beta, start, size = Memory.of(context, builder, signature.args[4], args[4]), args[2], args[5]
        loss, misfit, total = (_zeros(builder, RUN_STEP) for _ in range(3))
        with loop(builder, start, args[3], RUN_STEP) as at:
            total.set(Lanes.splat(builder, args[6], RUN_STEP))
            with loop(builder, INDEX(0), size, 1) as k:
                total.set(total.get() + (beta + k).splat(RUN_STEP) * (x.row(k) + at).vector(RUN_STEP))
            logit = total.get()
            controls, cases = ((counts.row(status) + at).vector(RUN_STEP) for status in range(2))
            distance, samples = abs(logit), controls + cases
            odds = _exp((distance * -1).maximum(-700))
            likelier = 1 / (odds + 1)
            rarer, against = odds * likelier, _where_positive(logit, controls, cases)
            loss.set(loss.get() + samples * _log1p(odds) + against * distance)
            misfit.set(misfit.get().maximum(_where_positive(against - 1, distance, against)))
            residual, weight = samples * rarer - against, samples * rarer * likelier
            place = builder.sub(at, start)
            _where_positive(logit, residual, residual * -1).store((out.row(size) + place).pointer)
            with loop(builder, INDEX(0), size, 1) as k:
                (weight * (x.row(k) + at).vector(RUN_STEP)).store((out.row(k) + place).pointer)
        worst = reduce(lambda a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b), _scalars(misfit.get()))
        return context.make_tuple(builder, signature.return_type, [reduce(builder.fadd, _scalars(loss.get())), worst])

    whole = types.int64
    return types.UniTuple(types.float64, 2)(x, counts, whole, whole, beta, whole, types.float64, out), emit


@intrinsic
def add_products(_: Any, weighted: Any, x: Any, start: Any, stop: Any, row: Any, column: Any, sums: Any) -> Any:
    """Add to a TILE x TILE block of `sums`, at `row` and `column`, the products of rows of `weigh`'s output and x."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        weighted, x, sums = (_Matrix(context, builder, signature.args[k], args[k]) for k in (0, 1, 6))
        start, stop, row, column = args[2:6]
        lefts = [weighted.row(builder.add(row, INDEX(k))) for k in range(TILE)]
        rights = [x.row(builder.add(column, INDEX(k))) + start for k in range(TILE)]
        totals = {place: _zeros(builder, _REGISTER) for place in itertools.product(range(TILE), repeat=2)}
        with loop(builder, INDEX(0), builder.sub(stop, start), _REGISTER) as at:
            left, right = ([(memory + at).vector(_REGISTER) for memory in side] for side in (lefts, rights))
            for (i, j), total in totals.items():
                total.set(total.get() + left[i] * right[j])
        for (i, j), total in totals.items():
            entry = sums.row(builder.add(row, INDEX(i))) + column + j
            builder.store(reduce(builder.fadd, _scalars(total.get()), entry.element()), entry.pointer)
        return context.get_dummy_value()

    return types.void(weighted, x, *[types.int64] * 4, sums), emit
