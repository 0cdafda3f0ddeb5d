"""Any scan of a face as a disc of a few thousand vertices.

Scans have holes, handles, slivers and loose parts, and a conformal map needs a disc. So the
outermost skin is sampled along a fixed fan of rays from the middle of the head, and where a ray
meets nothing the surface is continued smoothly, through the landmarks that lie there.
"""

import functools
from dataclasses import dataclass

import numpy as np

from fastfm.core.arrays import BoolArray, FloatArray, IntArray
from fastfm.core.errors import ScanError
from fastfm.geometry.harmonic import fill_harmonic
from fastfm.geometry.lattice import lattice_points, lattice_triangles
from fastfm.geometry.mesh import Mesh, lengths
from fastfm.geometry.point_location import PointGrid, index_points, locate

_COLUMNS, _ROWS = 73, 45
_LONGITUDE, _LATITUDE = np.radians(130), np.radians(70)  # from behind the ears, and under the chin
_GRADING = 0.6  # the rays' spacing at the nose, as a share of an even one
_BACK = np.radians(160)
_FEWEST_HITS = 100
_STEEPEST = 4.0  # rise over run
_STRAY = 0.15  # skin further from the disc than this share of its radius is another thing's


@dataclass(frozen=True, eq=False)
class Disc:
    mesh: Mesh
    measured: BoolArray  # (n,), false where the surface was filled in
    centre: FloatArray  # (3,), where the rays start


@dataclass(frozen=True, eq=False)
class _Rays:
    chart: FloatArray  # (n, 2), in Mercator's projection
    directions: FloatArray  # (n, 3)
    grid: PointGrid


def disc_chart() -> FloatArray:
    """A flat picture of the vertices of every disc, shape (n, 2): conformal for a sphere, and free of folds."""
    return _rays().chart


def disc_outline() -> IntArray:
    """The vertices around the edge of every disc, in order."""
    index = np.arange(_ROWS * _COLUMNS, dtype=np.int32).reshape(_ROWS, _COLUMNS)
    return np.concatenate([index[0, :-1], index[:-1, -1], index[-1, :0:-1], index[:0:-1, 0]])


def resample_as_disc(mesh: Mesh, landmarks: FloatArray) -> Disc:
    """`mesh` and `landmarks`, shape (L, 3), lie in the face frame."""
    rays, centre = _rays(), _centre(mesh, landmarks)
    reach, measured = _cast(rays.grid, centre, mesh)
    if measured.sum() < _FEWEST_HITS:
        raise ScanError("too little surface faces forward from the landmarks to map")

    known = measured.copy()
    nearest = np.argmax((landmarks - centre) @ rays.directions.T, axis=1)
    lost = ~measured[nearest]
    reach[nearest[lost]], known[nearest] = lengths(landmarks[lost] - centre), True
    reach = fill_harmonic(lattice_triangles(_COLUMNS, _ROWS), reach[:, None], known)[:, 0]
    eased = _ease_cliffs(reach, rays)
    measured &= np.abs(eased - reach) < _STRAY * eased

    vertices = centre + eased[:, None] * rays.directions
    rows = vertices.reshape(_ROWS, _COLUMNS, 3)
    rising = lengths(rows[1:, 1:] - rows[:-1, :-1]) < lengths(rows[1:, :-1] - rows[:-1, 1:])
    return Disc(Mesh(vertices, lattice_triangles(_COLUMNS, _ROWS, rising)), measured, centre)


def lift_onto_scan(points: FloatArray, disc: Disc, mesh: Mesh) -> tuple[FloatArray, BoolArray]:
    """Move `points` of the disc along their rays onto the full scan. Also says which met it; the others stay."""
    offsets = points - disc.centre
    chart, radii = _project(offsets)
    reach, met = _cast(index_points(chart), disc.centre, mesh)
    met &= np.abs(reach - radii) < _STRAY * radii
    return disc.centre + offsets * np.where(met, reach / radii, 1.0)[:, None], met


def _cast(grid: PointGrid, centre: FloatArray, mesh: Mesh) -> tuple[FloatArray, BoolArray]:
    """How far each ray runs to the outermost skin that faces away from the centre, and whether it meets any."""
    chart, radii = _project(mesh.vertices - centre)
    hits = locate(grid, chart, mesh.triangles, radii)
    return hits.interpolate(mesh.triangles, radii), hits.triangle >= 0


def _ease_cliffs(reach: FloatArray, rays: _Rays) -> FloatArray:
    """Halfway between the nearest surfaces above and below that are nowhere steeper than _STEEPEST.

    Where neighbouring rays meet the chin and a shoulder, the needle between them is no skin, and no
    plane would take it with bounded distortion.
    """
    chart = rays.chart.reshape(_ROWS, _COLUMNS, 2)
    shrinking = 1 / np.cosh(chart[:, :1, 1])
    runs = (np.arctan(np.sinh(chart[:, :1, 1])), chart[:1, :, 0] * shrinking)
    heights = np.log(reach).reshape(_ROWS, _COLUMNS) * np.array([1.0, -1.0])[:, None, None]
    for axis, run in enumerate(runs, 1):
        for sign in (1, -1):
            ramp = sign * _STEEPEST * run
            order = (slice(None),) * axis + (slice(None, None, sign),)
            heights = np.minimum.accumulate((heights - ramp)[order], axis=axis)[order] + ramp
    return np.asarray(np.exp((heights[0] - heights[1]) / 2).ravel())


@functools.cache
def _rays() -> _Rays:
    u, v = (np.linspace(-1, 1, count) for count in (_COLUMNS, _ROWS))
    u, v = (_GRADING * axis + (1 - _GRADING) * axis**3 for axis in (u, v))
    chart = lattice_points(_LONGITUDE * u, np.arcsinh(np.tan(_LATITUDE)) * v)
    u, v = chart.T
    directions = np.column_stack([np.sin(u), np.sinh(v), np.cos(u)]) / np.cosh(v)[:, None]
    return _Rays(chart, directions, index_points(chart))


def _centre(mesh: Mesh, landmarks: FloatArray) -> FloatArray:
    """The middle of the sphere that fits the scan, kept behind the landmarks and in their plane of symmetry."""
    middle = np.median(landmarks, axis=0)
    middle[0] = landmarks[:, 0].mean()
    points = mesh.vertices[:: len(mesh.vertices) // 2000 + 1] - middle
    size = np.sqrt(np.mean(points**2) * 3)
    design = np.column_stack([2 * points[:, 1:], np.ones(len(points))])
    up, forward, _ = np.linalg.lstsq(design, lengths(points) ** 2)[0]
    return np.asarray(
        middle + size * np.array([0.0, np.clip(up / size, 0.0, 0.2), np.clip(forward / size, -1.5, -0.6)])
    )


def _project(offsets: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Mercator's projection and the distance from the centre. The back of the head, where it is cut, has no image."""
    x, y, z = np.array(offsets.T, np.float32, order="C")
    level = x * x + z * z + np.float32(1e-12)
    chart = np.empty((len(offsets), 2))
    longitude = np.arctan2(x, z)
    radii = np.sqrt(level + y * y)
    chart[:, 0] = np.where(np.abs(longitude) < _BACK, longitude, np.nan)
    chart[:, 1] = np.copysign(np.log((radii + np.abs(y)) / np.sqrt(level)), y)
    return chart, radii.astype(np.float64)
