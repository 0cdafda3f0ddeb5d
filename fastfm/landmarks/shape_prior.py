"""The shape prior of a set of landmarks, and shape regression with incomplete information (Sukno et al.)."""

from functools import lru_cache

import numpy as np

from fastfm.core.arrays import FloatArray, IntArray
from fastfm.core.records import record
from fastfm.geometry.point_sets import Similarity
from fastfm.statistics.conditioning import condition
from fastfm.statistics.pca import ShapeModel
from fastfm.statistics.procrustes import align, similarity_modes

# Shifts (mm), turns and growth are as good as free: aligning a partial shape only approximates them.
_POSE_VARIANCES = np.array([30.0, 30.0, 30.0, 0.4, 0.4, 0.4, 0.2]) ** 2


@record
class ShapePrior:
    """Where the landmarks lie on a face of mean size, in the face frame."""

    shape: ShapeModel  # of full rank, without pose or size
    axes: FloatArray  # (L, 3, 3): two tangents and the normal, as rows; mirror images for twins
    kinds: IntArray  # (L,)


@record
class Observations:
    """Where each landmark was seen, with independent errors along three axes of its own."""

    points: FloatArray  # (L, 3)
    axes: FloatArray  # (L, 3, 3), unit rows
    deviations: FloatArray  # (L, 3), mm; infinite for a landmark that was not seen

    @classmethod
    def round(cls, points: FloatArray, deviations: FloatArray) -> "Observations":
        """With one standard deviation a landmark, shape (L,)."""
        return cls(np.nan_to_num(points), np.tile(np.eye(3), (len(points), 1, 1)), np.tile(deviations[:, None], 3))


@record
class ShapeEstimate:
    points: FloatArray  # (L, 3)
    deviations: FloatArray  # (L,), root mean square over the three axes, mm
    pose: Similarity  # from the mean shape to these points
    strangeness: float  # squared Mahalanobis distance of the observations for each degree of freedom; about 1


@lru_cache(2)
def _modes_with_pose(shape: ShapeModel) -> tuple[FloatArray, FloatArray]:
    return np.concatenate([shape.modes, similarity_modes(shape.mean)]), np.append(shape.variances, _POSE_VARIANCES)


def prior_covariance(shape: ShapeModel) -> FloatArray:
    """Of all coordinates of a roughly aligned shape, shape (3L, 3L)."""
    modes, variances = _modes_with_pose(shape)
    flat = modes.reshape(len(modes), -1)
    return (flat.T * variances) @ flat


def regress(shape: ShapeModel, seen: Observations, looseness: float = 1.0, *, rough: bool = False) -> ShapeEstimate:
    """The most probable landmarks, under a prior whose variances are `looseness` times those of `shape`.

    A `rough` estimate has NaN for its deviations, which are half of the work.
    """
    modes, variances = _modes_with_pose(shape)[0], np.append(looseness * shape.variances, _POSE_VARIANCES)
    pose = align(shape.mean, seen.points, 1 / ((seen.deviations**2).mean(1) + 9), scale=True)
    modes = modes @ (pose.scale * pose.rotation.T)
    start, weights = pose(shape.mean), seen.deviations.ravel() ** -2
    design = (seen.axes @ modes.transpose(1, 2, 0)).reshape(-1, len(modes)).T
    residuals = np.einsum("lad,ld->la", seen.axes, seen.points - start).ravel()
    posterior = condition(design, variances, residuals, weights)

    flat = modes.reshape(len(modes), -1)
    points = start + (posterior.coefficients @ flat).reshape(-1, 3)
    spread = (
        np.full(len(points), np.nan)
        if rough
        else ((posterior.covariance() @ flat) * flat).sum(0).reshape(-1, 3).mean(1)
    )
    distance = (weights * residuals) @ (residuals - posterior.coefficients @ design)
    strangeness = float(distance / max(np.count_nonzero(weights) - len(_POSE_VARIANCES), 1))
    return ShapeEstimate(points, np.sqrt(spread), align(shape.mean, points, scale=True), strangeness)
