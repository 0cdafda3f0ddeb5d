"""The Gaussian process over displacements of the reference (after Lüthi et al., 2018).

Its covariance is a sum of Gaussian bumps of several widths, of affine motions and of what the
cohort shows to move together. Each term has two amplitudes. Under the firm one a face is a smooth
warp of the reference, so its curvature tells where every point belongs. Under the loose one much
of its shape is tissue of more or less depth, which tells nothing of that, and landmarks count for more.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np

from fastfm.core.arrays import FloatArray, SingleArray
from fastfm.deformation.reference import Reference
from fastfm.deformation.sites import FLIP
from fastfm.deformation.stations import Stations
from fastfm.geometry.mesh import lengths, normalised


@dataclass(frozen=True)
class Term:
    firm: float  # amplitudes, in an infant's millimetres
    loose: float
    width: float = 0.0  # in sizes of the face
    where: Literal["all", "features", "between", "front", "jaw"] = "all"
    motion: Literal["free", "bands", "normal", "depth", "vertical"] = "free"

    def variance(self, looseness: float) -> float:
        return (1 - looseness) * self.firm**2 + looseness * self.loose**2


_BUMPS = (
    Term(0.3, 0.0, 0.05, "features"),
    Term(0.0, 1.1, 0.05, "front"),
    Term(0.0, 0.85, 0.05, motion="normal"),
    Term(0.0, 0.4, 0.15),
    Term(1.1, 0.0, 0.15, "features"),
    Term(0.4, 0.0, 0.15, "front"),
    Term(0.9, 0.4, 0.15, motion="bands"),
    Term(0.0, 1.8, 0.15, "between", "depth"),
    Term(0.9, 0.8, 0.4),
    Term(1.0, 1.1, 0.4, "features"),
    Term(1.1, 0.0, 0.4, motion="bands"),
    Term(0.0, 1.3, 0.4, "between", "depth"),
    Term(1.5, 1.5, 0.4, "jaw", "vertical"),
)
_AFFINE = Term(3.0, 1.0)
_COHORT = Term(0.4, 0.4, 0.3)  # a share of the cohort's own deviations, trusted over this distance
_GRAIN = Term(0.0, 0.7)  # of heights, independent from site to site
_SCANNER = 0.03  # mm
_SLIDE = 0.35  # mm by which a site is still misplaced; where a face tilts against the reference that alters its height
_PINPOINT = 0.1  # mm; each face adds its landmarks' own uncertainty
ASYMMETRY = 0.03  # variance of the asymmetric part, as a share of the symmetric part's

_BAND = np.array([0.4, 1.0, 0.4])  # brows, eyes, nose and lips move in bands that are wider than they are high


class Covariance:
    """Between the displacement of each station and each observation. Keeps what does not depend on the amplitudes."""

    def __init__(self, reference: Reference, stations: Stations, landmarks: Mapping[str, FloatArray]) -> None:
        self._stations, self._unit = stations, reference.unit
        self._places = places = (stations.points - reference.mesh.vertices.mean(0) * [0, 1, 1]) / reference.size
        # Rows and columns are observations; the first rows are thus the sites.
        self._bumps = cache(lambda width, bands: _bumps(places[stations.station] * (_BAND if bands else 1) / width))
        features = np.exp(-((lengths(places[:, None] - places[stations.sites :]).min(1) / 0.15) ** 2))
        self._masks = {
            "all": np.ones(len(places)),
            "features": features,
            "between": 1 - features,
            "front": np.exp(-((lengths(places - places[places[:, 2].argmax()]) / 0.5) ** 2)),
            "jaw": _jaw(stations.points, landmarks, reference.size),
        }
        self._masks = {name: mask[stations.station] for name, mask in self._masks.items()}
        normals = stations.frames[stations.station, 2]
        even, odd = self._bumps(0.15, False)
        depth = normalised(np.column_stack([odd @ normals[:, 0], even @ normals[:, 1:]]))
        self._fields = {"normal": normals, "depth": depth}

    def blocks(self, looseness: float, modes: SingleArray, parities: int = 2) -> SingleArray:
        """Shape (parities, 3, o, o): each coordinate where an observation is made, against each observation."""
        directions = self._stations.directions.astype(np.float32)
        places = self._places[self._stations.station].astype(np.float32)
        count = len(places)
        # Scalar covariances, even and odd in x, of every coordinate, of y and z besides, and of y besides.
        free, bands, vertical = scalar = np.zeros((3, 2, count, count), np.float32)
        result = np.zeros((parities, 3, count, count), np.float32)
        for term in _BUMPS:
            amplitude = np.sqrt(term.variance(looseness)) * self._unit
            if not amplitude:
                continue
            mask = (amplitude * self._masks[term.where]).astype(np.float32)
            bumps = self._bumps(term.width, term.motion == "bands")
            if term.motion in self._fields:
                field = self._fields[term.motion].astype(np.float32) * mask[:, None]
                along = bumps[:parities] * (field * directions).sum(1)
                for axis in range(3):
                    result[:, axis] += field[:, axis, None] * along
            else:
                scalar[("free", "bands", "vertical").index(term.motion)] += bumps * np.outer(mask, mask)
        affine = np.float32(_AFFINE.variance(looseness) * self._unit**2)
        free[0] += affine + affine * places[:, 1:] @ places[:, 1:].T
        free[1] += np.outer(affine * places[:, 0], places[:, 0])
        if len(modes):
            free += self._moving_together(
                modes[:, self._stations.station] * np.float32(np.sqrt(_COHORT.variance(looseness))), places
            )
        bands += free
        vertical += bands
        for parity in range(parities):
            # A symmetric displacement is odd in its x and even in its y and z; an asymmetric one the reverse.
            for axis, block in enumerate((free[1 - parity], vertical[parity], bands[parity])):
                result[parity, axis] += block * directions[:, axis]
        result[1:] *= np.float32(ASYMMETRY)
        return result

    def noise(self, looseness: float, tilts: FloatArray) -> FloatArray:
        """Variance of each observation's symmetric and asymmetric part, shape (2, o)."""
        noise = np.full((2, len(self._stations.station)), _PINPOINT**2)
        grain = _GRAIN.variance(looseness) * self._unit**2
        noise[:, : len(tilts)] = _SCANNER**2 + _SLIDE**2 * tilts + grain * np.array([[1], [ASYMMETRY]])
        return noise

    def _moving_together(self, modes: SingleArray, places: SingleArray) -> SingleArray:
        """Points that move together along one axis are taken to do so along the others too, which no scan shows."""
        even = np.concatenate([modes[..., 1], modes[..., 2]])
        odd = np.concatenate([modes[..., 0], even * np.tanh(places[:, 0] / np.float32(0.08))])
        nearby = self._bumps(_COHORT.width, False).mean(0)
        return np.array([even.T @ even / 2 * nearby, odd.T @ odd / 3 * nearby], np.float32)


