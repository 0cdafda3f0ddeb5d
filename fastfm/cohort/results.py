"""What the user gets for one scan. All of it lies in that scan's own frame and units, unless it says otherwise."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from fastfm.assessment.assessing import assess_case
from fastfm.assessment.case import Case
from fastfm.assessment.measurements import measure
from fastfm.assessment.result import Assessment
from fastfm.cohort.stages import Entry, Outline
from fastfm.core.arrays import BoolArray, FloatArray
from fastfm.core.errors import FastfmError
from fastfm.geometry.mesh import Mesh
from fastfm.model.face import Registration
from fastfm.model.face_model import FaceModel
from fastfm.model.landmarks import Landmarks
from fastfm.model.placement import place
from fastfm.model.verdict import Status, Verdict
from fastfm.statistics.decomposition import superimpose
from fastfm.statistics.procrustes import Similarity

_UNREFINED = Verdict(("the reference was refined and this scan was not, which alone raises the score",))


@dataclass(frozen=True, eq=False)
class FailedScan:
    id: str
    error: FastfmError

    @property
    def status(self) -> Literal["failed"]:
        return "failed"

    @property
    def reason(self) -> str:
        return str(self.error)


@dataclass(frozen=True, eq=False)
class LandmarkedScan:
    id: str
    verdict: Verdict
    landmarks: Landmarks
    measurements: dict[str, float]  # millimetres and degrees; NaN where they cannot be measured
    units: str  # of the scan: mm, cm, m or unknown
    mended: tuple[str, ...]

    @property
    def status(self) -> Status:
        return self.verdict.status

    @property
    def reason(self) -> str:
        return self.verdict.reason


@dataclass(frozen=True, eq=False)
class RegisteredScan(LandmarkedScan):
    mesh: Mesh  # the model's template, laid on the scan and wound outward
    measured: BoolArray  # (n,), false where the surface was completed
    coefficients: FloatArray  # (k,), in standard deviations
    residual: float  # mm, root mean square, that the modes leave; NaN if the units are unknown
    to_model: Similarity  # from the scan's frame and units

    @property
    def aligned(self) -> Mesh:
        """The registered mesh in the model's frame."""
        return _moved(self.mesh, self.to_model)


@dataclass(frozen=True, eq=False)
class AssessedScan(RegisteredScan):
    assessment: Assessment  # its `to_face` leads to this scan's own frame

    @property
    def score(self) -> float:
        return self.assessment.score

    @property
    def percentile(self) -> float:
        return self.assessment.percentile


def landmarked(entry: Entry) -> LandmarkedScan:
    outline = outline_of(entry)
    return LandmarkedScan(
        entry.id,
        outline.verdict + entry.doubts,
        outline.landmarks.moved(outline.to_scan),
        measure(outline.landmarks, metric=outline.metric),
        outline.units,
        outline.mended,
    )


def registered(model: FaceModel, entry: Entry) -> RegisteredScan:
    return _registered(model, entry, registration_of(entry))


def assessed(model: FaceModel, entry: Entry, *, neutral: bool = False) -> AssessedScan:
    case = case_of(entry)
    scan = _registered(model, entry, case.registration)
    assessment = assess_case(case, model, entry.subject, neutral=neutral)
    if model.settings.refine and not outline_of(entry).refined:
        assessment = replace(assessment, verdict=assessment.verdict + _UNREFINED)
    assessment = replace(assessment, to_face=outline_of(entry).to_scan.after(assessment.to_face))
    return AssessedScan(**vars(replace(scan, verdict=scan.verdict + assessment.verdict)), assessment=assessment)


def outline_of(entry: Entry) -> Outline:
    assert entry.outline is not None, "the scan has no landmarks yet"
    return entry.outline


def registration_of(entry: Entry) -> Registration:
    assert entry.registration is not None, "the scan is not registered yet"
    return entry.registration.load()


def case_of(entry: Entry) -> Case:
    return Case(registration_of(entry), outline_of(entry).landmarks, outline_of(entry).metric)


def _registered(model: FaceModel, entry: Entry, registration: Registration) -> RegisteredScan:
    outline, scan, vertices = outline_of(entry), landmarked(entry), registration.vertices
    # A face of unknown units has whatever size landmarking gave it, which must not pass for its own.
    resized = Similarity(np.eye(3), np.zeros(3))
    if not outline.metric:
        resized = superimpose(vertices, model.atlas.shape.mean, scale=True)
    placement = place(model, resized(vertices))
    return RegisteredScan(
        **vars(replace(scan, verdict=scan.verdict + registration.verdict)),
        mesh=_moved(Mesh(vertices, model.atlas.template.triangles), outline.to_scan),
        measured=registration.measured,
        coefficients=placement.coefficients,
        residual=placement.residual if outline.metric and model.metric else np.nan,
        to_model=placement.transform.after(resized).after(outline.to_scan.inverse()),
    )


def _moved(mesh: Mesh, transform: Similarity) -> Mesh:
    """Still wound outward, even after a reflection."""
    return Mesh(transform(mesh.vertices), mesh.triangles[:, :: 1 if np.linalg.det(transform.rotation) > 0 else -1])
