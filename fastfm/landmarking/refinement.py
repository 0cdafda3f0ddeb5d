"""From a rough placement to points between vertices, by local regressors under the shape prior."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from fastfm.core.arrays import FloatArray
from fastfm.geometry.closest_point import TriangleTree
from fastfm.geometry.mesh import lengths
from fastfm.landmarking.network import Layers, activations
from fastfm.landmarking.patches import draw_tiles, patch_features
from fastfm.landmarking.shape_regression import Regression, Sightings, regress
from fastfm.model.landmarker import Constellation, Landmarker, Regressors

OUTPUTS = 7  # the offset, the logarithms of its Laplace scales, and the log-odds that the landmark is in view
OUTPUT_UNIT = 2.0  # pixels
ON_SURFACE = 2.0  # mm; a landmark further from the scan was not measured

_SETTLED = 3.0  # pixels; after a longer move the tiles are drawn again
_DRAWINGS = 3
_PROBES = 1.2 * np.array([[1, 0, 0.3], [-1, 0, 0.3], [0, 1, -0.3], [0, -1, -0.3], [0.7, 0.7, 0], [-0.7, -0.7, 0]])


@dataclass(frozen=True, eq=False)
class Refined:
    regression: Regression
    sightings: Sightings
    presence: FloatArray  # (L,), the probability that the scan shows each landmark there


def refine_landmarks(tree: TriangleTree, start: Regression, landmarker: Landmarker) -> Refined:
    current = start
    for stage in landmarker.stages:
        for _ in range(_DRAWINGS):
            refined = _look(tree, current, landmarker.constellation, stage)
            moves = lengths(refined.regression.points - current.points) * (refined.presence > 0.5)
            current = refined.regression
            if moves.max() < _SETTLED * stage.pitch * current.pose.scale:
                break
    return refined


def _look(tree: TriangleTree, start: Regression, constellation: Constellation, stage: Regressors) -> Refined:
    axes, pixel = constellation.axes @ start.pose.rotation.T, stage.pitch * start.pose.scale
    tiles = draw_tiles(tree, start.points, axes, pixel)
    tile = np.repeat(np.arange(len(tiles), dtype=np.int32), len(_PROBES))
    warps, current = np.tile(np.eye(3), (len(tile), 1, 1)), start
    for _ in range(2):
        origins = np.einsum("lad,ld->la", axes, current.points - start.points)[:, None] / pixel + _PROBES
        features = patch_features(tiles, tile, origins.reshape(-1, 3), warps).reshape(*origins.shape[:2], -1)
        networks = _networks(stage)
        outputs = np.array(
            [activations(networks[k], f)[-1] for k, f in zip(constellation.kinds, features, strict=True)]
        )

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


@lru_cache(maxsize=4)
def _networks(stage: Regressors) -> list[Layers]:
    """One for each kind, in the precision that the processor computes in."""
    layers = [zip(w.astype(np.float32), b, strict=True) for w, b in zip(stage.weights, stage.biases, strict=True)]
    return [list(network) for network in zip(*layers, strict=True)]
