"""One patient, as scanned, against the norm of their age and sex."""

import math
from dataclasses import replace
from itertools import compress

import numpy as np

from fastfm.assessment import caveats
from fastfm.assessment.asymmetry import asymmetry_map
from fastfm.assessment.case import Case
from fastfm.assessment.chart import Chart
from fastfm.assessment.discounting import discount, not_scored
from fastfm.assessment.expression_screening import has_eyes_more_open, set_aside
from fastfm.assessment.expressions import SMILE, expression_names, stated_expressions
from fastfm.assessment.face_features import Observation, observe
from fastfm.assessment.findings import Assessment, Asymmetry, MeasurementScore, RegionScore, Scored
from fastfm.assessment.growth import centiles_of
from fastfm.assessment.measurements import measure
from fastfm.assessment.norms import Norms
from fastfm.assessment.place import find_focus, score_regions
from fastfm.assessment.quantities import Quantities, at_another_level, in_own_units, quantities_of
from fastfm.assessment.sides import fuller_sides
from fastfm.assessment.trends import terms_of, z_scores
from fastfm.core.verdict import Verdict
from fastfm.geometry.point_sets import Similarity
from fastfm.io.subjects import Subject


def assess_case(case: Case, norms: Norms, subject: Subject | None = None) -> Assessment:
    """All measured surface counts, except what the `subject` says that an expression moved."""
    chart, subject = norms.chart, subject or Subject()
    norm, stated = norms.for_subject(subject), stated_expressions(subject)
    terms, neutral = terms_of(norm.covariates, subject), subject.expression == "neutral"
    face = set_aside(case, chart, norm.variation, terms, stated)
    seen, unit = face.observation, _unit(case, chart, face.observation)
    plain, values = _describe(case, chart, seen)

    score = float(norm.scores_of(chart, terms, face.comparison)[0])
    second = discount(case, chart, norm, terms, face, score, neutral=neutral)
    z = values.split_like(z_scores(norm.quantities, terms, values.joined(chart)))
    expected = values.split_like(in_own_units(chart, norm.quantities.coefficients @ terms))
    unscored, centiles = (
        at_another_level(case, chart),
        centiles_of(norms, subject.sex) if norm.covariates.degree else None,
    )
    if centiles and unscored:
        centiles = replace(centiles, curves={name: c for name, c in centiles.curves.items() if name not in unscored})
    size = Scored(float(values.size[0] / expected.size[0]), float(z.size[0]))
    focus = find_focus(chart, norm, terms, face, unit)
    regions = zip(plain.regions.items(), score_regions(chart, norm, terms, face, focus), z.asymmetry[1:], strict=True)
    measurements = zip(plain.measurements.items(), expected.measurements, z.measurements, z.proportions, strict=True)

    verdict = second.verdict + caveats.too_little_scored(chart, plain.scored_share, score, stated)
    verdict += caveats.misfit_of_reference(norms, norm, subject, face, size) + caveats.other_level(chart, unscored)
    awake = not neutral and has_eyes_more_open(chart, face.comparison, norm.probe_spread)
    if awake and SMILE not in second.expressions:  # a broad smile reshapes the lids
        verdict += Verdict((caveats.AWAKE,))
    return replace(
        plain,
        score=score,
        discounted_score=second.score,
        doubt=second.doubt,
        regions={
            name: RegionScore(own, replace(region.asymmetry, z=float(lopsided)), side)
            for (name, region), (own, side), lopsided in regions
        },
        size=size,
        asymmetry=replace(plain.asymmetry, z=float(z.asymmetry[0])),
        measurements={
            name: MeasurementScore(
                m.title, m.value, math.nan if name in unscored else float(usual), float(own), float(for_size)
            )
            for (name, m), usual, own, for_size in measurements
        },
        place=focus.place if focus else None,
        distances=(seen.rise - norm.surface.coefficients @ terms) * unit,
        z_scores=z_scores(norm.surface, terms, seen.rise),
        expressions=expression_names(second.expressions),
        norm=caveats.describe_norm(norm, subject),
        notes=caveats.notes_of(norms, norm, subject, stated, metric=case.metric),
        verdict=verdict,
        age_months=subject.age_months,
        centiles=centiles,
    )


def assess_without_norms(case: Case, chart: Chart, subject: Subject | None = None) -> Assessment:
    """Asymmetry and measurements, which need no reference."""
    stated = stated_expressions(subject or Subject())
    notes = ["the model has no norms, so there is no score or percentile"]
    notes += [not_scored(stated)] if stated and chart.regions else []
    notes += [] if case.metric else [caveats.UNKNOWN_UNITS]
    plain = _describe(case, chart, observe(case, chart, stated))[0]
    return replace(plain, expressions=expression_names(stated), notes=tuple(notes))


def _describe(case: Case, chart: Chart, seen: Observation) -> tuple[Assessment, Quantities]:
    """What the face shows by itself, with NaN for all that needs a norm."""
    nan, nowhere, unit = math.nan, np.full(len(chart.mean), np.nan), _unit(case, chart, seen)
    asymmetries = asymmetry_map(chart, seen.rise)
    values = quantities_of(case, chart, seen, asymmetries)
    whole, *parts = (
        Asymmetry(value, nan, "" if math.isnan(value) else side)
        for value, side in zip((values.asymmetry * unit).tolist(), fuller_sides(chart, asymmetries), strict=True)
    )
    measured = measure(case.landmarks, metric=case.metric, measurements=chart.measurements, head=case.head)
    still = set(compress(chart.labels, seen.still))
    to_norm = Similarity(seen.to_chart.rotation, seen.to_chart.shift / seen.to_chart.scale)
    described = Assessment(
        score=nan,
        discounted_score=nan,
        doubt="",
        regions={name: RegionScore(nan, part, "") for name, part in zip(chart.regions, parts, strict=True)},
        size=Scored(nan, nan),
        asymmetry=whole,
        measurements={m.name: MeasurementScore(m.title, measured[m.name], nan, nan, nan) for m in chart.measurements},
        place=None,
        vertices=to_norm(case.registration.vertices),
        to_face=to_norm.inverse(),
        distances=nowhere,
        z_scores=nowhere,
        asymmetries=asymmetries * unit,
        unit="mm" if case.metric else "%",
        scored_share=float(np.isfinite(seen.features[: len(chart.centres)]).mean()),
        expressions=(),
        norm="",
        notes=(),
        verdict=Verdict(),
        moved_measurements=tuple(m.name for m in chart.measurements if not set(m.labels) <= still),
        flat_side=(case.head.flat_side if case.head else "") if chart.has_vault else None,
    )
    return described, values


def _unit(case: Case, chart: Chart, seen: Observation) -> float:
    """A length of the chart, in the face's own millimetres or else in percent of its width."""
    return 1 / seen.to_chart.scale if case.metric else 100 / float(np.ptp(chart.centres[: chart.face_cells, 0]))
