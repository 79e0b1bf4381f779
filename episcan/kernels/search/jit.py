"""`@kernel` and `@helper` without reference counting, for code that allocates nothing.

A search spends about 100 ns on a rule, and counting references to its arrays would cost as much again.
"""

from typing import Any

from numba import types

from episcan.kernels.jit import Function, helper, kernel


def _bare(dispatcher: Any, **options: bool) -> Any:
    dispatcher.targetoptions.update(options, _nrt=False)
    # Otherwise numba compiles a helper again for every constant that it is called with.
    resolve = dispatcher.get_call_template
    dispatcher.get_call_template = lambda arguments, named: resolve(tuple(map(types.unliteral, arguments)), named)
    return dispatcher


def bare_kernel(function: Function) -> Function:
    return _bare(kernel(function))


def bare_helper(function: Function) -> Function:
    return _bare(helper(function))


def inlined(function: Function) -> Function:
    return _bare(helper(function), forceinline=True)
