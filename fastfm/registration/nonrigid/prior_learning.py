"""Learning the prior from a cohort's conformal registrations.

These sample their scans closely enough to stand in for them, so no scan is needed here.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fastfm.core.arrays import BoolArray, FloatArray
from fastfm.core.records import record
from fastfm.execution.user_cache import cached
from fastfm.geometry.landmark_set import RADIUS_PER_SIGMA, Landmarks, mirror_order
from fastfm.geometry.mesh import Mesh, vertex_normals
from fastfm.geometry.point_sets import symmetrised
from fastfm.registration.nonrigid.control_points import choose_control_points
from fastfm.registration.nonrigid.covariance import Covariance, DeformationPrior, Recipe
from fastfm.registration.nonrigid.gaussian_process import (
    LEAST_FACING,
    PreparedPrior,
    fit_surface,
    observe_landmarks,
    pose_of,
)
from fastfm.registration.nonrigid.interpolation import prepare_spline
from fastfm.registration.nonrigid.observations import ObservationPoints, place_observations
from fastfm.registration.nonrigid.occlusion import find_occlusions
from fastfm.registration.nonrigid.posterior import GaussianProcess, prepare_process
from fastfm.registration.nonrigid.projection import project_along_normals
from fastfm.registration.nonrigid.ray_casting import Surface
from fastfm.registration.nonrigid.recipe_choice import choose_recipe, recipe_for
from fastfm.registration.nonrigid.reference import Reference
from fastfm.registration.template.transfer import Registration
from fastfm.registration.template.triangulation import Template

_ROUNDS = 2
_TILT = 0.03  # squared tangent that is assumed before any is measured
_THINNING = 2  # every so many control points serve to set the amplitudes


@record
class _TrainingSample:
    """In the reference's frame and size."""

    vertices: FloatArray
    measured: BoolArray
    points: Landmarks  # with the semilandmarks


def prepare_prior(prior: DeformationPrior, template: Template, name: str | None = None) -> PreparedPrior:
    """With a `name` for the two, the process is kept in the user's cache folder."""
    reference, observations = _lay_out(prior, template)

    def process() -> GaussianProcess:
        return prepare_process(_covariance(prior, template, reference, observations), prior)

    return PreparedPrior(prior, reference, observations, cached(name, GaussianProcess, process) if name else process())


def learn_prior(
    registrations: Sequence[Registration], points: Sequence[Landmarks], template: Template, mean: FloatArray
) -> DeformationPrior:
    """Sharpen the cohort's `mean`, and see how its faces differ from it. `points` may end in semilandmarks."""
    reference = Reference(Mesh(mean, template.triangles))
    control_points, count = choose_control_points(reference, template.mirror), len(template.labels)
    samples = []
    for registration, own in zip(registrations, points, strict=True):
        pose = pose_of(mean, control_points, registration.vertices).inverse()
        samples.append(_TrainingSample(pose(registration.vertices), registration.measured, own.moved(pose)))
    labels, twins = points[0].labels, mirror_order(points[0].labels)
    marks = symmetrised(np.mean([sample.points.points for sample in samples], axis=0), twins)
    tilts = np.full(control_points.vertices.shape[1], _TILT)
    stated = np.array([sample.points.uncertainty for sample in samples]) / RADIUS_PER_SIGMA
    scatter = np.median(np.vstack([stated, stated[:, twins]])[:, count:], axis=0)
    prior = DeformationPrior(
        _mean(samples, template), marks, labels[count:], scatter, control_points, None, tilts, recipe_for(1)
    )

    if prior.semilandmarks:
        spline = prepare_spline(marks, prior.reference)
        samples = [_resampled(reference, sample, spline(sample.points)) for sample in samples]
        return _with_statistics(prior, samples, template, amplitudes=True)
    prepared = prepare_prior(_with_statistics(prior, samples, template, amplitudes=True), template)
    samples = [_resampled(prepared.reference, sample, _refitted(prepared, sample)) for sample in samples]
    return _with_statistics(prepared.prior, samples, template, amplitudes=False)


def _mean(samples: Sequence[_TrainingSample], template: Template) -> FloatArray:
    return symmetrised(np.mean([sample.vertices for sample in samples], axis=0), template.mirror)


