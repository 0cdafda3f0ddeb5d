"""Rays that leave the middle of a head and meet all its visible skin squarely.

They are the hyperbolae of prolate spheroidal coordinates about the z axis: they fan out from just
behind the nose, and run sideways at the ears. A ray is named by (4 tan λ/4, 2 tan φ/2) for its
longitude λ and latitude φ, which is close to Mercator's chart and takes only square roots. A point on
it is named by its reach, the half-width of the spheroid through that point.
"""

from dataclasses import dataclass

import numpy as np

from fastfm.core.arrays import KERNEL_LAYOUT, FloatArray
from fastfm.core.kernel import kernel
from fastfm.geometry.mesh import Mesh, lengths
from fastfm.geometry.point_location import PointGrid, locate
from fastfm.geometry.surface_points import SurfacePoints

_DEPTH, _FOCUS = 1.55, 0.7  # of the centre behind the landmarks and of a focus from it, in radii of the face's curve
_RISE = 0.4  # of the axis above them: from eye level, rays see under the brows, the nose and the chin
_SAMPLES = 3000
BACK = 3.4  # the chart is cut at the back of the head


@dataclass(frozen=True, eq=False)
class Rays:
    centre: FloatArray  # (3,)
    focus: float

    def name(self, points: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The ray through each point, shape (n, 2), NaN at the back of the head, and the point's reach."""
        chart, reach = np.empty((len(points), 2)), np.empty(len(points))
        _name(np.require(points, np.float64, KERNEL_LAYOUT), self.centre, self.focus, chart, reach)
        return chart, reach

    def follow(self, chart: FloatArray, reach: FloatArray) -> FloatArray:
        """The inverse of `name`."""
        longitude, latitude = angles(chart)
        length, level = np.hypot(reach, self.focus), np.cos(latitude)
        offsets = reach * level * np.sin(longitude), reach * np.sin(latitude), length * level * np.cos(longitude)
        return np.asarray(self.centre + np.column_stack(offsets))

    def cast(self, chart: PointGrid, mesh: Mesh, expected: FloatArray) -> tuple[SurfacePoints, FloatArray]:
        """Where each ray passes out through the skin of `mesh` nearest to its `expected` reach, and its reach there."""
        named, reach = self.name(mesh.vertices)
        hits = locate(chart, named, mesh.triangles, layers=(reach, expected))
        return hits, hits.interpolate(mesh.triangles, reach)


def fit_rays(mesh: Mesh, landmarks: FloatArray) -> Rays:
    """Rays in the landmarks' plane of symmetry, scaled by the sphere that fits `mesh`; all in the face frame."""
    across, height, depth = np.sort(landmarks, axis=0).T
    middle = np.array([(across[0] + across[-1]) / 2, height[len(height) // 2], depth[3 * len(depth) // 4]])
    corners = mesh.vertices.take(mesh.triangles[:: len(mesh.triangles) // _SAMPLES + 1].T, axis=0)
    points, areas = corners[0] - middle, lengths(np.cross(corners[1] - corners[0], corners[2] - corners[0]))
    squares = lengths(points) ** 2
    size = np.sqrt(areas @ squares / (areas.sum() + 1e-300))
    design = np.array([2 * points[:, 1], 2 * points[:, 2], np.ones(len(points))])
    forward = np.linalg.lstsq(design * areas @ design.T, design @ (areas * squares))[0][1]
    radius = float(np.clip(-forward, 0.6 * size, 1.5 * size))
    return Rays(middle + np.array([0.0, _RISE * radius, -_DEPTH * radius]), _FOCUS * radius)


def angles(chart: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The longitude and the latitude of rays, shape (n, 2)."""
    return 4 * np.arctan(chart[:, 0] / 4), 2 * np.arctan(chart[:, 1] / 2)


@kernel
def _name(points: FloatArray, centre: FloatArray, focus: float, chart: FloatArray, reach: FloatArray) -> None:
    for p in range(len(points)):
        x, y, z = points[p, 0] - centre[0], points[p, 1] - centre[1], points[p, 2] - centre[2]
        half = 0.5 * (x * x + y * y + z * z - focus * focus)
        squared = half + np.sqrt(half * half + focus * focus * (x * x + y * y))
        z *= np.sqrt(squared / (squared + focus * focus))
        reach[p], level = np.sqrt(squared), np.sqrt(x * x + z * z)
        u = 4 * x / (z + level + np.sqrt(2 * level * (z + level)))
        chart[p, 0], chart[p, 1] = u if abs(u) < BACK else np.nan, 2 * y / (reach[p] + level + 1e-300)
