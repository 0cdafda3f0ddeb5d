"""One face's one-to-one map into the common plane (Morales et al., sections III-A and III-B)."""

from dataclasses import dataclass

import numpy as np

from fastfm.core.arrays import FloatArray
from fastfm.core.errors import ScanError
from fastfm.correspondence.anchors import Reference, find_anchors
from fastfm.correspondence.disc import OUTLINE, Disc
from fastfm.correspondence.injectivity import bound_distortion, overlaps
from fastfm.correspondence.lscm import Pins, lscm
from fastfm.geometry.closest_point import build_tree, closest_points
from fastfm.model.landmarks import RADIUS_PER_SIGMA, Landmarks

_GIVE = 2.0  # mm: a landmark that is this uncertain along each axis holds as firmly as the surface resists
_SUREST = 0.05  # mm


class FoldError(ScanError):
    """No one-to-one map was found."""


@dataclass(frozen=True, eq=False)
class FaceMap:
    disc: Disc
    uv: FloatArray  # (n, 2), the image of each of the disc's vertices
    anchored: bool  # whether it took extra anchors


def map_face(disc: Disc, landmarks: Landmarks, layout: FloatArray, reference: Reference | None) -> FaceMap:
    """Pin the `landmarks` to the `layout`, each as firmly as it is sure; a `reference` lends anchors if need be."""
    sigmas = np.nan_to_num(landmarks.uncertainty / RADIUS_PER_SIGMA, nan=1.0)
    places = closest_points(landmarks.points, build_tree(disc.mesh))
    pins = Pins(places, layout, (_GIVE / np.maximum(sigmas, _SUREST)) ** 2)
    if (uv := _one_to_one(disc, pins)) is not None:
        return FaceMap(disc, uv, anchored=False)
    if reference is not None:
        anchors = find_anchors(disc.mesh, landmarks.points, reference)
        if (uv := _one_to_one(disc, pins + anchors)) is not None:
            return FaceMap(disc, uv, anchored=True)
    raise FoldError("the face folds over itself when its landmarks are pinned; some of them must be misplaced")


def _one_to_one(disc: Disc, pins: Pins) -> FloatArray | None:
    uv = bound_distortion(disc.mesh, lscm(disc.mesh, pins))
    return None if uv is None or overlaps(uv[OUTLINE]) else uv
