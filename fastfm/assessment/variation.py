"""The covariance of healthy faces' features, and how a new face stands against it.

A few dozen people show only a few dozen modes, so their scatter is blended with two guesses at
what other people add: the same modes acting independently in distant parts of the face, and any
smooth deformation. Only the modes that people share are kept, since the others would give each
one's face away; what they held is taken to vary locally, and alike on both sides.
"""

import numpy as np

from fastfm.assessment.chart import Chart
from fastfm.assessment.trends import Trend, departures
from fastfm.core.arrays import FloatArray, SingleArray
from fastfm.core.records import record
from fastfm.geometry.point_sets import squared_distances
from fastfm.statistics.inversion import invert_definite
from fastfm.statistics.pca import principal_axes
from fastfm.statistics.procrustes import similarity_modes

_TAPER, _SMOOTH = 4.0, 2.0  # standard deviations of the two guesses' reach, in cells
_HALF_TRUST = 45.0  # people whose scatter counts as much as its local version
_SMOOTH_SHARE, _ROUGH_SHARE = 0.03, 0.005  # of each feature's variance
# Reaches, in cells, and their shares of what the shared modes leave.
_LOCAL = ((0.3, 0.03), (0.8, 0.37), (1.8, 0.35), (4.0, 0.25))
_TWIN = 0.85  # how what they leave on one side goes with the other
_CELL_NOISE, _LANDMARK_NOISE = 0.012, 0.05  # in cells: less than this is the scanner's doing, not the face's


@record
class Variation:
    """How the features vary together."""

    trend: Trend
    scatter: SingleArray  # (f, f), the part of their covariance that the reference's own modes express
    precision: SingleArray  # (f, f), the inverse of the whole covariance
    modes: float  # how many dimensions the scatter takes up: the trace of its product with the precision
    strengths: FloatArray  # (p,), the squared Mahalanobis length of each probe

    def for_model(self) -> "Variation":
        return Variation(self.trend, self.scatter, self.precision, self.modes, self.strengths)


@record
class _Fitted(Variation):
    """With what spares work while a cohort is compared with it, but is too large to keep in a model."""

    probed: SingleArray  # (f, p), the precision times the probes


@record
class Kernels:
    """The parts of the covariance that depend on the chart alone, each of shape (f, f)."""

    taper: FloatArray
    generic: FloatArray  # times the features' spreads
    local: FloatArray  # times the spreads that the shared modes leave
    fixed: FloatArray  # noise, and freedom of pose and size


@record
class Comparison:
    """NaN stands for what the face does not show."""

    residual: FloatArray  # (f,), from the trend
    filled: FloatArray  # (f,), the features, with the gaps at their likeliest values
    within: float  # squared Mahalanobis distance in the reference's modes, for each that the face shows
    beyond: float  # likewise for what they cannot express, for each other dimension
    responses: FloatArray  # (p,), of the probes, in standard errors
    amounts: FloatArray  # (p,), of each probe in the face


def kernels_of(chart: Chart) -> Kernels:
    cells, places, directions = len(chart.centres), chart.places, chart.directions
    widths = np.add.outer(chart.spacings**2, chart.spacings**2)
    # Gaussians of different reaches stay a covariance with this factor (Paciorek and Schervish, 2004).
    overlap = (2 * np.outer(chart.spacings, chart.spacings) / widths) ** 1.5
    squares = squared_distances(places, places) / widths
    generic = _SMOOTH_SHARE * overlap * np.exp(-squares / _SMOOTH**2) * (directions @ directions.T)
    generic += _ROUGH_SHARE * np.eye(len(places))
    poses = np.einsum("kfd,fd->kf", similarity_modes(places), directions)
    poses *= chart.spacing / np.sqrt(np.mean(poses**2, axis=1, keepdims=True))
    noise = np.where(np.arange(len(places)) < cells, _CELL_NOISE, _LANDMARK_NOISE) * chart.spacing
    across = squared_distances(places, places * [-1, 1, 1]) / widths
    local = np.zeros_like(squares)
    for reach, share in _LOCAL:
        near = np.exp(-squares / reach**2) * (directions @ directions.T)
        local += share * (near + _TWIN * np.exp(-across / reach**2) * (directions * [-1, 1, 1] @ directions.T))
    local *= overlap
    local /= np.sqrt(np.outer(local.diagonal(), local.diagonal())) / sum(share for _, share in _LOCAL)
    return Kernels(overlap * np.exp(-squares / _TAPER**2), generic, local, poses.T @ poses + np.diag(noise**2))


