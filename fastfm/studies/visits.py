"""What changed between two scans of one person. All is in the later scan's face frame.

The distances are between the scans' own surfaces. The registrations only bring them close and name the regions.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fastfm.assessment.case import Case
from fastfm.assessment.chart import Chart
from fastfm.assessment.measurements import measure
from fastfm.core.arrays import BoolArray, FloatArray, IntArray
from fastfm.core.errors import OptionError, ScanError
from fastfm.core.names import listed
from fastfm.core.records import record
from fastfm.core.verdict import Verdict
from fastfm.geometry.closest_point import build_tree, closest_points
from fastfm.geometry.mesh import Mesh, lengths, normalised, triangle_areas, triangles_within, vertex_areas
from fastfm.geometry.point_sets import Similarity
from fastfm.geometry.topology import connected_parts, twin_edges
from fastfm.statistics.decomposition import superimpose
from fastfm.statistics.procrustes import align
from fastfm.studies.parts import asymmetry_of, parts_of
from fastfm.studies.superimposition import Distances, ScannedSurface, Superimposition, find_unchanged, fit_unchanged
from fastfm.studies.volumes import prism_volumes, smooth_directions

_DEVIATIONS = 3.0  # of the noise, that a change must exceed
_MOST_NOISE = 0.5  # mm; skin that agrees no better has changed, for any scanner that is fit for the purpose
_LEAST_AREA = 25.0  # mm², of a patch of change
_LEAST_GROWTH = 0.01  # real adults' sizes seemed to differ by up to 0.007 between two expressions
_KEPT_SHAPE = 0.25  # mm; the still skin of real faces agreed to 0.08 to 0.17
_AROUND_LANDMARK = 15.0  # mm
_FEWEST_POINTS = 100
_LEAST_COMPARED = 0.7


@record
class Visit:
    surface: Mesh  # the scan's own
    case: Case
    hidden: BoolArray | None = None  # the template's vertices that lie under an object


@dataclass(frozen=True)
class RegionChange:
    """A row of `volumes.csv`."""

    region: str
    side: str  # left, right or both
    volume_mm3: float  # gained less lost, where the change exceeds the noise
    gained_mm3: float
    lost_mm3: float
    total_volume_mm3: float  # also where it does not
    mean_change_mm: float
    changed_share: float  # of the area compared
    compared_share: float  # of the region's area: what both scans measured


@record
class Difference:
    """Arrays are by vertex of the later scan's surface, and NaN where the earlier scan has none."""

    onto_later: Similarity  # rigid, from the earlier scan's face frame
    change: FloatArray
    shape_change: FloatArray  # once the earlier face is brought to the later one's size
    changed: BoolArray
    inside: BoolArray  # on the face proper, or on the head
    on_template: FloatArray  # the change at each of the template's vertices
    noise: float
    size_ratio: float
    grown: bool  # so no skin stayed where it was
    regions: tuple[RegionChange, ...]  # the first is both sides of the whole face
    movements: dict[str, tuple[FloatArray, float]]  # of each landmark, with its uncertainty; NaN if it was inferred
    measurements: dict[str, tuple[float, float]]  # before and after
    asymmetries: dict[str, tuple[float, float]]  # likewise, by part
    verdict: Verdict
    noun: str = "face"  # or head

    @property
    def shape_change_overall(self) -> float:
        """The root mean square over the face."""
        return float(np.sqrt(np.nanmean(self.shape_change[self.inside] ** 2)))


def stable_skin(names: Sequence[str], chart: Chart) -> BoolArray | None:
    """The template's vertices in the named regions, each of which may end in `_l` or `_r`, and near named landmarks."""
    known = {
        label: lengths(chart.mean - point) < _AROUND_LANDMARK
        for label, point in zip(chart.labels, chart.landmarks, strict=True)
    }
    for name, part in parts_of(chart).items():
        known |= {name: part, f"{name}_l": part & (chart.mean[:, 0] > 0), f"{name}_r": part & (chart.mean[:, 0] < 0)}
    if unknown := [name for name in names if name not in known]:
        raise OptionError(
            f"the stable skin cannot be {listed(unknown)}: name regions ({', '.join(parts_of(chart))}), "
            "with _l or _r for one side, or landmarks"
        )
    return np.any([known[name] for name in names], axis=0) if names else None


