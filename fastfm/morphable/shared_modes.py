"""Cutting a cohort's PCA down to the modes that its people share."""

import numpy as np

from fastfm.core.arrays import FloatArray, IntArray, SingleArray
from fastfm.core.mapper import Mapper
from fastfm.core.records import record
from fastfm.geometry.surface_points import SurfacePoints
from fastfm.registration.template.triangulation import Template
from fastfm.statistics.decomposition import Decomposition, on_principal_axes
from fastfm.statistics.pca import ShapeModel, principal_axes
from fastfm.statistics.procrustes import similarity_modes
from fastfm.statistics.sharing import shared_span


@record
class SharedModes:
    cohort: Decomposition
    left_out: FloatArray  # (rows, k), the square of what the other people's first 1 to k modes leave of each row
    remainder: SingleArray  # (n, 3), the standard deviation of what the modes leave of the members


def keep_shared_modes(
    cohort: Decomposition, people: IntArray, template: Template, most: int, mapper: Mapper
) -> SharedModes:
    model, scores = cohort.model, cohort.scores
    found = shared_span(scores, people[cohort.source], cohort.outside, most, _at_landmarks(model, template), mapper)
    if count := found.span.axes.shape[1]:
        basis, inside = found.span.axes.T.astype(np.float32) @ model.basis, scores @ found.span.axes
    else:
        basis = _stretch(model)
        inside = scores @ (model.basis @ basis.T)
    outside = cohort.outside + np.maximum((scores**2).sum(1) - (inside**2).sum(1), 0)
    left_out = found.left_out_misses(scores, max(count, 1)) + cohort.outside[:, None]
    rest = (scores - scores @ found.span.axes @ found.span.axes.T)[found.used]
    squares, axes = principal_axes(rest.T @ rest / len(rest))
    remainder = np.linalg.norm((axes * np.sqrt(squares)).T.astype(np.float32) @ model.basis, axis=0).reshape(-1, 3)
    return SharedModes(on_principal_axes(model.mean, basis, inside, outside, cohort.source), left_out, remainder)


def _at_landmarks(model: ShapeModel, template: Template) -> FloatArray:
    """The modes there, less what a change of pose would mimic; shape (K, 3L)."""
    reached = template.landmarks.triangle >= 0
    points = SurfacePoints(template.landmarks.triangle[reached], template.landmarks.weights[reached])
    modes = (
        points.interpolate(template.triangles, model.modes.swapaxes(0, 1)).swapaxes(0, 1).reshape(len(model.modes), -1)
    )
    motions = similarity_modes(points.interpolate(template.triangles, model.mean))[:6].reshape(6, -1)
    return np.asarray(modes - modes @ np.linalg.pinv(motions) @ motions)


def _stretch(model: ShapeModel) -> SingleArray:
    """For people too few to share even one mode: the linear part of the first, which shows no feature of a face."""
    centred = model.mean - model.mean.mean(0)
    mode = centred @ np.linalg.lstsq(centred, model.modes[0])[0]
    return np.asarray(mode.reshape(1, -1) / np.linalg.norm(mode), np.float32)
