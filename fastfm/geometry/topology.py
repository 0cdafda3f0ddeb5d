"""How triangles hang together: twin edges, connected parts and fans.

Half-edge 3t + k runs from corner k of triangle t to its next corner. Everything here takes time
linear in the size of the mesh, whatever the valence of its vertices.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastfm.core.arrays import KERNEL_LAYOUT, BoolArray, IntArray
from fastfm.core.kernel import kernel, subroutine
from fastfm.core.vectors import row, set_row, unsigned
from fastfm.geometry.mesh import Mesh, with_triangles

BOUNDARY = -1  # no other triangle has this edge
CROWDED = -2  # more than two triangles have it

_FANS = 256

Unsigned = NDArray[np.uint32]  # spares a kernel the test for a negative index


def twin_edges(triangles: IntArray) -> IntArray:
    """For each half-edge the other one on its edge, however that is wound, or BOUNDARY or CROWDED; shape (t, 3).

    `twins // 3` is the neighbouring triangle, and -1 where there is none.
    """
    triangles = np.require(triangles, np.int32, KERNEL_LAYOUT)
    vertices = int(triangles.max(initial=0)) + 1
    twins = np.full(triangles.shape, BOUNDARY, np.int32)
    ends, last = np.zeros(vertices, np.uint32), np.zeros(vertices, np.uint32)
    _twin_edges(triangles.view(np.uint32), ends, np.empty((triangles.size, 2), np.uint32), last, twins.reshape(-1))
    return twins


def twins_within(twins: IntArray, kept: BoolArray) -> IntArray:
    """Those of the `kept` triangles of a manifold mesh, several times as fast as `twin_edges` finds them."""
    if len(kept) != len(twins):
        raise ValueError(f"{len(kept)} marks for {len(twins)} triangles")
    result = np.empty((np.count_nonzero(kept), 3), np.int32)
    _twins_within(twins, np.require(kept, bool, KERNEL_LAYOUT), np.empty(twins.size + 1, np.int32), result)
    return result


class TwinnedMesh(Mesh):
    """A mesh whose `twins` may be known already."""

    def __init__(
        self, vertices: ArrayLike, triangles: ArrayLike, colours: ArrayLike | None, twins: IntArray | None = None
    ) -> None:
        super().__init__(vertices, triangles, colours)
        self.twins = twins


def twins_of(mesh: Mesh) -> IntArray:
    return mesh.twins if isinstance(mesh, TwinnedMesh) and mesh.twins is not None else twin_edges(mesh.triangles)


def edge_ends(triangles: IntArray, half_edges: IntArray) -> tuple[IntArray, IntArray]:
    """The vertex where each of `half_edges` starts, and the one where it ends."""
    return triangles.take(half_edges), triangles.take(next_edges(half_edges))


def next_edges(half_edges: IntArray) -> IntArray:
    """The half-edge that follows each one in its triangle."""
    return np.where(half_edges % 3 == 2, half_edges - 2, half_edges + 1)


def connected_parts(twins: IntArray) -> IntArray:
    """Each triangle's part, shape (t,), numbered from 0 as they first appear. Parts are joined by edges alone."""
    parts = np.empty(len(twins), np.int32)
    _connected_parts(twins, parts.view(np.uint32))
    return parts


def part_sizes(parts: IntArray) -> IntArray:
    """As `np.bincount`, which is slow on the long runs of one number that parts come in."""
    starts = np.append(0, np.flatnonzero(parts[1:] != parts[:-1]) + 1)[: len(parts)]
    return np.bincount(parts[starts], np.diff(starts, append=len(parts))).astype(np.int32)


def miswound_edges(triangles: IntArray, twins: IntArray) -> BoolArray:
    """Which half-edges run the same way as their twins, shape (t, 3)."""
    miswound = np.empty(twins.shape, bool)
    _compare_twins(np.require(triangles, np.int32, KERNEL_LAYOUT).reshape(-1), twins.reshape(-1), miswound.reshape(-1))
    return miswound


def split_bow_ties(mesh: Mesh, twins: IntArray) -> tuple[Mesh, IntArray]:
    """Give each fan of triangles a vertex of its own; also returns the old index of each vertex.

    The mesh must be wound consistently. The copies come last, and `twins` holds for the result too.
    """
    count = len(mesh.vertices)
    corners, copied = np.full(mesh.triangles.size, -1, np.int32), np.empty(mesh.triangles.size, np.int32)
    copies = _split_fans(mesh.triangles.reshape(-1), twins.reshape(-1), np.full(count, -1, np.int32), corners, copied)
    old = np.concatenate([np.arange(count, dtype=np.int32), copied[:copies]])
    return with_triangles(mesh, corners.reshape(-1, 3), old) if copies else mesh, old


