"""A scan with far more vertices than any face needs is thinned before it is cleaned."""

from dataclasses import replace

from fastfm.geometry.cleaning import Cleaned, check_content, clean_mesh, typical_edge_and_centre
from fastfm.geometry.clustering import clustered
from fastfm.geometry.mesh import Mesh, in_order_of_use
from fastfm.landmarks.units import guessed_units, side_of

CUBE = 0.5  # mm. The mean of so little skin lies within a hundredth of a millimetre of it, except in creases.

_FEWEST = 600_000  # triangles
_GAIN = 6.0  # triangles to a cube's square, which thinning brings down to three


def cube_for(mesh: Mesh, units: str) -> float:
    """The side of `CUBE` in the scan's likeliest unit, or 0 if it would not halve a large scan."""
    if len(mesh.triangles) < _FEWEST:
        return 0.0
    check_content(mesh)
    guesses = guessed_units(side, units) if (side := side_of(mesh)) else []
    cube = CUBE / guesses[0][1] if guesses else 0.0
    return cube if len(mesh.triangles) * cube**2 > _GAIN * side**2 else 0.0


def clean_scan(mesh: Mesh, cube: float) -> Cleaned:
    """Thinned first, unless the `cube` is 0. What is mended after that says nothing of the scan."""
    if not cube:
        return clean_mesh(in_order_of_use(mesh))
    edge, centre = typical_edge_and_centre(mesh)
    thinned = clustered(mesh, cube, centre, int(len(mesh.triangles) * (edge / cube) ** 2))
    return replace(clean_mesh(in_order_of_use(thinned)), mended=(f"thinned from {len(mesh.vertices):,} vertices",))
