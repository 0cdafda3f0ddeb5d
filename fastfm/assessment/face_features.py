"""One registered face as numbers that compare with other faces': pose and size are taken out robustly."""

import numpy as np
from numpy.typing import NDArray

from fastfm.assessment.case import Case
from fastfm.assessment.chart import Chart
from fastfm.assessment.expressions import Expression, moved_landmarks, moved_regions
from fastfm.core.arrays import KERNEL_LAYOUT, BoolArray, FloatArray
from fastfm.core.errors import ScanError
from fastfm.core.kernel import kernel
from fastfm.core.records import record
from fastfm.geometry.mesh import lengths
from fastfm.geometry.point_sets import Similarity
from fastfm.statistics.procrustes import align

LEAST_CELLS = 0.2  # the share of the face that an alignment or an overall score needs
_LEAST_OF_CELL = 0.7
_ROUNDS = 3
_REACH = 2.5  # medians of the residual at which a cell's weight has fallen to a quarter


@record
class Observation:
    """NaN stands for what was not measured, or was moved by an expression."""

    to_chart: Similarity
    rise: FloatArray  # (n,), of each vertex above the mean face
    features: FloatArray  # (f,)
    still: BoolArray  # (L,), the landmarks that no expression moved


def observe(case: Case, chart: Chart, expressions: tuple[Expression, ...] = ()) -> Observation:
    """Raises `ScanError` if too little of the face was measured."""
    vertices, usable = case.registration.vertices, case.registration.measured
    bins, seen = _cells_of(chart, usable)
    face = slice(chart.face_cells)  # which alone gives pose and size, so that they mean the same without a vault
    if (share := seen[face].mean()) < LEAST_CELLS:
        raise ScanError(f"only {share:.0%} of the face was measured, and assessment needs {LEAST_CELLS:.0%}")
    anchor_bins, anchors = bins, seen
    if expressions and chart.regions:
        usable = usable & ~moved_regions(expressions, chart.regions).take(chart.region)
        bins, seen = _cells_of(chart, usable)
        if seen[face].mean() >= LEAST_CELLS:
            anchor_bins, anchors = bins, seen
    own, usual = (_means(anchor_bins, points, len(seen))[face][anchors[face]] for points in (vertices, chart.mean))
    to_chart = align_robustly(own, usual)

    rise = np.einsum("nd,nd->n", to_chart(vertices) - chart.mean, chart.normals)
    cells = np.where(seen, _means(bins, rise[:, None], len(seen))[:, 0], np.nan)
    still = ~moved_landmarks(expressions, chart.labels)
    known = case.landmarks.measured & still
    offsets = np.where(known[:, None], to_chart(case.landmarks.points) - chart.landmarks, np.nan)[chart.central]
    return Observation(to_chart, np.where(usable, rise, np.nan), np.concatenate([cells, offsets.ravel()]), still)


def _cells_of(chart: Chart, usable: BoolArray) -> tuple[NDArray[np.intp], BoolArray]:
    """Each `usable` vertex's cell, counted from 1 and else 0, and which cells have enough of them."""
    bins = chart.cell.astype(np.intp) + 1
    sizes = np.bincount(bins)
    bins *= usable
    return bins, (np.bincount(bins, minlength=len(sizes)) >= _LEAST_OF_CELL * sizes)[1:]


def _means(bins: NDArray[np.intp], values: FloatArray, cells: int) -> FloatArray:
    sums = np.zeros((cells + 1, values.shape[1] + 1))
    _sum_by_bin(bins, np.require(values, np.float64, KERNEL_LAYOUT), sums)
    return np.asarray(sums[1:, :-1] / np.maximum(sums[1:, -1:], 1))


@kernel
def _sum_by_bin(bins: NDArray[np.intp], values: FloatArray, sums: FloatArray) -> None:
    """The last column counts. Bin 0 is left out."""
    for v in range(len(bins)):
        if 0 < bins[v] < len(sums):
            for column in range(values.shape[1]):
                sums[bins[v], column] += values[v, column]
            sums[bins[v], values.shape[1]] += 1


def align_robustly(points: FloatArray, target: FloatArray) -> Similarity:
    """The similarity that brings most of `points` onto `target`, ignoring a part that differs (Geman and McClure)."""
    transform = align(target, points, scale=True).inverse()
    for _ in range(_ROUNDS):
        weights = robust_weights(lengths(transform(points) - target))
        transform = align(target, points, weights, scale=True).inverse()
    return transform


def robust_weights(residuals: FloatArray, reach: float = _REACH) -> FloatArray:
    middle = len(residuals) // 2
    typical = max(np.partition(residuals, middle)[middle], 1e-9)
    return np.asarray(1 / (1 + (residuals / (reach * typical)) ** 2) ** 2)
