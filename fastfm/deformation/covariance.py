"""The Gaussian process over displacements of the reference.

Its covariance is a sum of Gaussian bumps of several widths, of affine motions and of what the
cohort shows to move together. There are two recipes. Under the firm one a face is a smooth warp
of the reference, so its curvature tells where every point belongs. Under the loose one much of
its shape is tissue of more or less depth, which tells little of that, and landmarks count for more.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from fastfm.core.arrays import FloatArray, IntArray, SingleArray
from fastfm.core.kernel import kernel, subroutine
from fastfm.core.vectors import dot, row, scaled
from fastfm.deformation.reference import Reference
from fastfm.deformation.sites import FLIP
from fastfm.deformation.stations import Stations
from fastfm.geometry.mesh import lengths, normalised

_Scale = Literal["broad", "middling", "fine"]  # each is √8 times narrower than the last
_Motion = Literal["free", "bands", "vertical", "depth"]  # any way; y and z; y; along the smoothed normal
_SCALES, _MOTIONS = get_args(_Scale), get_args(_Motion)
_FREE, _BANDS, _VERTICAL, _DEPTH = range(4)


@dataclass(frozen=True)
class Bump:
    scale: _Scale
    motion: _Motion
    amplitudes: Mapping[Literal["all", "features", "between", "front", "jaw"], float]  # by where they act


@dataclass(frozen=True)
class Recipe:
    """Standard deviations, in an infant's millimetres."""

    bumps: tuple[Bump, ...]
    affine: float
    cohort: float  # as a share of the cohort's own
    grain: float  # of heights, independent from site to site


FIRM = Recipe(
    (
        Bump("fine", "free", {"features": 0.45}),
        Bump("fine", "bands", {"features": 0.45}),
        Bump("middling", "free", {"features": 1.4, "front": 0.7}),
        Bump("middling", "bands", {"all": 1.1}),
        Bump("broad", "free", {"all": 1.5, "features": 1.8}),
        Bump("broad", "bands", {"all": 2.6}),
        Bump("broad", "vertical", {"jaw": 2.0}),
    ),
    affine=9.0,
    cohort=0.45,
    grain=0.0,
)
LOOSE = Recipe(
    (
        Bump("fine", "free", {"front": 1.4}),
        Bump("middling", "free", {"all": 0.75}),
        Bump("middling", "depth", {"between": 1.0}),
        Bump("broad", "free", {"all": 0.8, "features": 0.8}),
        Bump("broad", "vertical", {"jaw": 1.5}),
    ),
    affine=0.6,
    cohort=0.35,
    grain=0.9,
)

_ASYMMETRY = 0.06  # variance of the asymmetric part, as a share of the symmetric part's
_SCANNER = 0.035  # mm
_SLIDE = 0.35  # mm by which a site is still misplaced; where a face tilts against the reference that alters its height
_PINPOINT = 0.1  # mm; each face adds its landmarks' own uncertainty
_WIDTH = 0.41  # of the broad bumps, in sizes of the face
_BAND = np.array([0.4, 1.0, 0.4])  # brows, eyes, nose and lips move in bands that are wider than they are high


