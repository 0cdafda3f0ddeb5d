"""Projecting every vertex of a fitted template onto the scan, without folds or steps."""

import numpy as np
from numpy.typing import NDArray

from fastfm.core.arrays import BoolArray, FloatArray, IntArray
from fastfm.geometry.closest_point import TriangleTree, closest_points
from fastfm.geometry.harmonic import fill_harmonic
from fastfm.geometry.mesh import Mesh, area_vectors, lengths, normalised, vertex_normals
from fastfm.geometry.point_sets import squared_distances
from fastfm.geometry.ray_tracing import trace
from fastfm.registration.nonrigid.ray_casting import Surface
from fastfm.registration.nonrigid.reference import Reference
from fastfm.statistics.procrustes import align

_REACH = 3.0  # in an infant's millimetres, from the fit to surface that counts as its own
_DEEPEST, _HIGHEST = 14.0, 30.0  # likewise, to the floor of a cleft and the top of a mass
_MIDDLE = 0.6  # sizes from the tip of the nose
_MOST_PAIRS = 200_000  # of vertices and points of a rim
_FACING = 0.3
_ASIDE, _BESIDE = 1.0, 0.25  # mm that a vertex may step sideways onto a triangle, and onto the edge of one
_DECAY = 0.1  # of what the fit misses at the edge of a gap, for each vertex into it
_FOLD = -0.4  # cosine between the normals of neighbouring triangles
_UNFOLDINGS = 4


def project_along_normals(
    reference: Reference, surface: Surface, vertices: FloatArray, start: IntArray, usable: BoolArray
) -> tuple[FloatArray, IntArray]:
    """Move `vertices` along their normals, which leaves the correspondence as it is.

    Also gives the triangle that each one met, or -1.
    """
    normals, reach = vertex_normals(Mesh(vertices, reference.mesh.triangles)), _REACH * reference.unit
    hits = surface.cast(vertices, normals, np.where(usable, start, -1))
    met = (hits.facing > _FACING) & (np.abs(hits.distances) < reach)
    projected = vertices + normals * np.where(met, hits.distances, 0)[:, None]
    under = np.where(met, hits.triangle, -1)
    if isinstance(surface.index, TriangleTree):
        # A walk ends at any hole, overhang or tangle of slivers on its way. The nearest point will do for those,
        # unless it is on the edge of a hole or on skin that faces away.
        again = np.flatnonzero(usable & ~met)
        nearest = closest_points(vertices[again], surface.index, reach=reach)
        facing = area_vectors(Mesh(surface.mesh.vertices, surface.mesh.triangles[nearest.triangle]))
        on_edge = nearest.weights.min(1) < 1e-9
        aside = lengths(np.cross(nearest.points - vertices[again], normals[again]))
        good = (nearest.triangle >= 0) & (aside < np.where(on_edge, _BESIDE, _ASIDE))
        good &= (np.einsum("nc,nc->n", facing, normals[again]) > 0) | (nearest.distances < _BESIDE)
        projected[again[good]], under[again[good]] = nearest.points[good], nearest.triangle[good]
    return projected, under


def project_from_afar(
    reference: Reference, surface: Surface, vertices: FloatArray, unmet: BoolArray
) -> tuple[FloatArray, BoolArray]:
    """Carry the `unmet` vertices up onto a mass or down into a cleft. Says which met the surface there."""
    assert isinstance(surface.index, TriangleTree)
    chosen = np.flatnonzero(unmet & ~reference.ears)
    directions = _outward(reference, vertices, chosen)
    distances = trace(
        surface.index, vertices[chosen], directions, _DEEPEST * reference.unit, _HIGHEST * reference.unit
    )[1]
    met, moved = np.zeros(len(vertices), bool), vertices.copy()
    # Far from the middle, surface so far behind the skin is a neck or a collar.
    met[chosen] = np.isfinite(distances) & (
        (distances > -_REACH * reference.unit) | (reference.from_front[chosen] < _MIDDLE)
    )
    moved[chosen] += directions * np.where(met[chosen], distances, 0)[:, None]
    return moved, met


