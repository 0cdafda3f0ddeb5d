"""Putting every vertex of a fitted template on the surface, without folds or steps."""

import numpy as np

from fastfm.core.arrays import BoolArray, FloatArray, IntArray
from fastfm.deformation.casting import Surface
from fastfm.deformation.reference import Reference
from fastfm.geometry.harmonic import fill_harmonic
from fastfm.geometry.mesh import Mesh, area_vectors, lengths, vertex_normals

_REACH = 3.0  # in an infant's millimetres, from the fit to surface that counts as its own
_FACING = 0.3
_FADE = 0.1  # of what the fit misses at the edge of a gap, for each vertex into it
_FOLD = -0.4  # cosine between the normals of neighbouring triangles
_ATTEMPTS = 4


def drop(
    reference: Reference, surface: Surface, vertices: FloatArray, start: IntArray, usable: BoolArray
) -> tuple[FloatArray, BoolArray]:
    """Move `vertices` along their normals, which leaves the correspondence as it is. Says which met the surface."""
    normals = vertex_normals(Mesh(vertices, reference.mesh.triangles))
    hits = surface.cast(vertices, normals, start)
    reach = _REACH * reference.unit
    met = usable & (hits.facing > _FACING) & (np.abs(hits.distances) < reach)
    distances = np.where(met, hits.distances, 0)
    if surface.searchable:
        # A walk ends at any hole or overhang on its way, so those that failed start again from the nearest point.
        again = np.flatnonzero(usable & ~met).astype(np.int32)
        hits = surface.cast(vertices[again], normals[again], surface.near(vertices[again], again))
        met[again] = good = (hits.facing > _FACING) & (np.abs(hits.distances) < reach)
        distances[again[good]] = hits.distances[good]
    return vertices + normals * distances[:, None], met


def land(
    reference: Reference, surface: Surface, fitted: FloatArray, start: IntArray, usable: BoolArray
) -> tuple[FloatArray, BoolArray, BoolArray]:
    """The vertices, which of them are on the surface, and which are still at a fold.

    The others keep the `fitted` shape, shifted so as to meet the measured part.
    """
    triangles = reference.mesh.triangles
    dropped, met = drop(reference, surface, fitted, start, usable)
    vertices = fitted + fill_harmonic(triangles, dropped - fitted, met, decay=_FADE)
    folded = find_folds(reference, vertices)
    for attempt in range(_ATTEMPTS):
        if not folded.any():
            break
        # Stretch a membrane over each fold. Drop it the first time; where that folds again, it stays a membrane.
        loose = reference.grown(folded, attempt) & ~reference.rim if attempt else folded
        vertices = fill_harmonic(triangles, vertices, ~loose)
        met &= ~loose
        if not attempt:
            vertices, again = drop(reference, surface, vertices, np.where(loose, start, -1), usable & loose)
            met |= again
        folded = find_folds(reference, vertices)
    return vertices, met, folded


def find_folds(reference: Reference, vertices: FloatArray) -> BoolArray:
    """The vertices of triangles that are turned back over a neighbour."""
    normals = area_vectors(Mesh(vertices, reference.mesh.triangles))
    normals /= np.maximum(lengths(normals), 1e-300)[:, None]
    first, second = reference.hinges
    turned = np.einsum("ec,ec->e", normals.take(first, axis=0), normals.take(second, axis=0)) < _FOLD
    chosen = np.zeros(len(normals), bool)
    chosen[first[turned]] = chosen[second[turned]] = True
    return reference.corners_of(chosen)
