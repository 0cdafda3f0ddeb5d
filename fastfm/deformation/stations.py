"""The points of the reference's left half at which a face is observed: the sites, then the landmarks.

A station stands for itself and its twin on the right. Whatever is said of the right side is
mirrored to the left first, so half the sum of the two sides is the symmetric part of a
displacement, and half their difference the asymmetric part.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fastfm.core.arrays import FloatArray, IntArray
from fastfm.deformation.reference import Reference
from fastfm.deformation.sites import FLIP
from fastfm.geometry.mesh import normalised
from fastfm.geometry.point_sets import nearest_points
from fastfm.model.landmarks import mirror_order
from fastfm.model.prior import Sites


@dataclass(frozen=True, eq=False)
class Stations:
    """Observed are each site's height along its normal, and then all three coordinates of each landmark."""

    points: FloatArray  # (h, 3)
    frames: FloatArray  # (h, 3, 3): two tangents and the normal, as rows
    sites: int  # m; the stations after these are landmarks
    station: IntArray  # (o,), where each observation is made
    directions: FloatArray  # (o, 3), and along what
    sides: IntArray  # (L, 1), each label's side: 0 for the left and the midline, 1 for the right
    columns: IntArray  # (L, 3), and its observations


def place_stations(reference: Reference, sites: Sites, landmarks: FloatArray, labels: Sequence[str]) -> Stations:
    twins, right = mirror_order(labels), np.array([label.endswith("_r") for label in labels])
    marks, place = np.unique(np.where(right & (twins >= 0), twins, np.arange(len(labels))), return_inverse=True)
    marked = landmarks[marks] * np.where(right[marks, None], FLIP, 1)
    vertices, left = reference.mesh.vertices, sites.vertices[0]
    normals = reference.normals[np.concatenate([left, nearest_points(marked, vertices)])]
    tangents = normalised(np.cross(normals, np.eye(3)[np.abs(normals).argmin(1)]))
    count = len(left)
    return Stations(
        np.concatenate([vertices[left], marked]),
        np.stack([tangents, np.cross(normals, tangents), normals], axis=1),
        count,
        np.concatenate([np.arange(count), count + np.arange(3 * len(marks)) // 3]).astype(np.int32),
        np.concatenate([normals[:count], np.tile(np.eye(3), (len(marks), 1))]),
        right[:, None].astype(np.int32),
        (count + 3 * place[:, None] + np.arange(3)).astype(np.int32),
    )


def by_parity(sides: FloatArray) -> FloatArray:
    """Left and mirrored right, shape (2, ...), as their symmetric and asymmetric parts."""
    return by_side(sides) / 2


def by_side(parts: FloatArray) -> FloatArray:
    return np.array([parts[0] + parts[1], parts[0] - parts[1]])
