"""`@kernel` and `@helper` without reference counting, for code that allocates nothing.

A search spends about 100 ns on a rule, and counting references to its arrays would cost as much again.
"""

from typing import Any

from episcan.kernels.jit import Function, helper, kernel


def _with_options(dispatcher: Any, **options: bool) -> Any:
    dispatcher.targetoptions.update(options, _nrt=False)
    return dispatcher


def bare_kernel(function: Function) -> Function:
    return _with_options(kernel(function))


def bare_helper(function: Function) -> Function:
    return _with_options(helper(function))


def inlined(function: Function) -> Function:
    return _with_options(helper(function), forceinline=True)
