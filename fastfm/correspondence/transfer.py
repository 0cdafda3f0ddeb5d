"""The template carried back from the plane onto a face (Morales et al., eqs. 1 and 2)."""

from fastfm.core.errors import ScanError
from fastfm.correspondence.disc import lift_onto_scan
from fastfm.correspondence.mapping import FaceMap
from fastfm.geometry.harmonic import fill_harmonic
from fastfm.geometry.point_location import index_points, locate
from fastfm.model.atlas import Template
from fastfm.model.face import Face, Registration
from fastfm.model.verdict import Verdict

_LEAST_MEASURED, _DOUBTFUL = 0.1, 1 / 3  # shares of the template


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
