"""Thinning a mesh by merging the vertices of each cube of a grid (Rossignac and Borrel, 1993)."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from fastfm.core.arrays import FloatArray, IntArray
from fastfm.core.kernel import kernel, subroutine
from fastfm.core.vectors import Vector, add, row, scaled, set_row, subtract, unsigned
from fastfm.geometry.mesh import Mesh

Keys = NDArray[np.int64]

_BITS = 20  # of a cube's number along each axis
_FAR = 2.0 ** (_BITS - 1) - 2  # cubes from the origin


def clustered(mesh: Mesh, side: float, origin: FloatArray | None = None, expected: int = 0) -> Mesh:
    """Each cube's vertices merged at their mean. The result need not be a manifold.

    Those that are not finite, or stray very far from the grid's `origin`, become one that is NaN.
    The `expected` number of cubes may spare a second try.
    """
    cubes, triangles = np.empty(len(mesh.vertices), np.int32), np.empty_like(mesh.triangles)
    origin = np.zeros((1, 3)) if origin is None else origin.reshape(1, 3)
    _, sums = by_cube(partial(_merge_vertices, mesh.vertices, origin, float(side), cubes), 4, min(expected, len(cubes)))
    if not (kept := _merge_triangles(mesh.triangles, cubes, triangles)):
        return mesh
    colours = None
    if mesh.colours is not None:
        colours = np.rint([np.bincount(cubes, channel) / sums[:, 3] for channel in mesh.colours.T]).astype(np.uint8).T
    return Mesh(sums[:, :3] / sums[:, 3:], triangles[:kept], colours)


def by_cube(
    merge: Callable[[IntArray, Keys, FloatArray], int], fields: int, expected: int = 0
) -> tuple[Keys, FloatArray]:
    """Run a kernel that sums by cube in a hash table, with a larger table until all cubes fit."""
    slots = max(2 << expected.bit_length(), 1 << 17)
    while True:
        keys, sums = np.empty(slots // 2, np.int64), np.empty((slots // 2, fields))
        count = merge(np.full(slots, -1, np.int32), keys, sums)
        if count < len(keys):
            return keys[:count], sums[:count]
        slots *= 4


@subroutine
def cube_of(point: Vector, side: float, table: IntArray, keys: Keys, sums: FloatArray, count: int) -> int:
    """The row of the cube that holds `point`: `count`, and cleared, if it is new."""
    mask = (1 << _BITS) - 1
    x, y, z = scaled(point, 1 / side)
    key = (int(np.floor(x)) & mask) << 2 * _BITS | (int(np.floor(y)) & mask) << _BITS | (int(np.floor(z)) & mask)
    slot = ((key ^ key >> 29) * 0x1E3779B97F4A7C15 >> 36) & (len(table) - 1)
    while table[slot] >= 0 and keys[table[slot]] != key:
        slot = (slot + 1) & (len(table) - 1)
    if table[slot] < 0:
        table[slot], keys[count] = count, key
        for field in range(sums.shape[1]):
            sums[count, field] = 0
    return int(table[slot])


@kernel
def _merge_vertices(
    vertices: FloatArray, origin: FloatArray, side: float, cubes: IntArray, table: IntArray, keys: Keys,
    sums: FloatArray,
) -> int:  # fmt: skip
    count = 0
    for v in range(len(vertices)):
        point = row(vertices, v)
        offset = subtract(point, row(origin, 0))
        if not abs(offset[0]) + abs(offset[1]) + abs(offset[2]) < _FAR * side:
            point, offset = (np.nan, np.nan, np.nan), scaled((_FAR, _FAR, _FAR), side)
        cube = cube_of(offset, side, table, keys, sums, count)
        cubes[v], count = cube, max(count, cube + 1)
        if count == len(keys):
            break
        set_row(sums, cube, add(row(sums, cube), point))
        sums[cube, 3] += 1
    return count


@kernel
def _merge_triangles(triangles: IntArray, cubes: IntArray, merged: IntArray) -> int:
    kept = 0
    for t in range(len(triangles)):
        i, j, k = row(triangles, t)
        a, b, c = cubes[unsigned(i)], cubes[unsigned(j)], cubes[unsigned(k)]
        set_row(merged, kept, (a, b, c))
        kept += (a != b) & (b != c) & (c != a)
    return kept
