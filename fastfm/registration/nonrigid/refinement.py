"""The refinement: the cohort's mean, fitted to each scan under the cohort's prior."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from fastfm.core.arrays import BoolArray, FloatArray, IntArray
from fastfm.core.errors import ScanError
from fastfm.core.records import record
from fastfm.core.verdict import Verdict
from fastfm.execution.digests import digest
from fastfm.geometry.landmark_set import Landmarks
from fastfm.geometry.point_sets import squared_distances
from fastfm.landmarks.face import Face
from fastfm.registration.nonrigid.checks import MIDDLE, Evidence, judge
from fastfm.registration.nonrigid.covariance import DeformationPrior
from fastfm.registration.nonrigid.features import Region, feature_regions
from fastfm.registration.nonrigid.gaps import delicate_parts, name_gaps
from fastfm.registration.nonrigid.gaussian_process import PreparedPrior, fit_surface, pose_of
from fastfm.registration.nonrigid.interpolation import Spline, prepare_spline
from fastfm.registration.nonrigid.occlusion import find_occlusions
from fastfm.registration.nonrigid.prior_learning import learn_prior, prepare_prior
from fastfm.registration.nonrigid.projection import project_along_normals, project_from_afar, project_onto_scan
from fastfm.registration.nonrigid.ray_casting import Surface, scan_surface
from fastfm.registration.nonrigid.reference import Reference
from fastfm.registration.template.transfer import Registration, Suspect
from fastfm.registration.template.triangulation import Template

_TRAINING_FACES = 48  # more faces than this hardly change the prior
_ROUNDS = 3
_BEHIND = 5.0  # mm between an object and skin that was measured behind it
_MIDLINE = 0.06  # sizes
_LEAST_MEASURED = 0.05


def learn_cohort_prior(
    faces: Sequence[Face], registrations: Sequence[Registration], template: Template, mean: FloatArray
) -> DeformationPrior:
    """From the conformal `registrations` of a spread of the `faces` that are not in doubt."""
    trusted = [i for i, face in enumerate(faces) if not (face.verdict + registrations[i].verdict).doubts]
    trusted = trusted if len(trusted) >= max(2, len(faces) / 4) else list(range(len(faces)))
    chosen = [
        trusted[i] for i in np.linspace(0, len(trusted) - 1, min(len(trusted), _TRAINING_FACES)).round().astype(int)
    ]
    return learn_prior([registrations[i] for i in chosen], [_points(faces[i]) for i in chosen], template, mean)


@record
class _Tools:
    prepared: PreparedPrior
    regions: list[Region]
    parts: dict[str, BoolArray]
    spline: Spline | None


@dataclass(frozen=True)
class _ByContent:
    """A build sends its prior to the workers twice, the second time with the template's final coverage."""

    digest: str
    prior: DeformationPrior = field(compare=False)
    template: Template = field(compare=False)
    cache: bool = field(compare=False)


@lru_cache(maxsize=1)
def _prepared(same: _ByContent) -> PreparedPrior:
    """It costs as much as several faces. Only a prior of aggregates alone is kept outside its model."""
    return prepare_prior(same.prior, same.template, same.digest if same.cache and same.prior.modes is None else None)


@lru_cache(maxsize=1)
def _tools(prior: DeformationPrior, template: Template, cache: bool = True) -> _Tools:
    content = digest(prior, replace(template, coverage=template.coverage[:0]))
    prepared = _prepared(_ByContent(content, prior, template, cache))
    marks = dict(zip(template.labels, prior.landmarks, strict=False))
    spline = prepare_spline(prior.landmarks, prior.reference) if prior.semilandmarks else None
    return _Tools(
        prepared,
        feature_regions(prepared.reference),
        delicate_parts(prepared.reference, marks, template.coverage),
        spline,
    )


