"""Setting the Gaussian process's amplitudes from the cohort itself, by cross-validation.

How much of a difference in height is a warp, which moves points along the surface too, and how much is
tissue of another depth? The landmarks tell, since their correspondence is known: each in turn is held out,
and predicted from the heights and the others.
"""

import numpy as np

from fastfm.core.arrays import FloatArray
from fastfm.geometry.mesh import lengths
from fastfm.registration.nonrigid.covariance import Bump, Covariance, Recipe
from fastfm.registration.nonrigid.observations import ObservationPoints

# Each with its amplitude if faces are pure warps of each other, and if they differ mostly in depth.
_BUMPS = (
    (Bump("fine", "free", "features", 0.45), 0.0),
    (Bump("fine", "bands", "features", 0.45), 0.0),
    (Bump("fine", "free", "front", 0.0), 1.4),
    (Bump("middling", "free", "features", 1.4), 0.0),
    (Bump("middling", "free", "front", 0.7), 0.0),
    (Bump("middling", "free", "all", 0.0), 0.75),
    (Bump("middling", "bands", "all", 1.1), 0.0),
    (Bump("middling", "depth", "between", 0.0), 1.0),
    (Bump("broad", "free", "all", 1.5), 0.8),
    (Bump("broad", "free", "features", 1.8), 0.8),
    (Bump("broad", "bands", "all", 2.6), 0.0),
    (Bump("broad", "vertical", "jaw", 2.0), 1.5),
)
_CAUTIONS = np.array([0.01, 0.1, 0.3, 0.6, 1.0])
# Landmarks are read from the same surface as the heights, so their agreement with a warp flatters it.
_FLATTERY = 1.2
_EXACT = 1e-3  # mm


def recipe_for(caution: float) -> Recipe:
    """From 0, where the surface and the semilandmarks place every point, to 1, where they are little believed."""

    def mixed(bold: float, cautious: float) -> float:
        return float(np.sqrt((1 - caution) * bold**2 + caution * cautious**2))

    bumps = (Bump(bump.scale, bump.motion, bump.where, mixed(bump.amplitude, other)) for bump, other in _BUMPS)
    kept = tuple(bump for bump in bumps if bump.amplitude)
    return Recipe(kept, affine=mixed(9.0, 0.6), cohort=0.0, grain=mixed(0.0, 0.9), semilandmark=mixed(0.6, 3.5))


def choose_recipe(
    covariance: Covariance, observations: ObservationPoints, symmetric: FloatArray, tilts: FloatArray, noise: FloatArray
) -> Recipe:
    """The most cautious one that predicts about as well as the best.

    `symmetric`, shape (faces, o), is that part of the observations, and `noise`, (o,), its stated variance.
    """
    bold, cautious = (covariance.between(recipe_for(end), None, tilts, np.empty(0))[0][0] for end in (0, 1))
    columns, misses = np.unique(observations.columns, axis=0), []
    wanted = np.eye(len(noise))[:, columns.ravel()]  # of the inverse
    for caution in _CAUTIONS:
        blend = (1 - caution) * bold + caution * cautious + np.diag(noise)
        rows = np.linalg.solve(blend, wanted).T.reshape(*columns.shape, -1)
        own = np.take_along_axis(rows, columns[:, None], axis=2)
        held_out = np.linalg.solve(own, rows @ (symmetric - symmetric.mean(0)).T)
        # A patient or a cry in the cohort must not set the amplitudes, and a median jumps from sample to sample.
        misses.append(np.exp(np.log(lengths(held_out.swapaxes(1, 2)) + _EXACT).mean()))
    rising = np.minimum.accumulate(misses[::-1])[::-1]
    return recipe_for(float(np.interp(_FLATTERY * rising[0], rising, _CAUTIONS)))