def compare_visits(
    earlier: Visit, later: Visit, chart: Chart, triangles: IntArray, *, stable: BoolArray | None, noise: float | None
) -> Difference:
    """`stable` is from `stable_skin`, and `noise` the user's own figure for it. Raises ScanError."""
    if not (earlier.case.metric and later.case.metric):
        raise ScanError("a change in millimetres needs the units of both scans: give them with --units")
    before, after = ScannedSurface.of(earlier.surface), ScannedSurface.of(later.surface)
    kept, scaled, grown = _superimpose(earlier.case, later.case, before, chart.cell >= 0, stable)
    rigid, similar = kept.motion, scaled.motion
    nearest, beyond = _on_template(later, triangles)
    skin = np.ones(len(nearest)) if later.hidden is None else np.where(later.hidden[nearest], np.nan, 1.0)
    scanned = earlier.case.registration.measured[nearest] & ~beyond
    distances = before.distances(rigid(later.surface.vertices), scanned)
    distances = replace(distances, signed=distances.signed * skin)
    resized = before.distances(similar(later.surface.vertices), scanned).signed * skin / similar.scale

    doubts = []
    # If a slightly wrong size fits far better, then even the stillest skin has moved.
    if kept.noise > max(np.clip(2 * scaled.noise, _KEPT_SHAPE, _MOST_NOISE), 1.5 * (noise or 0)):
        doubts.append(
            f"the stable skin agrees only to {kept.noise:.1f} mm, so the superimposition is a compromise: "
            "check that this is one person, and choose that skin with --stable"
        )
    noise = min(kept.noise, _MOST_NOISE) if noise is None else noise
    # Triangles cut across curved skin, each scan's in their own way.
    limit = np.sqrt((_DEVIATIONS * noise) ** 2 + after.coarseness**2 + distances.coarseness**2)
    changed = _in_patches(later.surface, np.abs(distances.signed) > limit)

    regions = _by_region(later, before, distances, rigid, changed, chart, triangles, nearest, beyond)
    if (compared := regions[0].compared_share) < _LEAST_COMPARED:
        doubts.append(f"only {compared:.0%} of the {chart.noun} was measured at both visits")
    sampled = closest_points(later.case.registration.vertices, after.tree).interpolate(
        later.surface.triangles, distances.signed
    )
    first, second = earlier.case.landmarks.moved(rigid.inverse()), later.case.landmarks
    moves = np.where((first.measured & second.measured)[:, None], second.points - first.points, np.nan)
    radii = np.hypot(first.uncertainty, second.uncertainty).tolist()
    return Difference(
        onto_later=rigid.inverse(),
        change=distances.signed,
        shape_change=resized,
        changed=changed,
        inside=(chart.cell >= 0)[nearest] & ~beyond,
        on_template=np.where(later.case.registration.measured, sampled, np.nan),
        noise=noise,
        size_ratio=float(1 / similar.scale),
        grown=grown,
        regions=regions,
        movements=dict(zip(second.labels, zip(moves, radii, strict=True), strict=True)),
        measurements=_paired(measure(first, metric=True), measure(second, metric=True)),
        asymmetries=_paired(asymmetry_of(earlier.case, chart), asymmetry_of(later.case, chart)),
        verdict=Verdict(tuple(doubts)),
        noun=chart.noun,
    )


