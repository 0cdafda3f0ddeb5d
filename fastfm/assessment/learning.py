"""Norms from a reference cohort, in linear time and bounded memory.

A bounded sample teaches the covariance and calibrates the scores. Then every scan streams once
through the sums for each vertex and each measurement.
"""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from fastfm.assessment.asymmetry import asymmetry_map
from fastfm.assessment.calibration import Calibration, calibrate
from fastfm.assessment.case import Case
from fastfm.assessment.chart import draw_chart
from fastfm.assessment.expressions import Expression
from fastfm.assessment.observation import Observation, observe
from fastfm.assessment.quantities import quantities_of
from fastfm.assessment.sample import Sample
from fastfm.assessment.screening import as_neutral, screen
from fastfm.assessment.trends import TrendSums, is_described, supported_covariates, terms_of
from fastfm.assessment.variation import kernels_of
from fastfm.core.arrays import FloatArray, IntArray
from fastfm.core.errors import ScanError
from fastfm.model.atlas import Atlas
from fastfm.model.norms import Chart, Covariates, Norm, Norms
from fastfm.model.subject import Subject

MINIMUM_PEOPLE = 5
SAMPLE_SIZE = 300
_CHARTED = 16  # scans that place the landmarks on the mean face
_BLOCK = 16

_Observed = dict[int, tuple[Case, Observation]]  # by the number of the scan


@dataclass(frozen=True, eq=False)
class _Variant:
    covariates: Covariates
    weights: FloatArray  # of every scan; 0 for one that lacks a covariate
    calibration: Calibration
    expressions: dict[int, tuple[Expression, ...]]  # of the sample's scans, found while each was left out


def learn_norms(cases: Sequence[Case], subjects: Sequence[Subject], atlas: Atlas) -> Norms | None:
    """None if the `cases`, which may load when asked, show fewer than `MINIMUM_PEOPLE` people."""
    numbers: dict[str | int, int] = {}
    people = np.array([numbers.setdefault(s.person or i, len(numbers)) for i, s in enumerate(subjects)], np.int32)
    if len(numbers) < MINIMUM_PEOPLE:
        return None
    loaded = {index: cases[index] for index in _spread_out(people)}
    chart = draw_chart(atlas, list(loaded.values())[:_CHARTED])
    sample: _Observed = {}
    for index, case in loaded.items():
        with contextlib.suppress(ScanError):
            sample[index] = case, observe(case, chart)
    variants = list(_variants(sample, subjects, people, chart))
    if not variants:
        return None

    sums: dict[_Variant, TrendSums] = {}
    for start in range(0, len(cases), _BLOCK):
        values = {}
        for index in range(start, min(start + _BLOCK, len(cases))):
            with contextlib.suppress(ScanError):
                richest = next(variant for variant in variants if variant.weights[index])
                case, plain = sample.get(index) or (cases[index], None)
                values[index] = _values(case, plain, richest.expressions.get(index), subjects[index], chart, richest)
        for variant in variants:
            if rows := [index for index in values if variant.weights[index]]:
                terms = np.array([terms_of(variant.covariates, subjects[index]) for index in rows])
                block = np.array([values[index] for index in rows])
                if variant not in sums:
                    sums[variant] = TrendSums(block.shape[1], terms.shape[1])
                sums[variant].add(terms, variant.weights[rows], block)
    sexes = {subject.sex for subject in subjects}
    known = () if None in sexes else tuple(sorted(sex for sex in sexes if sex))
    return Norms(chart, tuple(_norm(variant, sums[variant], len(chart.mean)) for variant in variants), known)


def _variants(observed: _Observed, subjects: Sequence[Subject], people: IntArray, chart: Chart) -> Iterator[_Variant]:
    """One for each choice of covariates that the reference supports, since a patient's may be unknown."""
    kernels = kernels_of(chart)
    for age, sex in ((True, True), (True, False), (False, True), (False, False)):
        described = np.array([is_described(subject, age=age, sex=sex) for subject in subjects])
        rows = [index for index in observed if described[index]]
        present, renumbered = np.unique(people[rows], return_inverse=True)
        covariates = supported_covariates(list(compress(subjects, described)), people[described], age=age, sex=sex)
        if covariates is None or len(present) < MINIMUM_PEOPLE + covariates.degree + sex:
            continue
        terms = np.array([terms_of(covariates, subjects[index]) for index in rows])
        cases, observations = zip(*(observed[index] for index in rows), strict=True)
        learned = calibrate(Sample(chart, kernels, cases, observations, terms, renumbered.astype(np.int32)))
        weights = described / np.maximum(np.bincount(people, described), 1)[people]
        yield _Variant(covariates, weights, learned, dict(zip(rows, learned.expressions, strict=True)))


def _spread_out(people: IntArray) -> list[int]:
    """At most `SAMPLE_SIZE` scans, evenly over the cohort, and of as many people as that allows."""
    chosen = np.arange(len(people))
    if len(people) > SAMPLE_SIZE:
        chosen = np.unique(people, return_index=True)[1]
        count = min(len(chosen), SAMPLE_SIZE)
        chosen = chosen[np.arange(count) * len(chosen) // count]
    return [int(index) for index in chosen]


def _values(
    case: Case, plain: Observation | None, expressions: tuple[Expression, ...] | None, subject: Subject, chart: Chart,
    variant: _Variant,
) -> FloatArray:  # fmt: skip
    """The rise of each vertex, then the quantities, without what an expression moved. None means not yet known."""
    seen = plain if plain and not expressions else observe(case, chart, expressions or ())
    if expressions is None:
        terms, learned = terms_of(variant.covariates, subject), variant.calibration
        face = as_neutral(seen, chart, learned.variation, terms)
        seen = screen(case, chart, learned.variation, learned.probe_spread, terms, face).observation
    return np.concatenate([seen.rise, quantities_of(case, chart, seen, asymmetry_map(chart, seen.rise)).joined()])


def _norm(variant: _Variant, sums: TrendSums, vertices: int) -> Norm:
    learned, people = variant.calibration, round(variant.weights.sum())
    surface, quantities = sums.trend(slice(vertices)), sums.trend(slice(vertices, None))
    return Norm(
        variant.covariates, people, surface, quantities, learned.variation, learned.probe_spread, learned.statistics,
        learned.scores,
    )  # fmt: skip