def fit_variation(
    chart: Chart, kernels: Kernels, trend: Trend, residuals: FloatArray, shared: FloatArray | int | None = None
) -> Variation:
    """`residuals`, shape (r, f), are from the `trend`, with no gaps and times the root of each scan's weight.

    `shared` is an orthonormal basis, shape (k, f), of the modes to keep, or their number; by default all are.
    With no rows the covariance is the smooth guess alone.
    """
    spread = np.nan_to_num(trend.spread, nan=chart.spacing)
    rows = np.nan_to_num(residuals) / np.sqrt(trend.freedom)
    if isinstance(shared, int):
        squares, vectors = principal_axes(rows @ rows.T)
        shared = (vectors / np.sqrt(squares))[:, :shared].T @ rows
    kept = rows if shared is None else rows @ shared.T @ shared
    scatter, people, rest = kept.T @ kept, np.median(trend.freedom), np.linalg.norm(rows - kept, axis=0)
    trust = people / (people + _HALF_TRUST)
    covariance = np.outer(spread, spread if len(rows) else spread / _SMOOTH_SHARE) * kernels.generic + kernels.fixed
    covariance += scatter * (trust + (1 - trust) * kernels.taper) + np.outer(rest, rest) * kernels.local
    precision = invert_definite(covariance).astype(np.float32)
    probed = precision @ chart.probes.T
    strengths = np.einsum("fp,pf->p", probed, chart.probes).astype(np.float64)
    own = (trust * scatter).astype(np.float32)
    return _Fitted(trend, own, precision, float(np.vdot(own, precision)), strengths, probed)


def compare(chart: Chart, variation: Variation, terms: FloatArray, features: FloatArray) -> Comparison:
    """Missing features are integrated out, exactly, through the Schur complement of the precision."""
    residual, precision = departures(variation.trend, terms, features), variation.precision
    missing = np.flatnonzero(np.isnan(residual))
    filled, strengths = np.nan_to_num(residual).astype(np.float32), variation.strengths
    modes = variation.modes
    if len(missing):
        rows = precision[missing]
        inverse = np.linalg.inv(rows[:, missing])
        filled[missing] = -inverse @ (rows @ filled)
        overlap = variation.probed[missing] if isinstance(variation, _Fitted) else rows @ chart.probes.T
        strengths = strengths - np.einsum("mp,mp->p", inverse @ overlap, overlap)
        modes -= float(np.vdot(inverse @ rows, rows @ variation.scatter))
    whitened = precision @ filled
    within = float(whitened @ variation.scatter @ whitened)
    beyond = (float(whitened @ filled) - within) / max(len(residual) - len(missing) - modes, 1)
    within /= max(modes, 1)
    strengths = np.where(strengths > 0.1 * variation.strengths, strengths, np.nan)
    cells = len(chart.centres)
    strengths[:cells][np.isnan(residual[:cells])] = np.nan
    matches = chart.probes @ whitened
    likeliest = np.where(np.isnan(features), variation.trend.coefficients @ terms + filled, features)
    return Comparison(residual, likeliest, within, beyond, matches / np.sqrt(strengths), matches / strengths)


def predict(variation: Variation, terms: FloatArray, features: FloatArray) -> FloatArray:
    """What `compare` gives as `filled`, for less."""
    residual = departures(variation.trend, terms, features)
    rows = variation.precision[missing := np.isnan(residual)]
    residual[missing] = -np.linalg.solve(rows[:, missing], rows @ np.nan_to_num(residual).astype(np.float32))
    return np.where(np.isnan(features), variation.trend.coefficients @ terms + residual, features)


def unrest(comparison: Comparison, probe_spread: FloatArray, cells: int) -> float:
    """The median size of the calibrated swellings. A face that is unusual all over excites every probe."""
    sizes = np.abs(comparison.responses[:cells] / probe_spread[:cells])
    known = sizes[np.isfinite(sizes)]
    return float(np.sort(known)[len(known) // 2]) if len(known) else 0.0
