"""From triangles as a file holds them to a manifold surface.

Every tolerance is a share of the mesh's own typical edge, so neither units nor position matter.
No vertex is moved, and the vertices and triangles of a sound mesh keep their order.
"""

from collections import Counter
from dataclasses import replace
from functools import cached_property

import numpy as np

from fastfm.core.arrays import BoolArray, FloatArray, IntArray
from fastfm.core.errors import InputError
from fastfm.core.kernel import kernel
from fastfm.core.records import record
from fastfm.core.vectors import cross, dot, row, subtract
from fastfm.geometry.mesh import Mesh, lengths, normalised, submesh, with_triangles
from fastfm.geometry.point_clouds import check_cloud, mesh_cloud
from fastfm.geometry.topology import (
    CROWDED,
    connected_parts,
    edge_ends,
    miswound_edges,
    next_edges,
    part_sizes,
    split_bow_ties,
    twin_edges,
    twins_within,
)
from fastfm.geometry.welding import first_in_place
from fastfm.geometry.winding import against_their_part, turned

MAX_TRIANGLES = 10_000_000
MAX_VERTICES = 10_000_000  # or three for each triangle, as in a soup
MAX_PARTS = 100_000  # of a scene

# In typical edges:
_WELD = 1e-3  # vertices this near are one
_FLAT = 1e-4  # a triangle this low has no area
_STRAY = 1e3  # an edge this long leads to a vertex that was never measured

_SPECK = 16  # triangles
_SAMPLE = 500  # triangles that tell the typical edge

_SOUND, _NO_AREA, _COLLAPSED, _UNMEASURED = range(4)


@record
class Cleaned:
    """A manifold mesh with no unused vertex, each part of it wound one way (not necessarily outward)."""

    mesh: Mesh
    parts: IntArray  # (t,), numbered from 0
    mended: tuple[str, ...]  # what was changed, in words for the user
    among: BoolArray | None = None  # if it is only some of a cleaned scan's triangles, which
    twins: IntArray | None = None  # (t, 3), of a whole one

    @cached_property
    def sizes(self) -> IntArray:
        """The triangles of each part."""
        return part_sizes(self.parts)

    def only(self, kept: BoolArray) -> "Cleaned":
        """Some of its triangles, whose parts keep their numbers."""
        return Cleaned(submesh(self.mesh, kept)[0], self.parts[kept], (), within(self.among, kept))


def within(among: BoolArray | None, marks: BoolArray) -> BoolArray:
    """`marks` for the triangles that are `among` a mesh's, as marks for all of them."""
    if among is None:
        return marks
    whole = among.copy()
    whole[among] = marks
    return whole


def check_size(triangles: int, vertices: int = 0, parts: int = 0) -> None:
    if triangles > MAX_TRIANGLES:
        raise InputError(f"{triangles:,} triangles are more than the limit of {MAX_TRIANGLES:,}: decimate the scan")
    if vertices > max(MAX_VERTICES, 3 * triangles):
        raise InputError(f"{vertices:,} vertices are more than the limit of {MAX_VERTICES:,}: decimate the scan")
    if parts > MAX_PARTS:
        raise InputError(f"{parts:,} parts are more than the limit of {MAX_PARTS:,}: join them")


def check_content(mesh: Mesh) -> None:
    if not len(mesh.vertices):
        raise InputError("it holds no vertices")
    if not len(mesh.triangles):
        check_cloud(len(mesh.vertices))
    check_size(len(mesh.triangles), len(mesh.vertices))


