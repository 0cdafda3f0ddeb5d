"""The section through the head that the norms expect, to draw under a patient's."""

from functools import lru_cache

import numpy as np

from fastfm.assessment.norms import Norm, Norms
from fastfm.assessment.trends import terms_of
from fastfm.core.arrays import FloatArray
from fastfm.cranium.craniometry import measure_head
from fastfm.geometry.landmark_set import Landmarks, Source
from fastfm.geometry.mesh import Mesh
from fastfm.geometry.point_sets import nearest_points
from fastfm.io.subjects import Subject
from fastfm.registration.template.triangulation import Template


def expected_section(norms: Norms, template: Template, subject: Subject, level: float) -> FloatArray | None:
    """In its own head frame and at the size for the `subject`'s age and sex, shape (360, 2); None without a size."""
    norm = norms.for_subject(subject)
    terms = terms_of(norm.covariates, subject)
    points, size = _section(norms, norm, template, tuple(terms), level), np.exp(norm.quantities.coefficients[0] @ terms)
    return None if points is None or np.isnan(size) else np.asarray(size * points)


@lru_cache(4)
def _section(norms: Norms, norm: Norm, template: Template, terms: tuple[float, ...], level: float) -> FloatArray | None:
    chart, count = norms.chart, len(norms.chart.labels)
    vertices = chart.mean if norm.shape is None else np.tensordot(terms, norm.shape, 1)
    points = chart.landmarks + (vertices - chart.mean)[nearest_points(chart.landmarks, chart.mean)]
    sources: tuple[Source, ...] = ("given",)
    landmarks = Landmarks(chart.labels, points, sources * count, np.zeros(count))
    head = measure_head(Mesh(vertices, template.triangles), landmarks, level=level)
    return head.section.points if head and head.section else None
