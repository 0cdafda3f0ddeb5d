"""A surface at the resolution that the search needs: merged cube by cube, whatever the size of its triangles."""

from functools import partial

import numpy as np

from fastfm.core.arrays import FloatArray, IntArray
from fastfm.core.kernel import kernel
from fastfm.core.records import record
from fastfm.core.vectors import add, cross, dot, row, scaled, subtract
from fastfm.geometry.clustering import Keys, by_cube, clustered, cube_of
from fastfm.geometry.mesh import Mesh, normalised

SPACING = 3.6  # mm between samples
_COARSE = 2.5  # mm between the vertices of a coarsened mesh
_SPLITS = 6  # along the side of a large triangle; anything coarser is no face


@record
class SurfaceSamples:
    points: FloatArray  # (n, 3)
    normals: FloatArray  # (n, 3)
    areas: FloatArray  # (n,)


def coarsen(mesh: Mesh) -> Mesh:
    """The vertices of each small cube merged. Good to look at and to sample; not a manifold."""
    return clustered(Mesh(mesh.vertices, mesh.triangles) if mesh.colours is not None else mesh, _COARSE)


def sample_surface(mesh: Mesh, spacing: float = SPACING) -> SurfaceSamples:
    """One sample for each cube of side `spacing` that the surface meets."""
    keys, sums = by_cube(partial(_merge_surface, mesh.vertices, mesh.triangles, float(spacing)), 7)
    order = np.argsort(keys)
    sums = sums.take(order[sums[order, 6] > 0.08 * spacing**2], axis=0)  # a cube's mere corner adds only cost
    return SurfaceSamples(sums[:, :3] / sums[:, 6:], normalised(sums[:, 3:6]), sums[:, 6].copy())


@kernel
def _merge_surface(
    vertices: FloatArray, triangles: IntArray, spacing: float, table: IntArray, keys: Keys, sums: FloatArray
) -> int:
    count = 0
    for t in range(len(triangles)):
        a = row(vertices, triangles[t, 0])
        b, c = subtract(row(vertices, triangles[t, 1]), a), subtract(row(vertices, triangles[t, 2]), a)
        normal = scaled(cross(b, c), 0.5)
        area = np.sqrt(dot(normal, normal))
        splits = int(min(1 + np.sqrt(2 * area) / spacing, _SPLITS))
        normal, area = scaled(normal, 1 / splits**2), area / splits**2
        for i in range(splits):
            for j in range(splits):
                u, v = (i + 1 / 3) / splits, (j + 1 / 3) / splits
                if i + j >= splits:  # the far half of the parallelogram folds back on the triangle
                    u, v = 1 - u, 1 - v
                point = add(a, add(scaled(b, u), scaled(c, v)))
                cube = cube_of(point, spacing, table, keys, sums, count)
                count = max(count, cube + 1)
                if count == len(keys):
                    return count
                for axis in range(3):
                    sums[cube, axis] += area * point[axis]
                    sums[cube, axis + 3] += normal[axis]
                sums[cube, 6] += area
    return count
