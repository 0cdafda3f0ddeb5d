"""From registered faces to the morphable model (Morales et al., section III-E)."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from operator import attrgetter

from fastfm.core.arrays import FloatArray
from fastfm.core.mapper import Mapper, Streamed, map_serially
from fastfm.core.records import record
from fastfm.geometry.mesh import Mesh
from fastfm.landmarks.landmarker import Landmarker
from fastfm.morphable.admission import Admission, Candidate, Membership, Screening
from fastfm.morphable.face_model import FaceModel
from fastfm.morphable.shared_modes import keep_shared_modes
from fastfm.registration.atlas import Atlas
from fastfm.registration.settings import ModelSettings
from fastfm.registration.template.transfer import Registration
from fastfm.statistics.decomposition import Decomposition, decompose
from fastfm.statistics.pca import ShapeModel
from fastfm.statistics.quality import quality_of, require_variation


@record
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
    screening: Screening | None = None,
    mapper: Mapper = map_serially,
) -> Modelled:
    """The model of the scans that deserve a place in it. `registrations` may load each item when asked."""
    if not metric:
        settings = replace(settings, scale="remove")
    scale, mirror = settings.scale == "remove", atlas.template.mirror if settings.mirror else None
    skins: Sequence[Registration] = Streamed(Registration.without_suspect, registrations)
    shapes: Sequence[FloatArray] = Streamed(attrgetter("vertices"), skins)

    @lru_cache(1)
    def decomposed(members: tuple[int, ...]) -> Decomposition:
        mean, cap = atlas.shape.mean, settings.max_modes
        return decompose(shapes, members, mean, mirror=mirror, scale=scale, max_modes=cap, mapper=mapper)

    admission = Admission(Mesh(atlas.shape.mean, atlas.template.triangles), skins, candidates, mapper)
    if metric:
        admission.test_population()
    admission.test_correspondence(decomposed, scale=scale)
    if screening:
        admission.test_expressions(screening)

    people = admission.people()
    cohort, left_out, remainder = decomposed(admission.members), None, None
    require_variation(cohort)
    if not settings.all_modes:
        shared = keep_shared_modes(cohort, people, atlas.template, settings.max_modes, mapper)
        cohort, left_out, remainder = shared.cohort, shared.left_out, shared.remainder
    quality = quality_of(cohort, people, settings.max_modes, left_out)
    full, count = cohort.model, quality.modes[-1]
    noise = float(quality.generalisation[-1] ** 2 / 3)
    shape = ShapeModel(full.mean, full.modes[:count], full.variances[:count], noise)
    model = FaceModel(
        atlas=replace(atlas, shape=shape),
        landmarker=landmarker,
        settings=settings,
        scans=len(people),
        people=int(people.max()) + 1,
        metric=metric,
        quality=quality,
        personal=settings.all_modes,
        remainder=remainder,
    )
    return Modelled(model, tuple(admission.memberships))
