"""Rays that leave the middle of a head and meet all its visible skin squarely.

They are the hyperbolae of prolate spheroidal coordinates about the z axis: they fan out from just
behind the nose, and run sideways at the ears. A ray is named by its place in Mercator's chart of
the directions, and a point on it by its reach, the half-width of the spheroid through that point.
"""

from dataclasses import dataclass

import numpy as np

from fastfm.core.arrays import FloatArray
from fastfm.geometry.mesh import Mesh, lengths
from fastfm.geometry.point_location import PointGrid, locate
from fastfm.geometry.surface_points import SurfacePoints

_DEPTH, _FOCUS = 1.55, 0.85  # of the centre behind the landmarks and of a focus from it, in radii of the face's curve
_BACK = np.radians(160)  # the chart is cut at the back of the head


@dataclass(frozen=True, eq=False)
class Rays:
    centre: FloatArray  # (3,)
    focus: float

    def name(self, points: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The ray through each point, shape (n, 2), NaN at the back of the head, and the point's reach."""
        x, y, z = (np.asarray(points[:, axis] - self.centre[axis], np.float32) for axis in range(3))
        off_axis = x * x + y * y
        length = (np.sqrt(off_axis + (z - self.focus) ** 2) + np.sqrt(off_axis + (z + self.focus) ** 2)) / 2
        reach = np.sqrt(np.maximum(length * length - self.focus**2, 1e-6))
        z *= reach / length
        longitude, chart = np.arctan2(x, z), np.empty((len(points), 2))
        chart[:, 0] = np.where(np.abs(longitude) < _BACK, longitude, np.nan)
        chart[:, 1] = np.copysign(np.log((reach + np.abs(y)) / np.sqrt(x * x + z * z + 1e-12)), y)
        return chart, reach.astype(np.float64)

    def follow(self, chart: FloatArray, reach: FloatArray) -> FloatArray:
        """The inverse of `name`."""
        u, v = chart.T
        offsets = np.column_stack([reach * np.sin(u), reach * np.sinh(v), np.hypot(reach, self.focus) * np.cos(u)])
        return np.asarray(self.centre + offsets / np.cosh(v)[:, None])

    def cast(self, chart: PointGrid, mesh: Mesh, expected: FloatArray) -> tuple[SurfacePoints, FloatArray]:
        """Where each ray passes out through the skin of `mesh` nearest to its `expected` reach, and its reach there."""
        named, reach = self.name(mesh.vertices)
        hits = locate(chart, named, mesh.triangles, layers=(reach, expected))
        return hits, hits.interpolate(mesh.triangles, reach)


def fit_rays(mesh: Mesh, landmarks: FloatArray) -> Rays:
    """Rays in the landmarks' plane of symmetry, scaled by the sphere that fits `mesh`; all in the face frame."""
    middle = np.median(landmarks, axis=0)
    middle[0] = (landmarks[:, 0].min() + landmarks[:, 0].max()) / 2
    points = mesh.vertices[:: len(mesh.vertices) // 2000 + 1] - middle
    size = np.sqrt(np.mean(points**2) * 3)
    design = np.column_stack([2 * points[:, 1:], np.ones(len(points))])
    up, forward, _ = np.linalg.lstsq(design, lengths(points) ** 2)[0]
    radius = float(np.clip(-forward, 0.6 * size, 1.5 * size))
    return Rays(middle + np.array([0.0, np.clip(up, 0.0, 0.2 * size), -_DEPTH * radius]), _FOCUS * radius)