def _lay_out(prior: DeformationPrior, template: Template) -> tuple[Reference, ObservationPoints]:
    reference, labels = Reference(Mesh(prior.reference, template.triangles)), template.labels + prior.semilandmarks
    return reference, place_observations(reference, prior.control_points, prior.landmarks, labels, len(template.labels))


def _covariance(
    prior: DeformationPrior, template: Template, reference: Reference, observations: ObservationPoints
) -> Covariance:
    return Covariance(reference, observations, dict(zip(template.labels, prior.landmarks, strict=False)), prior.recipe)


def _as_surface(reference: Reference, sample: _TrainingSample) -> Surface:
    return Surface(Mesh(sample.vertices, reference.mesh.triangles), reference.twins, reference.touching)


def _refitted(prepared: PreparedPrior, sample: _TrainingSample) -> FloatArray:
    hair, objects = find_occlusions(prepared.reference, sample.vertices, sample.measured)
    skin, surface = sample.measured & ~hair & ~objects, _as_surface(prepared.reference, sample)
    return fit_surface(prepared, surface, sample.vertices, skin, sample.points, _ROUNDS).vertices


def _resampled(reference: Reference, sample: _TrainingSample, fitted: FloatArray) -> _TrainingSample:
    """The same surface in the correspondence of a better fit."""
    vertices, under = project_along_normals(
        reference, _as_surface(reference, sample), fitted, reference.touching, sample.measured
    )
    return replace(sample, vertices=vertices, measured=under >= 0)


def _with_statistics(
    prior: DeformationPrior, samples: Sequence[_TrainingSample], template: Template, *, amplitudes: bool
) -> DeformationPrior:
    """With the `samples`' mean, their tilts against it and, if asked, the `amplitudes` that suit them."""
    prior, controls = replace(prior, reference=_mean(samples, template)), prior.control_points.vertices
    normals = vertex_normals(Mesh(prior.reference, template.triangles))[controls]
    facing = np.array(
        [(vertex_normals(Mesh(s.vertices, template.triangles))[controls] * normals).sum(2) for s in samples]
    )
    seen = np.array([sample.measured[controls] for sample in samples]) & (facing > LEAST_FACING)
    # Steep where no face was seen.
    tilts = (np.where(seen, np.maximum(facing, LEAST_FACING) ** -2 - 1, 0).sum((0, 1)) + 0.1) / (seen.sum((0, 1)) + 0.1)
    if not amplitudes:
        return replace(prior, tilts=tilts)

    return replace(
        prior, tilts=tilts, recipe=_recipe(replace(prior, tilts=tilts), samples, template, seen.mean((0, 1)) > 0.5)
    )


def _recipe(prior: DeformationPrior, samples: Sequence[_TrainingSample], template: Template, seen: BoolArray) -> Recipe:
    """Semilandmarks are left out, since they share the errors of the landmarks that they would predict."""
    few, named = np.flatnonzero(seen)[::_THINNING], np.s_[: len(template.labels)]
    controls = replace(prior.control_points, vertices=prior.control_points.vertices[:, few])
    plain = replace(prior, landmarks=prior.landmarks[named], semilandmarks=(), control_points=controls)
    reference, observations = _lay_out(plain, template)
    covariance = _covariance(plain, template, reference, observations)
    marks = (observe_landmarks(observations, plain.landmarks, sample.points) for sample in samples)
    observed, variances = map(np.array, zip(*marks, strict=True))
    observed[..., : len(few)] = [reference.heights(sample.vertices)[controls.vertices] for sample in samples]
    noise = np.zeros(observed.shape[2])
    noise[observations.columns] = np.median(variances, axis=0)[:, None] / 2
    symmetric = np.array([_symmetric_part(face, observations) for face in observed])
    return choose_recipe(covariance, observations, symmetric, prior.tilts[few], noise)


def _symmetric_part(observed: FloatArray, observations: ObservationPoints) -> FloatArray:
    """A landmark with no twin speaks for both sides; on the midline it has no symmetric x."""
    seen = np.zeros(observed.shape, bool)
    seen[:, : observations.control_points] = seen[observations.sides, observations.columns] = True
    lone = ~seen.all(0)
    sideways = (
        lone & (np.abs(observations.points[observations.point_of, 0]) < 1e-9) & (observations.directions[:, 0] == 1)
    )
    return np.asarray(np.where(sideways, 0, (observed * seen).sum(0) / seen.sum(0)))