def _bumps(places: FloatArray) -> SingleArray:
    """exp(-distance²) between `places`, plus and minus the same to their mirror images; shape (2, h, h)."""
    squares = (places**2).sum(1)
    rows, ones = np.column_stack([2 * places, -squares, -np.ones(len(places))]), np.ones(len(places))
    near, far = ((rows @ np.column_stack([places * flip, ones, squares]).T).astype(np.float32) for flip in (1, FLIP))
    for exponents in (near, far):
        np.exp(np.maximum(exponents, -20, out=exponents), out=exponents)  # no subnormal numbers: they are slow
    return np.array([near + far, near - far])


def _jaw(points: FloatArray, landmarks: Mapping[str, FloatArray], size: float) -> FloatArray:
    """A step across the line of the lips that softens into the cheeks, so that a mouth can open."""
    if not {"ls", "li", "ch_l"} <= landmarks.keys():
        return np.zeros(len(points))
    middle, corner = (landmarks["ls"] + landmarks["li"]) / 2, landmarks["ch_l"]
    outward = np.abs(points[:, 0] / corner[0])
    line = middle[1] + (corner[1] - middle[1]) * np.minimum(outward, 1) ** 2
    softness = size * (0.008 + 0.15 * np.maximum(outward - 0.6, 0) ** 1.5)
    return np.asarray(
        np.tanh((points[:, 1] - line) / softness) * np.exp(-((lengths(points - middle) / size / 0.45) ** 2))
    )
