"""Orthogonal lattices in the plane."""

import numpy as np

from fastfm.core.arrays import BoolArray, FloatArray, IntArray


def lattice_points(u: FloatArray, v: FloatArray) -> FloatArray:
    """Every pair of `u` and `v`, row by row, shape (len(v) * len(u), 2)."""
    return np.stack(np.meshgrid(u, v), axis=-1).reshape(-1, 2)


def lattice_triangles(columns: int, rows: int, rising: BoolArray | bool = True) -> IntArray:
    """Two anticlockwise triangles for each cell, cut along its `rising` diagonal or else the falling one."""
    a = (np.arange(rows - 1, dtype=np.int32)[:, None] * columns + np.arange(columns - 1, dtype=np.int32)).ravel()
    b, c, d, rises = a + 1, a + columns + 1, a + columns, np.ravel(rising)
    return np.stack([a, b, np.where(rises, c, d), np.where(rises, a, b), c, d], axis=1).reshape(-1, 3)


def lattice_outline(columns: int, rows: int) -> IntArray:
    """The points around the edge, anticlockwise."""
    index = np.arange(rows * columns, dtype=np.int32).reshape(rows, columns)
    return np.concatenate([index[0, :-1], index[:-1, -1], index[-1, :0:-1], index[:0:-1, 0]])
