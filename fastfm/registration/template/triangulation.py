"""A symmetric triangulation of the common domain, uniform on the mean face (Morales et al., III-C and III-E).

Only the half u ≥ 0 is built. The mean face is symmetric, so moving a vertex of that half and
mirroring it is moving the pair by the mean of their displacements, and the symmetry is exact.
"""

from dataclasses import replace

import numpy as np

from fastfm.core.arrays import BoolArray, FloatArray, IntArray
from fastfm.core.errors import CohortError
from fastfm.core.records import record
from fastfm.geometry.delaunay import delaunay
from fastfm.geometry.lattice import lattice_points, lattice_triangles
from fastfm.geometry.mesh import Mesh, lengths, triangle_areas
from fastfm.geometry.point_location import index_points, locate
from fastfm.geometry.surface_points import SurfacePoints
from fastfm.registration.conformal.rays import RayLattice
from fastfm.registration.template.coverage import Domain
from fastfm.registration.template.lloyd import LatticeSurface, relax

_ROUNDS, _STEPS = 4, 8  # triangulations, and Lloyd's steps on each
_CLEARANCE = 0.5  # edges
_CELL = np.sqrt(3) / 2  # the area that falls to a vertex among equilateral triangles with unit edges


@record
class Template:
    """A symmetric triangulation of the common 2D domain."""

    uv: FloatArray  # (n, 2)
    triangles: IntArray  # (t, 3), wound outward on a face
    mirror: IntArray  # (n,), each vertex's twin across u = 0
    coverage: FloatArray  # (n,), the share of the cohort that was measured at each vertex
    labels: tuple[str, ...]
    layout: FloatArray  # (L, 2), where the landmarks are pinned
    landmarks: SurfacePoints  # where they lie on the triangles; -1 for one outside the template
    lattice: RayLattice  # by which faces are sampled for their maps

    def covered_by(self, measured: BoolArray) -> "Template":
        """With the coverage of these faces, shape (m, n), and of their mirror images."""
        share = measured.mean(0)
        return replace(self, coverage=(share + share[self.mirror]) / 2)


def build_template(
    domain: Domain, labels: tuple[str, ...], layout: FloatArray, lattice: RayLattice, vertices: int
) -> Template:
    """A template of at least `vertices` vertices. Its coverage is still to be counted."""
    uv, triangles, mirror = triangulate_domain(domain, vertices)
    return Template(
        uv, triangles, mirror, np.ones(len(uv)), labels, layout, locate(index_points(layout), uv, triangles), lattice
    )


def triangulate_domain(
    domain: Domain, vertices: int, outline: FloatArray | None = None
) -> tuple[FloatArray, IntArray, IntArray]:
    """Both halves: their points, anticlockwise triangles and twins. The `outline`'s points are even, unless given."""
    outline, midline, inner = _seeds(domain, vertices, outline)
    uv = np.concatenate([outline, midline, inner])
    border = len(outline) + len(midline)
    freedom = np.ones(uv.shape)
    freedom[: len(outline)] = freedom[:border, 0] = 0.0
    for _ in range(_ROUNDS):
        uv = relax(uv, _triangulate(uv, len(outline)), domain.surface, freedom, _STEPS)
    triangles = _triangulate(uv, len(outline))
    if len(triangles) != 2 * len(uv) - border - 2:
        raise CohortError("the region that the faces cover is too ragged for a template; try another coverage")

    side = np.flatnonzero(uv[:, 0] > 0)
    mirror = np.concatenate([np.arange(len(uv)), side]).astype(np.int32)
    mirror[side] = len(uv) + np.arange(len(side))
    uv = np.concatenate([uv, uv[side] * [-1, 1]])
    triangles = np.concatenate([triangles, mirror[triangles[:, ::-1]]])
    return _row_by_row(uv, triangles, mirror, domain.surface.step)


def _seeds(domain: Domain, vertices: int, given: FloatArray | None) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Points of the outline, the midline and the rows of a lattice, each at even steps on the mean face."""
    surface, outline = domain.surface, domain.outline()
    areas = _cells(domain, surface.step, surface.step)[1]
    edge = np.sqrt(2 * areas.sum() / (_CELL * vertices))
    midline = _evenly(np.linspace(outline[-1], outline[0], 500), surface, edge)[1:-1]
    outline = _evenly(outline, surface, edge) if given is None else given
    count = -(-(vertices - len(midline) - 2 * len(outline) + 2) // 2)

    step = edge * _CELL * surface.step / np.sqrt(np.median(areas))
    centres, areas = _cells(domain, step / 3, step)
    # A point too near the border would keep one of its edges out of Delaunay's triangulation.
    clearance = step / 6 + _CLEARANCE * edge * step / np.sqrt(3 * areas)
    clear = areas * (centres[:, 0] > clearance)
    for direction in ((1, 0), (-1, 0), (0, 1), (0, -1)):
        clear *= domain.contains(centres + clearance[:, None] * direction)
    total = np.cumsum(clear)
    wanted = (np.arange(count) + 0.5) * total[-1] / count
    cells = np.searchsorted(total, wanted)
    inner = centres[cells]
    inner[:, 0] += ((wanted - total[cells]) / clear[cells] + 0.5) * step / 3
    return outline, midline, inner


def _cells(domain: Domain, width: float, height: float) -> tuple[FloatArray, FloatArray]:
    """The centres of the lattice cells inside the domain, row by row, and their areas on the mean face."""
    outline = domain.outline()
    u = np.arange(0, outline[:, 0].max() + width, width)
    v = np.arange(outline[:, 1].min(), outline[:, 1].max() + height, height)
    lifted = Mesh(domain.surface.at(lattice_points(u, v)), lattice_triangles(len(u), len(v)))
    areas, centres = triangle_areas(lifted), lattice_points(u[1:] - width / 2, v[1:] - height / 2)
    inside = domain.contains(centres)
    return centres[inside], (areas[::2] + areas[1::2])[inside]


def _evenly(line: FloatArray, surface: LatticeSurface, edge: float) -> FloatArray:
    """Points of a `line`, shape (n, 2), about `edge` apart on the surface, its ends among them."""
    along = np.concatenate([[0.0], np.cumsum(lengths(np.diff(surface.at(line), axis=0)))])
    wanted = np.linspace(0, along[-1], round(along[-1] / edge) + 1)
    return np.column_stack([np.interp(wanted, along, axis) for axis in line.T])


def _triangulate(uv: FloatArray, outline: int) -> IntArray:
    """Delaunay's triangles, less those in the bays of the outline: they run against the order of its points."""
    triangles = delaunay(uv)
    a, b, c = triangles.T
    against = (a > b).astype(np.int8) + (b > c) + (c > a) == 2
    return triangles.compress(~(against & (a < outline) & (b < outline) & (c < outline)), axis=0)


def _row_by_row(
    uv: FloatArray, triangles: IntArray, mirror: IntArray, height: float
) -> tuple[FloatArray, IntArray, IntArray]:
    """Renumbered so that neighbours lie together in memory."""
    order = np.lexsort((uv[:, 0], np.floor(uv[:, 1] / height)))
    renumbered = np.argsort(order).astype(np.int32)
    triangles = renumbered[triangles]
    return uv[order], triangles[np.argsort(triangles[:, 0], kind="stable")], renumbered[mirror[order]]
