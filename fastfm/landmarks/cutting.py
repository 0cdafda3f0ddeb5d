"""Cutting the face out of head, shoulders and whatever else the scanner saw."""

import numpy as np

from fastfm.core.arrays import BoolArray, FloatArray, IntArray
from fastfm.geometry.closest_point import build_tree, closest_points
from fastfm.geometry.mesh import Mesh, lengths, submesh, triangles_within

_SQUASH = np.array([1.0, 1.3, 1.0])  # a face is less high than it is deep
_MARGIN = 0.27  # of the distance to the furthest landmark
_LEAST_MARGIN = 24.0  # mm
_TOUCHING = 3.0  # mm


def cut_face(
    mesh: Mesh, points: FloatArray, parts: IntArray, marked: IntArray, also: BoolArray | bool = False
) -> tuple[Mesh, int]:
    """The surface around the landmarks `points`, in the face frame, and the number of parts that it keeps.

    `marked` are the parts that carry a landmark. Another part stays only if it touches them. The cut
    goes round the vertices that are `also` wanted.
    """
    inside = triangles_within(mesh, near_face(mesh.vertices, points) | also)
    kept = np.zeros(parts.max() + 1, bool)
    kept[marked] = True
    kept[_touching(mesh, parts, inside & kept.take(parts), inside & ~kept.take(parts))] = True
    return submesh(mesh, inside & kept.take(parts))[0], int(kept.sum())


def near_face(vertices: FloatArray, points: FloatArray) -> BoolArray:
    """Which `vertices` lie within the cut around the landmarks `points`."""
    front = points[points[:, 2].argmax()] * [0, 1, 1]
    furthest = lengths((points - front) * _SQUASH).max()
    offsets = vertices - front
    reach = furthest + max(_MARGIN * furthest, _LEAST_MARGIN)
    return np.asarray(np.square(offsets, out=offsets) @ _SQUASH**2 < reach**2)


def _touching(mesh: Mesh, parts: IntArray, face: BoolArray, others: BoolArray) -> IntArray:
    if not (others.any() and face.any()):
        return parts[:0]
    corners = mesh.vertices.take(mesh.triangles[others, 0], axis=0)
    gaps = closest_points(corners, build_tree(submesh(mesh, face)[0]), reach=_TOUCHING).distances
    return np.asarray(parts[others][np.isfinite(gaps)])
