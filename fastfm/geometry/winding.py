"""Which way triangles are wound: alike within a part, and outward."""

import numpy as np

from fastfm.core.arrays import BoolArray, FloatArray, IntArray
from fastfm.core.kernel import kernel
from fastfm.core.vectors import add, cross, dot, row, scaled, subtract
from fastfm.geometry.mesh import Mesh, triangle_areas, with_triangles
from fastfm.geometry.topology import connected_parts, part_sizes

_DECISIVE_CONVEXITY = 0.1
_SMALL_PART = 1000  # triangles
_STEP = 5  # of a part that is not small, one triangle in so many shows how it bulges


def turned(mesh: Mesh, which: BoolArray | bool = True) -> Mesh:
    """The mesh with the triangles marked in `which`, shape (t,), or all of them, wound the other way."""
    return with_triangles(mesh, np.where(np.reshape(which, (-1, 1)), mesh.triangles[:, ::-1], mesh.triangles))


def against_their_part(mesh: Mesh, twins: IntArray, miswound: BoolArray) -> BoolArray:
    """Which triangles are wound against the larger area of their part, shape (t,)."""
    sides = np.full(len(twins), -1, np.int32)
    _two_sides(twins, miswound, np.empty(len(twins), np.int32), np.empty(twins.size, np.int32), sides)
    parts = connected_parts(twins)
    second_side_wins = np.bincount(parts, triangle_areas(mesh) * (2 * sides - 1)) > 0
    return np.asarray(sides != second_side_wins[parts])


def convexities(mesh: Mesh, parts: IntArray, step: int = 1) -> FloatArray:
    """How each part bulges, shape (p,): 1 for a sphere wound outward, 0 for a plane, negative if wound inward.

    It is the signed volume about the part's own centre, over the most that its area and spread allow.
    One triangle in `step` counts.
    """
    sums = np.zeros((int(parts.max()) + 1, 9))
    first, triangles, parts = np.zeros(len(sums), np.int32), mesh.triangles[::step].copy(), parts[::step].copy()
    first[parts] = triangles[:, 0]
    _moments(mesh.vertices, triangles, parts, mesh.vertices.take(first, axis=0), sums)
    means = sums / np.maximum(sums[:, :1], 1e-300)
    centre, normal = means[:, 3:6], means[:, 6:9]
    spread = np.sqrt(np.maximum(means[:, 2] - (centre * centre).sum(1), 1e-300))
    return np.asarray((means[:, 1] - (centre * normal).sum(1)) / spread)


def inward_parts(mesh: Mesh, parts: IntArray) -> BoolArray:
    """Which parts are wound inward, shape (p,); `turned(mesh, inward[parts])` mends them.

    A flat part says nothing, and a small one may well be hollow, as the inside of a nostril is:
    both are taken to be wound as most of the mesh is.
    """
    sizes = part_sizes(parts)
    convexity = convexities(mesh, parts, _STEP if sizes.max() > 10 * _SMALL_PART else 1)
    speaks = (np.abs(convexity) > _DECISIVE_CONVEXITY) & (sizes >= min(_SMALL_PART, sizes.max() / 10))
    return np.where(speaks, convexity < 0, convexity @ sizes < 0)


@kernel
def _two_sides(twins: IntArray, miswound: BoolArray, stack: IntArray, put_off: IntArray, sides: IntArray) -> None:
    # Miswound edges are crossed last. On a one-sided surface the seam that must remain then lies along them,
    # not wherever two fronts happen to meet.
    for seed in range(len(twins)):
        if sides[seed] >= 0:
            continue
        put_off[0], taken, waiting = 2 * seed, 0, 1
        while taken < waiting:
            start, side = put_off[taken] >> 1, put_off[taken] & 1
            taken += 1
            if sides[start] >= 0:
                continue
            sides[start], stack[0], depth = side, start, 1
            while depth:
                depth -= 1
                t = stack[depth]
                for k in range(3):
                    other = twins[t, k] // 3
                    if other < 0 or sides[other] >= 0:
                        continue
                    if miswound[t, k]:
                        put_off[waiting] = 2 * other + 1 - side
                        waiting += 1
                    else:
                        sides[other], stack[depth] = side, other
                        depth += 1


@kernel
def _moments(vertices: FloatArray, triangles: IntArray, parts: IntArray, origins: FloatArray, sums: FloatArray) -> None:
    first = 0
    while first < len(triangles):  # a run of triangles of one part is summed in registers
        part, origin, t = parts[first], row(origins, parts[first]), first
        scalars, centres, normals = (0.0, 0.0, 0.0), (0.0, 0.0, 0.0), (0.0, 0.0, 0.0)
        while t < len(triangles) and parts[t] == part:
            a = row(vertices, triangles[t, 0])
            b, c = subtract(row(vertices, triangles[t, 1]), a), subtract(row(vertices, triangles[t, 2]), a)
            normal, centre = cross(b, c), add(subtract(a, origin), scaled(add(b, c), 1 / 3))
            area = np.sqrt(dot(normal, normal))
            scalars = add(scalars, (area, dot(normal, centre), area * dot(centre, centre)))
            centres, normals, t = add(centres, scaled(centre, area)), add(normals, normal), t + 1
        for axis in range(3):
            sums[part, axis] += scalars[axis]
            sums[part, 3 + axis] += centres[axis]
            sums[part, 6 + axis] += normals[axis]
        first = t
