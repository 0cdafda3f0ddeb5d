"""The refinement after the conformal stage: the cohort's mean, fitted to each scan under the cohort's prior."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from fastfm.core.errors import FastfmError, InputError
from fastfm.core.mapper import Mapper
from fastfm.deformation.casting import scan_surface
from fastfm.deformation.foreign import find_hair, find_occluders
from fastfm.deformation.landing import land
from fastfm.deformation.learning import learn_prior, prepare_fitter
from fastfm.deformation.sliding import pose_of, slide
from fastfm.model.atlas import Atlas, Template
from fastfm.model.face import Face, Registration
from fastfm.model.prior import DeformationPrior

_TEACHERS = 48  # more faces than this hardly change the prior
_ROUNDS = 5

# Preparing costs as much as several faces, and every process needs it once.
_fitter = lru_cache(maxsize=2)(prepare_fitter)


def refine_cohort(
    faces: Sequence[Face], registrations: Sequence[Registration], atlas: Atlas, mapper: Mapper
) -> tuple[Atlas, list[Registration | FastfmError]]:
    """Learn the prior from the conformal `registrations` of `faces`, and refine each of them under it."""
    trusted = [i for i, face in enumerate(faces) if not (face.verdict + registrations[i].verdict).doubts]
    trusted = trusted if len(trusted) >= max(2, len(faces) / 4) else list(range(len(faces)))
    teachers = [trusted[i] for i in np.linspace(0, len(trusted) - 1, min(len(trusted), _TEACHERS)).round().astype(int)]
    prior = learn_prior(
        [registrations[i] for i in teachers], [faces[i].landmarks for i in teachers], atlas.template, atlas.shape.mean
    )
    refined = mapper(partial(_refine, prior, atlas.template), list(zip(faces, registrations, strict=True)), "refining")
    return replace(atlas, prior=prior), refined


def refine_face(face: Face, registration: Registration, atlas: Atlas) -> Registration:
    """Refine one more face's conformal `registration`, exactly as those of the atlas's cohort were."""
    if atlas.prior is None:
        raise InputError("the model was built without refinement, so scans cannot be refined to it")
    return _refine(atlas.prior, atlas.template, (face, registration))


def _refine(prior: DeformationPrior, template: Template, item: tuple[Face, Registration]) -> Registration:
    (face, start), fitter = item, _fitter(prior, template)
    reference, surface = fitter.reference, scan_surface(face.mesh)
    heights = reference.heights(pose_of(prior.reference, prior.sites, start.vertices).inverse()(start.vertices))
    hair = find_hair(reference, heights, start.measured)
    occluded = find_occluders(reference, heights, prior.spread, start.measured)
    fit = slide(fitter, surface, start.vertices, ~(hair | occluded), face.landmarks, _ROUNDS)
    vertices, measured, _ = land(
        reference, surface, fit.vertices, fit.triangle[prior.sites.neighbours[:, 0]], ~(hair | occluded)
    )
    return Registration(vertices, measured, start.verdict)
