"""The inverse of a positive definite matrix. LAPACK has it, but NumPy does not offer it, and SciPy is slow to load."""

import numpy as np

from fastfm.core.arrays import FloatArray

_SMALL = 64  # rows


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
    factor = below @ first.T
    second -= factor @ factor.T
    _invert_factor(second)
    above[:], below[:] = 0, -second @ (factor @ first)


def _square(lower: FloatArray) -> None:
    """Replace it by `lower.T @ lower`."""
    if len(lower) < _SMALL:
        lower[:] = lower.T @ lower
        return
    first, above, below, second = _quarters(lower)
    _square(first)
    first += below.T @ below
    below[:] = second.T @ below
    above[:] = below.T
    _square(second)


def _quarters(matrix: FloatArray) -> list[FloatArray]:
    return [quarter for rows in np.array_split(matrix, 2) for quarter in np.array_split(rows, 2, axis=1)]
