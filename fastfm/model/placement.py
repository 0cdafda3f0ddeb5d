"""Where a registered face lies in a model."""

from dataclasses import dataclass

import numpy as np

from fastfm.core.arrays import FloatArray
from fastfm.core.errors import InputError
from fastfm.model.face_model import FaceModel
from fastfm.statistics.decomposition import superimpose
from fastfm.statistics.procrustes import Similarity


@dataclass(frozen=True, eq=False)
class Placement:
    transform: Similarity  # into the model's frame; it scales only if the model has size removed
    vertices: FloatArray  # (n, 3), in the model's frame
    coefficients: FloatArray  # (k,), in standard deviations
    residual: float  # root mean square distance of the vertices from the shape with these coefficients


def place(model: FaceModel, vertices: FloatArray) -> Placement:
    """Align registered `vertices`, in millimetres and any pose, as the model's own faces were, and project them."""
    shape = model.atlas.shape
    if vertices.shape != shape.mean.shape:
        raise InputError(f"a face registered to this model has shape {shape.mean.shape}, not {vertices.shape}")
    transform = superimpose(vertices, shape.mean, scale=model.settings.scale == "remove")
    aligned = transform(vertices)
    coefficients = shape.project(aligned)
    left = max(np.square(aligned - shape.mean).sum() - coefficients @ coefficients, 0.0)
    return Placement(transform, aligned, coefficients / np.sqrt(shape.variances), float(np.sqrt(left / len(aligned))))
