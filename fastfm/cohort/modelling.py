"""From registered faces to the morphable model (Morales et al., section III-E)."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fastfm.core.arrays import FloatArray
from fastfm.geometry.mesh import Mesh, vertex_normals
from fastfm.model.atlas import Atlas
from fastfm.model.face import Registration
from fastfm.model.face_model import FaceModel
from fastfm.model.landmarker import Landmarker
from fastfm.model.settings import ModelSettings
from fastfm.model.verdict import Verdict
from fastfm.statistics.decomposition import Decomposition, decompose
from fastfm.statistics.outliers import left_out_distances, upper_fence
from fastfm.statistics.pca import ShapeModel
from fastfm.statistics.procrustes import align
from fastfm.statistics.quality import MINIMUM_PEOPLE, number_people, quality_of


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

    def decompose_members() -> tuple[list[int], Decomposition]:
        members = [i for i, membership in enumerate(memberships) if membership.in_model]
        number_people([candidates[i].person for i in members])
        return members, decompose(
            _Vertices(registrations),
            members,
            atlas.shape.mean,
            mirror=atlas.template.mirror if settings.mirror else None,
            scale=settings.scale == "remove",
            max_modes=settings.max_modes,
        )

    members, cohort = decompose_members()
    doubts = _wrong_correspondences(cohort, [candidates[i] for i in members], misfits[members])
    for position, doubt in doubts.items():
        memberships[members[position]] = Membership(False, doubt, Verdict((doubt,)))
    if doubts:
        members, cohort = decompose_members()

    people = number_people([candidates[i].person for i in members])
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
    mean, triangles = atlas.shape.mean, atlas.template.triangles
    normals = vertex_normals(Mesh(mean, triangles))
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
            turned = normals @ align(mean, registration.vertices, scale=False).rotation.T
            misfits[index] = 1 - np.vdot(vertex_normals(Mesh(registration.vertices, triangles)), turned) / len(mean)
    return memberships, misfits


def _wrong_correspondences(
    cohort: Decomposition, candidates: Sequence[Candidate], misfits: FloatArray
) -> dict[int, str]:
    people = number_people([candidate.person for candidate in candidates])
    suspect = misfits > upper_fence(misfits, deviations=3, ratio=2)
    if not suspect.any() or len(set(people[~suspect])) < MINIMUM_PEOPLE:
        return {}
    distances = left_out_distances(cohort, people, ~suspect)
    wrong = suspect & (distances > upper_fence(distances, deviations=3, ratio=2))
    return {int(i): "wrong correspondence" for i in np.flatnonzero(wrong) if not candidates[i].forced}


class _Vertices(Sequence[FloatArray]):
    def __init__(self, registrations: Sequence[Registration]) -> None:
        self._registrations = registrations

    def __len__(self) -> int:
        return len(self._registrations)

    def __getitem__(self, index: Any) -> Any:
        return self._registrations[index].vertices
