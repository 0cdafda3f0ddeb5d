"""Learning how healthy faces vary, and what scores they get when they are left out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fastfm.assessment.case import Case
from fastfm.assessment.observation import Observation
from fastfm.assessment.scoring import combine, statistics_of
from fastfm.assessment.screening import Screened, as_neutral, screen
from fastfm.assessment.trends import fit_trend
from fastfm.assessment.variation import Kernels, compare, fit_variation
from fastfm.core.arrays import BoolArray, FloatArray, IntArray
from fastfm.model.norms import Chart, Trend, Variation

_FOLDS = 9
_PRIOR_PEOPLE = 8.0  # a probe's spread leans on that of all the probes as on this many people
_SUSPICION = 0.75  # the first look for expressions is this much stricter than the last


@dataclass(frozen=True, eq=False)
class Sample:
    """The r scans from which the variation is learned."""

    cases: Sequence[Case]
    observations: Sequence[Observation]  # as if all were neutral
    terms: FloatArray  # (r, t)
    people: IntArray  # (r,), numbered from 0

    @property
    def weights(self) -> FloatArray:
        """Each person counts once."""
        return np.asarray(1 / np.bincount(self.people)[self.people])


@dataclass(frozen=True, eq=False)
class Calibration:
    variation: Variation
    probe_spread: FloatArray
    statistics: Trend
    scores: Trend


def calibrate(sample: Sample, chart: Chart, kernels: Kernels) -> Calibration:
    weights, fold = sample.weights, sample.people % _FOLDS
    suspected, first_filled = _first_look(sample, chart, kernels)

    def learn(faces: Sequence[Screened], filled: FloatArray, rows: BoolArray) -> Variation:
        features = np.array([face.observation.features for face in faces])
        trend = fit_trend(sample.terms[rows], weights[rows], features[rows])
        residuals = (filled[rows] - sample.terms[rows] @ trend.coefficients.T) * np.sqrt(weights[rows, None])
        return fit_variation(chart, kernels, trend, residuals)

    others = [learn(suspected, first_filled, fold != number) for number in range(fold.max() + 1)]
    scans = list(zip(sample.cases, sample.observations, sample.terms, fold, strict=True))
    neutral = [as_neutral(seen, chart, others[number], terms) for _, seen, terms, number in scans]
    responses = np.array(
        [
            (
                compare(chart, others[number], terms, suspect.observation.features)
                if suspect.expressions
                else face.comparison
            ).responses
            for (_, _, terms, number), suspect, face in zip(scans, suspected, neutral, strict=True)
        ]
    )
    spreads = [_probe_spread(responses[fold != number], weights[fold != number]) for number in range(len(others))]

    faces, statistics, filled = [], [], []
    for (case, _, terms, number), face in zip(scans, neutral, strict=True):
        variation = others[number]
        faces.append(screen(case, chart, variation, spreads[number], terms, face))
        statistics.append(statistics_of(chart, faces[-1].comparison, variation.trend.spread, spreads[number]))
        filled.append(_filled(faces[-1], variation, terms))
    trend = fit_trend(sample.terms, weights, np.array(statistics))
    combined = np.array([combine(trend, *row) for row in zip(sample.terms, statistics, strict=True)])
    variation = learn(faces, np.array(filled), fold >= 0)
    return Calibration(variation, _probe_spread(responses, weights), trend, fit_trend(sample.terms, weights, combined))


def _first_look(sample: Sample, chart: Chart, kernels: Kernels) -> tuple[list[Screened], FloatArray]:
    """Suspected expressions and filled features, by medians and a generic covariance, which expressions cannot sway."""
    features = np.array([observation.features for observation in sample.observations])
    trend = fit_trend(sample.terms, sample.weights, features)
    coefficients = trend.coefficients.copy()
    coefficients[:, 0] += _medians(features - sample.terms @ coefficients.T)
    generic = fit_variation(chart, kernels, replace(trend, coefficients=coefficients), features[:0])
    neutral = [
        as_neutral(seen, chart, generic, terms) for seen, terms in zip(sample.observations, sample.terms, strict=True)
    ]
    spread = _SUSPICION * 1.4826 * _medians(np.abs([face.comparison.responses for face in neutral])) + 1e-9
    faces = [
        screen(case, chart, generic, spread, terms, face)
        for case, terms, face in zip(sample.cases, sample.terms, neutral, strict=True)
    ]
    return faces, np.array([_filled(face, generic, terms) for face, terms in zip(faces, sample.terms, strict=True)])


def _filled(face: Screened, variation: Variation, terms: FloatArray) -> FloatArray:
    features = face.observation.features
    return np.where(np.isnan(features), variation.trend.coefficients @ terms + face.comparison.filled, features)


def _medians(rows: FloatArray) -> FloatArray:
    """Of each column's known values; NaN, without a warning, where it has none."""
    ordered, counts, columns = np.sort(rows, axis=0), np.isfinite(rows).sum(0), np.arange(rows.shape[1])
    return np.asarray((ordered[(counts - 1) // 2, columns] + ordered[counts // 2, columns]) / 2)


def _probe_spread(responses: FloatArray, weights: FloatArray) -> FloatArray:
    squares, counts = weights @ np.nan_to_num(responses) ** 2, weights @ np.isfinite(responses)
    pooled = max(squares.sum() / max(counts.sum(), 1e-9), 1e-9)
    return np.asarray(np.sqrt((squares + _PRIOR_PEOPLE * pooled) / (counts + _PRIOR_PEOPLE)))
