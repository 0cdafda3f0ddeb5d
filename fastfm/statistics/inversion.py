"""The inverse of a positive definite matrix. LAPACK has it, but NumPy does not offer it, and SciPy is slow to load."""

import numpy as np

from fastfm.core.arrays import FloatArray
from fastfm.core.kernel import subroutine

_SMALL, _BAND = 64, 96  # rows


def invert_definite(matrix: FloatArray) -> FloatArray:
    """In place, through its Cholesky factor: a third of the work of NumPy's `inv`."""
    _invert_factor(matrix)
    _square(matrix)
    return matrix


def _invert_factor(matrix: FloatArray) -> None:
    """Replace it by the inverse of its lower Cholesky factor."""
    if len(matrix) < _SMALL:
        matrix[:] = np.linalg.inv(np.linalg.cholesky(matrix))
        return
    first, above, below, second = _quarters(matrix)
    _invert_factor(first)
    _multiply(first, above, lower=True)  # the factor's own quarter, transposed
    second -= above.T @ above
    _invert_factor(second)
    _multiply(first.T, above, lower=False)
    np.negative(above.T, out=below)
    _multiply(second, below, lower=True)
    above[:] = 0


def _square(lower: FloatArray) -> None:
    """Replace it by `lower.T @ lower`."""
    if len(lower) < _SMALL:
        lower[:] = lower.T @ lower
        return
    first, above, below, second = _quarters(lower)
    _square(first)
    first += below.T @ below
    _multiply(second.T, below, lower=False)
    above[:] = below.T
    _square(second)


def _multiply(triangular: FloatArray, other: FloatArray, *, lower: bool) -> None:
    """Replace `other` by their product, in bands of rows that leave out most of the zeros."""
    for start in range(0, len(other), _BAND)[:: -1 if lower else 1]:
        band, filled = np.s_[start : start + _BAND], np.s_[: start + _BAND] if lower else np.s_[start:]
        other[band] = triangular[band, filled] @ other[filled]


def _quarters(matrix: FloatArray) -> list[FloatArray]:
    return [quarter for rows in np.array_split(matrix, 2) for quarter in np.array_split(rows, 2, axis=1)]


@subroutine
def solve_definite(lower: FloatArray, values: FloatArray) -> None:
    """For kernels. `lower` holds that triangle of the matrix, and becomes its factor; `values` become the solution."""
    last = len(values) - 1
    for i in range(0, len(values), 4):  # four rows share each reading of an earlier one
        a, b, c, d = lower[i], lower[min(i + 1, last)], lower[min(i + 2, last)], lower[min(i + 3, last)]
        for j in range(i):
            line, w, x, y, z = lower[j], a[j], b[j], c[j], d[j]
            for k in range(j):
                w, x, y, z = w - a[k] * line[k], x - b[k] * line[k], y - c[k] * line[k], z - d[k] * line[k]
            a[j], b[j], c[j], d[j] = w / line[j], x / line[j], y / line[j], z / line[j]
        for j in range(i, min(i + 4, len(values))):
            for row in range(j, min(i + 4, len(values))):
                rest = lower[row, j] - _dot(lower[row], lower[j], j)
                lower[row, j] = np.sqrt(rest) if row == j else rest / lower[j, j]
    for i in range(len(values)):
        values[i] = (values[i] - _dot(lower[i], values, i)) / lower[i, i]
    for i in range(last, -1, -1):
        values[i] = solved = values[i] / lower[i, i]
        for k in range(i):
            values[k] -= lower[i, k] * solved


@subroutine
def _dot(a: FloatArray, b: FloatArray, count: int) -> float:
    total = 0.0
    for k in range(count):
        total += a[k] * b[k]
    return total
