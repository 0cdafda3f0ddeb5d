"""Dividing the template into cells and regions."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import compress, product

import numpy as np

from fastfm.assessment.case import Case
from fastfm.assessment.expressions import EXPRESSIONS, PROBES_OF_EXPRESSION, expression_probes
from fastfm.assessment.measurements import CRANIAL, Measurement, measurements_of
from fastfm.assessment.regions import NEEDED_LANDMARKS, REGIONS, VAULT_REGIONS, draw_regions, draw_vault_regions
from fastfm.core.arrays import BoolArray, FloatArray, IntArray, SingleArray
from fastfm.core.records import record
from fastfm.geometry.mesh import Mesh, lengths, vertex_areas, vertex_normals
from fastfm.geometry.point_sets import nearest_points, squared_distances, symmetrised
from fastfm.registration.atlas import Atlas
from fastfm.registration.vault.head_template import Vault
from fastfm.statistics.decomposition import superimpose

_CELLS = 300  # about 7 mm across on an infant, and few enough to invert their covariance in milliseconds
_PLACING = 16  # scans that place the landmarks on the mean face
_EYE_DETAIL = 1.6  # an eyelid is smaller than a cell elsewhere
_VAULT_CELL = 2.2  # times as wide as the face's, since a skull is smooth
_SHIFT_RADII = (1.2, 2.3)  # standard deviations of a shifted part, in cells
_STEP = 2.0  # radii between two such parts
_PROBE_RADIUS = 0.8  # standard deviation of a swelling, in cells


@record
class Chart:
    """The parts into which the template is divided for scoring."""

    mean: FloatArray  # (n, 3), symmetric
    normals: FloatArray  # (n, 3)
    mirror: IntArray  # (n,), each vertex's twin
    regions: tuple[str, ...]  # none if the landmark set does not show where they are
    region: IntArray  # (n,), the nearest region, also for ears, neck and scalp
    cell: IntArray  # (n,), -1 on ears, neck and, unless it is a head's, the scalp: these enter no score
    centres: FloatArray  # (c, 3)
    cell_region: IntArray  # (c,)
    spacing: float  # between cells
    labels: tuple[str, ...]
    landmarks: FloatArray  # (L, 3), on the mean face
    central: BoolArray  # (L,), the landmarks among the cells, whose offsets are features
    probes: SingleArray  # (p, f), patterns to look for: a swelling at each cell, expressions, shifts of larger parts
    expressions: tuple[str, ...]  # the name of each expression among the probes
    measurements: tuple[Measurement, ...]  # that have norms, in their order
    head_level: float | None = None  # at which the heads behind those norms were cut

    @property
    def has_vault(self) -> bool:
        return len(self.regions) > len(REGIONS)

    @property
    def noun(self) -> str:
        """What all the cells together are called."""
        return "head" if self.has_vault else "face"

    @property
    def face_cells(self) -> int:
        """How many there are. They come before the vault's."""
        return int(np.count_nonzero(self.cell_region < len(REGIONS)))

    @property
    def on_face(self) -> BoolArray:
        """The vertices of those cells."""
        return (self.cell >= 0) & (self.cell < self.face_cells)

    @property
    def spacings(self) -> FloatArray:
        """Between the cells where each feature lies, shape (f,)."""
        spacings = np.full(len(self.centres) + 3 * self.central.sum(), self.spacing)
        spacings[self.face_cells : len(self.centres)] *= _VAULT_CELL
        return spacings

    @property
    def places(self) -> FloatArray:
        """Where each feature lies, shape (f, 3)."""
        return np.vstack([self.centres, self.landmarks[self.central].repeat(3, axis=0)])

    @property
    def directions(self) -> FloatArray:
        """Along which each feature is measured, shape (f, 3)."""
        normals = _centroids(self.normals[self.cell >= 0], self.cell[self.cell >= 0])
        return np.vstack([normals, np.tile(np.eye(3), (self.central.sum(), 1))])

    @property
    def of_expressions(self) -> slice:
        """Among the probes."""
        return slice(len(self.centres), len(self.centres) + PROBES_OF_EXPRESSION * len(self.expressions))

    @property
    def of_shifts(self) -> slice:
        return slice(self.of_expressions.stop, len(self.probes))


def chart_of_cohort(atlas: Atlas, cases: Sequence[Case], *, shifts: bool = True) -> Chart:
    """The `cases` show where the landmarks lie, also those that the template does not reach."""
    mean = symmetrised(atlas.shape.mean, atlas.template.mirror)[::16]
    placed = [
        superimpose(c.registration.vertices[::16], mean, scale=True)(c.landmarks.points) for c in cases[:_PLACING]
    ]
    chart = _draw_chart(atlas, cases[0].landmarks.labels, np.median(placed, axis=0))
    expressions = [expression_probes(chart)] if chart.regions else []
    names = tuple(expression.name for expression in EXPRESSIONS if expressions)
    probes = np.vstack([chart.probes, *expressions, *([_shift_probes(chart)] if shifts else [])])
    level = next((case.head.level for case in cases if case.head and chart.has_vault), None)
    return replace(chart, probes=probes, expressions=names, head_level=level)


