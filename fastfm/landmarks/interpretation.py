"""Settling a scan's units and winding, and which of its parts matter, by finding the face."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import product, tee

import numpy as np

from fastfm.core.arrays import BoolArray, IntArray
from fastfm.core.records import record
from fastfm.geometry.cleaning import Cleaned
from fastfm.geometry.closest_point import closest_points
from fastfm.geometry.landmark_set import Landmarks
from fastfm.geometry.mesh import Mesh, area_vectors, normalised
from fastfm.geometry.point_sets import Similarity
from fastfm.geometry.winding import turned
from fastfm.landmarks.finding import Finding, find, judged
from fastfm.landmarks.indexed_scan import IndexedScan, index_scan
from fastfm.landmarks.landmarker import Landmarker
from fastfm.landmarks.neighbourhoods import Neighbourhood, around, gathered, neighbourhoods
from fastfm.landmarks.screening import included_share
from fastfm.landmarks.units import guessed_units, unit_of_face
from fastfm.statistics.procrustes import align

Unit = tuple[str, float]  # its name, and its length in mm
_Guesses = Callable[[float, str], Sequence[Unit]]  # from a side and the stated units, the likeliest first

_FAINT, _PLAIN = 0.4, 0.55  # shares of the landmarks that screening includes


@record
class Interpretation:
    """Some parts of a scan under one guess at units and winding: in millimetres, unmirrored and wound outward."""

    group: Neighbourhood
    surface: IndexedScan
    to_millimetres: Similarity
    units: str
    turned: BoolArray  # for each of the group's parts

    def carriers(self, landmarks: Landmarks) -> IntArray:
        """The group's part under each measured landmark."""
        return self.group.parts[closest_points(landmarks.points[landmarks.measured], self.surface.fine).triangle]


def in_millimetres(
    group: Neighbourhood, length: float, inward: BoolArray, *, mirrored: bool
) -> tuple[Mesh, Similarity]:
    mesh = turned(group.mesh, (inward != mirrored)[group.parts]) if (inward != mirrored).any() else group.mesh
    move = Similarity(np.diag([-1.0 if mirrored else 1.0, 1.0, 1.0]), np.zeros(3), length).after(group.frame)
    return Mesh(move(mesh.vertices), mesh.triangles, mesh.colours), move


@record
class Located:
    reading: Interpretation
    finding: Finding

    @property
    def in_scan(self) -> Landmarks:
        return self.finding.landmarks.moved(self.reading.to_millimetres.inverse())

    @property
    def size(self) -> float:
        """Against the landmarker's mean face, if the scan's numbers are millimetres."""
        return self.finding.size / self.reading.to_millimetres.scale


@record
class FaceSearch:
    landmarker: Landmarker
    units: str
    mirrored: bool
    refine: bool
    least: float = 0.0  # as in `find`

    def locate(self, scan: Cleaned, guesses: _Guesses = guessed_units) -> Located | None:
        """The first face that is sure, or else the clearest."""
        best: Located | None = None
        for likeliest, readings in self._rounds(scan, guesses):
            if best and not likeliest:
                break
            for reading in readings:
                located = self._look(reading)
                located = located and self._in_its_unit(self._among_its_own(scan, located))
                if located and located.finding.sure:
                    return located
                if located and (best is None or located.finding.recognised > best.finding.recognised):
                    best = located
        return best

    def interpret_by(self, scan: Cleaned, given: Landmarks) -> Interpretation:
        """Where the search did not find it: the units and winding under which the user's points are a face."""
        order = [self.landmarker.labels.index(label) for label in given.labels]
        unit = unit_of_face(align(self.landmarker.mean[order], given.points, scale=True).scale, self.units)
        group = gathered(scan, np.ones(scan.parts.max() + 1, bool), Similarity(np.eye(3), -given.points.mean(0)))
        reading = self._interpret(group, unit, group.inward)
        points, fine = reading.to_millimetres(given.points), reading.surface.fine
        pose = align(self.landmarker.mean[order], points, scale=True)
        normals = normalised(area_vectors(fine.mesh)[closest_points(points, fine).triangle])
        facing = np.vdot(normals, self.landmarker.shape_prior.axes[order, 2] @ pose.rotation.T)
        return reading if facing >= 0 else self._interpret(group, unit, ~group.inward)

    def _interpret(self, group: Neighbourhood, unit: Unit, inward: BoolArray) -> Interpretation:
        mesh, move = in_millimetres(group, unit[1], inward, mirrored=self.mirrored)
        return Interpretation(group, index_scan(mesh), move, unit[0], inward)

    def _rounds(self, scan: Cleaned, guesses: _Guesses) -> Iterator[tuple[bool, Iterable[Interpretation]]]:
        """Each group's likeliest unit, wound as it bulges and then the other way. After that, likewise, the others."""
        rounds = list(product((True, False), (False, True)))
        for (likeliest, other_way), groups in zip(rounds, tee(neighbourhoods(scan), len(rounds)), strict=True):
            for group in groups:
                units, inward = guesses(group.side, self.units), group.inward != other_way
                tried = units[:1] if likeliest else self._screened(group, units[1:], inward)
                yield likeliest, (self._interpret(group, unit, inward) for unit in tried)

    def _screened(self, group: Neighbourhood, units: Sequence[Unit], inward: BoolArray) -> Iterator[Unit]:
        """Those under which a face is plain to see, as they come, and then the best of the rest."""
        shares = {}
        for unit in units:
            mesh, _ = in_millimetres(group, unit[1], inward, mirrored=self.mirrored)
            if (share := included_share(mesh, self.landmarker)) > _PLAIN:
                yield unit
            elif share > _FAINT:
                shares[unit] = share
        yield from sorted(shares, key=shares.__getitem__, reverse=True)[:2]

    def _look(self, reading: Interpretation) -> Located | None:
        finding = find(reading.surface, self.landmarker, refine=self.refine, least=self.least)
        if finding and not self.refine:
            finding = judged(reading.surface, finding, self.landmarker)
        return Located(reading, finding) if finding else None

    def _among_its_own(self, scan: Cleaned, located: Located) -> Located:
        """A face that was found in the neighbourhood of a wall is sought again in its own."""
        reading, group = located.reading, located.reading.group
        main = np.bincount(reading.carriers(located.finding.landmarks), minlength=1).argmax()
        if main == scan.sizes[group.members].argmax():
            return located
        own = around(scan, int(group.members[main]))
        if len(own.members) >= len(group.members):
            return located
        other_way = own.inward[own.members == group.members[main]] != reading.turned[main]
        unit = reading.units, reading.to_millimetres.scale
        return self._look(self._interpret(own, unit, own.inward != other_way)) or located

    def _in_its_unit(self, located: Located) -> Located | None:
        """Look again under the unit that the face's size calls for, so that the first guess leaves no trace."""
        for again in (False, True):  # a size is truer when it is taken at about the mean's
            reading, unit = located.reading, unit_of_face(located.size, self.units)
            if unit[0] == reading.units and (again or unit[0] != "unknown"):
                break
            if (closer := self._look(self._interpret(reading.group, unit, reading.turned))) is None:
                return None
            located = closer
        return located
