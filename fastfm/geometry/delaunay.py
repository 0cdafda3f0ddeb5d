"""Delaunay's triangulation of points in the plane, by insertion and flips (Lawson, 1977).

SciPy has one, but loading and running it takes as long as registering two scans.
"""

import numpy as np

from fastfm.core.arrays import FloatArray, IntArray
from fastfm.core.kernel import kernel, subroutine

_FRAME = 30 * np.array([[-1.0, -1.0], [1.0, -1.0], [0.0, 1.0]])  # a triangle around all points, in their extent


def delaunay(points: FloatArray) -> IntArray:
    """Anticlockwise triangles between distinct `points`, shape (n, 2). It is quickest if neighbours follow each other.

    A sliver on the hull is left out if its circle is many times as large as the whole.
    """
    framed = np.vstack([points, points.mean(0) + np.ptp(points, axis=0).max() * _FRAME])
    corners, twins = np.full((2, 3 * (2 * len(points) + 1)), -1, np.int32)
    corners[:3] = len(points) + np.arange(3)
    _insert(framed, corners, twins, np.empty(len(corners), np.int32))
    triangles = corners.reshape(-1, 3)
    return triangles.compress((triangles < len(points)).all(1), axis=0)


@subroutine
def _turned(edge: int, steps: int) -> int:
    return edge - edge % 3 + (edge + steps) % 3


@subroutine
def _from(points: FloatArray, origin: int, point: int) -> complex:
    return complex(points[point, 0] - points[origin, 0], points[point, 1] - points[origin, 1])


@subroutine
def _cross(a: complex, b: complex) -> float:
    return a.real * b.imag - a.imag * b.real


@subroutine
def _square(a: complex) -> float:
    return a.real * a.real + a.imag * a.imag


@subroutine
def _join(twins: IntArray, edge: int, other: int) -> None:
    twins[edge] = other
    if other >= 0:
        twins[other] = edge


@subroutine
def _holding(points: FloatArray, corners: IntArray, twins: IntArray, p: int, first: int) -> int:
    """Walk from one triangle to that which holds `p`. Each is named by its first half-edge."""
    entry = -1
    for _ in range(len(corners)):
        leaving = -1
        for edge in range(first, first + 3):
            behind = _cross(_from(points, p, corners[edge]), _from(points, p, corners[_turned(edge, 1)])) < 0
            leaving = edge if behind and edge != entry else leaving
        if leaving < 0:
            break
        entry = twins[leaving] + 0
        first = entry - entry % 3
    return first


@subroutine
def _flipped(points: FloatArray, corners: IntArray, twins: IntArray, own: int) -> bool:
    """Flip the first edge of a triangle if its last corner lies in the circle of the triangle beyond."""
    twin, p, end = twins[own], corners[own + 2], corners[own + 1]
    apex, other = corners[_turned(twin, 2)], twin - twin % 3
    a, b, c = _from(points, p, corners[own]), _from(points, p, apex), _from(points, p, end)
    if _square(a) * _cross(b, c) + _square(b) * _cross(c, a) + _square(c) * _cross(a, b) <= 0:
        return False
    before, after, spoke = twins[_turned(twin, 1)], twins[_turned(twin, 2)], twins[own + 1]
    corners[own + 1], corners[other], corners[other + 1], corners[other + 2] = apex, apex, end, p
    _join(twins, own, before)
    _join(twins, other, after)
    _join(twins, other + 1, spoke)
    _join(twins, own + 1, other + 2)
    return True


@kernel
def _insert(points: FloatArray, corners: IntArray, twins: IntArray, stack: IntArray) -> None:
    """Half-edges are as in `topology.py`. Each triangle at the new point has it as its last corner."""
    for p in range(len(points) - 3):
        first = _holding(points, corners, twins, p, 6 * p)
        ends = corners[first], corners[first + 1], corners[first + 2]
        outer = twins[first], twins[first + 1], twins[first + 2]
        stack[0], stack[1], stack[2] = first, 6 * p + 3, 6 * p + 6
        for k in range(3):
            corners[stack[k]], corners[stack[k] + 1], corners[stack[k] + 2] = ends[k], ends[(k + 1) % 3], p
            _join(twins, stack[k], outer[k])
            _join(twins, stack[k] + 1, stack[(k + 1) % 3] + 2)
        top = 2
        while top >= 0:
            beyond = twins[stack[top]]
            if beyond >= 0 and _flipped(points, corners, twins, stack[top]):
                top += 1
                stack[top] = beyond - beyond % 3
            else:
                top -= 1
