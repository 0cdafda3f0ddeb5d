"""Registrations in the user's own template. Its vertices are tied to the model's once, and then follow them."""

import numpy as np

from fastfm.core.arrays import BoolArray, FloatArray, IntArray
from fastfm.core.records import record
from fastfm.geometry.closest_point import build_tree, closest_points
from fastfm.geometry.mesh import Mesh
from fastfm.geometry.surface_points import SurfacePoints
from fastfm.statistics.procrustes import align

_ON, _OFF = 1.0, 2.0  # mm from the registered template: a point is on its skin, or surely beyond it
_POSING = 500  # vertices


@record
class Ties:
    """Of m points to a template that was registered to their face."""

    on_template: SurfacePoints
    triangles: IntArray
    offsets: FloatArray  # (m, 3), of those that the template does not reach
    posing: FloatArray  # some of the template's vertices on that face, which give its pose and size
    reached: BoolArray  # (m,)
    count: int  # of that template's vertices, which a head's has first if it was only the face's

    def carry(self, vertices: FloatArray, measured: BoolArray) -> tuple[FloatArray, BoolArray]:
        """The points on another face with the template's `vertices`, and which of them lie on `measured` surface."""
        pose = align(self.posing, _posing(vertices[: self.count]), scale=True)
        points = self.on_template.interpolate(self.triangles, vertices) + self.offsets @ (pose.scale * pose.rotation.T)
        return points, self.reached & (self.on_template.interpolate(self.triangles, measured) > 0.5)


def tie(points: FloatArray, template: Mesh) -> Ties:
    """Both are in one frame, in millimetres. A point beyond the template keeps its offset from the nearest on it."""
    nearest = closest_points(points, build_tree(template))
    beyond = np.clip((nearest.distances - _ON) / (_OFF - _ON), 0, 1)
    offsets = (points - nearest.points) * beyond[:, None]
    on_template = SurfacePoints(nearest.triangle, nearest.weights)
    return Ties(
        on_template, template.triangles, offsets, _posing(template.vertices), beyond < 1, len(template.vertices)
    )


def _posing(vertices: FloatArray) -> FloatArray:
    return vertices[:: len(vertices) // _POSING + 1]
