"""Where short rays meet a surface, found by walking from a triangle nearby.

A fit asks the same question many times over of points that hardly move. Seen along one ray the
surface is a planar triangulation, so the answer is a few steps from the last one, with no search.
"""

import numpy as np

from fastfm.core.arrays import KERNEL_LAYOUT, FloatArray, IntArray
from fastfm.core.kernel import kernel, subroutine
from fastfm.core.records import record
from fastfm.core.vectors import Matrix, Vector, add, cross, dot, row, set_row, subtract, unsigned
from fastfm.geometry.closest_point import TriangleTree, build_tree, closest_points
from fastfm.geometry.denoising import denoised
from fastfm.geometry.mesh import Mesh
from fastfm.geometry.topology import twins_of

_STEPS = 48
_ARRIVED = -9  # in place of a half-edge
_WALKS = 500  # at a time, whose part of the surface stays in the processor's cache
_BARRED = np.where(np.eye(4, 3), np.inf, 0.0)  # by the edge of entry, of which there may be none
_NEAR, _ENOUGH = 6.0, 1.0  # mm
_QUERIES = 8000  # of the tree in one registration, about


@record
class Hits:
    triangle: IntArray  # (m,), the one that was met, or else the one where the walk began
    distances: FloatArray  # (m,), signed, in lengths of the direction; NaN where the walk left the surface
    facing: FloatArray  # (m,), cosine between the direction and the triangle's normal; 0 where none was met


@record
class Surface:
    """A scan, with the tree that finds where to start; or a registered mesh, which shares the template's numbering."""

    mesh: Mesh
    twins: IntArray  # (t, 3)
    index: TriangleTree | IntArray  # the latter holds a triangle at each vertex

    def near(self, points: FloatArray, vertices: IntArray) -> IntArray:
        """A triangle near each of `points`, where the template's `vertices` are thought to lie; -1 for none."""
        if isinstance(self.index, TriangleTree):
            return closest_points(points, self.index, reach=_NEAR, enough=_ENOUGH).triangle
        return self.index[vertices]

    def cast(self, points: FloatArray, directions: FloatArray, start: IntArray) -> Hits:
        """Follow the line through each of `points`, shape (m, 3), to a triangle that faces along its direction.

        Each walk begins at its `start` triangle, or is skipped for -1, and does not cross holes.
        """
        points, directions = (np.require(array, np.float64, KERNEL_LAYOUT) for array in (points, directions))
        hits = Hits(start.astype(np.int32), np.full(len(points), np.nan), np.zeros(len(points)))
        lists = np.empty((2, _WALKS + 1, 3), np.int32)
        for some in (slice(first, first + _WALKS) for first in range(0, len(points), _WALKS)):
            _cast(
                points[some], directions[some], self.mesh.vertices, self.mesh.triangles, self.twins, lists,
                hits.triangle[some], hits.distances[some], hits.facing[some],
            )  # fmt: skip
        return hits


def scan_surface(mesh: Mesh) -> Surface:
    twins = twins_of(mesh)
    mesh = denoised(mesh, twins)
    return Surface(mesh, twins, build_tree(mesh, _QUERIES))


@subroutine
def _sides(a: Vector, b: Vector, c: Vector, direction: Vector) -> Vector:
    """How far inside each edge of a triangle the line through the origin passes; they sum to its area as seen."""
    across = cross(direction, a)
    return dot(across, b), dot(cross(b, c), direction), -dot(across, c)


@subroutine
def _corners(vertices: FloatArray, triangles: IntArray, t: int, origin: Vector) -> Matrix:
    i, j, k = triangles[unsigned(t), 0], triangles[unsigned(t), 1], triangles[unsigned(t), 2]
    return subtract(row(vertices, i), origin), subtract(row(vertices, j), origin), subtract(row(vertices, k), origin)


@kernel
def _cast(
    points: FloatArray, directions: FloatArray, vertices: FloatArray, triangles: IntArray, twins: IntArray,
    lists: IntArray, triangle: IntArray, distances: FloatArray, facing: FloatArray,
) -> None:  # fmt: skip
    # All walks take one step in turn, without a branch, and are sorted afterwards: the processor can then overlap them.
    walks, arrivals = lists[0], lists[1]  # each holds the query, its triangle and an edge: of entry, then the next
    walking, arrived = 0, 0
    for q in range(len(points)):
        set_row(walks, walking, (q, triangle[q] + 0, -1))
        walking += triangle[q] >= 0
    for _ in range(_STEPS):
        for walk in range(walking):
            q, t, entry = row(walks, walk)
            a, b, c = _corners(vertices, triangles, t, row(points, q))
            first, second, third = _sides(a, b, c, row(directions, q))
            area = first + second + third
            inside = (min(first, min(second, third)) >= -1e-9 * area) & (area > 0)
            # Leave by the edge that the ray is furthest outside, but never turn back: that gets past slivers.
            first, second, third = add((first, second, third), row(_BARRED, entry & 3))
            last = third < min(first, second)
            twin = twins[unsigned(t), unsigned(2 * last + ((second < first) > last))]
            walks[walk, 2] = twin + inside * (_ARRIVED - twin)
        going_on = 0
        for walk in range(walking):
            q, t, twin = row(walks, walk)
            beyond = unsigned(twin) // 3
            set_row(arrivals, arrived, (q, t, twin))
            set_row(walks, going_on, (q + 0, beyond, twin - 3 * beyond))
            arrived, going_on = arrived + (twin == _ARRIVED), going_on + (twin >= 0)
        walking = going_on
    for arrival in range(arrived):
        q, t = arrivals[arrival, 0], arrivals[arrival, 1]
        direction, (a, b, c) = row(directions, q), _corners(vertices, triangles, t, row(points, q))
        normal = cross(subtract(b, a), subtract(c, a))
        area = dot(normal, direction)
        triangle[q], distances[q] = t, dot(a, normal) / area
        facing[q] = area / np.sqrt(dot(normal, normal) * dot(direction, direction))
