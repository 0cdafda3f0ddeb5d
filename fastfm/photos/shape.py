"""From adjusted landmarks to the whole shape, and how sure it is.

Photographs show neither pose nor size, so every uncertainty is that which is left after the fit
has been aligned to the true face on its landmarks, with scale.
"""

from dataclasses import dataclass

import numpy as np

from fastfm.core.arrays import FloatArray
from fastfm.model.landmarks import RADIUS_PER_SIGMA
from fastfm.photos.adjustment import Adjusted
from fastfm.photos.prior import LandmarkPrior
from fastfm.statistics.ellipsoid import nearest_within, plausible_radius
from fastfm.statistics.pca import ShapeModel

UNSPANNED = 1.0
BAND_PER_SIGMA = 1.96


@dataclass(frozen=True, eq=False)
class InferredShape:
    coefficients: FloatArray  # in standard deviations
    bounded: bool  # whether the points asked for a shape outside the 95 % ellipsoid
    surface_uncertainty: FloatArray  # (n,)
    landmark_uncertainty: FloatArray  # (L,)


def infer_shape(shape: ShapeModel, prior: LandmarkPrior, adjusted: Adjusted, modes: int) -> InferredShape:
    """The likeliest plausible shape of the leading `modes`. What the others would add counts as error."""
    count = len(shape.variances)
    regression = prior.loadings / (prior.variances + adjusted.remainder)
    likeliest = regression @ adjusted.offsets
    radius = plausible_radius(modes)
    coefficients = nearest_within(likeliest[:modes], shape.variances[:modes], radius)

    # The second moments of (true less delivered) coefficients and landmarks.
    delivered, basis = np.pad(coefficients, (0, count - modes)), prior.basis.reshape(prior.mean.size, -1)
    effects = np.vstack([regression, basis])
    bias = np.append(likeliest - delivered, basis @ adjusted.offsets - (prior.modes @ delivered).ravel())
    moments = effects @ adjusted.covariance @ effects.T + np.outer(bias, bias)
    moments[:count, :count] += np.eye(count) - regression @ prior.loadings.T
    # What the model cannot span is taken to lie where its modes do.
    unspanned = UNSPANNED * shape.noise_variance * adjusted.remainder / prior.remainder * shape.mean.size / count
    moments[:count, :count] += np.diag(unspanned / shape.variances)

    motions = prior.motions.reshape(-1, 7)
    aligning = -np.linalg.pinv(motions)
    to_effects = np.block([[np.eye(count), np.zeros((count, len(motions)))], [np.zeros((7, count)), aligning]])
    spread = prior.normal_effects @ (to_effects @ moments @ to_effects.T).astype(np.float32)
    surface = np.sqrt(np.maximum(np.einsum("nk,nk->n", spread, prior.normal_effects), 0), dtype=np.float64)
    left = np.eye(len(motions)) + motions @ aligning
    landmarks = np.sqrt(((left @ moments[count:, count:]) * left).sum(1).reshape(-1, 3).mean(1))
    bounded = bool(np.linalg.norm(likeliest[:modes]) > radius)
    return InferredShape(coefficients, bounded, BAND_PER_SIGMA * surface, RADIUS_PER_SIGMA * landmarks)
