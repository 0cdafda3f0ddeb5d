"""Whether a registration has its eyes, nose and mouth where the reference has them.

The test compares ridges and creases vertex by vertex, so it is blind to the size and proportions
of a face: an unusual face that is rightly registered passes, and a slide along the surface does not.
"""

from dataclasses import dataclass

import numpy as np

from fastfm.core.arrays import BoolArray, FloatArray, IntArray, SingleArray
from fastfm.core.records import record
from fastfm.geometry.rasterising import rasterise
from fastfm.registration.nonrigid.reference import Reference

_STEP = 1.25  # in an infant's millimetres, between the shifts that are tried
_STEPS = 9  # to each side
_VERTICES = 400  # of each region
_SEEN = 0.5  # share of a region's features without which it says nothing
_SOFT = 0.03  # a shift must gain so much correlation for each millimetre, so that one along a crease does not count


@record
class Region:
    name: str
    vertices: IntArray  # (v,)
    shifted: SingleArray  # (shifts, v): the reference's detail under them, moved about in the frontal view
    squared: SingleArray
    distances: FloatArray  # (shifts,), in an infant's millimetres; the middle one is 0

    @property
    def is_eye(self) -> bool:
        return self.name.endswith("eye")


@dataclass(frozen=True)
class Match:
    region: Region
    correlation: float  # of the detail, as it is registered
    offset: float  # mm by which the reference's would have to move to match best
    best: float  # the correlation there


def feature_regions(reference: Reference) -> list[Region]:
    points, step = reference.mesh.vertices, _STEP * reference.unit
    pixels = (points - points.min(0)) / step + _STEPS + 1
    width, height = pixels[:, :2].max(0).astype(int) + _STEPS + 3
    owner = rasterise(pixels, reference.mesh.triangles, int(height), int(width))[1]
    picture = np.where(owner >= 0, _relief(reference, reference.detail)[reference.mesh.triangles[owner]].mean(2), 0)
    down, across = np.mgrid[-_STEPS : _STEPS + 1, -_STEPS : _STEPS + 1].reshape(2, -1, 1)
    x, y = ((points - points[points[:, 2].argmax()] * [0, 1, 1]) / reference.size)[:, :2].T
    frontal = (reference.normals[:, 2] > 0.3) & (reference.from_front < 0.6)
    masks = {
        "left eye": (y > 0.1) & (y < 0.45) & (x > 0.05),
        "right eye": (y > 0.1) & (y < 0.45) & (x < -0.05),
        "nose": (np.abs(y) < 0.13) & (np.abs(x) < 0.25),
        "mouth": (y < -0.13) & (np.abs(x) < 0.35),
    }
    regions = []
    for name, mask in masks.items():
        vertices = np.flatnonzero(mask & frontal).astype(np.int32)
        if not len(vertices):
            continue
        vertices = vertices[:: len(vertices) // _VERTICES + 1]
        column, row = np.rint(pixels[vertices, :2]).astype(int).T
        shifted = picture[row + down, column + across].astype(np.float32)
        regions.append(Region(name, vertices, shifted, shifted**2, _STEP * np.hypot(down, across).ravel()))
    return regions


def match_features(
    reference: Reference, regions: list[Region], vertices: FloatArray, measured: BoolArray
) -> list[Match]:
    """One match for each region that was measured well enough."""
    relief = _relief(reference, reference.detail_of(vertices))
    matches = []
    for region in regions:
        seen, still = measured[region.vertices].astype(np.float32), len(region.distances) // 2
        own, energies = relief[region.vertices].astype(np.float32) * seen, region.squared @ seen
        if energies[still] > _SEEN * region.squared[still].sum():
            correlations = region.shifted @ own / np.sqrt(energies * (own @ own) + 1e-30)
            best = (correlations - _SOFT * region.distances).argmax()
            offset = region.distances[best] * reference.unit
            offset *= offset > reference.spacing / 2  # a coarse template cannot tell less
            matches.append(Match(region, float(correlations[still]), offset, float(correlations[best])))
    return matches


def _relief(reference: Reference, detail: FloatArray) -> FloatArray:
    """Softened, and flattened so that one deep crease does not outweigh the rest."""
    detail = reference.smoothed(detail, 2)
    return np.asarray(np.sign(detail) * np.abs(detail) ** 0.6)
