"""Mirror images across x = 0 of points that have twins."""

import numpy as np

from fastfm.core.arrays import FloatArray, IntArray


def reflected(shapes: FloatArray, mirror: IntArray) -> FloatArray:
    """The mirror images across x = 0, in the same correspondence, of one shape or a stack."""
    images = shapes.take(mirror, axis=-2)
    images[..., 0] *= -1
    return images


def symmetrised(points: FloatArray, mirror: IntArray) -> FloatArray:
    """The mean of `points`, shape (n, 2) or (n, 3), and their mirror image. One whose twin is -1 stays."""
    return np.where(mirror[:, None] < 0, points, (points + reflected(points, mirror)) / 2)