@lru_cache(1)
def chart_of_atlas(atlas: Atlas) -> Chart:
    """For a model without norms. Unless it has a prior, a landmark that the template does not reach is NaN."""
    template = atlas.template
    if prior := atlas.prior:
        to_mean = superimpose(
            prior.reference, symmetrised(atlas.shape.mean, template.mirror)[: len(prior.reference)], scale=True
        )
        return _draw_chart(atlas, template.labels, to_mean(prior.landmarks[: len(template.labels)]))
    points = template.landmarks.interpolate(template.triangles, symmetrised(atlas.shape.mean, template.mirror))
    return _draw_chart(atlas, template.labels, np.where(template.landmarks.triangle[:, None] < 0, np.nan, points))


def _draw_chart(atlas: Atlas, labels: tuple[str, ...], landmarks: FloatArray) -> Chart:
    template = atlas.template
    mean = symmetrised(atlas.shape.mean, template.mirror)
    mesh, placed = Mesh(mean, template.triangles), compress(labels, np.isfinite(landmarks[:, 0]))
    regions = REGIONS if set(NEEDED_LANDMARKS) <= set(placed) else ()
    if regions:
        region, inside = draw_regions(mean, dict(zip(labels, landmarks, strict=True)))
    else:  # the part nearest to the most forward point
        region, reach = np.zeros(len(mean), np.int32), lengths(mean - mean[mean[:, 2].argmax()])
        inside = reach <= np.median(reach)
    areas = vertex_areas(mesh)[inside]
    spacing = float(np.sqrt(areas.sum() / _CELLS))
    detail = np.where(region[inside] == REGIONS.index("eyes"), _EYE_DETAIL, 1.0)
    cell = np.full(len(mean), -1, np.int32)
    cell[inside] = _cells(mean[inside], areas, spacing / detail)
    centres = _centroids(mean[inside], cell[inside])

    central = squared_distances(landmarks, centres).min(1) < spacing**2
    cell_region = region[inside][nearest_points(centres, mean[inside])]
    chart = Chart(
        mean, vertex_normals(mesh), template.mirror, regions, region, cell, centres, cell_region, spacing, labels,
        landmarks, central, np.empty((0, 0), np.float32), (), measurements_of(labels),
    )  # fmt: skip
    if atlas.vault and regions:
        chart = _with_vault(chart, atlas.vault, vertex_areas(mesh))
    radii = _PROBE_RADIUS * chart.spacings[: len(chart.centres), None]
    swellings = np.exp(-squared_distances(chart.centres, chart.centres) / (2 * radii**2))
    swellings[swellings < 1e-3] = 0
    return replace(chart, probes=np.pad(swellings, ((0, 0), (0, 3 * central.sum()))).astype(np.float32))


def _with_vault(chart: Chart, vault: Vault, areas: FloatArray) -> Chart:
    """The scalp beyond the face gets regions and cells, and the cranial measurements get norms."""
    inside, cell = vault.scalp & (chart.cell < 0), chart.cell.copy()
    beyond = inside | (np.arange(len(inside)) >= vault.face_vertices)
    region = np.where(beyond, len(REGIONS) + draw_vault_regions(vault.reference), chart.region)
    points = chart.mean[inside]
    own = _cells(points, areas[inside], np.full(len(points), _VAULT_CELL * chart.spacing))
    cell[inside], centres = len(chart.centres) + own, _centroids(points, own)
    return replace(
        chart,
        regions=REGIONS + VAULT_REGIONS,
        region=region,
        cell=cell,
        centres=np.vstack([chart.centres, centres]),
        cell_region=np.concatenate([chart.cell_region, region[inside][nearest_points(centres, points)]]),
        measurements=chart.measurements + CRANIAL,
    )


def _shift_probes(chart: Chart) -> SingleArray:
    """A part of the face moved along an axis, as a jaw or an orbit may be: on the left, the right, or both."""
    places, directions, probes = chart.places, chart.directions.T, []
    spacings = chart.spacings[: len(chart.centres)]
    for spacing, cells in product(np.unique(spacings), _SHIFT_RADII):
        # Spread evenly over the left half and the midline.
        half, radius = chart.centres[(spacings == spacing) & (chart.centres[:, 0] > -spacing / 2)], cells * spacing
        centres = _centroids(half, _numbered(np.round(half / (_STEP * radius)) @ [1, 1e3, 1e6]))
        left, right = (
            np.exp(-squared_distances(centres * side, places) / (2 * radius**2))[:, None] * directions * side[:, None]
            for side in np.array([[1, 1, 1], [-1, 1, 1]])
        )
        probes += [left, right, left + right]
    flat = np.concatenate(probes).reshape(-1, len(places))
    return np.where(np.abs(flat) < 1e-3, 0, flat).astype(np.float32)


def _cells(points: FloatArray, areas: FloatArray, spacing: FloatArray) -> IntArray:
    """Gather points around the centroids of the cubes of a grid, less the cubes that the surface only grazes."""
    keys = np.floor(points / spacing[:, None]) @ [1, 1e3, 1e6] + 1e9 * (spacing < spacing.max())
    cube = _numbered(keys)
    filled = np.bincount(cube, areas / spacing**2) > 0.4
    return _numbered(nearest_points(points, _centroids(points, cube)[filled]))


def _numbered(keys: FloatArray | IntArray) -> IntArray:
    return np.unique(keys, return_inverse=True)[1].astype(np.int32)


def _centroids(points: FloatArray, group: IntArray) -> FloatArray:
    return np.column_stack([np.bincount(group, axis) for axis in points.T]) / np.bincount(group)[:, None]
