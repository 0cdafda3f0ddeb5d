"""One face's one-to-one map into the common plane (Morales et al., sections III-A and III-B)."""

from dataclasses import dataclass

import numpy as np

from fastfm.core.arrays import FloatArray
from fastfm.core.errors import ScanError
from fastfm.correspondence.anchors import Reference, find_anchors
from fastfm.correspondence.disc import ORDER, OUTLINE, Disc, places_on_disc
from fastfm.correspondence.injectivity import bound_distortion, overlaps
from fastfm.correspondence.lscm import Pins, lscm
from fastfm.geometry.mesh import lengths
from fastfm.model.landmarks import RADIUS_PER_SIGMA, Landmarks
from fastfm.model.verdict import Verdict

_GIVE = 2.0  # mm: a landmark that is this uncertain along each axis is pinned with a stiffness of 1
_GIVEN, _SUREST = 0.5, 0.2  # mm along each axis: a point of unknown uncertainty, and the limit of a disc
_RESISTANCE = 1.5  # of the surface, to one pin
_MISPLACED = 15.0  # mm, beyond a landmark's own uncertainty; a cry or a cleft moves one by less


class FoldError(ScanError):
    """No one-to-one map was found."""


@dataclass(frozen=True, eq=False)
class FaceMap:
    disc: Disc
    uv: FloatArray  # (n, 2), the image of each of the disc's vertices
    anchored: bool  # whether it took extra anchors
    verdict: Verdict


def map_face(disc: Disc, landmarks: Landmarks, layout: FloatArray, reference: Reference | None) -> FaceMap:
    """Pin the `landmarks` to the `layout`, each as firmly as it is sure; a `reference` lends anchors if need be."""
    sigmas = np.nan_to_num(landmarks.uncertainty / RADIUS_PER_SIGMA, nan=_GIVEN)
    places = places_on_disc(landmarks.points, disc)
    pins = Pins(places, layout, (_GIVE / np.maximum(sigmas, _SUREST)) ** 2)
    pinned = lscm(disc.mesh, pins, order=ORDER)
    uv = _one_to_one(disc, pinned)
    anchored = uv is None
    if anchored and reference is not None:
        anchors = find_anchors(disc.mesh, landmarks.points, reference)
        uv = _one_to_one(disc, lscm(disc.mesh, pins + anchors, order=ORDER))
    if uv is None:
        raise FoldError("the face folds over itself when its landmarks are pinned; some of them must be misplaced")

    excess = _strays(disc, pinned, pins) - np.nan_to_num(landmarks.uncertainty)
    doubt = f"the landmark {landmarks.labels[np.argmax(excess)]} does not fit the others on this surface"
    return FaceMap(disc, uv, anchored, Verdict((doubt,) if excess.max() > _MISPLACED else ()))


def _one_to_one(disc: Disc, uv: FloatArray) -> FloatArray | None:
    bounded = bound_distortion(disc.mesh, uv)
    return None if bounded is None or overlaps(bounded[OUTLINE]) else bounded


def _strays(disc: Disc, uv: FloatArray, pins: Pins) -> FloatArray:
    """About how far from its target each pin's place would spring, in millimetres, if that pin alone were drawn."""
    gaps = lengths(pins.places.interpolate(disc.mesh.triangles, uv) - pins.targets)
    unit = np.median(disc.rays.name(pins.places.interpolate(disc.mesh.triangles, disc.mesh.vertices))[1])
    return np.asarray(gaps * unit * (1 + pins.stiffness / _RESISTANCE))
