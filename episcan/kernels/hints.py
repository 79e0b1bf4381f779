"""Hints to the compiler."""

from typing import Any

from numba import types
from numba.extending import intrinsic


@intrinsic
def keep_loops_plain(_: Any) -> Any:
    """Neither unroll nor vectorise the loops of the calling function.

    Short loops gain nothing from either, and the longer code is compiled again for every function above this one.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.function.attributes.add("optsize")
        builder.function.attributes.add("noinline")

    return types.void(), emit
