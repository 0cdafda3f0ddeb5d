"""The sums behind the norms of vertices and measurements, for one block of a reference."""

import contextlib
from collections.abc import Sequence

import numpy as np

from fastfm.assessment.asymmetry import asymmetry_map
from fastfm.assessment.case import Case
from fastfm.assessment.chart import Chart
from fastfm.assessment.expressions import Expression
from fastfm.assessment.face_features import Observation, observe
from fastfm.assessment.quantities import quantities_of, quantity_count
from fastfm.assessment.trends import Covariates, TrendSums, terms_of
from fastfm.core.arrays import FloatArray
from fastfm.core.errors import ScanError
from fastfm.core.records import record
from fastfm.io.subjects import Subject


@record
class Member:
    """What is known of a scan before it is loaded."""

    subject: Subject
    weights: FloatArray  # in each variant; 0 where the subject lacks a covariate
    expressions: tuple[Expression, ...]
    observation: Observation | None  # if at hand


@record
class NormSums:
    values: TrendSums  # over the rise of each vertex, and then the quantities
    normal: FloatArray  # (t, t), and its right-hand side for the vertices, which have no gaps
    shapes: FloatArray  # (t, 3n)

    def merge(self, other: "NormSums") -> "NormSums":
        return NormSums(self.values.merge(other.values), self.normal + other.normal, self.shapes + other.shapes)


def sum_block(
    chart: Chart, variants: Sequence[Covariates], block: tuple[Sequence[Case], Sequence[Member]]
) -> list[NormSums]:
    """One for each variant."""
    cases, members = block
    values = np.full((len(members), len(chart.mean) + quantity_count(chart)), np.nan)
    shapes, usable = np.zeros((len(members), chart.mean.size * (len(variants) > 1))), np.zeros(len(members), bool)
    for row, member in enumerate(members):
        with contextlib.suppress(ScanError):
            case = cases[row].without_suspect()
            seen = member.observation or observe(case, chart, member.expressions)
            quantities = quantities_of(case, chart, seen, asymmetry_map(chart, seen.rise))
            values[row], usable[row] = np.concatenate([seen.rise, quantities.joined(chart)]), True
            if shapes.size:  # only covariates make a mean face other than the model's
                shapes[row] = seen.to_chart(case.registration.vertices).ravel()
    totals = []
    for covariates, shares in zip(variants, np.transpose([member.weights for member in members]), strict=True):
        terms, weights = np.array([terms_of(covariates, member.subject) for member in members]), shares * usable
        sums = TrendSums(values.shape[1], terms.shape[1])
        sums.add(terms, weights, values)
        totals.append(NormSums(sums, terms.T * weights @ terms, terms.T * weights @ shapes))
    return totals
