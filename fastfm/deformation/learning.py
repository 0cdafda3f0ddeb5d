"""Learning the prior from a cohort's conformal registrations.

These sample their scans closely enough to stand in for them, so no scan is needed here.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fastfm.core.arrays import BoolArray, FloatArray, SingleArray
from fastfm.deformation.casting import Surface
from fastfm.deformation.covariance import Covariance
from fastfm.deformation.foreign import find_hair, find_occluders
from fastfm.deformation.landing import drop
from fastfm.deformation.reference import Reference
from fastfm.deformation.regression import firmness, prepare_regression
from fastfm.deformation.sites import FLIP, choose_sites
from fastfm.deformation.sliding import Fit, Fitter, observe_landmarks, pose_of, slide
from fastfm.deformation.stations import Stations, by_parity, place_stations
from fastfm.geometry.mesh import Mesh
from fastfm.geometry.mirroring import symmetrised
from fastfm.model.atlas import Template
from fastfm.model.face import Registration
from fastfm.model.landmarks import Landmarks, mirror_order
from fastfm.model.prior import DeformationPrior
from fastfm.statistics.pca import fit_pca

_ROUNDS = 2
_TILT = 0.03  # squared tangent that is assumed before any is measured
_FIRM = 0.52  # least `firmness` of a cohort that takes the firm recipe


@dataclass(frozen=True, eq=False)
class _Example:
    """In the reference's frame and size."""

    vertices: FloatArray
    measured: BoolArray
    landmarks: Landmarks


def prepare_fitter(prior: DeformationPrior, template: Template) -> Fitter:
    reference, stations, covariance = _lay_out(prior, template)
    return Fitter(prior, reference, stations, prepare_regression(covariance, prior))


def learn_prior(
    registrations: Sequence[Registration], landmarks: Sequence[Landmarks], template: Template, mean: FloatArray
) -> DeformationPrior:
    """Fit the cohort's `mean` to each face under the generic prior, and gather what the fits have in common."""
    sites = choose_sites(Reference(Mesh(mean, template.triangles)), template.mirror)
    poses = [pose_of(mean, sites, registration.vertices).inverse() for registration in registrations]
    examples = [
        _Example(pose(registration.vertices), registration.measured, marks.moved(pose))
        for pose, registration, marks in zip(poses, registrations, landmarks, strict=True)
    ]
    points = np.mean([example.landmarks.points for example in examples], axis=0)
    prior = DeformationPrior(
        symmetrised(
            sum((example.vertices for example in examples), np.zeros_like(mean)) / len(examples), template.mirror
        ),
        symmetrised(points, mirror_order(template.labels)),
        sites,
        None,
        np.full(sites.vertices.shape[1], _TILT),
        firm=False,
    )

    reference, stations, covariance = _lay_out(prior, template)
    observed = np.array([observe_landmarks(stations, prior.landmarks, example.landmarks)[0] for example in examples])
    observed[..., : stations.sites] = [reference.heights(example.vertices)[sites.vertices] for example in examples]
    symmetric = np.array([_symmetric_part(face, stations) for face in observed])
    prior = replace(prior, firm=firmness(covariance, stations, symmetric, prior.tilts) > _FIRM)
    fitter = Fitter(prior, reference, stations, prepare_regression(covariance, prior))
    fits, total = [], np.zeros_like(mean)
    for example in examples:
        foreign = find_hair(reference, example.vertices, example.measured)
        foreign |= find_occluders(reference, example.vertices, example.measured)
        fit, vertices = _refit(fitter, example, example.measured & ~foreign)
        fits.append(fit)
        total += vertices

    tilts = np.array([fit.tilts for fit in fits]).reshape(2 * len(fits), -1)
    tilts = (np.nansum(tilts, axis=0) + 0.1) / (np.isfinite(tilts).sum(0) + 0.1)  # steep where no face was seen
    return replace(
        prior,
        reference=symmetrised(total / len(fits), template.mirror),
        modes=_modes(fits, stations),
        tilts=tilts,
    )


def _lay_out(prior: DeformationPrior, template: Template) -> tuple[Reference, Stations, Covariance]:
    reference = Reference(Mesh(prior.reference, template.triangles))
    stations = place_stations(reference, prior.sites, prior.landmarks, template.labels)
    named = dict(zip(template.labels, prior.landmarks, strict=True))
    return reference, stations, Covariance(reference, stations, named)


def _refit(fitter: Fitter, example: _Example, usable: BoolArray) -> tuple[Fit, FloatArray]:
    reference = fitter.reference
    mesh = Mesh(example.vertices, reference.mesh.triangles)
    surface = Surface(mesh, reference.twins, reference.touching)
    fit = slide(fitter, surface, example.vertices, usable, example.landmarks, _ROUNDS)
    return fit, drop(reference, surface, fit.vertices, reference.touching, usable)[0]


def _symmetric_part(observed: FloatArray, stations: Stations) -> FloatArray:
    """A landmark with no twin speaks for both sides; on the midline it has no symmetric x."""
    seen = np.zeros(observed.shape, bool)
    seen[:, : stations.sites] = seen[stations.sides, stations.columns] = True
    lone = ~seen.all(0)
    sideways = lone & (np.abs(stations.points[stations.station, 0]) < 1e-9) & (stations.directions[:, 0] == 1)
    return np.asarray(np.where(sideways, 0, (observed * seen).sum(0) / seen.sum(0)))


def _modes(fits: list[Fit], stations: Stations) -> SingleArray:
    count = stations.sites
    shapes = [
        np.concatenate([
            (fit.displacements[:count] + fit.displacements[count:] * FLIP) / 2,
            by_parity(fit.explained)[0, count:].reshape(-1, 3),
        ])
        for fit in fits
    ]  # fmt: skip
    model = fit_pca(np.array(shapes))
    return np.asarray(model.modes * np.sqrt(model.variances)[:, None, None], np.float32)
