"""From a raw scan to a `Face`: clean it, find the face, add the user's own points, and cut it out."""

import hashlib
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from fastfm.core.arrays import FloatArray
from fastfm.core.errors import InputError, ScanError
from fastfm.core.records import record
from fastfm.core.verdict import Verdict
from fastfm.cranium.craniometry import LEVEL, Head, measure_head
from fastfm.cranium.vault_map import may_be_scalp
from fastfm.geometry.cleaning import Cleaned, clean_mesh, within
from fastfm.geometry.landmark_set import Landmarks
from fastfm.geometry.mesh import Mesh, lengths
from fastfm.geometry.point_sets import Similarity
from fastfm.io.meshes.saved_mesh import SavedMesh
from fastfm.io.points.given_points import GivenLandmarks, spread
from fastfm.landmarks.cutting import Cut, face_triangles
from fastfm.landmarks.finding import find_beside
from fastfm.landmarks.given.checking import TYPICAL_SPREAD, Checked, check_given
from fastfm.landmarks.indexed_scan import principal_frame
from fastfm.landmarks.interpretation import FaceSearch, Located, in_millimetres
from fastfm.landmarks.landmarker import Landmarker
from fastfm.landmarks.neighbourhoods import gathered
from fastfm.landmarks.second_face import second_face
from fastfm.landmarks.thinning import CUBE, clean_scan, cube_for
from fastfm.landmarks.units import MILLIMETRES, side_of, usual_units
from fastfm.statistics.procrustes import align

_POSING = 4  # given points that can stand in for the search
_ELSEWHERE = 40.0  # mm; given points this far from the found ones are not on the same face
_TELLING = 1000  # vertices
_LEEWAY = 1.2  # by which the cubes of a thinned scan may turn out larger than was meant
NO_FACE = "no face was found on the surface"
_INWARD = "turned inward winding (a mirrored export has it too, and swaps left and right: see --mirrored)"
_OUTWARD = "taken for a mirror image, as --mirrored says, though it is wound outward"
_SIDES_UNSURE = (
    "left and right may be swapped, since inward winding or swapped landmarks can mean a mirror image: "
    "say --mirrored or --not-mirrored"
)
_NO_UNIT = (
    "the face has no real size in mm, cm, m or inches, so no figure is in millimetres: "
    "scale the scan, or say --units unknown"
)


@record
class Face:
    """A cleaned, landmarked scan, cut out of the head and shoulders.

    It lies in the face frame: millimetres, +x the subject's left, +y up, +z out of the face, with
    the landmarks rigidly aligned to the landmarker's mean. The mesh is wound outward and holds
    only measured surface; it may have holes, handles and several parts. For a model of the
    whole head it keeps the vault.
    """

    mesh: Mesh
    landmarks: Landmarks  # every label of the landmarker, in its order
    to_scan: Similarity  # back to the scan's own frame and units
    verdict: Verdict
    mended: tuple[str, ...]  # what reading and cleaning changed
    units: str  # of the scan: mm, cm, m, in or unknown
    refined: bool  # false if the landmarks are SRILF's alone
    fingerprint: str  # of the scan's vertices, whatever file or array they came from
    may_be_mirrored: bool = False  # its winding or its given points suggest a mirror image, and the user has not said
    ras: bool = False  # the scan's header says `SPACE=RAS`, and so must the results in its frame
    semilandmarks: Landmarks | None = None  # further points all over the face, for its registration
    head: Head | None = None  # measured before the cut, if the scan shows the vault
    cut: Cut | None = None  # by which `surface_of` makes the mesh again

    @property
    def metric(self) -> bool:
        return self.units != "unknown"

    @property
    def coloured(self) -> bool:
        return self.mesh.colours is not None

    @property
    def side_verdict(self) -> Verdict:
        """To be added to the verdict of every result that names a side."""
        return Verdict((_SIDES_UNSURE,) * self.may_be_mirrored)

    @property
    def head_verdict(self) -> Verdict:
        """Apart from the face's own, since hair on the crown keeps no face out of a model."""
        if self.head is None:
            return Verdict()
        return self.head.verdict + (self.side_verdict if self.head.flat_side in ("left", "right") else Verdict())

    def without_surface(self) -> "Face":
        """Small enough to hold for every scan of a cohort."""
        colours = np.empty((0, 3), np.uint8) if self.coloured else None
        return replace(self, mesh=Mesh(np.empty((0, 3)), (), colours), cut=None)

    def surface_of(self, scan: Mesh) -> Mesh | None:
        """Its `mesh`, from the `scan` in which it was found, unless that is now cleaned differently."""
        assert self.cut is not None
        cleaned = clean_scan(scan, self.cut.cube)
        return self.cut.surface(cleaned, self.to_scan.inverse()) if self.cut.fits(cleaned) else None


