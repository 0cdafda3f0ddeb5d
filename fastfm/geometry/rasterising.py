"""Orthographic depth pictures of a mesh. A pixel shows the point x = column, y = row; larger z is nearer."""

import numpy as np

from fastfm.core.arrays import KERNEL_LAYOUT, FloatArray, IntArray, SingleArray
from fastfm.core.kernel import kernel, subroutine
from fastfm.core.vectors import Vector, add, apply, row, scaled, subtract
from fastfm.geometry.closest_point import TREE_DEPTH, TriangleTree


def rasterise(points: FloatArray, triangles: IntArray, height: int, width: int) -> tuple[SingleArray, IntArray]:
    """The nearest z at each pixel (-inf where there is none) and the triangle that has it (-1).

    `points`, shape (n, 3), are in pixels. Both sides of a triangle are drawn.
    """
    depth, owner = np.full((height, width), -np.inf, np.float32), np.full((height, width), -1, np.int32)
    _rasterise(np.require(points, np.float64, KERNEL_LAYOUT), triangles, depth, owner)
    return depth, owner


def depth_tiles(tree: TriangleTree, centres: FloatArray, axes: FloatArray, size: int, reach: float) -> SingleArray:
    """Small pictures of a mesh, shape (m, size, size), with -inf where there is none.

    A point p lies at `axes[i] @ (p - centres[i])` pixels from the middle of tile i, and is drawn if
    that depth is within `reach` of zero. `axes` has shape (m, 3, 3).
    """
    tiles = np.full((len(centres), size, size), -np.inf, np.float32)
    centres, axes = np.require(centres, np.float64, KERNEL_LAYOUT), np.require(axes, np.float64, KERNEL_LAYOUT)
    stack, owner = np.empty(TREE_DEPTH, np.int32), np.empty((size, size), np.int32)
    _tiles(tree.mesh.vertices, tree.corners, tree.boxes, tree.links, centres, axes, float(reach), stack, tiles, owner)
    return tiles


@subroutine
def _draw(a: Vector, b: Vector, c: Vector, index: int, reach: float, depth: SingleArray, owner: IntArray) -> None:
    left, right = max(np.ceil(min(a[0], b[0], c[0])), 0.0), min(np.floor(max(a[0], b[0], c[0])), depth.shape[1] - 1.0)
    top, bottom = max(np.ceil(min(a[1], b[1], c[1])), 0.0), min(np.floor(max(a[1], b[1], c[1])), depth.shape[0] - 1.0)
    if not (left <= right and top <= bottom):
        return
    b, c = subtract(b, a), subtract(c, a)
    inverse = 1 / (b[0] * c[1] - c[0] * b[1])
    for y in range(int(top), int(bottom) + 1):
        for x in range(int(left), int(right) + 1):
            u = ((x - a[0]) * c[1] - c[0] * (y - a[1])) * inverse
            v = (b[0] * (y - a[1]) - (x - a[0]) * b[1]) * inverse
            z = a[2] + u * b[2] + v * c[2]
            if (u >= -1e-9) & (v >= -1e-9) & (u + v <= 1 + 1e-9) & (z > depth[y, x]) & (abs(z) < reach):
                depth[y, x], owner[y, x] = z, index


@kernel
def _rasterise(points: FloatArray, triangles: IntArray, depth: SingleArray, owner: IntArray) -> None:
    for t in range(len(triangles)):
        a, b, c = row(points, triangles[t, 0]), row(points, triangles[t, 1]), row(points, triangles[t, 2])
        _draw(a, b, c, t, np.inf, depth, owner)


@subroutine
def _absolute(a: Vector) -> Vector:
    return abs(a[0]), abs(a[1]), abs(a[2])


@kernel
def _tiles(
    vertices: FloatArray, corners: IntArray, boxes: FloatArray, links: IntArray, centres: FloatArray, axes: FloatArray,
    reach: float, stack: IntArray, tiles: SingleArray, owner: IntArray,
) -> None:  # fmt: skip
    half = (tiles.shape[1] - 1) / 2
    for i in range(len(centres)):
        rows = row(axes[i], 0), row(axes[i], 1), row(axes[i], 2)
        spans = _absolute(rows[0]), _absolute(rows[1]), _absolute(rows[2])
        centre = row(centres, i)
        shift = subtract((half, half, 0.0), apply(rows, centre))
        stack[0], waiting = 0, 1
        while waiting:
            waiting -= 1
            node = stack[waiting]
            low, high = row(boxes, node), (boxes[node, 3], boxes[node, 4], boxes[node, 5])
            middle = _absolute(apply(rows, subtract(scaled(add(low, high), 0.5), centre)))
            gap = subtract(middle, apply(spans, scaled(subtract(high, low), 0.5)))
            if gap[0] > half or gap[1] > half or gap[2] > reach:
                continue
            first, count = links[node, 0], links[node, 1]
            if count == 0:
                stack[waiting], stack[waiting + 1] = first + 1, first
                waiting += 2
            for t in range(first, first + count):
                a = add(apply(rows, row(vertices, corners[t, 0])), shift)
                b = add(apply(rows, row(vertices, corners[t, 1])), shift)
                c = add(apply(rows, row(vertices, corners[t, 2])), shift)
                _draw(a, b, c, t, reach, tiles[i], owner)
