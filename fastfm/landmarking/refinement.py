"""From a rough placement to points between vertices, by local regressors under the shape prior."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from fastfm.core.arrays import FloatArray, IntArray, SingleArray
from fastfm.geometry.closest_point import TriangleTree
from fastfm.geometry.mesh import lengths
from fastfm.landmarking.network import Layers, activations
from fastfm.landmarking.patches import FEATURES, draw_tiles, patch_features
from fastfm.landmarking.shape_regression import Regression, Sightings, regress
from fastfm.landmarking.surface import Surface
from fastfm.model.landmarker import Constellation, Landmarker, Regressors

OUTPUTS = 7  # the offset, the logarithms of its Laplace scales, and the log-odds that the landmark is in view
OUTPUT_UNIT = 2.0  # pixels
ON_SURFACE = 2.0  # mm; a landmark further from the scan was not measured

_TILE = 56  # pixels: a patch, and room for it to move
_SETTLED = 3.0  # pixels; after a longer move the tiles are drawn again
_DRAWINGS = 3
_PROBES = np.array([[2, 0, 0.5], [-2, 0, 0.5], [0, 2, -0.5], [0, -2, -0.5]])


@dataclass(frozen=True, eq=False)
class Refined:
    regression: Regression
    sightings: Sightings
    presence: FloatArray  # (L,), the probability that the scan shows each landmark there


def refine_landmarks(surface: Surface, start: Regression, landmarker: Landmarker) -> Refined:
    current = start
    for stage in landmarker.stages:
        for _ in range(_DRAWINGS):
            refined = _look(surface.at(stage.pitch), current, landmarker.constellation, stage)
            moves = lengths(refined.regression.points - current.points) * (refined.presence > 0.5)
            current = refined.regression
            if moves.max() < _SETTLED * stage.pitch * current.pose.scale:
                break
    return refined


def _look(tree: TriangleTree, start: Regression, constellation: Constellation, stage: Regressors) -> Refined:
    axes, pixel = constellation.axes @ start.pose.rotation.T, stage.pitch * start.pose.scale
    tiles, current = draw_tiles(tree, start.points, axes, pixel, _TILE), start
    for _ in range(2):
        origins = np.einsum("lad,ld->la", axes, current.points - start.points)[:, None] / pixel + _PROBES
        outputs = _outputs(tiles, origins, constellation.kinds, stage)
        votes = origins + OUTPUT_UNIT * outputs[..., :3]
        variances = 2 * (OUTPUT_UNIT * np.exp(outputs[..., 3:6].astype(np.float64))) ** 2
        place = np.average(votes, axis=1, weights=1 / variances)
        # The probes see nearly the same surface, so their number does not shrink the error; their discord widens it.
        variance = np.average(variances + (votes - place[:, None]) ** 2, axis=1, weights=1 / variances)
        seen = Sightings(start.points + pixel * np.einsum("la,lad->ld", place, axes), axes, pixel * np.sqrt(variance))
        current = regress(constellation.shape, seen)
    if current.strangeness > 1:  # an unusual face gets a prior as wide as it is unusual
        looser = regress(constellation.shape, seen, current.strangeness**2)
        current = Regression(looser.points, looser.deviations, looser.pose, current.strangeness)
    return Refined(current, seen, 0.5 + 0.5 * np.tanh(outputs[..., 6].mean(1) / 2))


def _outputs(tiles: SingleArray, origins: FloatArray, kinds: IntArray, stage: Regressors) -> SingleArray:
    """What each landmark's network says at each of its `origins`, shape (L, probes, OUTPUTS)."""
    count, probes = origins.shape[:2]
    tile, warps = np.repeat(np.arange(count, dtype=np.int32), probes), np.tile(np.eye(3), (count * probes, 1, 1))
    # Twins pass through their network together, since reading its weights is most of the cost.
    side = np.tril(kinds == kinds[:, None], -1).sum(1)
    features = np.zeros((kinds.max() + 1, 2, probes, FEATURES), np.float32)
    features[kinds, side] = patch_features(tiles, tile, origins.reshape(-1, 3), warps).reshape(count, probes, -1)
    outputs = activations(_layers(stage), features.reshape(len(features), 2 * probes, -1))[-1]
    return np.asarray(outputs.reshape(-1, 2, probes, OUTPUTS)[kinds, side])


@lru_cache(maxsize=4)
def _layers(stage: Regressors) -> Layers:
    """In the precision that the processor computes in."""
    return [(weights.astype(np.float32), biases) for weights, biases in zip(stage.weights, stage.biases, strict=True)]
