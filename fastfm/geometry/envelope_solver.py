"""Cholesky's method within a matrix's envelope (George and Liu, 1981), for the narrow systems of small holes.

On those it is quicker than a general solver, and spares a run of few scans the loading of one.
"""

import numpy as np

from fastfm.core.arrays import FloatArray, IntArray
from fastfm.core.kernel import kernel
from fastfm.geometry.sparse_solver import SymmetricMatrix

_WIDEST = 64  # entries in a row of the factor, as a root mean square
_LEAST_PIVOT = 1e-9  # of its diagonal entry


def solve_if_narrow(matrix: SymmetricMatrix, right: FloatArray) -> FloatArray | None:
    """For each column of `right`, shape (n, k). None if the real `matrix` is wide, or nearly singular."""
    numbers = np.arange(len(right), dtype=np.int32)
    rows, firsts = numbers.repeat(np.diff(matrix.starts)), numbers.copy()
    np.minimum.at(firsts, matrix.columns, rows)
    widths = numbers + 1.0 - firsts
    if widths @ widths > _WIDEST**2 * len(widths):
        return None
    diagonals = np.cumsum(widths, dtype=np.int32) - 1
    factor, solution = np.zeros(diagonals[-1] + 1), np.array(right.T, np.float64, order="C")
    factor[diagonals[matrix.columns] - matrix.columns + rows] = matrix.values
    return solution.T if _solve(firsts, diagonals, factor, solution) else None


@kernel
def _solve(firsts: IntArray, diagonals: IntArray, factor: FloatArray, sides: FloatArray) -> bool:
    """Row i of the lower triangle starts at column `firsts[i]`, and ends at `factor[diagonals[i]]`."""
    for i in range(len(firsts)):
        for j in range(firsts[i], i + 1):
            at, shared, total = diagonals[i] - i + j, j - max(firsts[i], firsts[j]), 0.0
            own, other = factor[at - shared : at], factor[diagonals[j] - shared : diagonals[j]]
            for k in range(shared):
                total += own[k] * other[k]
            if j < i:
                factor[at] = (factor[at] - total) / factor[diagonals[j]]
            elif factor[at] - total > _LEAST_PIVOT * factor[at]:
                factor[at] = np.sqrt(factor[at] - total)
            else:
                return False
    for side in range(len(sides)):
        values = sides[side]
        for i in range(len(firsts)):
            line, before, total = factor[diagonals[i] - i + firsts[i] : diagonals[i]], values[firsts[i] : i], 0.0
            for k in range(len(line)):
                total += line[k] * before[k]
            values[i] = (values[i] - total) / factor[diagonals[i]]
        for i in range(len(firsts) - 1, -1, -1):
            line, before = factor[diagonals[i] - i + firsts[i] : diagonals[i]], values[firsts[i] : i]
            values[i] = solved = values[i] / factor[diagonals[i]]
            for k in range(len(line)):
                before[k] -= line[k] * solved
    return True
