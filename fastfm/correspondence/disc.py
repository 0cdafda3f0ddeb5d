"""Any scan of a face as a disc of a few thousand vertices.

Scans have holes, handles, slivers and loose parts, and a conformal map needs a disc. So the
skin is sampled along a fixed lattice of rays, and where a ray meets nothing the surface
is continued smoothly, through the landmarks that lie there. All discs have about the same extent,
so a map does not depend on where its scan was trimmed.
"""

from dataclasses import dataclass

import numpy as np

from fastfm.core.arrays import BoolArray, FloatArray
from fastfm.core.errors import ScanError
from fastfm.correspondence.rays import BACK, Rays, angles, fit_rays
from fastfm.geometry.dissection import dissection_order
from fastfm.geometry.harmonic import fill_harmonic
from fastfm.geometry.lattice import lattice_outline, lattice_points, lattice_triangles
from fastfm.geometry.mesh import Mesh, lengths
from fastfm.geometry.point_location import index_points, locate
from fastfm.geometry.surface_points import SurfacePoints

_COLUMNS, _ROWS = 73, 45
_SIDE, _BOTTOM, _TOP = 2.2, -1.3, 1.1  # in the chart of the rays: behind the ears, the throat, the hair
_GRADING = 0.55  # the rays' spacing at the nose, as a share of an even one
_FEWEST_HITS = 100
_SUNKEN, _RAISED = 0.65, 1.5  # skin lies within these multiples of the median reach around it
_STEEPEST = 6.0  # rise over run
_STRAY = 0.18  # skin further from the disc than this share of its reach is another thing's


def _graded(count: int) -> FloatArray:
    even = np.linspace(-1.0, 1.0, count)
    return _GRADING * even + (1 - _GRADING) * even**3


_U, _V = _SIDE * _graded(_COLUMNS), (_TOP + _BOTTOM + (_TOP - _BOTTOM) * _graded(_ROWS)) / 2
CHART = lattice_points(_U, _V)  # the ray of each vertex of a disc
_FACIAL = CHART[:, 1] > -1.12 + 0.055 * CHART[:, 0] ** 2  # above the neck, whose shape is a matter of pose
OUTLINE = lattice_outline(_COLUMNS, _ROWS)  # the vertices around its edge
_GRID, _TRIANGLES = index_points(CHART), lattice_triangles(_COLUMNS, _ROWS)
ORDER = dissection_order(lattice_points(np.arange(float(_COLUMNS)), np.arange(float(_ROWS))), _TRIANGLES)
_LONGITUDES, _LATITUDES = (angle.reshape(_ROWS, _COLUMNS) for angle in angles(CHART))


@dataclass(frozen=True, eq=False)
class Disc:
    mesh: Mesh
    measured: BoolArray  # (n,), false where the surface was filled in
    rays: Rays


def resample_as_disc(mesh: Mesh, landmarks: FloatArray) -> Disc:
    """`mesh` and `landmarks`, shape (L, 3), lie in the face frame."""
    rays = fit_rays(mesh, landmarks)
    named, beyond = rays.name(landmarks)
    named = np.nan_to_num(named, nan=BACK)
    hits, reach = rays.cast(_GRID, mesh, _expected_reach(named, beyond))
    measured = _in_line(np.where((hits.triangle >= 0) & _FACIAL, reach, np.nan))
    if measured.sum() < _FEWEST_HITS:
        raise ScanError("too little of the surface faces the same way as the landmarks to be mapped")

    nearest = np.abs(named[:, 1:] - _V).argmin(1) * _COLUMNS + np.abs(named[:, :1] - _U).argmin(1)
    lost = ~measured[nearest] & (beyond > _SUNKEN * np.median(beyond))
    known = measured.copy()
    reach[nearest[lost]], known[nearest[lost]] = beyond[lost], True
    reach = fill_harmonic(_TRIANGLES, reach[:, None], known)[:, 0]
    eased = _ease_cliffs(reach)

    vertices = rays.follow(CHART, eased)
    rows = vertices.reshape(_ROWS, _COLUMNS, 3)
    rising = lengths(rows[1:, 1:] - rows[:-1, :-1]) < lengths(rows[1:, :-1] - rows[:-1, 1:])
    return Disc(Mesh(vertices, lattice_triangles(_COLUMNS, _ROWS, rising)), measured & _near(reach, eased), rays)


def lift_onto_scan(points: FloatArray, disc: Disc, mesh: Mesh) -> tuple[FloatArray, BoolArray]:
    """Move `points` of the disc along their rays onto the full scan. Also says which met it; the others stay."""
    chart, start = disc.rays.name(points)
    hits, reach = disc.rays.cast(index_points(np.nan_to_num(chart, nan=BACK)), mesh, (1 + _STRAY / 2) * start)
    met = (hits.triangle >= 0) & _near(reach, start)
    return np.where(met[:, None], hits.interpolate(mesh.triangles, mesh.vertices), points), met


def places_on_disc(points: FloatArray, disc: Disc) -> SurfacePoints:
    """Where the rays through `points` meet the disc, or else pass nearest to it."""
    chart = np.nan_to_num(disc.rays.name(points)[0], nan=BACK).clip(CHART[0], CHART[-1])
    return locate(index_points(chart), CHART, disc.mesh.triangles)


def _expected_reach(named: FloatArray, reach: FloatArray) -> FloatArray:
    """A little beyond the nearby landmarks, to prefer the nose to the lip and an ear to the scalp, but not a hand."""
    squared = (_V[:, None, None] - named[:, 1]) ** 2 + (_U[:, None] - named[:, 0]) ** 2 + 1e-3
    weights = 1 / (squared * squared).reshape(len(CHART), -1)
    return np.asarray(weights @ reach / (weights @ np.ones(len(reach))) * (1.12 + 0.04 * CHART[:, 0] ** 2))


def _in_line(reach: FloatArray) -> BoolArray:
    """Which rays met something, and that neither the back of an open mouth nor debris in the air."""
    padded = np.pad(reach.reshape(_ROWS, _COLUMNS).astype(np.float32), 6, constant_values=np.nan)
    around = np.lib.stride_tricks.sliding_window_view(padded, (13, 13))[..., ::3, ::3].reshape(len(reach), -1)
    around.sort(axis=1)
    median = around[np.arange(len(reach)), np.count_nonzero(around > 0, axis=1) // 2]
    return np.asarray((reach > _SUNKEN * median) & (reach < _RAISED * median))


def _near(reach: FloatArray, expected: FloatArray) -> BoolArray:
    return np.abs(reach - expected) < _STRAY * expected


def _ease_cliffs(reach: FloatArray) -> FloatArray:
    """Halfway between the nearest surfaces above and below that are nowhere steeper than _STEEPEST.

    Where neighbouring rays meet the chin and a shoulder, the needle between them is no skin, and no
    plane would take it with bounded distortion.
    """
    heights = np.log(reach).reshape(_ROWS, _COLUMNS) * np.array([1.0, -1.0])[:, None, None]
    for axis, run in enumerate((_LATITUDES, _LONGITUDES * np.cos(_LATITUDES)), 1):
        for sign in (1, -1):
            ramp = sign * _STEEPEST * run
            order = (slice(None),) * axis + (slice(None, None, sign),)
            heights = np.minimum.accumulate((heights - ramp)[order], axis=axis)[order] + ramp
    return np.asarray(np.exp((heights[0] - heights[1]) / 2).ravel())
