"""A triangle mesh, and the quantities that follow from its triangles alone."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from fastfm.core.arrays import KERNEL_LAYOUT, BoolArray, ByteArray, FloatArray, IntArray
from fastfm.core.errors import InputError
from fastfm.core.kernel import kernel, subroutine
from fastfm.core.records import brief_repr
from fastfm.core.vectors import Vector, add, cross, dot, row, scaled, set_row, subtract, unsigned


@dataclass(frozen=True, init=False, eq=False)
class Mesh:
    """A triangle mesh.

    Parameters
    ----------
    vertices : (n, 3) array
    triangles : (t, 3) array, optional
        Indices of vertices, from 0. Both may have any numeric type and layout. A point cloud has none.
    colours : (n, 3) int array, optional
        Red, green and blue of each vertex, from 0 to 255.

    Examples
    --------
    >>> import fastfm
    >>> fastfm.Mesh([[0, 0, 0], [1, 0, 0], [0, 1, 0]], [[0, 1, 2]])
    Mesh(vertices=<array (3, 3)>, triangles=<array (1, 3)>, colours=None)
    """

    vertices: FloatArray
    triangles: IntArray
    colours: ByteArray | None

    __repr__ = brief_repr

    def __init__(self, vertices: ArrayLike, triangles: ArrayLike = (), colours: ArrayLike | None = None) -> None:
        try:
            points, corners = np.require(vertices, np.float64, KERNEL_LAYOUT), np.asarray(triangles)
        except (TypeError, ValueError) as error:
            raise InputError(f"vertices and triangles must be arrays of numbers: {error}") from error
        corners = np.empty((0, 3), np.int32) if corners.shape == (0,) else corners
        for name, array in (("vertices", points), ("triangles", corners)):
            if array.ndim != 2 or array.shape[1] != 3:
                raise InputError(f"{name} must have shape (n, 3), not {array.shape}")
        if corners.dtype.kind not in "iuf":
            raise InputError(f"triangles must hold whole numbers, not {corners.dtype} values")
        if corners.dtype.kind == "f" and (broken := corners != np.rint(corners)).any():
            raise InputError(f"triangles must hold whole numbers without separators, not {corners[broken][0]:g}")
        # Seen as unsigned, a negative index is a large one, which spares a pass.
        sound = corners.dtype == np.int32 and corners.view(np.uint32).max(initial=0) < len(points)
        if corners.size and not (sound or 0 <= corners.min() <= corners.max() < len(points)):
            wrong = corners.min() if corners.min() < 0 else corners.max()
            raise InputError(f"a triangle names vertex {wrong:.0f}, but the indices run from 0 to {len(points) - 1}")
        object.__setattr__(self, "vertices", points)
        object.__setattr__(self, "triangles", np.require(corners, np.int32, KERNEL_LAYOUT))
        object.__setattr__(self, "colours", None if colours is None else _checked_colours(colours, len(points)))


def _checked_colours(colours: ArrayLike, count: int) -> ByteArray:
    colours = np.asarray(colours)
    if colours.shape != (count, 3) or colours.dtype.kind not in "iu" or (colours >> 8).any():
        raise InputError("colours must be three whole numbers from 0 to 255 for each vertex")
    return np.require(colours, np.uint8, KERNEL_LAYOUT)


def with_triangles(mesh: Mesh, triangles: ArrayLike, old: IntArray | None = None) -> Mesh:
    """Other triangles on the same vertices and colours, or on those of them that `old` lists."""
    if old is None:
        return Mesh(mesh.vertices, triangles, mesh.colours)
    return Mesh(mesh.vertices.take(old, axis=0), triangles, None if mesh.colours is None else mesh.colours[old])


def area_vectors(mesh: Mesh) -> FloatArray:
    """Each triangle's normal times its area, shape (t, 3)."""
    vectors = np.empty((len(mesh.triangles), 3))
    _area_vectors(mesh.vertices, mesh.triangles, vectors, np.empty((0, 3)))
    return vectors


def triangle_areas(mesh: Mesh) -> FloatArray:
    areas = np.empty(len(mesh.triangles))
    _areas(mesh.vertices, mesh.triangles, areas)
    return areas


def vertex_areas(mesh: Mesh) -> FloatArray:
    """A third of the area of the triangles around each vertex, shape (n,)."""
    thirds = np.repeat(triangle_areas(mesh) / 3, 3)
    return np.asarray(np.bincount(mesh.triangles.ravel(), thirds, len(mesh.vertices)), np.float64)


def vertex_normals(mesh: Mesh) -> FloatArray:
    """Area-weighted unit normals, shape (n, 3); zero at a vertex with no triangle."""
    sums = np.zeros_like(mesh.vertices)
    _area_vectors(mesh.vertices, mesh.triangles, np.empty((0, 3)), sums)
    return normalised(sums)


def lengths(vectors: FloatArray) -> FloatArray:
    """Length along the last axis, several times faster than `np.linalg.norm` on three-vectors."""
    return np.asarray(np.sqrt(np.einsum("...d,...d->...", vectors, vectors)))


