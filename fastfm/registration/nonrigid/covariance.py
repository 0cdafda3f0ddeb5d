"""The Gaussian process over displacements of the reference.

Its covariance is a sum of Gaussian bumps of several widths and of affine motions. Most bumps warp the face, so
that its curvature tells where each point belongs; some only change the depth of its tissue, which tells
nothing of that. `recipe_choice.py` weighs them for each cohort.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from fastfm.core.arrays import FloatArray, IntArray, SingleArray
from fastfm.core.kernel import kernel, subroutine
from fastfm.core.records import record
from fastfm.core.vectors import dot, row, scaled
from fastfm.geometry.mesh import lengths, normalised
from fastfm.registration.nonrigid.control_points import FLIP, ControlPoints
from fastfm.registration.nonrigid.observations import ObservationPoints
from fastfm.registration.nonrigid.reference import Reference

_Scale = Literal["broad", "middling", "fine"]  # each is √8 times narrower than the last
_Motion = Literal["free", "bands", "vertical", "depth"]  # any way; y and z; y; along the smoothed normal
_SCALES, _MOTIONS = get_args(_Scale), get_args(_Motion)
_FREE, _BANDS, _VERTICAL, _DEPTH = range(4)
_ROWS = 32  # of the covariance at a time, which stay in the processor's cache


@dataclass(frozen=True)
class Bump:
    """One Gaussian term of the covariance."""

    scale: _Scale
    motion: _Motion
    where: Literal["all", "features", "between", "front", "jaw"]
    amplitude: float


@dataclass(frozen=True)
class Recipe:
    """The parameters of the covariance. Amplitudes are standard deviations, in an infant's millimetres."""

    bumps: tuple[Bump, ...]
    affine: float
    cohort: float  # of the prior's own modes, if it has any
    grain: float  # of heights, independent from one control point to the next
    semilandmark: float  # noise of a semilandmark, as a multiple of its usual scatter
    width: float = 0.41  # of the broad bumps, in sizes of the face
    band: float = 0.4  # height over width of the bands in which brows, eyes, nose and lips move
    asymmetry: float = 0.06  # variance of the asymmetric part, as a share of the symmetric part's
    scanner: float = 0.035  # mm, noise of a height
    misplacement: float = 0.35  # mm along the surface, which alters a height where the face tilts against the reference
    landmark: float = 0.1  # mm; each face adds its landmarks' own uncertainty


@record
class DeformationPrior:
    """How faces differ from a reference. Aggregates alone, in millimetres and the face frame."""

    reference: FloatArray  # (n, 3), the mean face, exactly symmetric
    landmarks: FloatArray  # (L + S, 3), the mean of the landmarks and then of the semilandmarks, in its frame
    semilandmarks: tuple[str, ...]  # their labels; none if the landmarker gives none
    scatter: FloatArray  # (S,), the standard deviation that the landmarker usually states for each
    control_points: ControlPoints
    modes: SingleArray | None  # (k, h, 3): the cohort's symmetric modes at the observed points; format 1 has them
    tilts: FloatArray  # (m,), mean squared tangent of the angle between a face and the reference, by control point
    recipe: Recipe


