"""A Cholesky solver for information matrices, which passes over the columns that earlier ones explain."""

import math

import numpy as np
from numpy.typing import NDArray

from episcan.kernels.hints import keep_loops_plain
from episcan.kernels.jit import helper

_NEGLIGIBLE = 1e-12


@helper
def factor(matrix: NDArray[np.float64], size: int, least: float = 1e-200) -> int:
    """Replace the lower triangle of matrix[:size, :size] by its factor, and return the rank.

    The diagonal holds the inverse pivots, and zero for a redundant column: one that leaves no more than `least`.
    """
    keep_loops_plain()
    rank = 0
    for row in range(size):
        remainder = matrix[row, row]
        for column in range(row):
            value = matrix[row, column] * matrix[column, column]
            matrix[row, column] = value
            remainder -= value * value
            # Taken from all the later entries at once, since none of these subtractions waits for another.
            for later in range(np.uint64(column + 1), np.uint64(row)):
                matrix[row, later] -= value * matrix[later, column]
        independent = remainder > _NEGLIGIBLE * matrix[row, row] and remainder > least
        matrix[row, row] = 1 / math.sqrt(remainder) if independent else 0.0
        rank += independent
    return rank


@helper
def solve_lower(factored: NDArray[np.float64], size: int, vector: NDArray[np.float64]) -> float:
    """Solve L x = vector in place, and return the squared length of x."""
    keep_loops_plain()
    length = 0.0
    for row in range(size):
        value = vector[row]
        for k in range(row):
            value -= factored[row, k] * vector[k]
        vector[row] = value * factored[row, row]
        length += vector[row] ** 2
    return length


@helper
def solve_upper(factored: NDArray[np.float64], size: int, vector: NDArray[np.float64]) -> None:
    """Solve L' x = vector in place."""
    keep_loops_plain()
    for row in range(size - 1, -1, -1):
        value = vector[row] * factored[row, row]
        vector[row] = value
        for k in range(row):
            vector[k] -= factored[row, k] * value


@helper
def copy_corner(
    factored: NDArray[np.float64], size: int, solved: NDArray[np.float64], out: NDArray[np.float64]
) -> None:
    """Fill `out` with the last rows and columns of L, and its own last row with that part of `solve_lower`'s x."""
    keep_loops_plain()
    first = size - out.shape[1]
    for row in range(first, size):
        out[-1, row - first] = solved[row]
        for column in range(first, row):
            out[row - first, column - first] = factored[row, column]
        out[row - first, row - first] = 1 / factored[row, row] if factored[row, row] else 0.0
