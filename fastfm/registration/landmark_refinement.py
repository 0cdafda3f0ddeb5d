"""A second opinion on each landmark from the dense fit, which knows the whole surface and the cohort's mean."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from fastfm.core.arrays import FloatArray, IntArray
from fastfm.geometry.closest_point import build_tree, closest_points
from fastfm.geometry.landmark_set import RADIUS_PER_SIGMA, Landmarks
from fastfm.geometry.mesh import Mesh, lengths
from fastfm.registration.atlas import Atlas, face_atlas
from fastfm.registration.nonrigid.covariance import DeformationPrior
from fastfm.registration.template.transfer import Registration
from fastfm.registration.template.triangulation import Template

_ON_TEMPLATE = 3.0  # mm


def agreed_landmarks(landmarks: Landmarks, registration: Registration, atlas: Atlas) -> Landmarks:
    """Found points go where the refined `registration` has them, if that is within about a standard deviation.

    A point that it puts further off stays: there the fit may be drawing an unusual face towards the mean.
    A model without semilandmarks keeps its points, as when it was built.
    """
    if not (atlas.prior and atlas.prior.semilandmarks):
        return landmarks
    corners, weights = _ties(atlas.prior, face_atlas(atlas).template)
    moves = np.einsum("lk,lkc->lc", weights, registration.vertices[corners]) - landmarks.points
    on_skin = (registration.measured & ~registration.is_suspect)[corners].all(1) & weights.any(1)
    shares = 1 / (1 + (lengths(moves) * RADIUS_PER_SIGMA / landmarks.uncertainty) ** 4)
    shares = np.where(on_skin & (np.array(landmarks.sources) == "found"), shares, 0)
    return replace(landmarks, points=landmarks.points + shares[:, None] * moves)


@lru_cache(maxsize=1)
def _ties(prior: DeformationPrior, template: Template) -> tuple[IntArray, FloatArray]:
    """The vertices around each mean landmark, and their weights, which are 0 if the template does not reach it."""
    mean = build_tree(Mesh(prior.reference, template.triangles))
    nearest = closest_points(prior.landmarks[: len(template.labels)], mean)
    return template.triangles[nearest.triangle], nearest.weights * (nearest.distances < _ON_TEMPLATE)[:, None]