def prepare_face(
    mesh: Mesh,
    landmarker: Landmarker,
    *,
    given: GivenLandmarks | None = None,
    units: str = "auto",
    mirrored: bool | None = None,
    refine: bool = True,
    head_level: float = LEVEL,
    whole_head: bool = False,
    search: bool = True,
) -> Face:
    """Raises ScanError if there is no face, and InputError if the mesh or the given points cannot be used.

    A `search` that is known to find nothing may be left out.
    """
    searching = FaceSearch(landmarker, units, bool(mirrored), refine)
    prepare = partial(_prepare, mesh, searching, given, mirrored, head_level, whole_head=whole_head, search=search)
    if cube := cube_for(mesh, units):
        with suppress(ScanError, InputError):  # the unit was a guess, so the whole scan has the last word
            if (face := prepare(cube)).to_scan.scale * CUBE * _LEEWAY > cube:
                return face
    return prepare(0.0)


def _prepare(
    mesh: Mesh,
    searching: FaceSearch,
    given: GivenLandmarks | None,
    mirrored: bool | None,
    head_level: float,
    cube: float,
    *,
    whole_head: bool,
    search: bool,
) -> Face:
    saved, scan, landmarker, units = SavedMesh.of(mesh), clean_scan(mesh, cube), searching.landmarker, searching.units
    given = given.on_ras_scan() if given is not None and saved.ras else given
    located, mended, verdict = searching.locate(scan) if search else None, saved.notes + scan.mended, saved.verdict
    swapped = False
    if located is None:
        _check_units(scan, units)
    elif other := second_face(scan, located, searching):
        located, choice = _one_of_two(scan, [located, other], given, searching)
        mended, verdict = (*mended, "left out another face"), verdict + choice
    if given is not None:
        located, checked = _with_given(scan, located, given, searching)
        mended, verdict, swapped = mended + checked.mended, verdict + checked.verdict, checked.all_swapped
    if located is None:
        raise ScanError(NO_FACE)

    reading, landmarks = located.reading, located.finding.landmarks
    to_face, whole = (
        align(landmarks.points, landmarker.mean, scale=reading.units == "unknown"),
        reading.surface.mesh,
    )
    carriers = reading.carriers(landmarks)
    posed = Mesh(to_face(whole.vertices), whole.triangles, whole.colours)
    landmarks = landmarks.moved(to_face)
    head = measure_head(posed, landmarks, level=head_level, metric=reading.units != "unknown")
    scalp = may_be_scalp(head.to_head(posed.vertices), head.base[0, 2]) if head and whole_head else False
    inside, kept = face_triangles(posed, landmarks.points, reading.group.parts, carriers, scalp)
    if not inside.any():
        raise ScanError(NO_FACE)
    flipped, to_scan = reading.turned != searching.mirrored, to_face.after(reading.to_millimetres).inverse()
    flipped = flipped.take(reading.group.parts[inside]) if flipped.any() else flipped[:0]
    cut = Cut.of(scan, cube, within(reading.group.among, inside), flipped)
    has_winding = len(mesh.triangles) > 0  # which a point cloud lacks
    inward, loose = has_winding and bool(reading.turned[np.bincount(carriers).argmax()]), scan.parts.max() + 1 - kept
    notes = {
        _INWARD: inward and not mirrored,
        _OUTWARD: mirrored and has_winding and not inward,
        f"read as {reading.units}": units == "auto" and reading.units not in ("mm", "unknown"),
        f"dropped loose parts ({loose})": loose and not cube,  # thinning makes some
    }
    return Face(
        cut.surface(scan, to_scan.inverse()),
        landmarks,
        to_scan,
        located.finding.verdict + verdict + Verdict((_NO_UNIT,) * (units == "auto" and reading.units == "unknown")),
        mended + tuple(note for note, holds in notes.items() if holds),
        reading.units,
        searching.refine,
        fingerprint_of(mesh),
        may_be_mirrored=(inward or swapped) and mirrored is None,
        ras=saved.ras,
        semilandmarks=located.finding.semilandmarks and located.finding.semilandmarks.moved(to_face),
        head=head,
        cut=cut,
    )


