"""Norms from a reference cohort, in linear time and bounded memory.

A bounded sample gives the covariance and calibrates the scores. Then every scan streams once
through the sums for each vertex and each measurement.
"""

import logging
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import compress

import numpy as np

from fastfm.assessment.calibration import Calibration, calibrate
from fastfm.assessment.case import Case
from fastfm.assessment.chart import Chart, chart_of_cohort
from fastfm.assessment.expressions import stated_expressions
from fastfm.assessment.face_features import Observation
from fastfm.assessment.lone_gaps import fill_lone_gaps
from fastfm.assessment.scoring import combine, statistics_of
from fastfm.assessment.streaming import Member, NormSums, sum_block
from fastfm.assessment.training_sample import (
    FEWEST_FOR_NORMS,
    ReferenceSample,
    load_sample,
    observe_sample,
    people_of,
    renumbered,
)
from fastfm.assessment.trends import (
    Covariates,
    Trend,
    is_described,
    range_of_ages,
    supported_covariates,
    terms_of,
    z_scores,
)
from fastfm.assessment.variation import Comparison, Variation, kernels_of
from fastfm.core.arrays import FloatArray, IntArray, SingleArray
from fastfm.core.mapper import Mapper, map_serially, or_raise
from fastfm.core.records import record
from fastfm.io.subjects import Subject
from fastfm.registration.atlas import Atlas
from fastfm.statistics.sharing import shared_basis

_BLOCK, _BLOCKS_AT_ONCE = 64, 32

log = logging.getLogger(__name__)


@record
class Norm:
    """The healthy face for one choice of covariates."""

    covariates: Covariates
    people: int
    surface: Trend  # the rise of each vertex
    quantities: Trend  # size, asymmetry and measurements
    variation: Variation
    probe_spread: FloatArray  # (p,), of the probes' responses in left-out people
    statistics: Trend  # of the face and each region, in left-out people
    scores: Trend  # those statistics combined, likewise
    shape: SingleArray | None  # (t, n, 3), the trend of the vertices at the chart's size; None without covariates

    def scores_of(self, chart: Chart, terms: FloatArray, comparison: Comparison) -> FloatArray:
        """Of the face and then each region, standard normal in healthy people."""
        statistics = statistics_of(chart, comparison, self.variation.trend.spread, self.probe_spread)
        return z_scores(self.scores, terms, combine(self.statistics, terms, statistics))


@record
class Norms:
    chart: Chart
    variants: tuple[Norm, ...]  # with fewer and fewer covariates; the last has none
    sexes: tuple[str, ...]  # that the reference holds; none unless every person's is known
    ages: tuple[float, ...]  # its youngest and oldest, in months; none if too few people's are known

    def for_subject(self, subject: Subject) -> Norm:
        """The one that allows for most of what is known of the `subject`."""
        return next(
            n for n in self.variants if is_described(subject, age=n.covariates.degree > 0, sex=n.covariates.sex)
        )


def learn_norms(
    cases: Sequence[Case], subjects: Sequence[Subject], atlas: Atlas, *, mapper: Mapper = map_serially
) -> Norms | None:
    """None if the `cases`, which may load when asked, show fewer than `FEWEST_FOR_NORMS` people.

    Nothing is learned from suspect surface, nor from what a subject's stated expression moves.
    """
    people, expressions = people_of(subjects), [stated_expressions(subject) for subject in subjects]
    if len(set(people)) < FEWEST_FOR_NORMS:
        return None
    loaded = load_sample(cases, people)
    chart = chart_of_cohort(atlas, list(loaded.values()))
    observed = observe_sample(loaded, chart, expressions)
    subjects = fill_lone_gaps(subjects, people, {index: seen.to_chart.scale for index, seen in observed.items()})
    if not (learned := list(_variants(observed, subjects, people, chart, mapper))):
        return None
    variants, calibrations, weights = zip(*learned, strict=True)

    if len(loaded) == len(cases):  # all is at hand, and not worth sending
        cases, mapper = list(loaded.values()), map_serially
    else:
        observed = {}
    members = [
        Member(subject, shares, expressions[index], observed.get(index))
        for index, (subject, shares) in enumerate(zip(subjects, np.transpose(weights), strict=True))
    ]
    if not variants[0].degree and len({subject.age_months for subject in subjects}) > 2:
        log.warning("The norms do not follow age: too few people have one, or one person's lies far from all others'.")
    sums = _stream(cases, members, chart, variants, mapper)
    sexes = {subject.sex for subject in subjects}
    mostly_aged = np.mean([subject.age_months is not None for subject in subjects]) > 0.5
    return Norms(
        chart,
        tuple(_norm(*parts, len(chart.mean)) for parts in zip(variants, calibrations, weights, sums, strict=True)),
        () if None in sexes else tuple(sorted(sex for sex in sexes if sex)),
        range_of_ages(subjects) if variants[0].degree or mostly_aged else (),
    )


