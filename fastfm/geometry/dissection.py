"""An order of elimination for systems on a mesh: nested dissection by the planes of an octree."""

import numpy as np

from fastfm.core.arrays import FloatArray, IntArray

_BITS = 10


def dissection_order(points: FloatArray, triangles: IntArray) -> IntArray:
    """The vertices, each half of a cell before the vertices that separate the halves; `points` is (n, 2) or (n, 3).

    The factor is about as sparse as by a graph's own dissection, which takes as long to find as the factor itself.
    """
    axes = np.array(points.T, order="C")
    axes -= axes.min(1, keepdims=True)
    cells = (axes * ((2**_BITS - 1) / max(axes.max(), 1e-300))).astype(np.int32)
    spread = sum((np.arange(2**_BITS, dtype=np.int32) >> bit & 1) << len(axes) * bit for bit in range(_BITS))
    codes = sum(np.take(spread, axis) << shift for shift, axis in enumerate(cells[::-1]))

    # A vertex separates at the highest bit in which its Morton code exceeds a neighbour's.
    corners = np.take(codes, triangles.T)
    lowest = np.array(codes)
    np.minimum.at(lowest, triangles.T.ravel(), np.tile(corners.min(0), 3))
    levels = np.frexp(codes ^ lowest)[1].astype(np.int64)
    return np.argsort((codes | (1 << levels) - 1) << 5 | levels, kind="stable").astype(np.int32)