class Covariance:
    """Of the displacements where observations are made.

    That of the observations needs double precision: its smallest eigenvalues are a hundred-millionth of its largest.
    """

    def __init__(
        self, reference: Reference, observations: ObservationPoints, landmarks: Mapping[str, FloatArray], recipe: Recipe
    ) -> None:
        self._observations, self._unit = observations, reference.unit
        points = observations.points[observations.point_of]
        centre = reference.mesh.vertices.mean(0) * [0, 1, 1]
        self._places = places = (points - centre) / reference.size
        marks = (np.array([[abs(x), y, z] for x, y, z in landmarks.values()]) - centre) / reference.size
        self._stretched = np.array([places, places * [recipe.band, 1, recipe.band]]) / recipe.width
        features = np.exp(-((lengths(places[:, None] - marks).min(1) / 0.15) ** 2))
        self._masks = {
            "all": np.ones(len(places)),
            "features": features,
            "between": 1 - features,
            "front": np.exp(-((lengths(places - places[places[:, 2].argmax()]) / 0.5) ** 2)),
            "jaw": _jaw(points, landmarks, reference.size),
        }
        normals, smoothed = observations.frames[observations.point_of, 2], []
        for rows in self._blocks():
            near, far = _broad_bumps(np.sqrt(8) * self._stretched[0], rows)
            smoothed.append(near @ normals + far @ normals * FLIP)
        self._depth = normalised(np.concatenate(smoothed))

    def between(
        self, recipe: Recipe, modes: SingleArray | None, tilts: FloatArray, scatter: FloatArray
    ) -> tuple[FloatArray, SingleArray]:
        """By parity: of the noisy observations, (2, o, o), and of the tangential shifts with them, (2, 2m, o)."""
        observations, count = self._observations, len(self._places)
        masks = np.array([self._masks[bump.where] * bump.amplitude * self._unit for bump in recipe.bumps])
        kinds = np.array([(_SCALES.index(bump.scale), _MOTIONS.index(bump.motion)) for bump in recipe.bumps], np.int32)
        frames = observations.frames[observations.point_of]
        frames[:, 2] = observations.directions
        observed = np.empty((2, count, count))
        sideways = np.empty((2, 2 * observations.control_points, count), np.float32)
        directions, depth_seen = observations.directions.T.copy(), (self._depth * observations.directions).sum(1)
        scratch = np.empty((len(_SCALES), 2, 2, count)), np.empty((len(_MOTIONS), 2, count))
        for rows in self._blocks():
            broad = np.array([_broad_bumps(places, rows) for places in self._stretched])
            _assemble(
                rows.start, broad, kinds.reshape(-1, 2), masks.reshape(-1, count),
                self._shared(recipe, modes, rows, broad[0, 0]), frames, directions, self._depth, depth_seen, *scratch,
                recipe.asymmetry, observed, sideways,
            )  # fmt: skip
        noise = np.full((2, count), recipe.landmark**2)
        noise[:, observations.columns[observations.landmarks :]] = (recipe.semilandmark * scatter[:, None]) ** 2
        grain = (recipe.grain * self._unit) ** 2 * np.array([[1], [recipe.asymmetry]])
        noise[:, : observations.control_points] = recipe.scanner**2 + recipe.misplacement**2 * tilts + grain
        np.einsum("pii->pi", observed)[:] += noise
        return observed, sideways

    def _blocks(self) -> list[slice]:
        return [slice(first, first + _ROWS) for first in range(0, len(self._places), _ROWS)]

    def _shared(self, recipe: Recipe, modes: SingleArray | None, rows: slice, near: FloatArray) -> FloatArray:
        """These `rows` of the affine and the cohort's part of the scalar covariance, even and odd in x."""
        places = self._places
        affine = recipe.affine * self._unit * np.vstack([places.T, np.ones(len(places))])
        shared = np.array([affine[1:, rows].T @ affine[1:], np.outer(affine[0, rows], affine[0])])
        if modes is not None:
            # Points that move together along one axis are taken to do so along the others too, which no scan shows.
            x, y, z = recipe.cohort * modes[:, self._observations.point_of].astype(np.float64).transpose(2, 0, 1)
            even = np.concatenate([y, z])
            odd = np.concatenate([x, even * np.tanh(places[:, 0] / 0.08)])
            for out, fields in zip(shared, (even / np.sqrt(2), odd / np.sqrt(3)), strict=True):
                out += fields[:, rows].T @ fields * near  # a small cohort's distant correlations are chance
        return shared


