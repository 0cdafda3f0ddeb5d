"""Control points: a symmetric sample of the template's vertices, and smooth interpolation from it."""

import numpy as np

from fastfm.core.arrays import KERNEL_LAYOUT, FloatArray, IntArray, SingleArray
from fastfm.core.kernel import kernel
from fastfm.core.records import record
from fastfm.core.vectors import add, row, scaled, set_row
from fastfm.geometry.point_sets import squared_distances
from fastfm.registration.nonrigid.reference import Reference

FLIP = np.array([-1.0, 1.0, 1.0])

_COUNT = 800  # on each half
_NEIGHBOURS = 8
_CANDIDATES = 20  # a vertex's neighbours are sought among so many around its nearest control point
_TURN = 0.03  # sizes of distance that a radian between normals counts for; it keeps the two sides of a crease apart
_TIE_BREAK = 1e-6  # sizes
_CENTRE = 0.6  # at this many sizes from the front of the face, control points lie twice as far apart
_RIM = 0.8  # and beyond this many, no further


@record
class ControlPoints:
    """The vertices at which a face is fitted, and how the others follow them."""

    vertices: IntArray  # (2, m): on the left half, and their twins on the right
    neighbours: IntArray  # (n, k), each vertex's nearest control points, numbered left half first
    shares: SingleArray  # (n, k), their weights


def choose_control_points(reference: Reference, mirror: IntArray) -> ControlPoints:
    """Farthest-point sampling of a symmetric `reference`, densest in the middle of the face and where it curves."""
    points, numbers = reference.mesh.vertices, np.arange(len(mirror))
    places = np.column_stack([(points - points.mean(0) * [0, 1, 1]) / reference.size, _TURN * reference.normals])
    half = np.flatnonzero(np.where(points[:, 0] == 0, numbers <= mirror, points[:, 0] > 0))
    spacing = 1 + (np.minimum(reference.from_front[half], _RIM) / _CENTRE) ** 2
    priority = np.where(mirror[half] == half, 0, spacing**-2)
    chosen, nearest = _farthest(places[half], priority, min(_COUNT, len(half) // 2))
    vertices = np.array([half[chosen], mirror[half[chosen]]], np.int32)

    at = places[vertices.ravel()]
    apart = (squared_distances(block, at) for block in np.array_split(at[: len(chosen)], len(chosen) // 64 + 1))
    candidates = np.vstack([np.argpartition(rows, _CANDIDATES)[:, :_CANDIDATES].copy() for rows in apart])[nearest]
    neighbours = np.empty((len(points), _NEIGHBOURS), np.int32)
    shares = np.empty(neighbours.shape, np.float32)
    # A vertex on the midline is as near to a control point as to its twin; rounding must not be left to choose.
    order, weights = _moving_least_squares(at[candidates] - places[half, None] - _TIE_BREAK * np.eye(6)[0])
    left = np.take_along_axis(candidates, order, 1)
    neighbours[mirror[half]], neighbours[half] = (left + len(chosen)) % vertices.size, left
    shares[mirror[half]] = shares[half] = weights
    return ControlPoints(vertices, neighbours, shares)


def interpolate(control_points: ControlPoints, values: FloatArray) -> FloatArray:
    """Vectors at the control points, shape (2m, 3), carried to every vertex."""
    carried, values = np.empty((len(control_points.shares), 3)), np.require(values, np.float64, KERNEL_LAYOUT)
    _interpolate(control_points.neighbours, control_points.shares, values, carried)
    return carried


@kernel
def _interpolate(neighbours: IntArray, shares: SingleArray, values: FloatArray, carried: FloatArray) -> None:
    for v in range(len(carried)):
        total = (0.0, 0.0, 0.0)
        for k in range(shares.shape[1]):
            total = add(total, scaled(row(values, neighbours[v, k]), shares[v, k]))
        set_row(carried, v, total)


def _farthest(places: FloatArray, priority: FloatArray, count: int) -> tuple[IntArray, IntArray]:
    """The chosen rows of `places`, and for each row which of them is nearest."""
    columns = np.vstack([-2 * places.T, np.ones(len(places)), (places**2).sum(1)])
    rows = np.column_stack([places, (places**2).sum(1), np.ones(len(places))])
    gaps = 4 * places[:, 0] ** 2  # to the mirror image
    chosen = np.empty(count, np.int32)
    for i in range(count):
        chosen[i] = (gaps * priority).argmax()
        np.minimum(gaps, rows[chosen[i]] @ columns, out=gaps)
    blocks = np.array_split(rows, len(rows) // 256 + 1)
    return chosen, np.concatenate([(block @ columns[:, chosen]).argmin(1) for block in blocks]).astype(np.int32)


def _moving_least_squares(offsets: FloatArray) -> tuple[IntArray, FloatArray]:
    """Which of the `offsets`, shape (n, c, 6), are nearest, and weights on them that reproduce linear functions."""
    squares = np.einsum("ncd,ncd->nc", offsets, offsets)
    order = np.argsort(squares, axis=1)[:, : _NEIGHBOURS + 1].astype(np.int32)
    squares, order = np.take_along_axis(squares, order, 1), order[:, :-1]
    # A weight fades as its control point drops out of the nearest, so the interpolant is continuous.
    weights = (1.001 - squares[:, :-1] / squares[:, -1:]) ** 2 / (squares[:, :-1] + 0.05 * squares[:, -1:])
    weights /= weights.sum(1, keepdims=True)
    offsets = np.take_along_axis(offsets[..., :3], order[..., None], 1)
    centre = weights[:, None] @ offsets
    offsets = offsets - centre
    scatter = (offsets.transpose(0, 2, 1) * weights[:, None]) @ offsets
    scatter += 0.02 * np.trace(scatter, axis1=1, axis2=2)[:, None, None] * np.eye(3)
    return order, weights * (1 - (offsets @ np.linalg.solve(scatter, centre.transpose(0, 2, 1)))[..., 0])
