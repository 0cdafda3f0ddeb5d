"""Where a face has its clearest swelling or dent, how high that is, and which regions it bears on."""

import math

import numpy as np

from fastfm.assessment.chart import Chart
from fastfm.assessment.expression_screening import Screened
from fastfm.assessment.findings import UNUSUAL, Place
from fastfm.assessment.norms import Norm
from fastfm.assessment.scoring import cell_squares
from fastfm.assessment.sides import side_of_point, unusual_sides
from fastfm.assessment.variation import Comparison, compare, predict
from fastfm.core.arrays import BoolArray, FloatArray, IntArray
from fastfm.core.records import record
from fastfm.geometry.mesh import lengths
from fastfm.geometry.point_sets import nearest_points, squared_distances

_FIRST_REACH, _FRINGE = 2.6, 1.3  # cells
_FOOT = 0.15  # of its height, at which a swelling ends
_ROUNDS = 3
_LOPSIDED = 0.4  # of its height, by which it must exceed the same place on the other side
_FOCAL = 5.0  # a strength that no healthy face has


@record
class Focus:
    place: Place
    raised: BoolArray  # (c,), the cells that the swelling or dent takes up
    covered: BoolArray  # (f,), the features on it or beside it


def find_focus(chart: Chart, norm: Norm, terms: FloatArray, face: Screened, unit: float) -> Focus | None:
    """A lump's foot and its mirror image answer as dents, as strongly as it does as a swelling.

    So both kinds are followed up, and the one is taken without which the face is the more ordinary.
    """
    responses = (face.comparison.responses / norm.probe_spread)[: len(chart.centres)]
    if np.isnan(responses).all():
        return None
    strongest = int(np.nanargmax(np.abs(responses)))
    strength = float(abs(responses[strongest]))
    starts = [strongest] if strength < _FOCAL else [int(np.nanargmax(sign * responses)) for sign in (1, -1)]
    found = [_focus_from(chart, norm, terms, face, start, unit, strength) for start in starts]
    found = [
        focus for focus, start in zip(found, starts, strict=True) if focus.place.height * responses[start] > 0
    ] or found
    if len(found) == 1:
        return found[0]
    return min(found, key=lambda focus: _without(chart, norm, terms, face, focus).beyond)


def _without(chart: Chart, norm: Norm, terms: FloatArray, face: Screened, focus: Focus) -> Comparison:
    return compare(chart, norm.variation, terms, np.where(focus.covered, np.nan, face.observation.features))


def _focus_from(
    chart: Chart, norm: Norm, terms: FloatArray, face: Screened, start: int, unit: float, strength: float
) -> Focus:
    """The surface around the cell `start` is held against what the rest of the face predicts.

    More is left out until all of the swelling is, since a flank that stayed in would lift the prediction.
    """
    cells, features = len(chart.centres), face.observation.features
    left_out = lengths(chart.places - chart.centres[start]) < _FIRST_REACH * chart.spacings[start]
    for _ in range(_ROUNDS):
        predicted = predict(norm.variation, terms, np.where(left_out, np.nan, features))[:cells]
        heights = np.nan_to_num(features[:cells] - predicted)
        top = np.abs(chart.probes[:cells, :cells] @ heights * heights).argmax()
        sign = np.sign(heights[top]) or 1.0
        swollen = sign * heights >= _FOOT * abs(heights[top])
        covered = squared_distances(chart.places, chart.centres[swollen]).min(1) < (_FRINGE * chart.spacings) ** 2
        if not (covered & ~left_out).any():
            break
        left_out |= covered

    upper = sign * heights >= abs(heights[top]) / 2
    vertices, above = _above_prediction(chart, norm, terms, face, predicted, upper)
    summit = sign * above >= 0.7 * (sign * above).max()
    middle = chart.mean[vertices[summit if summit.any() else slice(None)]].mean(0)
    vertex = int(vertices[lengths(chart.mean[vertices] - middle).argmin()])
    twin = nearest_points(chart.centres[[top]] * [-1, 1, 1], chart.centres)[0]
    excess = sign * (face.comparison.residual[top] - face.comparison.residual[twin])
    paired = abs(chart.centres[top, 0]) > chart.spacing and excess < _LOPSIDED * abs(heights[top])
    place = Place(
        vertex,
        chart.regions[chart.region[vertex]] if chart.regions else "",
        "both" if paired else side_of_point(chart, chart.mean[vertex]),
        float(sign * (sign * above).max() * unit),
        strength,
    )
    return Focus(place, sign * heights >= 2 * _FOOT * abs(heights[top]), left_out)


def score_regions(
    chart: Chart, norm: Norm, terms: FloatArray, face: Screened, focus: Focus | None
) -> list[tuple[float, str]]:
    """Each one's score, and its unusual side if it is above the 95th percentile.

    A large lump spoils what the face predicts of its other regions, so those are judged without it.
    """

    def judged(comparison: Comparison) -> list[tuple[float, str]]:
        squares = cell_squares(chart, comparison, norm.variation.trend.spread, norm.probe_spread).sum(0)
        pairs = zip(norm.scores_of(chart, terms, comparison)[1:].tolist(), unusual_sides(chart, squares), strict=True)
        return [(score, side if score > UNUSUAL else "") for score, side in pairs]

    whole = judged(face.comparison)
    if focus is None or focus.place.strength < _FOCAL:
        return whole
    rest = judged(_without(chart, norm, terms, face, focus))
    touched = chart.cell_region[focus.raised]
    return [
        own if region in touched or math.isnan(rest[region][0]) else rest[region] for region, own in enumerate(whole)
    ]


def _above_prediction(
    chart: Chart, norm: Norm, terms: FloatArray, face: Screened, predicted: FloatArray, cells: BoolArray
) -> tuple[IntArray, FloatArray]:
    """The measured vertices of some `cells`, and their heights. A cell's mean would flatten a summit."""
    rise = face.observation.rise - np.nan_to_num(norm.surface.coefficients @ terms)
    vertices = np.flatnonzero(np.append(cells, False)[chart.cell] & np.isfinite(rise)).astype(np.int32)
    beneath = np.nan_to_num(predicted - (norm.variation.trend.coefficients @ terms)[: len(predicted)])
    weights = np.exp(
        -squared_distances(chart.mean[vertices], chart.centres) / (0.5 * chart.spacings[: len(cells)] ** 2)
    )
    return vertices, rise[vertices] - weights @ beneath / weights.sum(1)
