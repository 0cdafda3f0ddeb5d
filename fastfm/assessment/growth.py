"""What the norms say of growth: the expected face at an age, and centiles of each measurement over the ages."""

from functools import lru_cache
from statistics import NormalDist

import numpy as np

from fastfm.assessment.findings import Centiles
from fastfm.assessment.norms import Norm, Norms
from fastfm.assessment.quantities import in_own_units, measurement_rows
from fastfm.assessment.trends import is_beyond_ages, terms_of, values_at
from fastfm.core.arrays import FloatArray
from fastfm.core.errors import InputError
from fastfm.io.subjects import SEX_WORDS, Subject

LEVELS = (2.5, 10.0, 25.0, 50.0, 75.0, 90.0, 97.5)
_MOST_AGES = 36  # along a curve
_STEPS = (0.1, 0.25, 0.5, 1, 2, 3, 6, 12, 24)  # months
_NEEDS = "Build it with a table of subjects that gives {}"


def norm_by_age(norms: Norms | None, sex: str | None = None) -> Norm:
    """Raises `InputError` if the model has none."""
    if norms is None or not (norm := norms.for_subject(Subject(age_months=0, sex=sex))).covariates.degree:
        raise InputError("this model has no norms by age. " + _NEEDS.format("age_months for 8 or more people"))
    return norm


def expected_face(norms: Norms | None, subject: Subject) -> FloatArray | None:
    """The vertices, in the chart's frame; None if the `subject` is like all the reference, whose mean then serves."""
    sex, age = subject.sex, subject.age_months
    if age is not None and is_beyond_ages((norm := norm_by_age(norms, sex)).covariates, subject):
        youngest, oldest = norm.covariates.ages
        raise InputError(f"an age of {age:g} months is outside this model's {youngest:g} to {oldest:g}")
    if sex and not (norms and (norms.for_subject(subject).covariates.sex or norms.sexes == (sex,))):
        raise InputError(
            f"this model has no norm for {SEX_WORDS[sex]} faces. " + _NEEDS.format("3 or more of each sex")
        )
    if norms is None or (norm := norms.for_subject(subject)).shape is None:
        return None
    terms, centre = terms_of(norm.covariates, subject), norms.chart.mean.mean(0)
    size = np.exp(np.nan_to_num(norm.quantities.coefficients[0] @ terms))  # 1 if the units are unknown
    return np.asarray(centre + size * (np.tensordot(terms, norm.shape, 1) - centre))


@lru_cache(4)
def centiles_of(norms: Norms, sex: str | None) -> Centiles:
    """For new people, so they allow for the size of the reference. The `sex` counts if the norms follow it."""
    norm = norm_by_age(norms, sex)
    youngest, oldest = norm.covariates.ages
    step = next((step for step in _STEPS if step * _MOST_AGES >= oldest - youngest), _STEPS[-1])
    inner = step * np.arange(np.floor(youngest / step) + 1, np.ceil(oldest / step))
    ages = np.concatenate([[youngest], inner, [oldest]]).round(2)
    z = np.array([NormalDist().inv_cdf(level / 100) for level in LEVELS])
    logs = [values_at(norm.quantities, terms_of(norm.covariates, Subject(None, age, sex)), z) for age in ages.tolist()]
    values = in_own_units(norms.chart, np.swapaxes(logs, 1, 2))[..., measurement_rows(norms.chart)].transpose(2, 0, 1)
    curves = {
        m.name: curve for m, curve in zip(norms.chart.measurements, values, strict=True) if np.isfinite(curve).all()
    }
    return Centiles(sex if norm.covariates.sex else None, ages, LEVELS, curves)
