"""Smooth interpolation over the unknown vertices of a triangulation."""

import numpy as np

from fastfm.core.arrays import BoolArray, FloatArray, IntArray
from fastfm.geometry.envelope_solver import solve_if_narrow
from fastfm.geometry.sparse_solver import solve, symmetric_matrix


def fill_harmonic(triangles: IntArray, values: FloatArray, known: BoolArray, *, decay: float = 0.0) -> FloatArray:
    """`values`, shape (n, k), with each one that is not `known` made the mean of its neighbours.

    With a `decay`, the filled values fade to zero over about 1 / decay edges. Without one, every
    part of the triangulation needs a known vertex.
    """
    filled, unknown = values.copy(), np.flatnonzero(~known)
    if not len(unknown):
        return filled
    touched = triangles_at_gaps(triangles, known)
    tails, heads = touched.ravel(), touched[:, [1, 2, 0]].ravel()
    tails, heads = np.concatenate([tails, heads]), np.concatenate([heads, tails])
    size = len(unknown)
    place = np.full(len(known), -1, np.int32)
    place[unknown] = diagonal = np.arange(size, dtype=np.int32)
    rows, columns = place.take(tails), place.take(heads)
    inner, rim = (rows >= 0) & (rows < columns), (rows >= 0) & (columns < 0)
    degrees = np.bincount(rows + 1, minlength=size + 1)[1:] * (1 + decay**2 / 4)
    matrix = symmetric_matrix(
        size,
        np.concatenate([diagonal, rows[inner]]),
        np.concatenate([diagonal, columns[inner]]),
        np.concatenate([degrees, np.full(inner.sum(), -1.0)]),
    )
    pulls = [np.bincount(rows[rim], channel, size) for channel in values.take(heads[rim], axis=0).T]
    solution = solve_if_narrow(matrix, np.transpose(pulls))
    filled[unknown] = solve(matrix, np.transpose(pulls)) if solution is None else solution
    return filled


def triangles_at_gaps(triangles: IntArray, known: BoolArray) -> IntArray:
    """Those with a corner that is not `known`."""
    corners = known.take(triangles)
    return triangles.compress(~(corners[:, 0] & corners[:, 1] & corners[:, 2]), axis=0)
