"""Another face in the scan, such as that of the parent who holds the baby. It is sought only where one is likely."""

from dataclasses import replace

from fastfm.geometry.cleaning import Cleaned
from fastfm.geometry.mesh import lengths, triangles_within
from fastfm.landmarks.interpretation import FaceSearch, Located, Unit, in_millimetres
from fastfm.landmarks.neighbourhoods import FEWEST_TRIANGLES, gathered
from fastfm.landmarks.screening import PROMISING, beyond, included_share, share_elsewhere
from fastfm.landmarks.units import SMALLEST_SIDE

_OWN = 22.0  # mm around the first face's landmarks, left out of the search
_LEAST = 0.35  # share of the landmarks in a placement; screening has already included more of a true face
_ROOM = 70.0  # mm; without surface this far from the landmarks there is no room for another face, even cheek to cheek


def second_face(scan: Cleaned, first: Located, searching: FaceSearch) -> Located | None:
    if not (_beside(first, searching) or _apart(scan, first, searching)):
        return None
    length = first.reading.to_millimetres.scale
    rest = scan.only(triangles_within(scan.mesh, beyond(scan.mesh.vertices, first.in_scan.points, _OWN / length)))

    def guesses(side: float, _units: str) -> list[Unit]:
        """A face of no known unit has been given the mean's size, which leaves the other at the edge of the range."""
        factors = (1.0, 1.4, 0.7) if first.reading.units == "unknown" else (1.0,)
        return [(first.reading.units, factor * length) for factor in factors if side * length > SMALLEST_SIDE]

    second = replace(searching, least=_LEAST).locate(rest, guesses)
    # A mouth and chin may be left of the first face, or the scanner may have seen it twice.
    apart = second and lengths(second.in_scan.points - first.in_scan.points).mean() * length > 2 * _OWN
    return second if apart else None


def _beside(first: Located, searching: FaceSearch) -> bool:
    surface, points, landmarker = first.reading.surface, first.finding.landmarks.points, searching.landmarker
    has_room = beyond(surface.coarse_mesh.vertices[::8], points, _ROOM).sum() > 20
    return bool(has_room and share_elsewhere(surface.survey(landmarker.spin), landmarker, points) > PROMISING)


def _apart(scan: Cleaned, first: Located, searching: FaceSearch) -> bool:
    others = scan.sizes >= FEWEST_TRIANGLES
    others[first.reading.group.members] = False
    if not others.any():
        return False
    group = gathered(scan, others, first.reading.group.frame)
    mesh, _ = in_millimetres(group, first.reading.to_millimetres.scale, group.inward, mirrored=searching.mirrored)
    return included_share(mesh, searching.landmarker) > PROMISING