def _superimpose(
    earlier: Case, later: Case, surface: ScannedSurface, face: BoolArray, stable: BoolArray | None
) -> tuple[Superimposition, Superimposition, bool]:
    """The later scan on the earlier, without and with scale, and whether the face has grown."""
    shared = earlier.registration.measured & later.registration.measured
    points, targets = later.registration.vertices, earlier.registration.vertices
    if (shared & (face if stable is None else stable)).sum() < _FEWEST_POINTS:
        raise ScanError(f"too little of the {'face' if stable is None else 'stable skin'} was measured at both visits")
    similar = find_unchanged(points[shared], surface, align(points[shared], targets[shared], scale=True))
    grown = bool(abs(np.log(similar.motion.scale)) > _LEAST_GROWTH)
    if grown and similar.noise > _KEPT_SHAPE:  # the best surface would be one part's, and its size not the face's
        own, theirs = points[shared & face], targets[shared & face]
        similar = Superimposition(superimpose(own, theirs, scale=True), similar.noise, own.mean(0))
    if stable is not None:
        rigid = fit_unchanged(points[shared & stable], surface, similar.without_scale(), trimmed=False)
    elif grown:
        rigid = replace(similar, motion=similar.without_scale())
    else:
        rigid = fit_unchanged(points[shared], surface, similar.without_scale(), trimmed=True)
    return rigid, similar, grown


def _paired(before: dict[str, float], after: dict[str, float]) -> dict[str, tuple[float, float]]:
    return {name: (value, after[name]) for name, value in before.items()}


def _in_patches(mesh: Mesh, marked: BoolArray) -> BoolArray:
    """`marked`, without specks."""
    patches, kept = Mesh(mesh.vertices, mesh.triangles[triangles_within(mesh, marked)]), np.zeros(len(marked), bool)
    if len(patches.triangles):
        patch = connected_parts(twin_edges(patches.triangles))
        kept[patches.triangles[np.bincount(patch, triangle_areas(patches))[patch] >= _LEAST_AREA]] = True
    return kept


def _on_template(visit: Visit, triangles: IntArray) -> tuple[IntArray, BoolArray]:
    """The template's vertex nearest to each of the scan's, and which of those lie beyond the template's edge."""
    registered = Mesh(visit.case.registration.vertices, triangles)
    found = closest_points(visit.surface.vertices, build_tree(registered))
    corner = found.weights.argmax(1)
    at_edge = (twin_edges(triangles)[found.triangle] < 0).any(1) & (found.weights.min(1) < 1e-9)
    return triangles[found.triangle, corner], at_edge


def _by_region(
    later: Visit, before: ScannedSurface, distances: Distances, motion: Similarity, changed: BoolArray, chart: Chart,
    triangles: IntArray, nearest: IntArray, beyond: BoolArray,
) -> tuple[RegionChange, ...]:  # fmt: skip
    mesh = Mesh(motion(later.surface.vertices), later.surface.triangles)
    directions = normalised(smooth_directions(Mesh(chart.mean, triangles))[nearest] @ motion.rotation.T)
    compared = triangles_within(mesh, np.isfinite(distances.signed) & ~beyond)
    corners = mesh.triangles[compared]
    volumes, areas = prism_volumes(mesh, directions, before, distances)[compared], triangle_areas(mesh)[compared]
    change, share = distances.signed[corners].mean(1), changed[corners].mean(1)
    gained, lost = volumes * (share > 0) * (change > 0), -volumes * (share > 0) * (change < 0)
    sums = np.array([gained, lost, volumes, areas * change, areas * share, areas])
    by_vertex = np.array([np.bincount(nearest[corners[:, 0]], values, len(chart.mean)) for values in sums])
    covered = np.bincount(nearest[corners.ravel()], minlength=len(chart.mean)) > 0
    template = Mesh(later.case.registration.vertices, triangles)
    covered[triangles[covered[triangles].any(1)]] = True  # a coarse scan has fewer vertices than the template
    expected, rows = vertex_areas(template), []
    left = (1 + np.sign(chart.mean[:, 0].round(6))) / 2
    for name, part in parts_of(chart).items():
        for side, weights in (("both", part * 1.0), ("right", part * (1 - left)), ("left", part * left)):
            gain, loss, total, moved, marked, area = (by_vertex @ weights).tolist()
            known = 1.0 if area else np.nan
            figures = np.array([gain - loss, gain, loss, total, moved / (area or 1), marked / (area or 1)]) * known
            compared_share = (expected * covered) @ weights / (expected @ weights + 1e-12)
            rows.append(RegionChange(name, side, *np.append(figures, compared_share).tolist()))
    return tuple(rows)
