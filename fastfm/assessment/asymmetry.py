"""How far each side of a face stands out from the other."""

import numpy as np

from fastfm.assessment.chart import Chart
from fastfm.assessment.face_features import robust_weights
from fastfm.assessment.regions import REGIONS
from fastfm.core.arrays import FloatArray

_SAMPLES = 500
_ROUNDS = 5
_REACH = 3.0
_CHEEK_WEIGHT = 0.05
_LEAST_OF_REGION = 0.3


def asymmetry_map(chart: Chart, rise: FloatArray) -> FloatArray:
    """Each vertex's `rise` less its twin's, shape (n,), about the plane in which most of the face is symmetric."""
    difference = rise - rise.take(chart.mirror)
    (x, y, z), (nx, ny, nz) = chart.mean.T, chart.normals.T
    sample = np.flatnonzero(np.isfinite(difference) & chart.on_face & (x > 0))
    if len(sample) < _SAMPLES // 10:
        return np.full(len(rise), np.nan)
    sample = sample[:: max(len(sample) // _SAMPLES, 1)]
    motions = np.array([nx, z * nx - x * nz, x * ny - y * nx])  # of the plane: a shift and two turns
    modes, values = motions[:, sample], difference[sample]
    # The cheeks have the most leverage and are the likeliest to differ, so the rest mostly decides.
    weights = prior = np.where(chart.region[sample] == REGIONS.index("cheeks"), _CHEEK_WEIGHT, 1.0)
    for _ in range(_ROUNDS):
        weighted = modes * weights
        amounts = np.linalg.solve(weighted @ modes.T + 1e-9 * np.eye(3), weighted @ values)
        weights = prior * robust_weights(np.abs(values - amounts @ modes), _REACH)
    return np.asarray(difference - amounts @ motions)


def asymmetry_indices(chart: Chart, asymmetry: FloatArray) -> FloatArray:
    """The root mean square over the face, then over each region; NaN where too little has a measured twin."""
    inside = chart.cell >= 0
    region, squares, count = chart.region[inside], asymmetry[inside] ** 2, len(chart.regions)
    known = np.isfinite(squares)
    sums, counts, sizes = (
        np.concatenate([[values.sum()], np.bincount(region, values, count)[:count]])
        for values in (np.where(known, squares, 0), known, np.ones(len(region)))
    )
    return np.where(counts > _LEAST_OF_REGION * sizes, np.sqrt(sums / np.maximum(counts, 1)), np.nan)
