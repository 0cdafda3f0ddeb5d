"""Procrustes alignment."""

import numpy as np

from fastfm.core.arrays import KERNEL_LAYOUT, FloatArray
from fastfm.core.kernel import kernel
from fastfm.core.vectors import add, dot, row, scaled, set_row, subtract
from fastfm.geometry.point_sets import Similarity

_TURNS = np.cross(np.eye(3)[:, None], np.eye(3))  # a point times each is its motion about that axis


def align(source: FloatArray, target: FloatArray, weights: FloatArray | None = None, *, scale: bool) -> Similarity:
    """The motion, without reflection, that brings `source` nearest to `target`, both of shape (n, 3)."""
    source, target = (np.require(points, np.float64, KERNEL_LAYOUT) for points in (source, target))
    weights = np.ones(len(source)) if weights is None else np.require(weights, np.float64, KERNEL_LAYOUT)
    if not source.shape == target.shape == (len(weights), 3):
        raise ValueError(f"cannot align {source.shape} to {target.shape} with {len(weights)} weights")
    moments = np.empty((5, 3))
    spread = _moments(source, target, weights, moments)
    left, singular, right = np.linalg.svd(moments[2:])
    if np.linalg.det(rotation := left @ right) < 0:
        left[:, 2], singular[2] = -left[:, 2], -singular[2]
        rotation = left @ right
    factor = float(singular.sum() / spread) if scale else 1.0
    return Similarity(rotation, moments[1] - factor * rotation @ moments[0], factor)


def align_together(shapes: FloatArray, reference: FloatArray, *, scale: bool) -> FloatArray:
    """Generalised Procrustes analysis of `shapes`, shape (m, n, 3), in the pose (and size) of `reference`."""
    mean = reference
    for _ in range(3):
        shapes = np.array([align(shape, mean, scale=scale)(shape) for shape in shapes])
        mean = shapes.mean(0)
        mean = align(mean, reference, scale=scale)(mean)
    return shapes


def similarity_modes(shape: FloatArray) -> FloatArray:
    """Small motions of `shape` as modes, shape (7, n, 3): three shifts, three turns (radians) and growth."""
    centred, axes = shape - shape.mean(0), np.eye(3)[:, None]
    return np.concatenate([np.broadcast_to(axes, (3, *shape.shape)), centred @ _TURNS, centred[None]])


@kernel
def _moments(source: FloatArray, target: FloatArray, weights: FloatArray, moments: FloatArray) -> float:
    """The two centres, then the scatter of the target with the source. Gives the trace of the source's own."""
    here = there = x = y = z = (0.0, 0.0, 0.0)
    total = spread = 0.0
    for p in range(len(source)):
        here, there = add(here, scaled(row(source, p), weights[p])), add(there, scaled(row(target, p), weights[p]))
        total += weights[p]
    here, there = scaled(here, 1 / total), scaled(there, 1 / total)
    for p in range(len(source)):
        a, b = subtract(row(source, p), here), scaled(subtract(row(target, p), there), weights[p])
        x, y, z = add(x, scaled(a, b[0])), add(y, scaled(a, b[1])), add(z, scaled(a, b[2]))
        spread += weights[p] * dot(a, a)
    for index, vector in enumerate((here, there, x, y, z)):
        set_row(moments, index, vector)
    return spread
