"""The refinement after the conformal stage: the cohort's mean, fitted to each scan under the cohort's prior."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from fastfm.core.arrays import FloatArray
from fastfm.core.errors import FastfmError, InputError, ScanError
from fastfm.core.mapper import Mapper
from fastfm.correspondence.refinement_verdict import Evidence, judge
from fastfm.deformation.casting import scan_surface
from fastfm.deformation.features import Region, feature_regions
from fastfm.deformation.foreign import find_hair, find_occluders
from fastfm.deformation.landing import land
from fastfm.deformation.learning import learn_prior, prepare_fitter
from fastfm.deformation.sliding import Fitter, pose_of, slide
from fastfm.geometry.mesh import lengths
from fastfm.model.atlas import Atlas, Template
from fastfm.model.face import Face, Registration
from fastfm.model.landmarks import Landmarks
from fastfm.model.prior import DeformationPrior

_TEACHERS = 48  # more faces than this hardly change the prior
_FIRM_ROUNDS, _LOOSE_ROUNDS = 4, 2
_BEHIND = 5.0  # mm between an occluder and skin that was measured behind it
_LEAST_MEASURED = 0.05


def refine_cohort(
    faces: Sequence[Face], registrations: Sequence[Registration], atlas: Atlas, mapper: Mapper
) -> tuple[Atlas, list[Registration | FastfmError]]:
    """Learn the prior from the conformal `registrations` of `faces`, and refine each of them under it."""
    trusted = [i for i, face in enumerate(faces) if not (face.verdict + registrations[i].verdict).doubts]
    trusted = trusted if len(trusted) >= max(2, len(faces) / 4) else list(range(len(faces)))
    teachers = [trusted[i] for i in np.linspace(0, len(trusted) - 1, min(len(trusted), _TEACHERS)).round().astype(int)]
    template = atlas.template
    prior = learn_prior(
        [registrations[i] for i in teachers], [faces[i].landmarks for i in teachers], template, atlas.shape.mean
    )
    refined = mapper(partial(_refine, prior, template), list(zip(faces, registrations, strict=True)), "refining")
    if done := [result.measured for result in refined if isinstance(result, Registration)]:
        template = template.covered_by(np.array(done))
    return replace(atlas, template=template, prior=prior), refined


def refine_face(face: Face, registration: Registration, atlas: Atlas) -> Registration:
    """Refine one more face's conformal `registration`, exactly as those of the atlas's cohort were."""
    if atlas.prior is None:
        raise InputError("the model was built without refinement, so scans cannot be refined to it")
    return _refine(atlas.prior, atlas.template, (face, registration))


@lru_cache(maxsize=1)
def _prepared(prior: DeformationPrior, template: Template) -> tuple[Fitter, list[Region]]:
    """This costs as much as several faces and is too large to store, so each process makes it once."""
    fitter = prepare_fitter(prior, template)
    return fitter, feature_regions(fitter.reference)


def _refine(prior: DeformationPrior, template: Template, item: tuple[Face, Registration]) -> Registration:
    (face, start), (fitter, regions) = item, _prepared(prior, template)
    reference, surface = fitter.reference, scan_surface(face.mesh)
    to_reference = pose_of(prior.reference, prior.sites, start.vertices).inverse()
    aligned = to_reference(start.vertices)
    hair = find_hair(reference, aligned, start.measured)
    occluded = find_occluders(reference, aligned, start.measured)
    skin = ~(hair | occluded)

    landmarks = _without(face.landmarks, start.vertices[occluded], 2 * reference.spacing)
    fit = slide(fitter, surface, start.vertices, skin, landmarks, _FIRM_ROUNDS if prior.firm else _LOOSE_ROUNDS)
    usable = skin | (~hair & (lengths(fit.vertices - start.vertices) > _BEHIND))
    nearby = fit.triangle[prior.sites.neighbours[:, 0]]
    vertices, measured, folded = land(reference, surface, fit.vertices, nearby, usable)
    if measured.mean() < _LEAST_MEASURED:
        raise ScanError(f"the template fits only {measured.mean():.0%} of the scan; its landmarks must be misplaced")
    missed = start.measured & skin & ~measured
    evidence = Evidence(
        to_reference(vertices), measured, missed, occluded & ~measured, folded, fit.discord, start.verdict
    )
    return Registration(vertices, measured, judge(reference, regions, evidence))


def _without(landmarks: Landmarks, occluder: FloatArray, reach: float) -> Landmarks:
    """Those that were found on the points of an `occluder` say nothing of the face."""
    on_it = (lengths(landmarks.points[:, None] - occluder) < reach).any(1) & (np.array(landmarks.sources) != "given")
    return replace(landmarks, uncertainty=np.where(on_it, np.inf, landmarks.uncertainty))
