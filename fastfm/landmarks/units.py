"""The lengths of a scan's unit under which it could show a face."""

import numpy as np

from fastfm.geometry.mesh import Mesh, triangle_areas

MILLIMETRES = {"mm": 1.0, "cm": 10.0, "m": 1000.0, "in": 25.4}
SIZES = 0.58, 1.5  # of a real face against the landmarker's mean: less apart than any two units

# The side of a square with the scan's area, in mm: from half a newborn's face to a body on a table.
SMALLEST_SIDE, _USUAL, _LARGEST = 55.0, 300.0, 3000.0
_SAMPLE = 5000  # triangles, about
_SLOW = 900.0  # a search of so much takes seconds, so it is tried last
_ANY_SCALE = (240.0, 180.0, 320.0, 135.0, 420.0, 100.0, 560.0, 75.0, 750.0, 1000.0, 1300.0)


def side_of(mesh: Mesh) -> float:
    """Of a square with about the mesh's area. A wall or floor of a few huge triangles says nothing of the units."""
    some = Mesh(mesh.vertices, mesh.triangles[:: len(mesh.triangles) // _SAMPLE | 1])
    areas = np.nan_to_num(triangle_areas(some), posinf=0)
    return float(np.sqrt(len(mesh.triangles) * np.minimum(areas, 100 * np.sort(areas)[len(areas) // 2]).mean()))


def usual_units(side: float, units: str) -> list[tuple[str, float]]:
    """The names and lengths in mm of the `units`, perhaps `auto`, that suit a scan's `side`; likeliest first."""
    fitting = [
        (name, length)
        for name, length in MILLIMETRES.items()
        if units in ("auto", name) and SMALLEST_SIDE < side * length < _LARGEST
    ]
    return sorted(fitting, key=lambda unit: (unit[0] == "in", abs(np.log(side * unit[1] / _USUAL))))


def guessed_units(side: float, units: str) -> list[tuple[str, float]]:
    """The `usual_units`, and then, unless `units` names one, lengths that between them cover any scale."""
    guesses = usual_units(side, units) + [("unknown", to / side) for to in _ANY_SCALE if units not in MILLIMETRES]
    return sorted(guesses, key=lambda unit: side * unit[1] > _SLOW)


def unit_of_face(size: float, units: str) -> tuple[str, float]:
    """For a face that is `size` times the mean if its numbers are millimetres. With no unit it gets the mean's."""
    for name, length in MILLIMETRES.items():
        if units == name or (units == "auto" and SIZES[0] < size * length < SIZES[1]):
            return name, length
    return "unknown", 1 / size
