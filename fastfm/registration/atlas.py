"""The pipeline of Morales et al.: from landmarked faces to one triangulation laid on each."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from fastfm.core.arrays import FloatArray
from fastfm.core.errors import CohortError, FastfmError, InputError
from fastfm.core.mapper import Item, Mapper, Result
from fastfm.core.records import record
from fastfm.execution.store import InMemory, Kept
from fastfm.geometry.landmark_set import Landmarks
from fastfm.geometry.mesh import Mesh, submesh, triangles_within
from fastfm.geometry.point_sets import symmetrised
from fastfm.landmarks.cutting import near_face
from fastfm.landmarks.face import Face
from fastfm.registration.conformal.anchors import MappedFace
from fastfm.registration.conformal.disc import Disc, resample_as_disc
from fastfm.registration.conformal.face_map import FaceMap, FoldError, map_face
from fastfm.registration.conformal.layout import derive_layout, typical_faces
from fastfm.registration.conformal.rays import RayLattice
from fastfm.registration.nonrigid.covariance import DeformationPrior
from fastfm.registration.nonrigid.refinement import learn_cohort_prior, refine_registration
from fastfm.registration.settings import ModelSettings
from fastfm.registration.template.completion import Examples, complete, complete_from_examples
from fastfm.registration.template.coverage import common_domain
from fastfm.registration.template.transfer import Registration, transfer_template
from fastfm.registration.template.triangulation import Template, build_template
from fastfm.registration.vault.extension import extend_registration
from fastfm.registration.vault.head_template import Vault, extend_template
from fastfm.statistics.pca import ShapeModel, fit_pca
from fastfm.statistics.procrustes import align

FEWEST_FACES = 3


@record
class Atlas:
    template: Template
    shape: ShapeModel  # in millimetres and the face frame
    prior: DeformationPrior | None = None  # of the face alone; None if the cohort was not refined
    vault: Vault | None = None  # if the template covers the whole head

    def __post_init__(self) -> None:
        count = self.vault.face_vertices if self.vault else len(self.template.uv)
        if self.prior and len(self.prior.reference) != count:
            raise InputError("its prior is not that of its template")


@record
class _KeptFace:
    face: Face  # perhaps without its surface
    surface: Kept[Mesh]

    def load(self) -> Face:
        return replace(self.face, mesh=self.surface.load())


def _kept(faces: Sequence[Face], surfaces: Sequence[Kept[Mesh]] | None) -> list[_KeptFace]:
    return list(map(_KeptFace, faces, surfaces or [InMemory(face.mesh) for face in faces]))


@lru_cache(1)
def face_atlas(atlas: Atlas) -> Atlas:
    """Without any vault. The modes are then no longer orthonormal, which completion does not need."""
    if atlas.vault is None:
        return atlas
    shape, own = atlas.shape, slice(atlas.vault.face_vertices)
    shape = replace(shape, mean=shape.mean[own], modes=shape.modes[:, own])
    return Atlas(atlas.vault.face_of(atlas.template), shape, atlas.prior)


def learn_atlas(
    faces: Sequence[Face], settings: ModelSettings, mapper: Mapper, surfaces: Sequence[Kept[Mesh]] | None = None
) -> tuple[Atlas, list[Registration | FastfmError]]:
    """Derive the layout, the template and a first model of shape from `faces`, and register each of them.

    A face that fails gets its error in place of a registration. One that is in doubt is registered
    but is no training sample, as long as enough others are left. Where the faces' `surfaces` are kept apart, only the
    workers load them.
    """
    kept = _kept(faces, surfaces)
    run, lattice = _Stages(mapper, len(faces)), RayLattice()
    discs = run(partial(_resample_kept, lattice), dict(enumerate(kept)), "resampling")
    typical = dict(zip(discs, typical_faces([faces[i].landmarks for i in discs]), strict=True))
    trusted = {i for i in discs if typical[i] and not faces[i].verdict.doubts}
    training = _training_faces(discs, trusted, {i for i in discs if typical[i]})
    layout = derive_layout([discs[i] for i in training], [faces[i].landmarks for i in training])

    maps = _map_all(run, {i: (disc, faces[i].landmarks) for i, disc in discs.items()}, layout, training)
    training = _training_faces(maps, {i for i in training if i in maps and not maps[i].verdict.doubts}, set(training))
    domain = common_domain([maps[i] for i in training], settings.coverage)
    template = build_template(domain, faces[0].landmarks.labels, layout, lattice, settings.vertices)

    laid = run(partial(_transfer, template), {i: (kept[i], maps[i]) for i in maps}, "laying the template")
    training = _training_faces(laid, set(training))
    measured = np.array([laid[i].measured for i in training])
    examples = Examples(np.array([laid[i].vertices for i in training], np.float32), measured)
    done = run(partial(_complete, template, examples, settings.completion_weight), laid, "completing")

    template = template.covered_by(measured)
    shapes = [done[i].vertices for i in _training_faces(done, set(training))]
    atlas = Atlas(template, _first_model(shapes, template, settings.max_modes))
    if settings.refine:
        atlas, refined = _refine_cohort([kept[i] for i in done], list(done.values()), atlas, mapper)
        done = run.keep(dict(zip(done, refined, strict=True)))
        run.require_enough()
    if settings.region == "head":
        atlas, done = _with_vault(atlas, run, {i: (kept[i], done[i]) for i in done}, set(training), settings)
    return atlas, [done[i] if i in done else run.errors[i] for i in range(len(faces))]


def register_face(face: Face, atlas: Atlas, settings: ModelSettings) -> Registration:
    """Put one more face in the correspondence of `atlas`. Raises ScanError if it cannot be."""
    template = atlas.template
    if atlas.vault:
        return extend_registration(face, register_face(face, face_atlas(atlas), settings), atlas.vault, template)
    if face.landmarks.labels != template.labels:
        raise InputError(f"the face has the landmarks {face.landmarks.labels}, but the model {template.labels}")
    if settings.refine and atlas.prior and atlas.prior.semilandmarks:
        return refine_face(face, None, atlas)
    mean = MappedFace(Mesh(atlas.shape.mean, template.triangles), template.uv, template.layout)
    laid = transfer_template(
        template, face, map_face(_resample(template.lattice, face), face.landmarks, template.layout, mean)
    )
    vertices = complete(laid.vertices, laid.measured, template, atlas.shape, settings.completion_weight)
    registration = replace(laid, vertices=vertices)
    return refine_face(face, registration, atlas) if settings.refine else registration


def refine_cohort(
    faces: Sequence[Face], registrations: Sequence[Registration], atlas: Atlas, mapper: Mapper
) -> tuple[Atlas, list[Registration | FastfmError]]:
    """Learn the prior from the conformal `registrations` of `faces`, and refine each of them under it."""
    return _refine_cohort(_kept(faces, None), registrations, atlas, mapper)


def _refine_cohort(
    faces: Sequence[_KeptFace], registrations: Sequence[Registration], atlas: Atlas, mapper: Mapper
) -> tuple[Atlas, list[Registration | FastfmError]]:
    template = atlas.template
    prior = learn_cohort_prior([kept.face for kept in faces], registrations, template, atlas.shape.mean)
    refined = mapper(partial(_refine, prior, template), list(zip(faces, registrations, strict=True)), "refining")
    if done := [result.measured for result in refined if isinstance(result, Registration)]:
        template = template.covered_by(np.array(done))
    return replace(atlas, template=template, prior=prior), refined


def refine_face(face: Face, registration: Registration | None, atlas: Atlas) -> Registration:
    """Refine one more face's conformal `registration`, exactly as those of the atlas's cohort were."""
    if atlas.prior is None:
        raise InputError("the model was built without refinement, so scans cannot be refined to it")
    return refine_registration(face, registration, atlas.prior, atlas.template)


class _Stages:
    """Sends faces, by their number, through one stage after another, and keeps the errors of those that drop out."""

    def __init__(self, mapper: Mapper, count: int) -> None:
        self.mapper, self.count = mapper, count
        self.errors: dict[int, FastfmError] = {}

    def attempt(self, function: Callable[[Item], Result], items: Mapping[int, Item], stage: str) -> dict[int, Result]:
        return self.keep(dict(zip(items, self.mapper(function, list(items.values()), stage), strict=True)))

    def keep(self, outcomes: Mapping[int, Result | FastfmError]) -> dict[int, Result]:
        results: dict[int, Result] = {}
        for number, result in outcomes.items():
            if isinstance(result, FastfmError):
                self.errors[number] = result
            else:
                results[number] = result
                self.errors.pop(number, None)
        return results

    def __call__(self, function: Callable[[Item], Result], items: Mapping[int, Item], stage: str) -> dict[int, Result]:
        results = self.attempt(function, items, stage)
        self.require_enough()
        return results

    def require_enough(self) -> None:
        if (left := self.count - len(self.errors)) < FEWEST_FACES:
            cause = f" (one failed because {next(iter(self.errors.values()))})" if self.errors else ""
            raise CohortError(f"a template needs at least {FEWEST_FACES} usable faces, but there are {left}{cause}")


def _training_faces(results: Mapping[int, object], *preferred: set[int]) -> list[int]:
    """The first of the `preferred` sets of faces in which enough have a result; failing that, all that do."""
    for numbers in preferred:
        if len(numbers & results.keys()) >= max(FEWEST_FACES - 1, len(results) / 4):
            return sorted(numbers & results.keys())
    return sorted(results)


def _map_all(
    run: _Stages, items: dict[int, tuple[Disc, Landmarks]], layout: FloatArray, training: list[int]
) -> dict[int, FaceMap]:
    """Map each face. Those that overlap go again, with anchors from the most complete face that did not."""
    maps = run.attempt(partial(_map, layout, None), items, "mapping")
    folded = {i: item for i, item in items.items() if isinstance(run.errors.get(i), FoldError)}
    if folded and maps:
        best = max((maps[i] for i in _training_faces(maps, set(training))), key=lambda face: face.disc.measured.sum())
        maps |= run.attempt(partial(_map, layout, MappedFace(best.disc.mesh, best.uv, layout)), folded, "anchoring")
    run.require_enough()
    return maps


def _with_vault(
    atlas: Atlas,
    run: _Stages,
    items: dict[int, tuple[_KeptFace, Registration]],
    trusted: set[int],
    settings: ModelSettings,
) -> tuple[Atlas, dict[int, Registration]]:
    heads = {i: kept.face.head for i, (kept, _) in items.items() if kept.face.head}
    training = _training_faces(heads, {i for i in trusted & heads.keys() if not heads[i].verdict.doubts}, trusted)
    faces = [items[i][1].without_suspect().vertices for i in training]
    template, vault = extend_template(atlas.template, faces, [heads[i] for i in training], settings.vertices // 2)
    done = run(partial(_extend, vault, template), items, "laying the vault")
    template = template.covered_by(np.array([laid.measured for laid in done.values()]))
    shapes = [done[i].without_suspect().vertices for i in _training_faces(done, set(training))]
    return Atlas(template, _first_model(shapes, template, settings.max_modes), atlas.prior, vault), done


def _first_model(shapes: list[FloatArray], template: Template, max_modes: int) -> ShapeModel:
    reference = symmetrised(np.mean(shapes, axis=0), template.mirror)[::8]
    model = fit_pca(np.array([align(s[::8], reference, scale=False)(s) for s in shapes]), max_modes=max_modes)
    return replace(model, mean=symmetrised(model.mean, template.mirror))


def _resample(lattice: RayLattice, face: Face) -> Disc:
    mesh, points = face.mesh, face.landmarks.points
    if face.head:  # it may have kept its vault, which must not change the face's map
        mesh = submesh(mesh, triangles_within(mesh, near_face(mesh.vertices, points)))[0]
    return resample_as_disc(mesh, points, lattice)


def _resample_kept(lattice: RayLattice, kept: _KeptFace) -> Disc:
    return _resample(lattice, kept.load())


def _map(layout: FloatArray, reference: MappedFace | None, item: tuple[Disc, Landmarks]) -> FaceMap:
    return map_face(*item, layout, reference)


def _transfer(template: Template, item: tuple[_KeptFace, FaceMap]) -> Registration:
    return transfer_template(template, item[0].load(), item[1])


def _complete(template: Template, examples: Examples, weight: float, laid: Registration) -> Registration:
    return replace(laid, vertices=complete_from_examples(laid.vertices, laid.measured, template, examples, weight))


def _extend(vault: Vault, template: Template, item: tuple[_KeptFace, Registration]) -> Registration:
    return extend_registration(item[0].load(), item[1], vault, template)


def _refine(prior: DeformationPrior, template: Template, item: tuple[_KeptFace, Registration]) -> Registration:
    return refine_registration(item[0].load(), item[1], prior, template, cache=False)
