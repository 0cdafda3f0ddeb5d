"""An even sample of a surface, whatever the size of its triangles."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fastfm.core.arrays import FloatArray, IntArray
from fastfm.core.kernel import kernel, subroutine
from fastfm.core.vectors import Vector, add, cross, dot, row, scaled, subtract
from fastfm.geometry.mesh import Mesh, normalised

SPACING = 3.6  # mm
_SPLITS = 6  # along the side of a large triangle; anything coarser is no face


@dataclass(frozen=True, eq=False)
class SurfaceSamples:
    points: FloatArray  # (n, 3)
    normals: FloatArray  # (n, 3)
    areas: FloatArray  # (n,)


def sample_surface(mesh: Mesh) -> SurfaceSamples:
    """One sample for each cube of side `SPACING` that the surface meets."""
    slots = 1 << 15
    while True:
        table, keys, sums = np.full(slots, -1, np.int32), np.empty(slots // 2, np.int64), np.zeros((slots // 2, 7))
        count = _accumulate(mesh.vertices, mesh.triangles, table, keys, sums)
        if count >= 0:
            break
        slots *= 4
    sums = sums[np.argsort(keys[:count])]
    sums = sums[sums[:, 6] > 0.08 * SPACING**2]  # a cube's mere corner adds cost and no information
    return SurfaceSamples(sums[:, :3] / sums[:, 6:], normalised(sums[:, 3:6]), sums[:, 6].copy())


@subroutine
def _cube(point: Vector) -> int:
    mask = (1 << 20) - 1
    x, y, z = scaled(point, 1 / SPACING)
    return (int(np.floor(x)) & mask) << 40 | (int(np.floor(y)) & mask) << 20 | (int(np.floor(z)) & mask)


@kernel
def _accumulate(
    vertices: FloatArray, triangles: IntArray, table: IntArray, keys: NDArray[np.int64], sums: FloatArray
) -> int:
    """Sum position, normal and area by cube, in a hash table. Returns the number of cubes, or -1 if it is full."""
    count = 0
    for t in range(len(triangles)):
        a = row(vertices, triangles[t, 0])
        b, c = subtract(row(vertices, triangles[t, 1]), a), subtract(row(vertices, triangles[t, 2]), a)
        splits = int(min(1 + np.sqrt(max(dot(b, b), dot(c, c))) / SPACING, _SPLITS))
        normal = scaled(cross(b, c), 0.5 / splits**2)
        area = np.sqrt(dot(normal, normal))
        for i in range(splits):
            for j in range(splits):
                u, v = (i + 1 / 3) / splits, (j + 1 / 3) / splits
                if i + j >= splits:  # the far half of the parallelogram folds back on the triangle
                    u, v = 1 - u, 1 - v
                point = add(a, add(scaled(b, u), scaled(c, v)))
                key = _cube(point)
                slot = (key * 0x1E3779B97F4A7C15 >> 36) & (len(table) - 1)
                while table[slot] >= 0 and keys[table[slot]] != key:
                    slot = (slot + 1) & (len(table) - 1)
                if table[slot] < 0:
                    if count == len(keys):
                        return -1
                    table[slot], keys[count] = count, key
                    count += 1
                cube = table[slot]
                for axis in range(3):
                    sums[cube, axis] += area * point[axis]
                    sums[cube, axis + 3] += normal[axis]
                sums[cube, 6] += area
    return count
