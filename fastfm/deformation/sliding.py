"""Fitting the reference to a surface: read heights under the sites, slide the sites, and repeat."""

from dataclasses import dataclass

import numpy as np

from fastfm.core.arrays import BoolArray, FloatArray, IntArray
from fastfm.deformation.casting import Surface
from fastfm.deformation.reference import Reference
from fastfm.deformation.regression import UNSEEN, Regression, regress
from fastfm.deformation.sites import FLIP, spread
from fastfm.deformation.stations import Stations
from fastfm.geometry.mesh import lengths
from fastfm.model.landmarks import RADIUS_PER_SIGMA, Landmarks
from fastfm.model.prior import DeformationPrior, Sites
from fastfm.statistics.procrustes import Similarity, align

_REACH = 4.0  # mm from where a site is expected, within which surface counts as its own
_FACING = 0.7  # least cosine between the reference's normal and that surface's
_SURPRISE = 2.0**2  # a height that its neighbours miss by more is a local anomaly, and must not drag them sideways
_STEP = 0.8  # share of the way that the sites go, after the first round
_GIVEN = 1.5  # mm, the uncertainty of a landmark that comes with none
_SLACK = 1.5  # mm, or uncertainties if that is more, by which the fit may leave a landmark


@dataclass(frozen=True, eq=False)
class Fitter:
    """A prior with all that follows from it for any face."""

    prior: DeformationPrior
    reference: Reference
    stations: Stations
    regression: Regression


@dataclass(frozen=True, eq=False)
class Fit:
    """Sites are numbered left half first."""

    vertices: FloatArray  # (n, 3), in the face's frame: on the surface at the sites, and near it between them
    displacements: FloatArray  # (2m, 3), in the reference's frame
    triangle: IntArray  # (2m,), of the surface, under each site or near it
    tilts: FloatArray  # (2m,), squared tangents; NaN where no surface was found
    explained: FloatArray  # (2, o), the observations as they were understood, by side
    discord: float  # the most, in mm beyond its uncertainty, that a landmark is from where all else would put it


def pose_of(reference: FloatArray, sites: Sites, vertices: FloatArray) -> Similarity:
    """What takes the `reference` to a face's `vertices`."""
    return align(reference[sites.vertices.ravel()], vertices[sites.vertices.ravel()], scale=True)


def slide(
    fitter: Fitter, surface: Surface, start: FloatArray, usable: BoolArray, landmarks: Landmarks, rounds: int
) -> Fit:
    """Improve on the vertices `start`, reading the surface only where they are `usable`."""
    pose = pose_of(fitter.prior.reference, fitter.prior.sites, start)
    stations, regression, count = fitter.stations, fitter.regression, fitter.stations.sites
    sites = fitter.prior.sites.vertices.ravel()
    frames = np.concatenate([stations.frames[:count], stations.frames[:count] * FLIP])
    bases, normals = fitter.prior.reference[sites], frames[:, 2] @ pose.matrix[:3, :3].T
    local = np.einsum("stc,sc->st", frames, pose.inverse()(start[sites]) - bases)
    observed, variances = observe_landmarks(stations, fitter.prior.landmarks, landmarks.moved(pose.inverse()))
    radii = np.sqrt(variances) * RADIUS_PER_SIGMA
    slack = _SLACK * np.maximum(radii, 1)
    extra, marks = np.full(observed.shape, UNSEEN), (stations.sides, stations.columns)
    anomaly, lost = np.zeros(2 * count), ~usable[sites]

    triangle = surface.near(start[sites], sites)
    for done in range(rounds):
        hits = surface.cast(pose(bases + np.einsum("st,stc->sc", local, frames)), normals, triangle)
        triangle, seen = hits.triangle, ~lost & (hits.facing > _FACING) & (np.abs(hits.distances) < _REACH)
        if done:  # a site lost now stays lost: sites that came and went would keep the fit from settling
            lost = ~seen
        local[seen, 2] += hits.distances[seen]
        observed[:, :count] = local[:, 2].reshape(2, -1)
        extra[:, :count], extra[marks] = np.where(seen, anomaly, UNSEEN).reshape(2, -1), variances[:, None]

        estimate = regress(regression, observed, extra)
        local[:, :2] += (estimate.slides.reshape(-1, 2) - local[:, :2]) * (_STEP if done else 1)
        local[~seen, 2] = estimate.explained[:, :count].ravel()[~seen]
        excess = np.maximum(estimate.surprise / _SURPRISE - 1, 0) * estimate.expected
        anomaly = excess[:, :count].ravel() * seen
        # An unusual face is not pulled towards the mean: a landmark that the fit leaves behind is held tighter.
        variances = variances / np.maximum(lengths((observed - estimate.explained)[marks]) / slack, 1) ** 3
    tilts = np.where(seen, np.maximum(hits.facing, _FACING) ** -2 - 1, np.nan)
    discord = float((np.sqrt((estimate.surprise * estimate.expected)[marks].sum(1)) - radii).max())
    displacements = np.einsum("st,stc->sc", local, frames)
    vertices = pose(fitter.prior.reference + spread(fitter.prior.sites, displacements))
    return Fit(vertices, displacements, triangle, tilts, estimate.explained, discord)


def observe_landmarks(stations: Stations, mean: FloatArray, landmarks: Landmarks) -> tuple[FloatArray, FloatArray]:
    """Observations, shape (2, o), that hold the landmarks' displacements from their `mean`; and their variances."""
    observed = np.zeros((2, len(stations.station)))
    observed[stations.sides, stations.columns] = (landmarks.points - mean) * np.where(stations.sides, FLIP, 1)
    radii = np.nan_to_num(landmarks.uncertainty, nan=_GIVEN, posinf=UNSEEN)
    return observed, np.clip((radii / RADIUS_PER_SIGMA) ** 2, 1e-4, UNSEEN)