def refine_registration(
    face: Face, start: Registration | None, prior: DeformationPrior, template: Template, *, cache: bool = True
) -> Registration:
    """Fit the reference to `face`, project it onto the scan, and check the result.

    Its conformal registration is the `start`, unless the prior has semilandmarks, which give a better one.
    A prior that is new is not worth a place in the `cache` on disk.
    """
    tools, points = _tools(prior, template, cache), _points(face)
    reference, surface = tools.prepared.reference, scan_surface(face.mesh)
    under = np.full(len(prior.reference), -1, np.int32)
    if tools.spline:
        start, under = _first_projection(reference, surface, tools.spline(points), prior)
    assert start is not None
    to_reference = pose_of(prior.reference, prior.control_points, start.vertices).inverse()
    hair, objects = find_occlusions(reference, to_reference(start.vertices), start.measured)
    skin = ~(hair | objects)

    points = _without(points, start.vertices[objects], 2 * reference.spacing)
    fit = fit_surface(tools.prepared, surface, start.vertices, skin, points, _ROUNDS, under)
    nearby = np.where(under < 0, fit.triangle[prior.control_points.neighbours[:, 0]], under)
    vertices, measured, folded = project_onto_scan(reference, surface, fit.vertices, nearby, np.ones(len(skin), bool))
    if measured.mean() < _LEAST_MEASURED:
        raise ScanError(f"the template fits only {measured.mean():.0%} of the scan; its landmarks must be misplaced")
    if objects.any():  # other vertices lie on them now, and some have found skin behind them
        before, after = (reference.blurred.heights(to_reference(each)) for each in (start.vertices, vertices))
        objects &= after > before - _BEHIND
        objects |= find_occlusions(reference, to_reference(vertices), measured)[1]
    suspect = _suspect(reference, hair & measured, objects & measured, fit.vertices)
    gaps = name_gaps(reference, tools.parts, measured)
    missed, seen = start.measured & skin & ~measured, measured & skin
    evidence = Evidence(
        to_reference(vertices), measured, seen, missed, folded & skin, gaps, fit.landmark_conflict, start.verdict
    )
    verdict = judge(reference, tools.regions, evidence) + Verdict((suspect.doubt,) if suspect and suspect.doubt else ())
    return Registration(vertices, measured, verdict, suspect)


def _points(face: Face) -> Landmarks:
    """The landmarks, and after them any semilandmarks."""
    own, more = face.landmarks, face.semilandmarks
    if more is None:
        return own
    points, uncertainty = np.vstack([own.points, more.points]), np.append(own.uncertainty, more.uncertainty)
    return Landmarks(own.labels + more.labels, points, own.sources + more.sources, uncertainty)


def _first_projection(
    reference: Reference, surface: Surface, vertices: FloatArray, prior: DeformationPrior
) -> tuple[Registration, IntArray]:
    """With the triangle under each vertex, where it is known."""
    controls, usable = prior.control_points.vertices.ravel(), np.ones(len(vertices), bool)
    nearby = surface.near(vertices[controls], controls)[prior.control_points.neighbours[:, 0]]
    vertices, under = project_along_normals(reference, surface, vertices, nearby, usable)
    vertices, reached = project_from_afar(reference, surface, vertices, under < 0)
    return Registration(vertices, (under >= 0) | reached, Verdict()), under


def _suspect(reference: Reference, hair: BoolArray, objects: BoolArray, fitted: FloatArray) -> Suspect | None:
    """Hair raises no doubt of its own, and nor does an object beside the face."""
    vertices, doubt = np.flatnonzero(hair | objects).astype(np.int32), ""
    if (central := objects & (reference.from_front < MIDDLE)).any():
        x = reference.mesh.vertices[central, 0].mean() / reference.size
        where = "in the middle" if abs(x) < _MIDLINE else "on the left" if x > 0 else "on the right"
        doubt = f"something stands out steeply {where} of the face: a growth, or an object such as a dummy"
    return Suspect(vertices, fitted[vertices], doubt) if len(vertices) else None


def _without(landmarks: Landmarks, covered: FloatArray, reach: float) -> Landmarks:
    """Those that were found on the `covered` points say nothing of the face."""
    if not len(covered):
        return landmarks
    on_it = (squared_distances(landmarks.points, covered) < reach**2).any(1) & (np.array(landmarks.sources) == "found")
    return replace(landmarks, uncertainty=np.where(on_it, np.inf, landmarks.uncertainty))
