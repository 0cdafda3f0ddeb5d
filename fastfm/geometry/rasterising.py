"""Orthographic depth pictures of a mesh. A pixel shows the point x = column, y = row; larger z is nearer.

A scan's triangles are about as large as pixels, so a loop over each one's pixels would spend its time on
mispredicted branches. Triangles pass in batches through steps that have none.
"""

import numpy as np
from numpy.typing import NDArray

from fastfm.core.arrays import KERNEL_LAYOUT, FloatArray, IntArray, SingleArray
from fastfm.core.kernel import kernel, subroutine
from fastfm.core.vectors import Vector, add, apply, row, scaled, subtract, unsigned
from fastfm.geometry.closest_point import TREE_DEPTH, TriangleTree

_Tests = NDArray[np.int64]  # the number of a pixel in its box, times 256, and that of its triangle in the batch

_BATCH = 136  # triangles; no power of two, whose multiples would share a line of the cache
_USUAL = 8  # pixels in a triangle's box, at most
_TESTS = 2048  # of pixels, that wait to be made
_EDGE = 1e-9  # by which triangles overlap, so that no crack opens between them
# Where a batch keeps each quantity, after the nine coordinates of the corners. A plane has three numbers.
_LEFT, _TOP, _WIDTH, _PIXELS, _PER_WIDTH = range(9 * _BATCH, 14 * _BATCH, _BATCH)
_U, _V, _Z, _FIELDS = range(14 * _BATCH, 24 * _BATCH, 3 * _BATCH)


def rasterise(
    points: FloatArray,
    triangles: IntArray,
    height: int,
    width: int,
    *,
    ground: SingleArray | None = None,
    reach: float = np.inf,
    one_sided: bool = False,
) -> tuple[SingleArray, IntArray]:
    """The nearest z at each pixel (-inf where there is none) and the triangle that has it (-1).

    `points`, shape (n, 3), are in pixels. A z counts from the `ground`, shape (height, width), and is drawn if it
    is within `reach` of that. If `one_sided`, only triangles that run anticlockwise with y up are drawn.
    """
    depth, owner = np.full((height, width), -np.inf, np.float32), np.full((height, width), -1, np.int32)
    points, triangles = np.require(points, np.float64, KERNEL_LAYOUT), np.require(triangles, np.int32, KERNEL_LAYOUT)
    chosen, ground = np.empty(len(triangles), np.int32), np.zeros_like(depth) if ground is None else ground
    count = _across_pixels(points.reshape(-1), triangles, height, width, np.empty(len(points), np.int64), chosen)
    _draw(points, triangles, chosen[:count], np.eye(3, 4), ground, float(reach), one_sided, *_scratch(), depth, owner)
    return depth, owner


def depth_tiles(tree: TriangleTree, centres: FloatArray, axes: FloatArray, size: int, reach: float) -> SingleArray:
    """Small pictures of a mesh, shape (m, size, size), with -inf where there is none.

    A point p lies at `axes[i] @ (p - centres[i])` pixels from the middle of tile i, and is drawn if
    that depth is within `reach` of zero. `axes` has shape (m, 3, 3).
    """
    tiles, half, reach = np.full((len(centres), size, size), -np.inf, np.float32), (size - 1) / 2, float(reach)
    moves = np.concatenate([axes, np.array([[half], [half], [0]]) - axes @ centres[..., None]], axis=2)
    stack, near, scratch = np.empty(TREE_DEPTH, np.int32), np.empty_like(tree.order), _scratch()
    ground, owner = np.zeros((size, size), np.float32), np.empty((size, size), np.int32)
    for move, tile in zip(np.require(moves, np.float64, KERNEL_LAYOUT), tiles, strict=True):
        count = _in_view(tree.boxes, tree.links, move, half, reach, stack, near)
        _draw(tree.mesh.vertices, tree.corners, near[:count], move, ground, reach, False, *scratch, tile, owner)
    return tiles


