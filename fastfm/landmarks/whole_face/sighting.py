"""From a rough placement to all points: looks at the whole face, then a close look at each landmark."""

from dataclasses import replace

import numpy as np

from fastfm.core.arrays import FloatArray
from fastfm.geometry.closest_point import closest_points
from fastfm.geometry.mesh import Mesh, lengths
from fastfm.landmarks.indexed_scan import IndexedScan
from fastfm.landmarks.landmarker import Landmarker
from fastfm.landmarks.regressors.cascade import Refined, look_closely
from fastfm.landmarks.shape_prior import Observations, ShapeEstimate, ShapePrior, regress
from fastfm.landmarks.whole_face.face_network import FaceNetwork, Sighted, look
from fastfm.statistics.procrustes import align

_LOOKS = 4
_NOTHING = 0.1  # with less of the landmarks in view, a second look is wasted
_SETTLED = 3.0  # mm on a face of mean size, between the pose of a look and the pose that it found
_DISCORD = 3.0  # standard deviations, beyond which a close look has seen something else
_BEYOND = 6.0  # mm from the scan, where no surface guides the network any more
_DISTRUST = 10.0  # how many times wider its guess is then taken to be


def sight(network: FaceNetwork, mesh: Mesh, landmarks: FloatArray) -> Sighted:
    """The mean of a plain and a mirrored look, both from about the right pose. Their discord adds to the doubt."""
    mean, looks, astray = network.mean[: len(landmarks)], [], []
    for number in range(_LOOKS):
        looks.append(look(network, mesh, landmarks, mirrored=bool(number % 2)))
        before, after = (align(mean, points[: len(mean)], scale=True) for points in (landmarks, looks[-1].points))
        astray.append(lengths(before(mean) - after(mean)).mean() / after.scale > _SETTLED)
        landmarks = looks[-1].points[: len(mean)]
        if looks[-1].presence[: len(mean)].mean() < _NOTHING:
            return looks[-1]
        if number and not any(astray[-2:]):
            break
    first, second = looks[-2:]
    variances = (first.deviations**2 + second.deviations**2 + lengths(first.points - second.points) ** 2 / 3) / 2
    return Sighted((first.points + second.points) / 2, np.sqrt(variances), (first.presence + second.presence) / 2)


def sharpen(surface: IndexedScan, sighted: Sighted, landmarker: Landmarker) -> Refined:
    """The landmarks among the `sighted` points, each weighed against its own regressor's view of a finer picture."""
    count, prior, stage = len(landmarker.labels), landmarker.shape_prior, landmarker.stages[-1]
    points, deviations = sighted.points[:count], sighted.deviations[:count, None]
    whole = regress(prior.shape, Observations.round(points, deviations[:, 0]), rough=True)
    close, presence = look_closely(surface.at(stage.pitch), replace(whole, points=points), prior, stage)
    offsets = np.einsum("lad,ld->la", close.axes, close.points - points)
    discord = np.mean(offsets**2 / (deviations**2 + close.deviations**2), axis=1, keepdims=True) / _DISCORD**2
    shares = deviations**2 / (deviations**2 + close.deviations**2) / (1 + discord**2)
    points = points + np.einsum("la,lad->ld", shares * offsets, close.axes)
    variances = (1 - shares) * deviations**2 + shares * (1 - shares) * offsets**2
    estimate = replace(whole, points=points, deviations=np.sqrt(variances.mean(1)))
    presence = np.minimum(sighted.presence[:count], 2 * presence)
    return Refined(_steadied(estimate, presence, surface, prior), close, presence)


def _steadied(estimate: ShapeEstimate, presence: FloatArray, surface: IndexedScan, prior: ShapePrior) -> ShapeEstimate:
    """Points beyond the scan's edge follow the others. The network guesses them as well, but anew for each pose."""
    distances = closest_points(estimate.points, surface.fine).distances / estimate.pose.scale
    beyond = np.minimum(2 * (1 - presence), 1) * np.minimum(distances / _BEYOND, 1)
    seen = Observations.round(estimate.points, estimate.deviations * (1 + _DISTRUST * beyond))
    moves = regress(prior.shape, seen, rough=True).points - estimate.points
    return replace(estimate, points=estimate.points + beyond[:, None] * moves)