def clean_mesh(mesh: Mesh) -> Cleaned:
    """Mend what exporters and scanners leave behind, or mesh a point cloud. All loose parts but specks are kept."""
    check_content(mesh)
    if not len(mesh.triangles):
        return replace(clean_mesh(mesh_cloud(mesh)), mended=(f"meshed a cloud of {len(mesh.vertices):,} points",))
    counts: Counter[str] = Counter()
    edge, centre = typical_edge_and_centre(mesh)
    mesh = _weld(mesh, centre, _WELD * edge, counts)

    kinds = _triangle_kinds(mesh, edge)
    counts["dropped triangles at non-finite or stray vertices"] += int((kinds == _UNMEASURED).sum())
    counts["removed zero-area triangles"] += int(((kinds == _COLLAPSED) | (kinds == _NO_AREA)).sum())
    mesh, twins = _drop_duplicates(_without(mesh, kinds >= _COLLAPSED), counts)
    if (kinds == _NO_AREA).any():
        mesh, twins = _drop_duplicates(_flip_away_flat_triangles(mesh, twins, edge), counts)

    if twins.min() == CROWDED:
        fins = _fins(mesh, twins)
        counts["dropped triangles at non-manifold edges"] += int(fins.sum())
        mesh = _without(mesh, fins)
        twins = twin_edges(mesh.triangles)
    mesh, twins = _wind_alike(mesh, twins, counts)

    unsplit = len(mesh.vertices)
    mesh, _ = split_bow_ties(mesh, twins)
    counts["split bow-tie vertices"] += len(mesh.vertices) - unsplit

    parts = connected_parts(twins)
    sizes = part_sizes(parts)
    specks = sizes < min(_SPECK, sizes.max() / 100)
    counts["dropped loose specks"] += int(specks.sum())
    if any(counts.values()):
        renumbered = np.where(specks, -1, np.cumsum(~specks, dtype=np.int32) - 1).take(parts)
        mesh, parts = submesh(mesh, renumbered >= 0)[0], renumbered[renumbered >= 0]
        twins = twins_within(twins, renumbered >= 0) if specks.any() else twins
    return Cleaned(mesh, parts, tuple(f"{what} ({count:,})" for what, count in counts.items() if count), None, twins)


