"""Distances between two small sets of points, by brute force."""

import numpy as np

from fastfm.core.arrays import FloatArray, IntArray


def squared_distances(points: FloatArray, others: FloatArray) -> FloatArray:
    """From each of `points`, shape (m, 3), to each of `others`, shape (n, 3): shape (m, n)."""
    return np.asarray(np.maximum((points**2).sum(1)[:, None] + (others**2).sum(1) - 2 * points @ others.T, 0))


def nearest_points(points: FloatArray, others: FloatArray) -> IntArray:
    """The index among `others` of the nearest to each of `points`."""
    lifted = np.column_stack([-2 * others, (others**2).sum(1)])
    return np.asarray((np.column_stack([points, np.ones(len(points))]) @ lifted.T).argmin(1), np.int32)
