"""What a healthy reference teaches about faces: aggregates over people, from which no one can be read back.

Lengths on the surface are in millimetres at the size of the chart's mean face. A face has f
features: the rise of each of c cells along the mean's normals, then the offsets of its landmarks.
"""

from dataclasses import dataclass

import numpy as np

from fastfm.core.arrays import BoolArray, FloatArray, IntArray, SingleArray


@dataclass(frozen=True, eq=False)
class Chart:
    """The parts into which the template is divided for scoring."""

    mean: FloatArray  # (n, 3), symmetric
    normals: FloatArray  # (n, 3)
    mirror: IntArray  # (n,), each vertex's twin
    regions: tuple[str, ...]  # none if the landmark set does not show where they are
    region: IntArray  # (n,), the nearest region, also for ears, neck and scalp
    cell: IntArray  # (n,), -1 on ears, neck and scalp, which enter no score
    centres: FloatArray  # (c, 3)
    cell_region: IntArray  # (c,)
    spacing: float  # between cells
    labels: tuple[str, ...]
    landmarks: FloatArray  # (L, 3), on the mean face
    central: BoolArray  # (L,), the landmarks among the cells, whose offsets are features
    probes: SingleArray  # (p, f), patterns to look for: a swelling at each cell, then the expressions

    @property
    def places(self) -> FloatArray:
        """Where each feature lies, shape (f, 3)."""
        return np.vstack([self.centres, self.landmarks[self.central].repeat(3, axis=0)])


@dataclass(frozen=True, eq=False)
class Covariates:
    """The terms of a regression on age and sex."""

    degree: int  # of the polynomial in age; 0 for none
    ages: tuple[float, ...]  # the youngest and the oldest, in months; empty for degree 0
    sex: bool


@dataclass(frozen=True, eq=False)
class Trend:
    """Weighted linear regressions of m quantities on the same t terms. Each has its own missing values."""

    coefficients: FloatArray  # (m, t), NaN where too few people were measured
    inverse: SingleArray  # (m, t, t), of the normal matrix
    spread: FloatArray  # (m,), standard deviation about the trend
    freedom: FloatArray  # (m,), people less terms


@dataclass(frozen=True, eq=False)
class Variation:
    """How the features vary together."""

    trend: Trend
    scatter: SingleArray  # (f, f), the part of their covariance that the reference's own modes express
    precision: SingleArray  # (f, f), the inverse of the whole covariance
    modes: float  # how many dimensions the scatter takes up: the trace of its product with the precision
    strengths: FloatArray  # (p,), the squared Mahalanobis length of each probe


@dataclass(frozen=True, eq=False)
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


@dataclass(frozen=True, eq=False)
class Norms:
    chart: Chart
    variants: tuple[Norm, ...]  # with fewer and fewer covariates; the last has none
    sexes: tuple[str, ...]  # that the reference holds; none unless every person's is known