def _scratch() -> tuple[FloatArray, _Tests]:
    return np.zeros(_FIELDS), np.empty(_TESTS + _USUAL, np.int64)


@subroutine
def _half_steps(place: float, pixels: int) -> int:
    """Even on a pixel, and odd between two or beyond the last."""
    place = min(place, pixels - 0.5) if place > -0.5 else -0.5
    return int(np.floor(place) + np.ceil(place)) + 2


@kernel
def _across_pixels(
    points: FloatArray, triangles: IntArray, height: int, width: int, places: _Tests, chosen: IntArray
) -> int:
    """List the triangles that reach both a column and a row. The `points` are flat, which lets the loop vectorise."""
    for v in range(len(places)):
        places[v] = _half_steps(points[3 * v], width) << 32 | _half_steps(points[3 * v + 1], height)
    count = 0
    for t in range(len(triangles)):
        i, j, k = row(triangles, t)
        a, b, c = places[unsigned(i)], places[unsigned(j)], places[unsigned(k)]
        reaching = a ^ b | a ^ c | ~a & (1 << 32 | 1)
        chosen[unsigned(count)] = t
        count += (reaching >> 32 != 0) & (reaching << 32 != 0)
    return count


@kernel
def _draw(
    points: FloatArray, triangles: IntArray, chosen: IntArray, move: FloatArray, ground: SingleArray, reach: float,
    one_sided: bool, batch: FloatArray, tests: _Tests, depth: SingleArray, owner: IntArray,
) -> None:  # fmt: skip
    for first in range(0, len(chosen), _BATCH):
        count = min(_BATCH, len(chosen) - first)
        for t in range(count):
            for corner in range(3):
                x, y, z = row(points, triangles[unsigned(chosen[unsigned(first + t)]), corner])
                batch[3 * corner * _BATCH + t], batch[(3 * corner + 1) * _BATCH + t] = x, y
                batch[(3 * corner + 2) * _BATCH + t] = z
        _set_up(batch, move, depth.shape[1] - 1.0, depth.shape[0] - 1.0, one_sided)
        waiting = 0
        for t in range(count):
            pixels, listed = int(batch[_PIXELS + t]), 0
            while True:
                for k in range(_USUAL):  # those beyond its last pixel are overwritten
                    tests[unsigned(waiting) + k] = (listed + k) << 8 | t
                waiting, listed = waiting + min(pixels - listed, _USUAL), listed + _USUAL
                if waiting >= _TESTS or (listed >= pixels and t == count - 1):
                    _test(batch, tests[:waiting], chosen[first:], ground, reach, depth, owner)
                    waiting = 0
                if listed >= pixels:
                    break


@subroutine
def _corner(batch: FloatArray, corner: int, t: int) -> Vector:
    return batch[3 * corner * _BATCH + t], batch[(3 * corner + 1) * _BATCH + t], batch[(3 * corner + 2) * _BATCH + t]


@subroutine
def _set_plane(batch: FloatArray, at: int, plane: Vector) -> None:
    batch[at], batch[at + _BATCH], batch[at + 2 * _BATCH] = plane


@subroutine
def _on_plane(batch: FloatArray, at: int, x: float, y: float) -> float:
    return float(batch[at] + x * batch[at + _BATCH] + y * batch[at + 2 * _BATCH])


