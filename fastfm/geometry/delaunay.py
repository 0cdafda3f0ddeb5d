"""Delaunay triangulation by insertion and flips, fast enough to repeat inside Lloyd's iteration."""

import numpy as np

from fastfm.core.arrays import FloatArray, IntArray
from fastfm.core.kernel import kernel, subroutine

_FAR = 1e4  # the enclosing triangle, in extents of the points
_SKELETON = 41  # every so many points go in first, which spares the others long chains of flips


def delaunay(points: FloatArray) -> IntArray:
    """Anticlockwise triangles over distinct `points`, shape (n, 2); quickest if neighbours follow each other.

    A sliver on the hull is left out if its circumcircle is thousands of times as large as the whole.
    """
    count = len(points)
    enclosing = points.mean(0) + _FAR * np.ptp(points) * np.array([[-1.0, -0.7], [1.0, -0.8], [0.1, 1.0]])
    corners, twins = np.empty(6 * count + 3, np.int32), np.full(6 * count + 3, -1, np.int32)
    corners[:3] = count + np.arange(3)
    order = np.argsort(np.arange(count) % _SKELETON > 0, kind="stable").astype(np.int32)
    _insert(np.concatenate([points, enclosing]), order, corners, twins, np.empty(count + 3, np.int32))
    triangles = corners.reshape(-1, 3)
    return triangles.compress(np.maximum(np.maximum(corners[::3], corners[1::3]), corners[2::3]) < count, axis=0)


@subroutine
def _next(edge: int) -> int:
    return edge - 2 if edge % 3 == 2 else edge + 1


@subroutine
def _lay(corners: IntArray, twins: IntArray, first: int, a: int, b: int, point: int, outer: int) -> None:
    """Write the triangle (a, b, point) at half-edge `first`, which is twinned with `outer`."""
    corners[first], corners[first + 1], corners[first + 2] = a, b, point
    twins[first] = outer
    if outer >= 0:
        twins[outer] = first


@kernel
def _insert(points: FloatArray, order: IntArray, corners: IntArray, twins: IntArray, stack: IntArray) -> None:
    """Half-edge 3t + k starts at corner k of triangle t. A new triangle has the new point as its last corner."""
    free, edge = 3, 0
    for point in order:
        x, y = points[point, 0], points[point, 1]
        passed = 0
        for _ in range(len(corners)):  # walk until the point is to the left of three edges in turn
            a, b = corners[edge], corners[_next(edge)]
            if (points[a, 0] - x) * (points[b, 1] - y) < (points[a, 1] - y) * (points[b, 0] - x) - 1e-15:
                edge, passed = twins[edge] + 0, 0
            edge, passed = _next(edge), passed + 1
            if passed == 3:
                break
        first = edge - edge % 3
        a, b, c = corners[first], corners[first + 1], corners[first + 2]
        _lay(corners, twins, free, b, c, point, twins[first + 1])
        _lay(corners, twins, free + 3, c, a, point, twins[first + 2])
        corners[first + 2] = point
        twins[first + 1], twins[free + 1], twins[free + 4] = free + 2, free + 5, first + 2
        twins[free + 2], twins[free + 5], twins[first + 2] = first + 1, free + 1, free + 4
        stack[0], stack[1], stack[2], depth = first, free, free + 3, 3
        free += 6
        while depth:
            depth -= 1
            edge = stack[depth] + 0
            across = twins[edge] + 0
            if across < 0:
                continue
            near, far = _next(across), _next(_next(across))
            a, b, c = corners[edge], corners[edge + 1], corners[far]
            ax, ay, bx, by = points[a, 0] - x, points[a, 1] - y, points[b, 0] - x, points[b, 1] - y
            cx, cy = points[c, 0] - x, points[c, 1] - y
            before, after = ax * cy - ay * cx, cx * by - cy * bx
            inside = (ax * ax + ay * ay) * after + (bx * bx + by * by) * before
            if inside > (cx * cx + cy * cy) * (ax * by - ay * bx) and before > 0 and after > 0:
                other, beyond_near, beyond_far = across - across % 3, twins[near], twins[far]
                beside = twins[edge + 1]
                _lay(corners, twins, edge, a, c, point, beyond_near)
                _lay(corners, twins, other, c, b, point, beyond_far)
                twins[edge + 1], twins[other + 2], twins[other + 1], twins[beside] = (
                    other + 2,
                    edge + 1,
                    beside,
                    other + 1,
                )
                stack[depth], stack[depth + 1] = edge, other
                depth += 2
