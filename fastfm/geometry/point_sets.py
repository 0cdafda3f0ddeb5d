"""Sets of points: similarity transforms, mirror images, and distances by brute force."""

import numpy as np

from fastfm.core.arrays import KERNEL_LAYOUT, FloatArray, IntArray
from fastfm.core.kernel import kernel
from fastfm.core.records import record
from fastfm.core.vectors import add, apply, row, set_row

_PAIRS = 60_000  # at a time, whose distances stay in the processor's cache


@record
class Similarity:
    """x -> scale * rotation @ x + shift."""

    rotation: FloatArray  # (3, 3), orthogonal; a reflection only for a scan declared mirrored
    shift: FloatArray  # (3,)
    scale: float = 1.0

    def __call__(self, points: FloatArray) -> FloatArray:
        points, matrix = np.require(points, np.float64, KERNEL_LAYOUT), np.empty((4, 3))
        if points.shape[-1:] != (3,):
            raise ValueError(f"points must have three coordinates, not shape {points.shape}")
        moved, matrix[:3], matrix[3] = np.empty(points.shape), self.scale * self.rotation, self.shift
        _move(points.reshape(-1, 3), matrix, moved.reshape(-1, 3))
        return moved

    def inverse(self) -> "Similarity":
        return Similarity(self.rotation.T, -(self.shift @ self.rotation) / self.scale, 1 / self.scale)

    def after(self, first: "Similarity") -> "Similarity":
        return Similarity(self.rotation @ first.rotation, self(first.shift), self.scale * first.scale)

    @property
    def matrix(self) -> FloatArray:
        """The homogeneous matrix, shape (4, 4)."""
        return np.vstack([np.column_stack([self.scale * self.rotation, self.shift]), [0, 0, 0, 1]])


def squared_distances(points: FloatArray, others: FloatArray) -> FloatArray:
    """From each of `points`, shape (m, d), to each of `others`, shape (n, d): shape (m, n)."""
    squares = points @ (-2 * others.T)
    squares += np.einsum("md,md->m", points, points)[:, None]
    squares += np.einsum("nd,nd->n", others, others)
    return np.asarray(np.maximum(squares, 0, out=squares))


def nearest_points(points: FloatArray, others: FloatArray) -> IntArray:
    """The index among `others` of the nearest to each of `points`."""
    lifted, step = np.vstack([-2 * others.T, np.einsum("nd,nd->n", others, others)]), _PAIRS // len(others) + 1
    rows, nearest = np.column_stack([points, np.ones(len(points))]), np.empty(len(points), np.int32)
    for first in range(0, len(rows), step):
        nearest[first : first + step] = (rows[first : first + step] @ lifted).argmin(1)
    return nearest


def reflected(shapes: FloatArray, mirror: IntArray) -> FloatArray:
    """The mirror images across x = 0, in the same correspondence, of one shape or a stack."""
    images = shapes.take(mirror, axis=-2)
    images[..., 0] *= -1
    return images


def symmetrised(points: FloatArray, mirror: IntArray) -> FloatArray:
    """The mean of `points`, shape (n, 2) or (n, 3), and their mirror image. One whose twin is -1 stays."""
    return np.where(mirror[:, None] < 0, points, (points + reflected(points, mirror)) / 2)


@kernel
def _move(points: FloatArray, matrix: FloatArray, moved: FloatArray) -> None:
    """NumPy is slow on rows of three."""
    rows, shift = (row(matrix, 0), row(matrix, 1), row(matrix, 2)), row(matrix, 3)
    for p in range(len(points)):
        set_row(moved, p, add(apply(rows, row(points, p)), shift))