def _outward(reference: Reference, vertices: FloatArray, chosen: NDArray[np.intp]) -> FloatArray:
    """The direction out of the face at the `chosen` vertices, whatever its finer relief."""
    turn = align(reference.mesh.vertices[::32], vertices[::32], scale=False).rotation
    return reference.blurred.normals[chosen] @ turn.T


def _level_with_rims(
    reference: Reference, surface: Surface, vertices: FloatArray, unmet: BoolArray
) -> tuple[FloatArray, BoolArray]:
    """Bring the `unmet` vertices that lie over the rim of a hole to its depth, and say which they are.

    The walls of a cleft lead down to the hole where its floor was. Completion must go on from there.
    """
    chosen, levelled = np.flatnonzero(unmet & (reference.from_front < _MIDDLE)), np.zeros(len(vertices), bool)
    rim = surface.mesh.vertices[surface.mesh.triangles.take(np.flatnonzero(surface.twins.ravel() < 0))]
    rim = rim[lengths(rim - vertices[reference.from_front.argmin()]) < _MIDDLE * reference.size]
    if not len(chosen) or not len(rim):
        return vertices, levelled
    rim, directions = rim[:: len(rim) * len(chosen) // _MOST_PAIRS + 1], _outward(reference, vertices, chosen)
    heights = directions @ rim.T - np.einsum("nc,nc->n", directions, vertices[chosen])[:, None]
    aside = np.where(
        np.abs(heights) < _DEEPEST * reference.unit, squared_distances(vertices[chosen], rim) - heights**2, np.inf
    )
    nearest = np.arange(len(chosen)), aside.argmin(1)
    levelled[chosen], moved = aside[nearest] < reference.spacing**2, vertices.copy()
    moved[chosen] += directions * (heights[nearest] * levelled[chosen])[:, None]
    return moved, levelled


def project_onto_scan(
    reference: Reference, surface: Surface, fitted: FloatArray, start: IntArray, usable: BoolArray
) -> tuple[FloatArray, BoolArray, BoolArray]:
    """The vertices, which of them are on the surface, and which are still at a fold.

    The others keep the `fitted` shape, shifted so as to meet the measured part.
    """
    triangles = reference.mesh.triangles
    projected, under = project_along_normals(reference, surface, fitted, start, usable)
    projected, reached = project_from_afar(reference, surface, projected, usable & (under < 0))
    met = (under >= 0) | reached
    projected, levelled = _level_with_rims(reference, surface, projected, usable & ~met)
    vertices = fitted + fill_harmonic(triangles, projected - fitted, met | levelled, decay=_DECAY)
    outward = area_vectors(Mesh(fitted, triangles))
    folded = find_folds(reference, vertices, outward)
    for attempt in range(_UNFOLDINGS):
        if not folded.any():
            break
        # Smooth each fold away and project again. Where that folds once more, the smoothed patch stays, unmeasured.
        loose = reference.grown(folded, attempt) & ~reference.rim if attempt else folded
        vertices = fill_harmonic(triangles, vertices, ~loose)
        met &= ~loose
        if not attempt:
            vertices, under = project_along_normals(reference, surface, vertices, start, usable & loose)
            vertices, reached = project_from_afar(reference, surface, vertices, usable & loose & (under < 0))
            met |= (under >= 0) | reached
        folded = find_folds(reference, vertices, outward)
    return vertices, met, folded


def find_folds(reference: Reference, vertices: FloatArray, outward: FloatArray) -> BoolArray:
    """The vertices of triangles that are turned back over a neighbour, and not merely the walls of a narrow groove."""
    normals = area_vectors(Mesh(vertices, reference.mesh.triangles))
    backward = np.flatnonzero(np.einsum("tc,tc->t", normals, outward) < 0)
    first, second = backward.repeat(3), reference.twins[backward].ravel() // 3
    cosines = np.einsum("ec,ec->e", normalised(normals[first]), normalised(normals[second]))
    turned, chosen = (second >= 0) & (cosines < _FOLD), np.zeros(len(normals), bool)
    chosen[first[turned]] = chosen[second[turned]] = True
    return reference.corners_of(chosen)