def _variants(
    observed: dict[int, Observation], subjects: Sequence[Subject], people: IntArray, chart: Chart, mapper: Mapper
) -> Iterator[tuple[Covariates, Calibration, FloatArray]]:
    """One for each choice of covariates that the reference supports, since a patient's may be unknown.

    With it come the weights of all scans.
    """
    if len(set(people[list(observed)])) < FEWEST_FOR_NORMS:
        return
    everyone = renumbered(people[list(observed)])
    plain = ReferenceSample(chart, kernels_of(chart), [*observed.values()], np.ones((len(observed), 1)), everyone)
    first = dict(zip(observed, plain.first_comparison()[1], strict=True))
    # One basis for all: several, each safe alone, could together span the cohort.
    shared = shared_basis(np.nan_to_num([face.comparison.filled for face in first.values()]), everyone, mapper)
    for age, sex in ((True, True), (True, False), (False, True), (False, False)):
        described = np.array([is_described(subject, age=age, sex=sex) for subject in subjects])
        rows = [index for index in observed if described[index]]
        covariates = supported_covariates(list(compress(subjects, described)), people[described], age=age, sex=sex)
        if covariates is None or len(set(people[rows])) < FEWEST_FOR_NORMS + covariates.degree + sex:
            continue
        terms = np.array([terms_of(covariates, subjects[index]) for index in rows])
        sample = ReferenceSample(
            chart, plain.kernels, [observed[index] for index in rows], terms, renumbered(people[rows])
        )
        learned = calibrate(sample, [first[index] for index in rows], shared)
        yield covariates, learned, described / np.maximum(np.bincount(people, described), 1)[people]


def _stream(
    cases: Sequence[Case], members: list[Member], chart: Chart, variants: Sequence[Covariates], mapper: Mapper
) -> list[NormSums]:
    """The blocks are fixed, so the sums do not depend on the number of workers."""
    blocks = [
        (cases[start : start + _BLOCK], members[start : start + _BLOCK]) for start in range(0, len(cases), _BLOCK)
    ]
    totals: list[NormSums] = []
    for start in range(0, len(blocks), _BLOCKS_AT_ONCE):
        batch = blocks[start : start + _BLOCKS_AT_ONCE]
        for sums in or_raise(mapper(partial(sum_block, chart, variants), batch, "learning norms")):
            totals = [total.merge(more) for total, more in zip(totals, sums, strict=True)] if totals else sums
    return totals


def _norm(covariates: Covariates, learned: Calibration, weights: FloatArray, sums: NormSums, vertices: int) -> Norm:
    shape = None
    if len(sums.normal) > 1:
        shape = (np.linalg.pinv(sums.normal) @ sums.shapes).reshape(-1, vertices, 3).astype(np.float32)
    return Norm(
        covariates, round(weights.sum()), sums.values.trend(slice(vertices)), sums.values.trend(slice(vertices, None)),
        learned.yardstick.variation.for_model(), learned.yardstick.probe_spread, learned.statistics,
        learned.scores, shape,
    )  # fmt: skip
