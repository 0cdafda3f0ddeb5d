"""In words: whom a face was compared with, what limits the result, and whether the reference fits."""

import math

import numpy as np

from fastfm.assessment.chart import Chart
from fastfm.assessment.discounting import not_scored
from fastfm.assessment.expression_screening import Screened
from fastfm.assessment.expressions import Expression, is_at_rest
from fastfm.assessment.findings import Scored
from fastfm.assessment.norms import Norm, Norms
from fastfm.assessment.regions import NEEDED_LANDMARKS
from fastfm.assessment.trends import GESTATION, is_beyond_ages
from fastfm.assessment.variation import unrest
from fastfm.core.verdict import Verdict
from fastfm.io.subjects import SEX_WORDS, Subject

_FEW_PEOPLE = 20
_LEAST_SHARE = 0.6
_FAR_IN_SIZE = 3.0  # z
_FAR_IN_AGE = 1.25  # ratio of the times since conception, where the norms do not follow age
_UNLIKE_ALL_OVER = 1.7  # the median swelling, in standard deviations; it is 0.6 in healthy faces
UNKNOWN_UNITS = "the scan's units are unknown, so size and lengths are not scored"
AWAKE = "the eyes are far more open than the reference's: if those were shut, that alone raises the score"


def describe_norm(norm: Norm, subject: Subject) -> str:
    fitted = [f"age {subject.age_months:g} months"] if norm.covariates.degree else []
    fitted += [SEX_WORDS[subject.sex]] if norm.covariates.sex and subject.sex else []
    return f"{norm.people} people" + (f", adjusted to {', '.join(fitted)}" if fitted else "")


def notes_of(
    norms: Norms, norm: Norm, subject: Subject, stated: tuple[Expression, ...], *, metric: bool
) -> tuple[str, ...]:
    lacking = ", ".join(label for label in NEEDED_LANDMARKS if label not in norms.chart.labels)
    knows_age = any(variant.covariates.degree for variant in norms.variants)
    notes = {
        not_scored(stated) if stated else "": bool(stated and norms.chart.regions),
        f"a reference of {norm.people} people gives rough percentiles and misses subtle differences": (
            norm.people < _FEW_PEOPLE
        ),
        f"no regions, and an expression would count as an anomaly: the landmark set lacks {lacking}": bool(lacking),
        UNKNOWN_UNITS: not metric,
        "the reference has no norm for size and lengths": metric and bool(np.isnan(norm.quantities.spread[0])),
        "no age was given, so the norm is that of all the reference's ages": knows_age and subject.age_months is None,
        "the reference has too few ages to allow for the patient's": not knows_age and subject.age_months is not None,
    }
    return tuple(note for note, holds in notes.items() if holds)


def other_level(chart: Chart, unscored: list[str]) -> Verdict:
    doubt = "the head's section has no z-scores, since the reference's lies at another level: say --head-level {:g}"
    return Verdict((doubt.format(chart.head_level),) if unscored else ())


def too_little_scored(chart: Chart, share: float, score: float, stated: tuple[Expression, ...]) -> Verdict:
    doubts = {
        f"only {share:.0%} of the {chart.noun} could be scored": share < _LEAST_SHARE and is_at_rest(stated),
        "too little is left for an overall score": math.isnan(score),
    }
    return Verdict(tuple(doubt for doubt, holds in doubts.items() if holds))


def misfit_of_reference(norms: Norms, norm: Norm, subject: Subject, face: Screened, size: Scored) -> Verdict:
    """The score stands, but says little if the face is of another population."""
    reasons = []
    if abs(size.z) > _FAR_IN_SIZE:
        reasons.append(
            f"the face is {abs(size.value - 1):.0%} {'larger' if size.z > 0 else 'smaller'} than its norm"
            f"{' for this age' * bool(norm.covariates.degree)}, and far outside its sizes"
        )
    if _is_beyond_reference(norms, subject):
        reasons.append(f"an age of {subject.age_months:g} months is outside its {norms.ages[0]:g} to {norms.ages[1]:g}")
    if subject.sex and norms.sexes and subject.sex not in norms.sexes:
        reasons.append(f"it has no {SEX_WORDS[subject.sex]} faces")
    if unrest(face.comparison, norm.probe_spread, len(norms.chart.centres)) > _UNLIKE_ALL_OVER:
        reasons.append(
            f"the {norms.chart.noun} differs from it all over, as one of another age or from another scanner would"
        )
    return Verdict((f"the reference may not fit: {', and '.join(reasons)}",) if reasons else ())


def _is_beyond_reference(norms: Norms, subject: Subject) -> bool:
    if subject.age_months is None or not norms.ages:
        return False
    if aged := [variant.covariates for variant in norms.variants if variant.covariates.degree]:
        return is_beyond_ages(aged[-1], subject)
    youngest, oldest = (age + GESTATION for age in norms.ages)
    return not youngest / _FAR_IN_AGE <= subject.age_months + GESTATION <= oldest * _FAR_IN_AGE