def _broad_bumps(places: FloatArray, rows: slice) -> FloatArray:
    """A Gaussian between some `rows` of `places` and all of them, and all their mirror images; shape (2, r, o)."""
    squares, ones = np.einsum("od,od->o", places, places), np.ones(len(places))
    left, right = np.column_stack([2 * places[rows], -squares[rows], -ones[rows]]), np.vstack([places.T, ones, squares])
    exponents = np.array([left, left * [-1, 1, 1, 1, 1]]) @ right
    return np.asarray(np.exp(exponents, out=exponents))


def _jaw(points: FloatArray, landmarks: Mapping[str, FloatArray], size: float) -> FloatArray:
    """A step across the line of the lips that softens into the cheeks, so that a mouth can open."""
    if not {"ls", "li", "ch_l"} <= landmarks.keys():
        return np.zeros(len(points))
    middle, corner = (landmarks["ls"] + landmarks["li"]) / 2, landmarks["ch_l"]
    outward = np.abs(points[:, 0] / corner[0])
    line = middle[1] + (corner[1] - middle[1]) * np.minimum(outward, 1) ** 2
    step = np.tanh((points[:, 1] - line) / (size * (0.008 + 0.15 * np.maximum(outward - 0.6, 0) ** 1.5)))
    return np.asarray(step * np.exp(-((lengths(points - middle) / size / 0.45) ** 2)))


@subroutine
def _narrower(bump: float) -> float:
    """The eighth power. The tiny term keeps subnormal numbers, which are slow, out of it."""
    square = bump * bump + 1e-30
    return (square * square) * (square * square)


@kernel
def _assemble(
    first: int, broad: FloatArray, kinds: IntArray, masks: FloatArray, shared: FloatArray, frames: FloatArray,
    directions: FloatArray, depth: FloatArray, depth_seen: FloatArray, bumps: FloatArray, sums: FloatArray,
    asymmetry: float, observed: FloatArray, sideways: SingleArray,
) -> None:  # fmt: skip
    count = len(frames)
    for line in range(shared.shape[1]):
        i = first + line
        for band in range(2):
            for j in range(count):
                near, far = broad[band, 0, line, j], broad[band, 1, line, j]
                bumps[0, band, 0, j], bumps[0, band, 1, j] = near + far, near - far
                near, far = _narrower(near), _narrower(far)
                bumps[1, band, 0, j], bumps[1, band, 1, j] = near + far, near - far
                near, far = _narrower(near), _narrower(far)
                bumps[2, band, 0, j], bumps[2, band, 1, j] = near + far, near - far
        # For each motion, the scalar covariance that is even in x and the one that is odd.
        for odd in range(2):
            for j in range(count):
                sums[_FREE, odd, j] = shared[odd, line, j]
                sums[_BANDS, odd, j] = sums[_VERTICAL, odd, j] = sums[_DEPTH, odd, j] = 0.0
            for term in range(len(kinds)):
                scale, motion, here = np.uint32(kinds[term, 0]), np.uint32(kinds[term, 1]), masks[term, i]
                banded = np.uint32(motion == _BANDS)
                for j in range(count):
                    sums[motion, odd, j] += here * masks[term, j] * bumps[scale, banded, odd, j]
        # A symmetric displacement is odd in its x and even in its y and z; an asymmetric one the reverse.
        for parity in range(2):
            for axis in range(0 if 2 * i < sideways.shape[1] else 2, 3):
                x, y, z = scaled(row(frames[i], axis), asymmetry if parity else 1.0)
                deep = dot((x, y, z), row(depth, i))
                out, other = observed[parity, i], np.uint32(1 - parity)  # the tangents pass through that row
                for j in range(count):
                    in_bands = sums[_FREE, parity, j] + sums[_BANDS, parity, j]
                    out[j] = (
                        x * directions[0, j] * sums[_FREE, other, j]
                        + y * directions[1, j] * (in_bands + sums[_VERTICAL, parity, j])
                        + z * directions[2, j] * in_bands
                        + deep * depth_seen[j] * sums[_DEPTH, parity, j]
                    )
                for j in range(count if axis < 2 else 0):
                    sideways[parity, 2 * i + axis, j] = out[j]