def fingerprint_of(mesh: Mesh) -> str:
    """Some of its vertices tell a scan from every other, and the sum of all tells it from an edited copy."""
    some, total = mesh.vertices[:: len(mesh.vertices) // _TELLING + 1], mesh.vertices.view(np.uint64).sum()
    return hashlib.sha256(some.tobytes() + total.tobytes()).hexdigest()


def prepare_example(
    mesh: Mesh, given: GivenLandmarks, *, units: str = "auto", mirrored: bool = False
) -> tuple[Mesh, dict[str, FloatArray]]:
    """A labelled scan as `train_landmarker` wants it."""
    scan = clean_mesh(mesh)
    given = given.on_ras_scan() if SavedMesh.of(mesh).ras else given
    # With no landmarker yet, only the points' spread tells the units, and that too roughly to tell cm from inches.
    guesses = [unit for unit in usual_units(side_of(scan.mesh), units) if unit[0] != "in" or units == "in"]
    if not guesses:
        raise _misfit(scan, "mm, cm or m" if units == "auto" else units)
    length = None if len(guesses) > 1 else guesses[0][1]
    landmarks = check_given(given, scan.mesh, None, mm_per_unit=length, found=None, mirrored=mirrored).landmarks
    unit = min(guesses, key=lambda unit: abs(np.log(unit[1] * spread(landmarks.points) / TYPICAL_SPREAD)))
    group = gathered(scan, np.ones(scan.parts.max() + 1, bool), principal_frame(scan.mesh.vertices))
    surface, move = in_millimetres(group, unit[1], group.inward, mirrored=mirrored)
    return surface, dict(zip(landmarks.labels, move(landmarks.points), strict=True))


def _check_units(scan: Cleaned, units: str) -> None:
    if units in MILLIMETRES and not usual_units(side_of(scan.mesh), units):
        raise _misfit(scan, units)


def _misfit(scan: Cleaned, units: str) -> ScanError:
    area = side_of(scan.mesh) ** 2
    return ScanError(f"a surface of {area:.3g} square units is too small or too large for a face in {units}")


def _one_of_two(
    scan: Cleaned, faces: list[Located], given: GivenLandmarks | None, searching: FaceSearch
) -> tuple[Located, Verdict]:
    """The one that the user's points lie on; else the smaller, which is the child's, unless only the other is clear."""
    faces = sorted(faces, key=lambda face: (not face.finding.sure, face.size))
    choice = "smaller" if faces[0].size <= faces[1].size else "clearer"
    if given is not None and len(own := _checked(scan, faces[0], given, searching, compare=False).landmarks):
        taken = min(faces, key=lambda face: _distance(own, face))
        if "given" in own.sources:
            return taken, Verdict()
        if taken is faces[1]:  # our own points, from an earlier run
            faces, choice = faces[::-1], "one with the given points"
    here, there = (", ".join(f"{value:.4g}" for value in face.in_scan.points.mean(0)) for face in faces)
    doubt = (
        f"the scan shows two faces, and the {choice} was taken, at ({here}), not the one at ({there}): "
        "give a landmark on the right one, or crop the scan"
    )
    return faces[0], Verdict((doubt,))


def _with_given(
    scan: Cleaned, located: Located | None, given: GivenLandmarks, searching: FaceSearch
) -> tuple[Located, Checked]:
    checked = _checked(scan, located, given, searching, compare=True)
    own, posing = checked.landmarks, checked.landmarks.measured.sum() >= _POSING
    if located and not (posing and _distance(own, located) > _ELSEWHERE):
        reading, found = located.reading, located.finding
    elif posing:
        reading, found = searching.interpret_by(scan, own), None
    else:
        raise ScanError(f"{NO_FACE}, and fewer than {_POSING} given points cannot show where it is")
    finding = find_beside(
        reading.surface, own.moved(reading.to_millimetres), found, searching.landmarker, refine=searching.refine
    )
    return Located(reading, finding), checked


def _checked(
    scan: Cleaned, located: Located | None, given: GivenLandmarks, searching: FaceSearch, *, compare: bool
) -> Checked:
    length = located.reading.to_millimetres.scale if located else None
    found = located.in_scan if located and compare else None
    return check_given(
        given, scan.mesh, searching.landmarker, mm_per_unit=length, found=found, mirrored=searching.mirrored
    )


def _distance(given: Landmarks, face: Located) -> float:
    """The median, in mm, from each point to the same one of that face."""
    found = face.in_scan
    gaps = lengths(given.points - np.array([found[label] for label in given.labels]))
    return float(np.median(gaps)) * face.reading.to_millimetres.scale
