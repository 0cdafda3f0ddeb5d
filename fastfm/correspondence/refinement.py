"""The refinement after the conformal stage."""

from collections.abc import Sequence

from fastfm.core.errors import FastfmError
from fastfm.core.mapper import Mapper
from fastfm.model.atlas import Atlas
from fastfm.model.face import Face, Registration


def refine_cohort(
    faces: Sequence[Face], registrations: Sequence[Registration], atlas: Atlas, mapper: Mapper
) -> tuple[Atlas, list[Registration | FastfmError]]:
    """Not yet implemented: returns what it is given."""
    return atlas, list(registrations)


def refine_face(face: Face, registration: Registration, atlas: Atlas) -> Registration:
    """Not yet implemented: returns what it is given."""
    return registration
