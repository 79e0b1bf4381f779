"""Adds up chosen rows of a bit matrix, 512 columns at a time, with carry-save adders.

Totals are held as bit planes, so a row costs five logic instructions, or two with AVX-512, and no popcount.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from episcan.kernels.lanes import HAS_AVX512, INDEX, INT32, Lanes, Memory, Variable, loop, offsets_into

COLUMNS = 512
ROW_WORDS = COLUMNS // 64
ROW_STEP = 4
"""A list of rows is padded to a multiple of this."""
MOST_ROWS = 4092
LOOK_AHEAD = 16
"""Rows are fetched this far ahead, so so many entries after the last list must be readable."""
TOTAL_BITS = 16
TOTALS_PER_VECTOR = COLUMNS // TOTAL_BITS
"""Total c comes from bit (c % TOTALS_PER_VECTOR) * TOTAL_BITS + c // TOTALS_PER_VECTOR of the rows."""
STRIDE = COLUMNS + 32
"""The distance between runs of totals; a power of two would crowd them into a few cache sets."""

_LIST_AHEAD = 192
"""The lists of a large study come from main memory, and so are fetched many entries ahead."""
_ROW = ir.VectorType(ir.IntType(TOTAL_BITS), TOTALS_PER_VECTOR)
_PARITY = sum(bits.bit_count() % 2 << bits for bits in range(8))
_MAJORITY = sum(bits.bit_count() // 2 << bits for bits in range(8))
_CHOICE = sum((bits >> (2 if bits & 1 else 1) & 1) << bits for bits in range(8))


def _ternary(truth_table: int, *rows: Lanes) -> Lanes:
    builder, words = rows[0].builder, ir.VectorType(INT32, COLUMNS // 32)
    first, *others = (builder.bitcast(row.value, words) for row in rows)
    result = Lanes(builder, first).call("llvm.x86.avx512.pternlog.d.512", *others, INT32(truth_table))
    return Lanes(builder, builder.bitcast(result.value, _ROW))


def _full_adder(left: Lanes, right: Lanes, held: Lanes) -> tuple[Lanes, Lanes]:
    """The sum and the carry of three rows."""
    if HAS_AVX512:
        # Left to itself, LLVM spends four instructions where two will do.
        return _ternary(_PARITY, left, right, held), _ternary(_MAJORITY, left, right, held)
    odd = left ^ right
    return held ^ odd, left & right | odd & held


def _carry_save(planes: list[Variable], depth: int, row: Callable[[int], Lanes], first: int = 0) -> Lanes:
    """Add 2**depth rows to the lowest `depth` planes, and return the carry out of them."""
    if depth == 0:
        return row(first)
    left = _carry_save(planes, depth - 1, row, first)
    right = _carry_save(planes, depth - 1, row, first + (1 << depth - 1))
    total, carry = _full_adder(left, right, planes[depth - 1].get())
    planes[depth - 1].set(total)
    return carry


def _ripple(planes: list[Variable], carry: Lanes) -> Lanes:
    for plane in planes:
        held = plane.get()
        plane.set(held ^ carry)
        carry = held & carry
    return carry


def _mix(mask: int, inside: Lanes, outside: Lanes) -> Lanes:
    """The bits of one row inside a mask, and those of another outside it."""
    if HAS_AVX512:
        return _ternary(_CHOICE, inside, outside, inside.like(mask))
    return inside & mask | outside & (0xFFFF ^ mask)


def _transpose(planes: list[Variable]) -> list[Lanes]:
    """Turn bit planes into integers: a 16 x 16 bit transposition in each element, skipping absent planes."""
    rows = {index: plane.get() for index, plane in enumerate(planes)}
    for shift, mask in ((1, 0x5555), (2, 0x3333), (4, 0x0F0F), (8, 0x00FF)):
        for low in [index for index in rows if not index & shift]:
            if low + shift in rows:
                first, second = rows[low], rows[low + shift]
                rows[low], rows[low + shift] = _mix(mask, first, second << shift), _mix(mask, first >> shift, second)
            else:
                rows[low], rows[low + shift] = rows[low] & mask, rows[low] >> shift & mask
    return [rows[index] for index in range(TOTAL_BITS)]


def _write(totals: list[Lanes], out: Memory, accumulate: ir.Value) -> None:
    builder, total_type = out.builder, out.pointer.type.pointee
    # Adding zeros is cheaper than a branch, across which all the totals would be spilled.
    zeros = ir.Constant(ir.ArrayType(total_type, COLUMNS), None)
    nothing = builder.bitcast(cgutils.global_constant(builder, "no_totals", zeros), out.pointer.type)
    earlier = Memory(builder, builder.select(accumulate, out.pointer, nothing))
    for index, lanes in enumerate(totals):
        at = index * TOTALS_PER_VECTOR
        (lanes.widened(total_type) + (earlier + at).vector(TOTALS_PER_VECTOR)).store((out + at).pointer)


def _emit_sum(matrix: Memory, rows: Memory, size: ir.Value, write: Callable[[list[Variable]], None]) -> None:
    builder = matrix.builder
    zero = Lanes(builder, ir.Constant(_ROW, None))

    def place(start: ir.Value, index: int) -> Memory:
        return matrix + builder.zext((rows + start + index).element(), INDEX)

    def listed_from(start: ir.Value) -> Callable[[int], Lanes]:
        def row(index: int) -> Lanes:
            if not HAS_AVX512:  # with fewer instructions a row, the processor looks far enough ahead by itself
                place(start, index + LOOK_AHEAD).prefetch()
            return Lanes.load(
                builder, builder.bitcast(place(start, index).pointer, _ROW.element.as_pointer()), _ROW.count
            )

        return row

    # Carries worth 16 wait in memory, which leaves the registers to the busy low planes.
    carries = Memory(builder, cgutils.alloca_once(builder, _ROW, size=MOST_ROWS // 16 + 5))

    def carries_from(start: ir.Value) -> Callable[[int], Lanes]:
        return lambda index: Lanes(builder, (carries + start + index).element())

    low = [Variable(zero) for _ in range(4)]
    groups = builder.lshr(size, INDEX(4))
    with loop(builder, INDEX(0), groups, 1) as group:
        (rows + builder.shl(group, INDEX(4)) + _LIST_AHEAD).prefetch()
        _carry_save(low, 4, listed_from(builder.shl(group, INDEX(4)))).store((carries + group).pointer)
    last_carry = Variable(zero)
    with loop(builder, builder.shl(groups, INDEX(4)), size, ROW_STEP) as start:
        last_carry.set(last_carry.get() | _ripple(low[2:], _carry_save(low, 2, listed_from(start))))

    with builder.if_else(builder.icmp_signed("<", size, INDEX(16))) as (short, longer):
        with short:
            write(low)
        with longer, builder.if_else(builder.icmp_signed("<", size, INDEX(256))) as (medium, long):
            with medium:
                high = [Variable(last_carry.get())] + [Variable(zero) for _ in range(3)]
                with loop(builder, INDEX(0), groups, 1) as group:
                    _ripple(high, carries_from(group)(0))
                write(low + high)
            with long:
                high = [Variable(last_carry.get())] + [Variable(zero) for _ in range(7)]
                for index in range(3):
                    zero.store((carries + groups + index).pointer)
                with loop(builder, INDEX(0), groups, 4) as group:
                    _ripple(high[2:], _carry_save(high, 2, carries_from(group)))
                write(low + high)


def _padded(builder: ir.IRBuilder, size: ir.Value) -> ir.Value:
    return builder.and_(builder.add(size, INDEX(ROW_STEP - 1)), INDEX(-ROW_STEP))


@intrinsic
def sum_rows(_: Any, arrays: Any, offsets: Any, size: Any, accumulate: Any) -> Any:
    """Write or add to `out` the column totals of `size` listed rows. The arrays are (matrix, list, out)."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        matrix, rows, out = Memory.each_of(context, builder, signature, args)
        _emit_sum(matrix, rows, _padded(builder, args[2]), lambda planes: _write(_transpose(planes), out, args[3]))

    return types.void(arrays, offsets_into(arrays), types.intp, types.boolean), emit


@intrinsic
def weigh_rows(_: Any, arrays: Any, offsets: Any, size: Any, fresh: Any) -> Any:
    """Add the totals of `sum_rows` to two runs of `out`, each times its factor, in 16 bits that wrap around.

    The arrays are (matrix, list, out, factors). A run whose bit is set in `fresh` is written instead.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        matrix, rows, out, factors = Memory.each_of(context, builder, signature, args)

        def is_fresh(run: ir.Value) -> ir.Value:
            return builder.trunc(builder.lshr(args[3], run), ir.IntType(1))

        def changes(run: int) -> ir.Value:
            has_factor = builder.icmp_signed("!=", (factors + run).element(), _ROW.element(0))
            return builder.zext(builder.or_(has_factor, is_fresh(INDEX(run))), INDEX)

        first_run, stop_run = builder.sub(INDEX(1), changes(0)), builder.add(INDEX(1), changes(1))

        def write(planes: list[Variable]) -> None:
            totals = _transpose(planes)
            with loop(builder, first_run, stop_run, 1) as run:
                factor, place = (factors + run).splat(TOTALS_PER_VECTOR), out + builder.mul(run, INDEX(STRIDE))
                _write([lanes * factor for lanes in totals], place, builder.not_(is_fresh(run)))

        _emit_sum(matrix, rows, _padded(builder, args[2]), write)

    return types.void(arrays, offsets_into(arrays), types.intp, types.intp), emit
