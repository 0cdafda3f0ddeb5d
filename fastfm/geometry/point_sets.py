"""Sets of points: similarity transforms, mirror images, and distances by brute force."""

import numpy as np

from fastfm.core.arrays import FloatArray, IntArray
from fastfm.core.records import record


@record
class Similarity:
    """x -> scale * rotation @ x + shift."""

    rotation: FloatArray  # (3, 3), orthogonal; a reflection only for a scan declared mirrored
    shift: FloatArray  # (3,)
    scale: float = 1.0

    def __call__(self, points: FloatArray) -> FloatArray:
        moved = points @ (self.scale * self.rotation.T)
        moved += self.shift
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
    """From each of `points`, shape (m, 3), to each of `others`, shape (n, 3): shape (m, n)."""
    squares = points @ (-2 * others.T)
    squares += np.einsum("md,md->m", points, points)[:, None]
    squares += np.einsum("nd,nd->n", others, others)
    return np.asarray(np.maximum(squares, 0, out=squares))


def nearest_points(points: FloatArray, others: FloatArray) -> IntArray:
    """The index among `others` of the nearest to each of `points`."""
    lifted = np.column_stack([-2 * others, (others**2).sum(1)])
    return np.asarray((np.column_stack([points, np.ones(len(points))]) @ lifted.T).argmin(1), np.int32)


def reflected(shapes: FloatArray, mirror: IntArray) -> FloatArray:
    """The mirror images across x = 0, in the same correspondence, of one shape or a stack."""
    images = shapes.take(mirror, axis=-2)
    images[..., 0] *= -1
    return images


def symmetrised(points: FloatArray, mirror: IntArray) -> FloatArray:
    """The mean of `points`, shape (n, 2) or (n, 3), and their mirror image. One whose twin is -1 stays."""
    return np.where(mirror[:, None] < 0, points, (points + reflected(points, mirror)) / 2)
