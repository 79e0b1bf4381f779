"""Newton's method for logistic regression, whatever the layout of the samples."""

import math
from collections.abc import Callable
from typing import Any

from episcan.kernels.cholesky import factor, solve_lower, solve_upper
from episcan.kernels.hints import keep_loops_plain
from episcan.kernels.jit import helper
from episcan.kernels.tables import Floats

Evaluate = Callable[[Any, Floats, Floats, bool], tuple[float, float]]
"""Given a problem and coefficients, fills a matrix with the information and, in its last row, the score.

It returns the deviance, and the largest log odds by which the coefficients contradict any one sample. The last
argument says that the fit is converging quickly, so that a part of the information may be an earlier one.
"""

_MOST_STEPS = 200
_MOST_HALVINGS = 100
_QUICK_DECLINE = 0.1
_BOLDEST_STEP = 6.0
"""A step may worsen the worst-fitted sample by so much log odds. A longer one could leave a small group no weight."""


@helper
def factor_information(information: Floats, size: int, factored: Floats, score: Floats) -> int:
    """Copy out the score and the factored information of the first `size` coefficients, and return their rank."""
    keep_loops_plain()
    for row in range(size):
        score[row] = information[len(information) - 1, row]
        for column in range(row + 1):
            factored[row, column] = information[row, column]
    return factor(factored, size)


def newton_solver(evaluate: Evaluate, longest_step: float, longest_stride: float) -> Callable[..., Any]:
    """A solver for the problems that `evaluate` understands, to be called from kernels.

    No coefficient moves by more than `longest_step` at once. Under separation the likelihood still converges to its
    limit, and up to `longest_stride` steps towards it are taken as one.
    """

    def solve(
        problem: Any, size: int, tolerance: float, beta: Floats, start: tuple[float, float], work: Any
    ) -> tuple[float, tuple[float, float]]:
        """Improve the first `size` of `beta`, from a `start` that is what `evaluate` returned for it.

        Returns the least deviance, or NaN if the fit did not converge, and the start for a larger model.
        """
        keep_loops_plain()
        (deviance, misfit), (information, factored, step), last_gain = start, work, math.inf
        is_quick = True
        for _ in range(_MOST_STEPS):
            factor_information(information, size, factored, step)
            expected_gain = solve_lower(factored, size, step)
            if expected_gain < tolerance:
                return deviance - expected_gain, (deviance, misfit)
            solve_upper(factored, size, step)
            # Under separation each step takes the gain down by a factor of e.
            separating = abs(expected_gain / last_gain * math.e - 1) < 0.03
            stride = min(longest_stride, 1 + math.log(expected_gain / tolerance)) if separating else 1.0
            is_quick, last_gain = is_quick and expected_gain < _QUICK_DECLINE * last_gain, expected_gain
            for k in range(size):
                stride = min(stride, longest_step / abs(step[k]))
            for k in range(size):
                step[k] *= stride
                beta[k] += step[k]
            for _ in range(_MOST_HALVINGS):
                reached, worst = evaluate(problem, beta, information, is_quick)
                if reached <= deviance * (1 + 1e-12) and worst <= misfit + _BOLDEST_STEP:
                    break
                is_quick = False
                for k in range(size):
                    step[k] /= 2
                    beta[k] -= step[k]
            deviance, misfit = reached, worst
        return math.nan, (deviance, misfit)

    return helper(solve)
