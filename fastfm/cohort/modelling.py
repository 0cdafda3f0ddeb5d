"""From registered faces to the morphable model (Morales et al., section III-E)."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fastfm.cohort.rejection import relief_gauge, wrong_correspondences
from fastfm.core.arrays import FloatArray, IntArray
from fastfm.core.errors import CohortError
from fastfm.geometry.mesh import Mesh
from fastfm.model.atlas import Atlas
from fastfm.model.face import Registration
from fastfm.model.face_model import FaceModel
from fastfm.model.landmarker import Landmarker
from fastfm.model.settings import ModelSettings
from fastfm.model.verdict import Verdict
from fastfm.statistics.decomposition import Decomposition, decompose
from fastfm.statistics.pca import ShapeModel
from fastfm.statistics.quality import number_people, quality_of


@dataclass(frozen=True)
class Candidate:
    """What is known of a registered scan besides its registration."""

    person: str
    verdict: Verdict = field(default_factory=Verdict)  # of the face
    forced: bool | None = None  # the user's word: true to include it, false to exclude it


@dataclass(frozen=True)
class Membership:
    in_model: bool
    reason: str = ""  # why not
    verdict: Verdict = field(default_factory=Verdict)  # a doubt that the comparison with the cohort raised


@dataclass(frozen=True, eq=False)
class Modelled:
    model: FaceModel
    memberships: tuple[Membership, ...]  # in the order of the registrations


def build_face_model(
    atlas: Atlas,
    registrations: Sequence[Registration],
    candidates: Sequence[Candidate],
    landmarker: Landmarker,
    settings: ModelSettings,
    *,
    metric: bool = True,
) -> Modelled:
    """The model of the scans that deserve a place in it. `registrations` may load each item when asked."""
    if not metric:
        settings = replace(settings, scale="remove")
    memberships, misfits = _screen(atlas, registrations, candidates)
    scale = settings.scale == "remove"

    def decompose_members() -> tuple[list[int], IntArray, Decomposition]:
        members = [i for i, membership in enumerate(memberships) if membership.in_model]
        people = _number_members(candidates, members, memberships)
        mirror = atlas.template.mirror if settings.mirror else None
        shapes, mean = _Vertices(registrations), atlas.shape.mean
        return (
            members,
            people,
            decompose(shapes, members, mean, mirror=mirror, scale=scale, max_modes=settings.max_modes),
        )

    def load(position: int) -> Mesh:
        return Mesh(registrations[members[position]].vertices, atlas.template.triangles)

    members, people, cohort = decompose_members()
    for position, doubt in wrong_correspondences(cohort, people, misfits[members], load, scale=scale).items():
        forced = bool(candidates[members[position]].forced)
        memberships[members[position]] = Membership(forced, "" if forced else doubt, Verdict((doubt,)))
    if not all(memberships[i].in_model for i in members):
        members, people, cohort = decompose_members()

    quality = quality_of(cohort, people, settings.max_modes)
    full, count = cohort.model, quality.modes[-1]
    noise = float(quality.generalisation[-1] ** 2 / 3)
    shape = ShapeModel(full.mean, full.modes[:count], full.variances[:count], noise)
    model = FaceModel(
        atlas=replace(atlas, shape=shape),
        landmarker=landmarker,
        settings=settings,
        scans=len(members),
        people=int(people.max()) + 1,
        metric=metric,
        quality=quality,
    )
    return Modelled(model, tuple(memberships))


def _screen(
    atlas: Atlas, registrations: Sequence[Registration], candidates: Sequence[Candidate]
) -> tuple[list[Membership], FloatArray]:
    """What the user and the verdicts decide, and for each scan how far its relief is from the mean's."""
    misfit = relief_gauge(Mesh(atlas.shape.mean, atlas.template.triangles))
    memberships, misfits = [], np.zeros(len(candidates))
    for index, candidate in enumerate(candidates):
        registration = registrations[index]
        doubts = candidate.verdict + registration.verdict
        if candidate.forced is False:
            memberships.append(Membership(False, "excluded on request"))
        elif doubts.doubts and not candidate.forced:
            memberships.append(Membership(False, doubts.reason))
        else:
            memberships.append(Membership(True))
            misfits[index] = misfit(registration.vertices)
    return memberships, misfits


def _number_members(candidates: Sequence[Candidate], members: list[int], memberships: list[Membership]) -> IntArray:
    try:
        return number_people([candidates[i].person for i in members])
    except CohortError as error:
        reasons = [membership.reason for membership in memberships if not membership.in_model]
        if not reasons:
            raise
        raise CohortError(f"{error}; {len(reasons)} more were left out, the first for: {reasons[0]}") from error


class _Vertices(Sequence[FloatArray]):
    def __init__(self, registrations: Sequence[Registration]) -> None:
        self._registrations = registrations

    def __len__(self) -> int:
        return len(self._registrations)

    def __getitem__(self, index: Any) -> Any:
        return self._registrations[index].vertices
