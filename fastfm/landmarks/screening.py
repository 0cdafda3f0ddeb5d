"""A quick guess at whether a surface shows a face."""

import numpy as np

from fastfm.core.arrays import BoolArray, FloatArray
from fastfm.geometry.mesh import Mesh
from fastfm.geometry.point_sets import squared_distances
from fastfm.landmarks.landmarker import Landmarker
from fastfm.landmarks.srilf.placements import best_placement
from fastfm.landmarks.srilf.survey import FEWEST_SAMPLES, Survey, survey

PROMISING = 0.45  # faces reach 0.5 to 1, and hair, ears and clothes seldom more than this

_AROUND = 35.0  # mm from its landmarks, within which a known face has its own eyes, nose, mouth and ears
_ALIKE = 0.81  # how well another face matches the templates, at least, against the known one


def included_share(mesh: Mesh, landmarker: Landmarker) -> float:
    """Of the landmarks, on a mesh in millimetres that is wound outward."""
    return best_placement(survey(mesh, landmarker.spin), landmarker)[0]


def share_elsewhere(rough: Survey, landmarker: Landmarker, known: FloatArray) -> float:
    """The same, away from the landmarks of a `known` face."""
    others = beyond(rough.points, known, _AROUND)
    if others.sum() < FEWEST_SAMPLES:
        return 0.0
    if rough.maps.compress(others, axis=1).max(1).mean() < _ALIKE * rough.maps.max(1).mean():
        return 0.0
    return best_placement(rough, landmarker, others)[0]


def beyond(points: FloatArray, landmarks: FloatArray, distance: float) -> BoolArray:
    """Which points are further than `distance` from every landmark."""
    centre = landmarks.mean(0)
    return np.asarray(squared_distances(landmarks - centre, points - centre).min(0) > distance**2)