class Covariance:
    """Of the displacements where observations are made.

    It is kept in double precision: its smallest eigenvalues are a hundred-millionth of its largest.
    """

    def __init__(self, reference: Reference, stations: Stations, landmarks: Mapping[str, FloatArray]) -> None:
        self._stations, self._unit = stations, reference.unit
        points = stations.points[stations.station]
        self._places = places = (points - reference.mesh.vertices.mean(0) * [0, 1, 1]) / reference.size
        self._broad = np.array([_broad_bumps(places), _broad_bumps(places * _BAND)])
        features = np.exp(-((lengths(places[:, None] - places[stations.sites :: 3]).min(1) / 0.15) ** 2))
        self._masks = {
            "all": np.ones(len(places)),
            "features": features,
            "between": 1 - features,
            "front": np.exp(-((lengths(places - places[places[:, 2].argmax()]) / 0.5) ** 2)),
            "jaw": _jaw(points, landmarks, reference.size),
        }
        normals, (near, far) = stations.frames[stations.station, 2], self._broad[0] * self._broad[0]
        self._depth = normalised(np.square(np.square(near)) @ normals + np.square(np.square(far)) @ normals * FLIP)

    def between(self, recipe: Recipe, modes: SingleArray | None, tilts: FloatArray) -> tuple[FloatArray, FloatArray]:
        """By parity: between the noisy observations, shape (2, o, o); and from the sites' tangents, (2, 2m, o)."""
        stations, count = self._stations, len(self._places)
        terms = [
            (bump, self._masks[where] * amplitude * self._unit)
            for bump in recipe.bumps
            for where, amplitude in bump.amplitudes.items()
        ]
        masks = np.array([mask for _, mask in terms])
        kinds = np.array([(_SCALES.index(bump.scale), _MOTIONS.index(bump.motion)) for bump, _ in terms], np.int32)
        frames = stations.frames[stations.station]
        frames[:, 2] = stations.directions
        observed, sideways = np.empty((2, count, count)), np.empty((2, 2 * count, count))
        _assemble(
            self._broad, kinds, masks, self._shared(recipe, modes), frames, np.ascontiguousarray(stations.directions.T),
            self._depth, (self._depth * stations.directions).sum(1), np.empty((len(_SCALES), 2, 2, count)),
            np.empty((len(_MOTIONS), 2, count)), observed, sideways,
        )  # fmt: skip
        noise = np.full((2, count), _PINPOINT**2)
        grain = (recipe.grain * self._unit) ** 2 * np.array([[1], [_ASYMMETRY]])
        noise[:, : stations.sites] = _SCANNER**2 + _SLIDE**2 * tilts + grain
        np.einsum("pii->pi", observed)[:] += noise
        return observed, sideways[:, : 2 * stations.sites]

    def _shared(self, recipe: Recipe, modes: SingleArray | None) -> FloatArray:
        """The affine and the cohort's part of the scalar covariance, even and odd in x; shape (2, o, o)."""
        places = self._places
        affine = recipe.affine * self._unit * np.vstack([places.T, np.ones(len(places))])
        shared = np.empty((2, len(places), len(places)))
        for out, fields in zip(shared, (affine[1:], affine[:1]), strict=True):
            np.dot(fields.T.copy(), fields, out=out)
        if modes is not None:
            # Points that move together along one axis are taken to do so along the others too, which no scan shows.
            x, y, z = recipe.cohort * modes[:, self._stations.station].astype(np.float64).transpose(2, 0, 1)
            even = np.concatenate([y, z])
            odd = np.concatenate([x, even * np.tanh(places[:, 0] / 0.08)])
            for out, fields in zip(shared, (even / np.sqrt(2), odd / np.sqrt(3)), strict=True):
                product = fields.T @ fields
                product *= self._broad[0, 0]  # a small cohort's distant correlations are chance
                out += product
        return shared


def _broad_bumps(places: FloatArray) -> FloatArray:
    """The widest Gaussian between `places`, and between them and their mirror images; shape (2, o, o)."""
    places = places / _WIDTH
    squares, ones = (places**2).sum(1), np.ones(len(places))
    columns = np.array([np.vstack([(places * flip).T, ones, squares]) for flip in (1, FLIP)])
    exponents = np.column_stack([2 * places, -squares, -ones]) @ columns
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
    broad: FloatArray, kinds: IntArray, masks: FloatArray, shared: FloatArray, frames: FloatArray,
    directions: FloatArray, depth: FloatArray, depth_seen: FloatArray, bumps: FloatArray, sums: FloatArray,
    observed: FloatArray, sideways: FloatArray,
) -> None:  # fmt: skip
    count = len(frames)
    for i in range(count):
        for band in range(2):
            for j in range(count):
                near, far = broad[band, 0, i, j], broad[band, 1, i, j]
                bumps[0, band, 0, j], bumps[0, band, 1, j] = near + far, near - far
                near, far = _narrower(near), _narrower(far)
                bumps[1, band, 0, j], bumps[1, band, 1, j] = near + far, near - far
                near, far = _narrower(near), _narrower(far)
                bumps[2, band, 0, j], bumps[2, band, 1, j] = near + far, near - far
        # For each motion, the scalar covariance that is even in x and the one that is odd.
        for odd in range(2):
            for j in range(count):
                sums[_FREE, odd, j] = shared[odd, i, j]
                sums[_BANDS, odd, j] = sums[_VERTICAL, odd, j] = sums[_DEPTH, odd, j] = 0.0
            for term in range(len(kinds)):
                scale, motion, here = np.uint32(kinds[term, 0]), np.uint32(kinds[term, 1]), masks[term, i]
                banded = np.uint32(motion == _BANDS)
                for j in range(count):
                    sums[motion, odd, j] += here * masks[term, j] * bumps[scale, banded, odd, j]
        # A symmetric displacement is odd in its x and even in its y and z; an asymmetric one the reverse.
        for parity in range(2):
            for axis in range(3):
                x, y, z = scaled(row(frames[i], axis), _ASYMMETRY if parity else 1.0)
                deep = dot((x, y, z), row(depth, i))
                out = observed[parity, i] if axis == 2 else sideways[parity, 2 * i + axis]
                other = np.uint32(1 - parity)
                for j in range(count):
                    in_bands = sums[_FREE, parity, j] + sums[_BANDS, parity, j]
                    out[j] = (
                        x * directions[0, j] * sums[_FREE, other, j]
                        + y * directions[1, j] * (in_bands + sums[_VERTICAL, parity, j])
                        + z * directions[2, j] * in_bands
                        + deep * depth_seen[j] * sums[_DEPTH, parity, j]
                    )