def typical_edge_and_centre(mesh: Mesh) -> tuple[float, FloatArray]:
    for step in (len(mesh.triangles) // _SAMPLE | 1, 1):
        corners = mesh.vertices.take(mesh.triangles[::step], axis=0)
        with np.errstate(all="ignore"):
            edges = lengths(corners - corners[:, [1, 2, 0]]).mean(1)
        usable = np.flatnonzero((edges > 1e-30) & (edges < 1e30))
        if len(usable) > _SAMPLE / 10:
            break
    if not len(usable):
        raise InputError("no triangle has finite corners and any size")
    middle = len(usable) // 2
    return float(np.sort(edges[usable])[middle]), np.sort(corners[usable, 0], axis=0)[middle]


def _weld(mesh: Mesh, centre: FloatArray, tolerance: float, counts: Counter[str]) -> Mesh:
    first, used = first_in_place(mesh.vertices, centre, tolerance), np.zeros(len(mesh.vertices), bool)
    triangles = np.empty_like(mesh.triangles)
    counts["welded repeated vertices"] += _renumber(mesh.triangles, first, used, triangles)
    counts["dropped unreferenced vertices"] += len(used) - int(np.count_nonzero(used))
    return with_triangles(mesh, triangles)


def _without(mesh: Mesh, dropped: BoolArray) -> Mesh:
    if dropped.all():
        raise InputError("no surface is left once non-finite, zero-area and non-manifold triangles are dropped")
    return with_triangles(mesh, mesh.triangles.compress(~dropped, axis=0)) if dropped.any() else mesh


def _triangle_kinds(mesh: Mesh, edge: float) -> IntArray:
    kinds = np.empty(len(mesh.triangles), np.int32)
    _classify(mesh.vertices, mesh.triangles, _FLAT * edge, _STRAY * edge, kinds)
    return kinds


def _drop_duplicates(mesh: Mesh, counts: Counter[str]) -> tuple[Mesh, IntArray]:
    twins = twin_edges(mesh.triangles)
    may_repeat = np.empty(len(twins), bool)
    _mark_possible_duplicates(mesh.triangles, twins, may_repeat)
    suspects = np.flatnonzero(may_repeat)
    corners = np.sort(mesh.triangles[suspects], axis=1)
    order = np.lexsort(corners.T)
    repeats = suspects[order[1:][(corners[order[1:]] == corners[order[:-1]]).all(1)]]
    if not len(repeats):
        return mesh, twins
    counts["dropped duplicate triangles"] += len(repeats)
    mesh = with_triangles(mesh, np.delete(mesh.triangles, repeats, axis=0))
    return mesh, twin_edges(mesh.triangles)


def _flip_away_flat_triangles(mesh: Mesh, twins: IntArray, edge: float) -> Mesh:
    """Dropping a flat triangle would open a slit. Flipping its longest edge gives the same surface without it."""
    for flips_left in range(4, -1, -1):
        flat = _triangle_kinds(mesh, edge) != _SOUND
        which = np.flatnonzero(flat)
        corners = mesh.vertices.take(mesh.triangles[which], axis=0)
        longest = (3 * which + lengths(corners - corners[:, [1, 2, 0]]).argmax(1)).astype(np.int32)
        beyond = twins.take(longest)
        joins_two = (twins[which] >= 0).sum(1) > 1  # else it only hangs on the surface
        free = np.flatnonzero(joins_two & (beyond >= 0) & ~flat[beyond // 3])
        free = free[np.unique(beyond[free] // 3, return_index=True)[1]]
        if not flips_left or not len(free):
            break
        longest, beyond = longest[free], beyond[free]
        # The flat triangle's middle corner cuts the neighbour in two halves, both wound like it.
        middle = mesh.triangles.take(next_edges(next_edges(longest)))
        start, end = edge_ends(mesh.triangles, beyond)
        apex = mesh.triangles.take(next_edges(next_edges(beyond)))
        triangles = mesh.triangles.copy()
        triangles[longest // 3] = np.column_stack([start, middle, apex])
        triangles[beyond // 3] = np.column_stack([middle, end, apex])
        mesh, twins = with_triangles(mesh, triangles), twin_edges(triangles)
    return _without(mesh, flat)


def _fins(mesh: Mesh, twins: IntArray) -> BoolArray:
    """All triangles at each crowded edge but two: those of the largest sheets, and among equals the flattest pair."""
    crowded = np.flatnonzero(twins.ravel() == CROWDED).astype(np.int32)
    start, end = edge_ends(mesh.triangles, crowded)
    keys = np.minimum(start, end).astype(np.int64) << 32 | np.maximum(start, end)
    _, edge, members = np.unique(keys, return_inverse=True, return_counts=True)
    firsts = np.cumsum(members) - members
    parts = connected_parts(twins)
    size = np.bincount(parts)[parts[crowded // 3]]

    along = normalised(mesh.vertices[end] - mesh.vertices[start])
    away = mesh.vertices[mesh.triangles.take(next_edges(next_edges(crowded)))] - mesh.vertices[start]
    away = normalised(away - along * (away * along).sum(1, keepdims=True))
    leader = np.lexsort((-size, edge))[firsts]
    fold = (away * away[leader[edge]]).sum(1)
    fold[leader] = -np.inf
    ranked = np.lexsort((fold, -size, edge))
    fins = np.zeros(len(twins), bool)
    fins[np.delete(crowded[ranked], np.concatenate([firsts, firsts + 1])) // 3] = True
    return fins


def _wind_alike(mesh: Mesh, twins: IntArray, counts: Counter[str]) -> tuple[Mesh, IntArray]:
    miswound = miswound_edges(mesh.triangles, twins)
    if not miswound.any():
        return mesh, twins
    against = against_their_part(mesh, twins, miswound)
    counts["turned triangles of mixed winding"] += int(against.sum())
    # What turning cannot mend is a twist, as in a Möbius strip: cut it open.
    neighbours = twins // 3
    twisted = (miswound != (against[:, None] != against[neighbours])) & (twins >= 0)
    cut = (twisted & (neighbours < np.arange(len(twins))[:, None])).any(1)
    counts["dropped triangles at non-manifold edges"] += int(cut.sum())
    mesh = _without(turned(mesh, against), cut)
    return mesh, twin_edges(mesh.triangles)


@kernel
def _classify(vertices: FloatArray, triangles: IntArray, lowest: float, longest: float, kinds: IntArray) -> None:
    for t in range(len(triangles)):
        i, j, k = triangles[t, 0], triangles[t, 1], triangles[t, 2]
        b, c = subtract(row(vertices, j), row(vertices, i)), subtract(row(vertices, k), row(vertices, i))
        squares, normal = dot(b, b) + dot(c, c) + dot(subtract(b, c), subtract(b, c)), cross(b, c)
        if not squares < 2 * longest * longest:
            kinds[t] = _UNMEASURED
        elif i == j or j == k or k == i:
            kinds[t] = _COLLAPSED
        else:
            kinds[t] = _NO_AREA if 2 * dot(normal, normal) < lowest * lowest * squares else _SOUND


@kernel
def _renumber(triangles: IntArray, first: IntArray, used: BoolArray, renumbered: IntArray) -> int:
    """Also marks the vertices in use, and counts those of them that gave way to another."""
    replaced = 0
    for t in range(len(triangles)):
        for k in range(3):
            vertex = np.uint32(triangles[t, k])
            if first[vertex] != vertex and not used[vertex]:
                replaced += 1
            renumbered[t, k], used[vertex] = first[vertex], True
    return replaced


@kernel
def _mark_possible_duplicates(triangles: IntArray, twins: IntArray, marks: BoolArray) -> None:
    # Each edge of a duplicate is crowded, or else is shared with its one double.
    for t in range(len(twins)):
        other, apex = max(twins[t, 0], 0) // 3, triangles[t, 2]
        doubled = triangles[other, 0] == apex or triangles[other, 1] == apex or triangles[other, 2] == apex
        marks[t] = doubled or twins[t, 0] == CROWDED
