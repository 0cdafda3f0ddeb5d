"""Procrustes alignment."""

import numpy as np

from fastfm.core.arrays import KERNEL_LAYOUT, FloatArray
from fastfm.core.kernel import kernel, subroutine
from fastfm.core.vectors import add, cross, dot, row, scaled, set_row, subtract
from fastfm.geometry.point_sets import Similarity

_SWEEPS = 12  # twice as many as it takes
_TURNS = np.cross(np.eye(3)[:, None], np.eye(3))  # a point times each is its motion about that axis


def align(source: FloatArray, target: FloatArray, weights: FloatArray | None = None, *, scale: bool) -> Similarity:
    """The motion, without reflection, that brings `source` nearest to `target`, both of shape (n, 3)."""
    source, target = (np.require(points, np.float64, KERNEL_LAYOUT) for points in (source, target))
    weights = np.ones(len(source)) if weights is None else np.require(weights, np.float64, KERNEL_LAYOUT)
    if not source.shape == target.shape == (len(weights), 3):
        raise ValueError(f"cannot align {source.shape} to {target.shape} with {len(weights)} weights")
    motion = np.empty((5, 3))
    factor = _align(source, target, weights, np.empty((2, 4, 4)), motion)
    if np.isnan(motion[2, 0]):
        raise ValueError("cannot align points that are not finite, or have no weight")
    factor = factor if scale else 1.0
    return Similarity(motion[2:], motion[1] - factor * (motion[2:] @ motion[0]), factor)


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


@subroutine
def _diagonalise(matrix: FloatArray, vectors: FloatArray) -> None:
    """By Jacobi's rotations, which the columns of `vectors` follow."""
    for _ in range(_SWEEPS):
        for p in range(3):
            for q in range(p + 1, 4):
                if abs(matrix[p, q]) <= 1e-17 * (abs(matrix[p, p]) + abs(matrix[q, q])):
                    continue
                ratio = (matrix[q, q] - matrix[p, p]) / (2 * matrix[p, q])
                tangent = (1.0 if ratio >= 0 else -1.0) / (abs(ratio) + np.sqrt(ratio * ratio + 1))
                cosine = 1 / np.sqrt(tangent * tangent + 1)
                for k in range(4):
                    matrix[k, p], matrix[k, q] = _turned(matrix[k, p], matrix[k, q], cosine, tangent * cosine)
                    vectors[k, p], vectors[k, q] = _turned(vectors[k, p], vectors[k, q], cosine, tangent * cosine)
                for k in range(4):
                    matrix[p, k], matrix[q, k] = _turned(matrix[p, k], matrix[q, k], cosine, tangent * cosine)
                matrix[p, q] = matrix[q, p] = 0.0


@subroutine
def _turned(a: float, b: float, cosine: float, sine: float) -> tuple[float, float]:
    return cosine * a - sine * b, sine * a + cosine * b


@kernel
def _align(
    source: FloatArray, target: FloatArray, weights: FloatArray, scratch: FloatArray, motion: FloatArray
) -> float:
    """Horn's (1987) unit quaternion. The `motion` is the two centres and then the rotation; the scale is returned."""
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
    matrix, vectors, trace = scratch[0], scratch[1], x[0] + y[1] + z[2]
    rows = (
        (trace, z[1] - y[2], x[2] - z[0], y[0] - x[1]),
        (z[1] - y[2], 2 * x[0] - trace, x[1] + y[0], x[2] + z[0]),
        (x[2] - z[0], x[1] + y[0], 2 * y[1] - trace, y[2] + z[1]),
        (y[0] - x[1], x[2] + z[0], y[2] + z[1], 2 * z[2] - trace),
    )
    for i in range(4):
        for j in range(4):
            matrix[i, j], vectors[i, j] = rows[i][j], i == j
    _diagonalise(matrix, vectors)
    best = 0
    for i in range(1, 4):
        best = i if matrix[i, i] > matrix[best, best] else best
    w, axis = vectors[0, best], (vectors[1, best], vectors[2, best], vectors[3, best])
    set_row(motion, 0, here)
    set_row(motion, 1, there)
    for i, unit in enumerate(((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))):
        arm = scaled(cross(unit, axis), 2.0)
        set_row(motion, 2 + i, add(unit, add(scaled(arm, w), cross(arm, axis))))
    return float(matrix[best, best] / spread)