def normalised(vectors: FloatArray) -> FloatArray:
    return vectors / np.maximum(lengths(vectors), 1e-300)[..., None]


def submesh(mesh: Mesh, kept: BoolArray) -> tuple[Mesh, IntArray]:
    """The `kept` triangles without unused vertices, and the old index of each vertex."""
    if len(kept) != len(mesh.triangles):
        raise ValueError(f"{len(kept)} marks for {len(mesh.triangles)} triangles")
    triangles, old = np.empty((np.count_nonzero(kept), 3), np.int32), np.empty(len(mesh.vertices), np.int32)
    count = _renumber(mesh.triangles, np.require(kept, bool, KERNEL_LAYOUT), np.zeros_like(old), triangles, old)
    return with_triangles(mesh, triangles, old[:count]), old[:count]


def in_order_of_use(mesh: Mesh) -> Mesh:
    """The vertices numbered as the triangles first name them, so that neighbours lie together in memory."""
    if len(mesh.vertices) > 2 * len(mesh.triangles):  # a soup is so already, and a cloud has no triangles
        return mesh
    triangles, old = np.empty_like(mesh.triangles), np.empty(len(mesh.vertices) + 1, np.int32)
    _number_by_use(mesh.triangles.reshape(-1), np.full(len(mesh.vertices), -1, np.int32), triangles.reshape(-1), old)
    return with_triangles(mesh, triangles, old[:-1])


def triangles_within(mesh: Mesh, kept: BoolArray) -> BoolArray:
    """Which triangles have all three corners among the `kept` vertices."""
    if len(kept) != len(mesh.vertices):
        raise ValueError(f"{len(kept)} marks for {len(mesh.vertices)} vertices")
    return _shared_flags(mesh, np.require(kept, bool, KERNEL_LAYOUT).view(np.uint8)).view(bool)


def triangles_meeting(mesh: Mesh, low: FloatArray, high: FloatArray) -> BoolArray:
    """Which triangles' boxes meet the box from `low` to `high`."""
    beyond = np.zeros(len(mesh.vertices), np.uint8)  # a bit for each side of it
    for axis, along in enumerate(mesh.vertices.T):
        beyond |= ((along < low[axis]).view(np.uint8) | (along > high[axis]).view(np.uint8) << 3) << axis
    return np.asarray(_shared_flags(mesh, beyond) == 0)


def _shared_flags(mesh: Mesh, flags: ByteArray) -> ByteArray:
    """The bits that all three corners of each triangle have."""
    shared = np.empty(len(mesh.triangles), np.uint8)
    _share(mesh.triangles, flags, shared)
    return shared


@kernel
def _share(triangles: IntArray, flags: ByteArray, shared: ByteArray) -> None:
    for t in range(len(triangles)):
        a, b, c = row(triangles, t)
        shared[t] = flags[unsigned(a)] & flags[unsigned(b)] & flags[unsigned(c)]


@subroutine
def _area_vector(vertices: FloatArray, triangles: IntArray, t: int) -> Vector:
    i, j, k = row(triangles, t)
    a = row(vertices, i)
    return scaled(cross(subtract(row(vertices, j), a), subtract(row(vertices, k), a)), 0.5)


@kernel
def _areas(vertices: FloatArray, triangles: IntArray, areas: FloatArray) -> None:
    for t in range(len(triangles)):
        vector = _area_vector(vertices, triangles, t)
        areas[t] = np.sqrt(dot(vector, vector))


@kernel
def _area_vectors(vertices: FloatArray, triangles: IntArray, vectors: FloatArray, sums: FloatArray) -> None:
    """Each triangle's vector, or their sum around each vertex: whichever has room."""
    for t in range(len(triangles)):
        vector = _area_vector(vertices, triangles, t)
        if len(vectors):
            set_row(vectors, t, vector)
        else:
            for corner in range(3):
                set_row(sums, triangles[t, corner], add(row(sums, triangles[t, corner]), vector))


@kernel
def _renumber(triangles: IntArray, kept: BoolArray, new: IntArray, result: IntArray, old: IntArray) -> int:
    for t in range(len(triangles)):
        if kept[t]:
            a, b, c = row(triangles, t)
            new[unsigned(a)] = new[unsigned(b)] = new[unsigned(c)] = 1
    count = 0
    for v in range(len(new)):
        old[unsigned(count)], new[v], count = v, count, count + new[v]
    written = 0
    for t in range(len(triangles)):
        if kept[t]:
            a, b, c = row(triangles, t)
            set_row(result, written, (new[unsigned(a)], new[unsigned(b)], new[unsigned(c)]))
            written += 1
    return count


@kernel
def _number_by_use(corners: IntArray, new: IntArray, result: IntArray, old: IntArray) -> None:
    count = 0
    for corner in range(len(corners)):
        vertex = unsigned(corners[corner])
        fresh = new[vertex] >> 31  # a mask, since a branch would be mispredicted
        result[corner] = new[vertex] = new[vertex] + (count + 1 & fresh)
        old[unsigned(count)], count = vertex, count - fresh
    for vertex in range(len(new)):
        if new[vertex] < 0:
            old[count], count = vertex, count + 1