@kernel
def _twins_within(twins: IntArray, kept: BoolArray, new: IntArray, result: IntArray) -> None:
    """`new` takes each half-edge's number, one place on, so that BOUNDARY has a place too."""
    new[0], count = BOUNDARY, 0
    for t in range(len(twins)):
        for k in range(3):
            new[3 * t + k + 1] = count + k if kept[t] else BOUNDARY
        count += 3 * kept[t]
    count = 0
    for t in range(len(twins)):
        if kept[t]:
            a, b, c = row(twins, t)
            set_row(result, count, (new[max(a + 1, 0)], new[max(b + 1, 0)], new[max(c + 1, 0)]))
            count += 1


@kernel
def _twin_edges(triangles: Unsigned, ends: Unsigned, edges: Unsigned, last: Unsigned, twins: IntArray) -> None:
    # A counting sort gathers the half-edges by their lower vertex; there, `last` finds those with the same higher one.
    for t in range(len(triangles)):
        for k in range(3):
            ends[min(triangles[t, k], triangles[t, (k + 1) % 3])] += 1
    total = 0
    for v in range(len(ends)):
        total, ends[v] = total + ends[v], total
    for t in range(len(triangles)):
        for k in range(3):
            a, b = triangles[t, k], triangles[t, (k + 1) % 3]
            place = ends[min(a, b)]
            edges[place, 0], edges[place, 1] = max(a, b), 3 * t + k
            ends[min(a, b)] = place + 1
    start = 0
    for v in range(len(ends)):
        for slot in range(start, ends[v]):
            high, this = edges[slot, 0], edges[slot, 1]
            met = last[high] > start
            other = edges[np.uint32(last[high] - 1 if met else slot), 1]
            last[high] = slot + 1
            # Whether an edge was met is a coin toss, so the usual two cases share one path.
            if twins[other] == BOUNDARY:
                twins[this], twins[other] = other | (met - 1), this | (met - 1)
            else:
                if twins[other] >= 0:
                    twins[twins[other]] = CROWDED
                twins[this], twins[other] = CROWDED, CROWDED
        start = ends[v] + 0


@kernel
def _connected_parts(twins: IntArray, parts: Unsigned) -> None:
    # Union-find, in which a triangle always points to an earlier one.
    for t in range(len(twins)):
        parts[t] = root = np.uint32(t)
        for k in range(3):
            other = parts[min(np.uint32(twins[t, k]) // np.uint32(3), np.uint32(t))]
            while parts[other] != other:
                parts[other] = parts[parts[other]]
                other = parts[other]
            parts[max(root, other)] = parts[t] = min(root, other)
            root = min(root, other)
    count = 0
    for t in range(len(twins)):
        if parts[t] == t:
            parts[t] = count
            count += 1
        else:
            parts[t] = parts[parts[t]]


@kernel
def _compare_twins(starts: IntArray, twins: IntArray, same: BoolArray) -> None:
    for edge in range(len(twins)):
        same[edge] = twins[edge] >= 0 and starts[np.uint32(twins[edge])] == starts[edge]


@subroutine
def _next_in_fan(twins: IntArray, corner: int) -> int:
    """Negative at the end of an open fan."""
    corner = unsigned(corner)
    return int(twins[unsigned(corner - 1 + 3 * (corner % 3 == 0))])


@kernel
def _split_fans(old: IntArray, twins: IntArray, firsts: IntArray, new: IntArray, copied: IntArray) -> int:
    # A vertex stays with its first open fan, which is walked from its start, or else with its first fan.
    for corner in range(len(old) - 1, -1, -1):
        firsts[unsigned(old[corner])] = corner
    for corner in range(len(old) - 1, -1, -1):
        if twins[corner] < 0:
            firsts[old[corner]] = corner
    # Many fans are walked a step at a time, and without a branch, so that the processor can overlap them.
    for low in range(0, len(firsts), _FANS):
        walking = 0
        for corner in firsts[low : low + _FANS]:
            if corner >= 0:
                copied[walking], walking = corner, walking + 1
        while walking:
            for walk in range(walking):
                corner = unsigned(copied[walk])
                new[corner], following = old[corner], _next_in_fan(twins, corner)
                copied[walk] = following | -int(following == firsts[unsigned(old[corner])])
            going_on = 0
            for corner in copied[:walking]:
                copied[unsigned(going_on)] = corner
                going_on += corner >= 0
            walking = going_on
    copies = 0
    for closed in range(2):
        for first in range(len(old)):
            if new[first] < 0 and (closed or twins[first] < 0):
                copied[copies], corner = old[first], first
                while corner >= 0 and new[corner] < 0:
                    new[corner], corner = len(firsts) + copies, _next_in_fan(twins, corner)
                copies += 1
    return copies
