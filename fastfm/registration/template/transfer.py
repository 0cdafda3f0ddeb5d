"""The template carried back from the plane onto a face (Morales et al., eqs. 1 and 2)."""

from dataclasses import replace

import numpy as np

from fastfm.core.arrays import BoolArray, FloatArray, IntArray
from fastfm.core.errors import ScanError
from fastfm.core.records import record
from fastfm.core.verdict import Verdict
from fastfm.geometry.harmonic import fill_harmonic
from fastfm.geometry.point_location import index_points, locate
from fastfm.landmarks.face import Face
from fastfm.registration.conformal.disc import lift_onto_scan
from fastfm.registration.conformal.face_map import FaceMap
from fastfm.registration.template.triangulation import Template

_LEAST_MEASURED, _DOUBTFUL = 0.1, 1 / 3  # shares of the template


@record
class Suspect:
    """Measured surface that may be an object, such as a dummy, or a growth: shape alone cannot tell."""

    vertices: IntArray  # (s,), of the template
    beneath: FloatArray  # (s, 3), where the rest of the face puts the skin under them
    doubt: str  # as it stands in the verdict; empty for hair


@record
class Registration:
    """The template laid on one face as it was scanned, in that face's frame."""

    vertices: FloatArray  # (n, 3)
    measured: BoolArray  # (n,), false where the surface was completed
    verdict: Verdict  # of the registration alone
    suspect: Suspect | None = None

    @property
    def is_suspect(self) -> BoolArray:
        """For each vertex, shape (n,)."""
        return np.isin(np.arange(len(self.vertices)), self.suspect.vertices if self.suspect else []) & self.measured

    def without_suspect(self) -> "Registration":
        """With suspect surface completed as skin, and no longer measured. Norms and models learn from this."""
        if self.suspect is None:
            return self
        vertices, measured = self.vertices.copy(), self.measured.copy()
        vertices[self.suspect.vertices], measured[self.suspect.vertices] = self.suspect.beneath, False
        return Registration(vertices, measured, self.verdict)

    def decided(self, *, is_object: bool) -> "Registration":
        """Once the user has said what the suspect surface is."""
        if self.suspect is None:
            return self
        verdict = Verdict(tuple(doubt for doubt in self.verdict.doubts if doubt != self.suspect.doubt))
        return replace(self.without_suspect() if is_object else self, verdict=verdict, suspect=None)


def transfer_template(template: Template, face: Face, mapped: FaceMap) -> Registration:
    """Vertices that are not measured lie on a smooth continuation of the scan, until they are completed."""
    disc = mapped.disc
    found = locate(index_points(template.uv), mapped.uv, disc.mesh.triangles)
    inside = found.triangle >= 0
    if inside.mean() < _LEAST_MEASURED:
        raise ScanError("the face's map misses the template; some of its landmarks must be misplaced")
    points = fill_harmonic(template.triangles, found.interpolate(disc.mesh.triangles, disc.mesh.vertices), inside)
    vertices, met = lift_onto_scan(points, disc, face.mesh)
    measured = inside & met
    scant = f"the scan covers only {100 * measured.mean():.0f} % of the template"
    if measured.mean() < _LEAST_MEASURED:
        raise ScanError(scant)
    return Registration(vertices, measured, mapped.verdict + Verdict((scant,) if measured.mean() < _DOUBTFUL else ()))
