"""The second stage of a scan whose samples have residuals and weights: the same bound, on unrounded sums."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from episcan.kernels.bit_products import Singles
from episcan.kernels.bits import ONE
from episcan.kernels.jit import bare_kernel
from episcan.kernels.lanes import FLOAT_LANES, Memory
from episcan.kernels.weighted_bounds import Limits, Side, may_reach


@functools.cache
def table_kernel(order: int, is_joint: bool, is_logistic: bool) -> Callable[..., None]:
    """The kernel that applies the same bound to the unrounded tables of some candidates."""
    cells = 3**order

    @intrinsic
    def table_lanes(_: Any, facts: Any, at: Any, limits: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            block, known = (Memory.of(context, builder, signature.args[k], args[k]) for k in (0, 2))
            rows = [(block + args[1] + k * FLOAT_LANES).vector(FLOAT_LANES) for k in range(2 * cells + 4)]
            sums, weights = (np.array(rows[k : 2 * cells : 2], object).reshape((3,) * order) for k in range(2))
            sides = Side(*rows[-4:-2]), Side(*rows[-2:])
            return may_reach(weights, sums, *sides, Limits.at(known), is_joint, is_logistic).as_mask()

        return types.uint64(facts, types.intp, limits), emit

    def screen_tables(facts: Singles, limits: Singles, out: NDArray[np.bool_]) -> None:
        """`facts` [block, fact, lane] holds each cell's sum and weight, then the two sides."""
        for block in range(len(facts)):
            flags = table_lanes(facts, block * facts.shape[1] * FLOAT_LANES, limits)
            for lane in range(FLOAT_LANES):
                out[block, lane] = flags >> np.uint64(lane) & ONE

    return bare_kernel(screen_tables, variant=f"{order}_{is_joint}_{is_logistic}")
