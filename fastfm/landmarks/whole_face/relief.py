"""The whole face from ear to ear as one picture: how far the skin reaches along a fan of rays.

The rays are hyperbolae of prolate spheroidal coordinates about the z axis. They fan out from just behind
the nose and run sideways at the ears, so they meet all visible skin squarely. Lengths are millimetres
on a face of the landmarker's mean size.
"""

import numpy as np

from fastfm.core.arrays import KERNEL_LAYOUT, FloatArray, IntArray, SingleArray
from fastfm.core.kernel import kernel, subroutine
from fastfm.core.records import record
from fastfm.core.vectors import add, apply, row
from fastfm.geometry.mesh import Mesh
from fastfm.geometry.point_sets import Similarity
from fastfm.geometry.rasterising import rasterise
from fastfm.geometry.spheroidal import cartesian, spheroidal

FEATURES = 5

_BEHIND = 3.2  # in the chart: rays further round are at the back of the head


@record
class ReliefChart:
    """Which ray each pixel shows. The pixels are densest in the middle of the face."""

    centre: FloatArray  # (3,), of the spheroids, in the face frame
    focus: float
    middle: FloatArray  # (2,), the chart coordinates of the picture's middle
    density: FloatArray  # (2,), pixels to a unit of the chart there
    thinning: FloatArray  # (2,), the distance in the chart over which that density falls to a third
    depth: float  # surface further than this from the usual reach is not drawn
    usual: SingleArray  # (rows, columns), the reach of a mean face

    def pixels(self, points: FloatArray, pose: Similarity | None = None) -> FloatArray:
        """Column, row and reach of `points`, shape (n, 3), which `pose` takes to the face frame."""
        matrix = np.eye(4) if pose is None else pose.matrix
        matrix[:3, 3] -= self.centre
        middle = (np.array(self.usual.shape[::-1]) - 1) / 2
        result, axes = np.empty((len(points), 3)), np.column_stack([self.middle, self.density, self.thinning, middle])
        _pixels(np.require(points, np.float64, KERNEL_LAYOUT).ravel(), matrix, self.focus, axes, result.ravel())
        return result

    def points(self, pixels: FloatArray) -> FloatArray:
        """The inverse of `pixels`, in the face frame."""
        even = (pixels[..., :2] - (np.array(self.usual.shape[::-1]) - 1) / 2) / self.density
        chart = self.middle + even / np.sqrt(np.maximum(1 - (even / self.thinning) ** 2, 1e-3))
        return self.centre + cartesian(chart, pixels[..., 2], self.focus)

    def draw(self, mesh: Mesh, pose: Similarity | None = None) -> tuple[SingleArray, IntArray]:
        """The outermost surface that faces outward, less the usual reach, or else NaN; and its triangle."""
        pixels, size = self.pixels(mesh.vertices, pose), self.usual.shape
        relief, owner = rasterise(pixels, mesh.triangles, *size, ground=self.usual, reach=self.depth, one_sided=True)
        relief[owner < 0] = np.nan
        return relief, owner


def relief_features(relief: SingleArray) -> SingleArray:
    """The network's input, shape (rows, columns, FEATURES): what is there, its height, two slopes and its curvature."""
    features = np.zeros((*relief.shape, FEATURES), np.float32)
    _features(np.pad(relief, 1, constant_values=np.nan), features)
    return features


@kernel
def _pixels(points: FloatArray, matrix: FloatArray, focus: float, axes: FloatArray, pixels: FloatArray) -> None:
    """The `points` and `pixels` are flat, which lets the loop vectorise."""
    rows, shift = (row(matrix, 0), row(matrix, 1), row(matrix, 2)), (matrix[0, 3], matrix[1, 3], matrix[2, 3])
    (u_middle, u_density, u_thinning), (v_middle, v_density, v_thinning) = row(axes, 0), row(axes, 1)
    middle_column, middle_row = axes[0, 3], axes[1, 3]
    for p in range(len(points) // 3):
        x, y, z = add(apply(rows, (points[3 * p], points[3 * p + 1], points[3 * p + 2])), shift)
        u, v, pixels[3 * p + 2] = spheroidal(x, y, z, focus)
        u, v = (u if abs(u) < _BEHIND else np.nan) - u_middle, v - v_middle
        pixels[3 * p] = middle_column + u_density * u / np.sqrt(1 + (u / u_thinning) ** 2)
        pixels[3 * p + 1] = middle_row + v_density * v / np.sqrt(1 + (v / v_thinning) ** 2)


@subroutine
def _squashed(value: np.float32, knee: float) -> np.float32:
    """Bounded, so that a steep edge does not drown the rest."""
    return value / (np.float32(knee) + abs(value))


@subroutine
def _step(there: np.float32, here: np.float32) -> np.float32:
    return there - here if there == there else np.float32(0)


@kernel
def _features(padded: SingleArray, features: SingleArray) -> None:
    two = np.float32(2)
    for y in range(features.shape[0]):
        for x in range(features.shape[1]):
            here = padded[y + 1, x + 1]
            if here == here:
                east, west = _step(padded[y + 1, x + 2], here), _step(padded[y + 1, x], here)
                north, south = _step(padded[y + 2, x + 1], here), _step(padded[y, x + 1], here)
                features[y, x, 0], features[y, x, 1] = 1, here * np.float32(0.1)
                features[y, x, 2], features[y, x, 3] = (
                    two * _squashed(east - west, 2.0),
                    two * _squashed(north - south, 2.0),
                )
                features[y, x, 4] = two * _squashed(east + west + north + south, 1.0)
