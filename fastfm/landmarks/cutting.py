"""Cutting the face out of head, shoulders and whatever else the scanner saw."""

import numpy as np

from fastfm.core.arrays import BoolArray, ByteArray, FloatArray, IntArray
from fastfm.core.records import record
from fastfm.geometry.cleaning import Cleaned
from fastfm.geometry.closest_point import build_tree, closest_points
from fastfm.geometry.mesh import Mesh, lengths, submesh, triangles_meeting, triangles_within, with_triangles
from fastfm.geometry.point_sets import Similarity
from fastfm.geometry.topology import TwinnedMesh, twins_within
from fastfm.geometry.winding import turned

_SQUASH = np.array([1.0, 1.3, 1.0])  # a face is less high than it is deep
_MARGIN = 0.27  # of the distance to the furthest landmark
_LEAST_MARGIN = 24.0  # mm
_TOUCHING = 3.0  # mm
_GLANCE = 16  # one point in so many is tried first


@record
class Cut:
    """Which triangles of a cleaned scan make its face. It is stored in place of them, at a hundredth of the size."""

    cube: float  # by which the scan was thinned, or 0
    checksum: int  # of its triangles
    kept: ByteArray  # a bit for each of them
    turned: ByteArray  # and for each that is kept, if it is to be wound the other way

    @classmethod
    def of(cls, scan: Cleaned, cube: float, kept: BoolArray, turned: BoolArray) -> "Cut":
        return cls(cube, _checksum(scan), np.packbits(kept), np.packbits(turned))

    def fits(self, scan: Cleaned) -> bool:
        """Another processor's rounding can mesh a point cloud differently."""
        return self.checksum == _checksum(scan)

    def surface(self, scan: Cleaned, to_face: Similarity) -> Mesh:
        kept = np.unpackbits(self.kept, count=len(scan.parts)).view(bool)
        mesh, twins = submesh(scan.mesh, kept)[0], None
        if self.turned.any():
            mesh = turned(mesh, np.unpackbits(self.turned, count=len(mesh.triangles)).view(bool))
        elif scan.twins is not None:
            twins = twins_within(scan.twins, kept)
        return TwinnedMesh(to_face(mesh.vertices), mesh.triangles, mesh.colours, twins)


def _checksum(scan: Cleaned) -> int:
    return int(scan.mesh.triangles.view(np.uint32).sum(dtype=np.uint32)) | len(scan.parts) << 32


def face_triangles(
    mesh: Mesh, points: FloatArray, parts: IntArray, marked: IntArray, also: BoolArray | bool = False
) -> tuple[BoolArray, int]:
    """Those around the landmarks `points`, in the face frame, and the number of parts that they come from.

    `marked` are the parts that carry a landmark. Another part stays only if it touches them. The cut
    goes round the vertices that are `also` wanted.
    """
    inside = triangles_within(mesh, near_face(mesh.vertices, points) | also)
    kept = np.zeros(parts.max() + 1, bool)
    kept[marked] = True
    if not kept.all():
        carrying = kept.take(parts)
        kept[_touching(mesh, parts, inside & carrying, inside & ~carrying)] = True
        inside &= kept.take(parts)
    return inside, int(kept.sum())


def near_face(vertices: FloatArray, points: FloatArray) -> BoolArray:
    """Which `vertices` lie within the cut around the landmarks `points`."""
    front = points[points[:, 2].argmax()] * [0, 1, 1]
    furthest = lengths((points - front) * _SQUASH).max()
    offsets = Similarity(np.eye(3), -front)(vertices)  # NumPy is slow on rows of three
    reach = furthest + max(_MARGIN * furthest, _LEAST_MARGIN)
    return np.asarray(np.square(offsets, out=offsets) @ _SQUASH**2 < reach**2)


def _touching(mesh: Mesh, parts: IntArray, face: BoolArray, others: BoolArray) -> IntArray:
    if not others.any():
        return parts[:0]
    corners, owners = mesh.vertices.take(mesh.triangles[others, 0], axis=0), parts[others]
    face = face & triangles_meeting(mesh, corners.min(0) - _TOUCHING, corners.max(0) + _TOUCHING)
    if not face.any():
        return parts[:0]
    tree = build_tree(with_triangles(mesh, mesh.triangles.compress(face, axis=0)), len(corners) // _GLANCE)
    touching = np.zeros(parts.max() + 1, bool)
    for step in (_GLANCE, 1):  # most parts that touch do so at many points
        open_ = np.flatnonzero(~touching[owners])[::step]
        touching[owners[open_[np.isfinite(closest_points(corners[open_], tree, reach=_TOUCHING).distances)]]] = True
    return np.flatnonzero(touching).astype(np.int32)
