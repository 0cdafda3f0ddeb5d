"""The region of plausible shapes under a Gaussian model."""

import numpy as np

from fastfm.core.arrays import FloatArray


def plausible_radius(modes: int, probability: float = 0.95) -> float:
    """The Mahalanobis distance within which this share of a Gaussian in `modes` dimensions lies."""
    from scipy.special import chdtri

    return float(np.sqrt(chdtri(modes, 1 - probability)))


def nearest_within(deviations: FloatArray, variances: FloatArray, radius: float) -> FloatArray:
    """The nearest shape at a Mahalanobis distance of at most `radius` (Cerrolaza et al., 2011).

    `deviations` are coefficients in standard deviations. Nearest means in millimetres, so the modes
    of small variance give way first; scaling towards the mean would shrink all alike.
    """
    nearest, multiplier = deviations, 0.0
    while (length := np.linalg.norm(nearest)) > radius * (1 + 1e-9):
        # Newton's method on 1 / length, which is concave in the multiplier and so never overshoots.
        multiplier += (length / radius - 1) * length**2 / (nearest**2 / (variances + multiplier)).sum()
        nearest = deviations * variances / (variances + multiplier)
    return nearest