@subroutine
def _set_up(batch: FloatArray, move: FloatArray, last_column: float, last_row: float, one_sided: bool) -> None:
    """Each triangle's box of pixels, and its two weights and its z as planes over that box."""
    rows, shift = (row(move, 0), row(move, 1), row(move, 2)), (move[0, 3], move[1, 3], move[2, 3])
    least_area = 0.0 if one_sided else -np.inf
    for t in range(_BATCH):
        a = add(apply(rows, _corner(batch, 0, t)), shift)
        b = add(apply(rows, _corner(batch, 1, t)), shift)
        c = add(apply(rows, _corner(batch, 2, t)), shift)
        left, top = max(np.ceil(min(a[0], min(b[0], c[0]))), 0.0), max(np.ceil(min(a[1], min(b[1], c[1]))), 0.0)
        width = min(np.floor(max(a[0], max(b[0], c[0]))), last_column) - left + 1
        height = min(np.floor(max(a[1], max(b[1], c[1]))), last_row) - top + 1
        b, c, x, y = subtract(b, a), subtract(c, a), left - a[0], top - a[1]
        area = b[0] * c[1] - c[0] * b[1]
        u = scaled((x * c[1] - c[0] * y, c[1], -c[0]), 1 / area)
        v = scaled((b[0] * y - x * b[1], -b[1], b[0]), 1 / area)
        batch[_LEFT + t], batch[_TOP + t], batch[_WIDTH + t], batch[_PER_WIDTH + t] = left, top, width, 1 / width
        batch[_PIXELS + t] = width * height if (width > 0) & (height > 0) & (area > least_area) else 0.0
        _set_plane(batch, _U + t, u)
        _set_plane(batch, _V + t, v)
        _set_plane(batch, _Z + t, add((a[2], 0.0, 0.0), add(scaled(u, b[2]), scaled(v, c[2]))))


@subroutine
def _test(
    batch: FloatArray, tests: _Tests, chosen: IntArray, ground: SingleArray, reach: float, depth: SingleArray,
    owner: IntArray,
) -> None:  # fmt: skip
    """The pixels that lie inside their triangles are kept, and then drawn."""
    for k, test in enumerate(tests):
        t, x, y = _place(batch, test)
        u, v = _on_plane(batch, _U + t, x, y), _on_plane(batch, _V + t, x, y)
        tests[unsigned(k)] = test | ((u >= -_EDGE) & (v >= -_EDGE) & (u + v <= 1 + _EDGE)) - 1
    inside = 0
    for test in tests:
        tests[unsigned(inside)] = test
        inside += test >= 0
    for test in tests[:inside]:
        t, x, y = _place(batch, test)
        at = unsigned(int(batch[_TOP + t] + y)), unsigned(int(batch[_LEFT + t] + x))
        z = _on_plane(batch, _Z + t, x, y) - ground[at]
        if (z > depth[at]) & (abs(z) < reach):
            depth[at], owner[at] = z, chosen[t]


@subroutine
def _place(batch: FloatArray, test: int) -> tuple[int, float, float]:
    t, pixel = test & 255, float(test >> 8)
    y = np.floor((pixel + 0.5) * batch[_PER_WIDTH + t])
    return t, pixel - y * batch[_WIDTH + t], y


@subroutine
def _absolute(a: Vector) -> Vector:
    return abs(a[0]), abs(a[1]), abs(a[2])


@kernel
def _in_view(
    boxes: FloatArray, links: IntArray, move: FloatArray, half: float, reach: float, stack: IntArray, near: IntArray
) -> int:
    """List in `near` the triangles of the leaves that a tile may show, and count them."""
    rows, shift = (row(move, 0), row(move, 1), row(move, 2)), (move[0, 3] - half, move[1, 3] - half, move[2, 3])
    spans = _absolute(rows[0]), _absolute(rows[1]), _absolute(rows[2])
    stack[0], waiting, found = 0, 1, 0
    while waiting:
        waiting -= 1
        node = stack[waiting]
        low, high = row(boxes, node), (boxes[node, 3], boxes[node, 4], boxes[node, 5])
        middle = _absolute(add(apply(rows, scaled(add(low, high), 0.5)), shift))
        gap = subtract(middle, apply(spans, scaled(subtract(high, low), 0.5)))
        if gap[0] > half or gap[1] > half or gap[2] > reach:
            continue
        first, count = links[node, 0], links[node, 1]
        if count == 0:
            stack[waiting], stack[waiting + 1] = first + 1, first
            waiting += 2
        for t in range(count):
            near[unsigned(found) + t] = first + t
        found += count
    return found
