"""Two ways to get a member's face out of a model file. Each gives its distance from some faces, in millimetres."""

import numpy as np

from fastfm.geometry.surface_points import SurfacePoints
from fastfm.morphable.face_model import FaceModel
from fastfm.statistics.decomposition import superimpose
from fastfm.statistics.procrustes import similarity_modes


def rms_after_alignment(guess: np.ndarray, face: np.ndarray) -> float:
    return float(np.sqrt(np.square(superimpose(guess, face, scale=False)(guess) - face).sum(1).mean()))


def nearest_by_landmarks(model: FaceModel, faces: list[np.ndarray], part: slice = slice(None)) -> np.ndarray:
    """The likeliest face of the model, given each face's own landmarks."""
    shape, template = model.atlas.shape, model.atlas.template
    reached = template.landmarks.triangle >= 0
    marks = SurfacePoints(template.landmarks.triangle[reached], template.landmarks.weights[reached])
    modes = np.concatenate(
        [shape.modes * np.sqrt(shape.variances)[:, None, None], similarity_modes(shape.mean)[:6] * 10]
    )
    seen = np.array([marks.interpolate(template.triangles, mode).ravel() for mode in modes])
    gain = np.linalg.solve(seen @ seen.T + 1e-4 * np.eye(len(seen)), seen)
    distances = []
    for face in faces:
        offsets = marks.interpolate(template.triangles, superimpose(face, shape.mean, scale=False)(face) - shape.mean)
        guess = shape.mean + np.tensordot(gain @ offsets.ravel(), modes, 1)
        distances.append(rms_after_alignment(guess[part], face[part]))
    return np.array(distances)


def nearest_by_rotation(model: FaceModel, faces: list[np.ndarray], part: slice = slice(None)) -> np.ndarray:
    """The most that rotating the modes can achieve, whatever guides it: each face's nearest point in their span.

    In practice the guide is that one person's fine detail is sparse, and a mixture's is not.
    """
    shape = model.atlas.shape
    aligned = (superimpose(face, shape.mean, scale=False)(face) for face in faces)
    return np.array([rms_after_alignment(shape.instance(shape.project(face))[part], face[part]) for face in aligned])
