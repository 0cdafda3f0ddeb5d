"""An orthographic camera that looks at a face."""

import numpy as np

from fastfm.core.arrays import FloatArray
from fastfm.core.records import record
from fastfm.geometry.mesh import Mesh, area_vectors, lengths, normalised
from fastfm.geometry.point_sets import Similarity
from fastfm.photos.camera import upright_rotations

_MARGIN = 0.03  # of the picture, on each side
_HEAD = 75.0  # mm, the mean distance of a head's surface from its middle


@record
class Viewpoint:
    rotation: FloatArray  # (3, 3), into a frame with +x right, +y up and +z towards the camera
    centre: FloatArray  # (3,), in that frame, of the picture
    zoom: float  # pixels to a unit of length
    size: int  # pixels along each side

    def project(self, points: FloatArray) -> FloatArray:
        """Column, row and nearness to the camera, in pixels, shape (n, 3)."""
        factors = self.zoom * np.array([1.0, -1.0, 1.0])
        middle = np.array([1.0, 1.0, 0.0]) * (self.size - 1) / 2
        projected: FloatArray = points @ (self.rotation.T * factors)
        projected += middle - self.centre * factors
        return projected


def look_at(points: FloatArray, *, yaw: float = 0.0, pitch: float = 0.0, size: int = 400) -> Viewpoint:
    """The view that `points`, shape (n, 3), just fill.

    With no turn it looks along -z, at the front of a face in the face frame. A positive `yaw`
    (degrees) shows the subject's left side, and a positive `pitch` the top of the head.
    """
    rotation = upright_rotations(np.radians([yaw]), np.radians([pitch]))[0]
    turned = rotation @ points.T
    low, high = turned.min(1), turned.max(1)
    extent = max(float((high - low)[:2].max()), 1e-12)
    return Viewpoint(rotation, (low + high) / 2, size * (1 - 2 * _MARGIN) / extent, size)


def map_views(points: FloatArray, yaw: float, size: int, *, whole_head: bool) -> list[Viewpoint]:
    """From the front and either side of it. A head is also seen from its sides' back, and from above."""
    turns = [(-yaw, 0.0), (0, 0), (yaw, 0)] + [(-130, 15), (180, 80), (130, 15)] * whole_head
    return [look_at(points, yaw=yaw, pitch=pitch, size=size) for yaw, pitch in turns]


def likely_front(mesh: Mesh) -> Similarity:
    """Into a frame where a scan with no landmarks bulges towards +z, and is about as large as a head in mm."""
    vectors, centres = area_vectors(mesh), mesh.vertices[mesh.triangles[:, 0]]
    areas = lengths(vectors) + 1e-300
    middle, total = np.average(centres, 0, areas), vectors.sum(0)
    # An open surface faces along the sum of its normals, if it is wound outward. A closed one stays as it is.
    is_open = lengths(total) > 0.1 * areas.sum()
    front = normalised(total) * (1 if np.vdot(vectors, centres - middle) >= 0 else -1) if is_open else np.eye(3)[2]
    right = normalised(np.cross(np.eye(3)[1 if abs(front[1]) < 0.8 else 2], front))
    rotation, spread = np.array([right, np.cross(front, right), front]), np.average(lengths(centres - middle), 0, areas)
    scale = _HEAD / max(float(spread), 1e-300)
    return Similarity(rotation, -scale * rotation @ middle, scale)
