"""What is learned in order to find a set of landmarks.

A landmark and its twin on the other side are one *kind*, and share templates and regressors.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fastfm.core.arrays import FloatArray, IntArray, SingleArray
from fastfm.statistics.pca import ShapeModel

HalfArray = NDArray[np.float16]


@dataclass(frozen=True, eq=False)
class Constellation:
    """Where the landmarks lie on a face of mean size, in the face frame."""

    shape: ShapeModel  # of full rank, without pose or size
    axes: FloatArray  # (L, 3, 3): two tangents and the normal, as rows; mirror images for twins
    kinds: IntArray  # (L,)


@dataclass(frozen=True, eq=False)
class SpinTemplates:
    centre: SingleArray  # (bins,), the mean spin image of any surface point
    whitening: SingleArray  # (bins, d)
    templates: SingleArray  # (variants, kinds, d), of unit length
    counts: IntArray  # (L,), the candidates to keep for each landmark
    scatter: FloatArray  # (L,), standard deviation of a right candidate's coordinates, mm


@dataclass(frozen=True, eq=False)
class Regressors:
    """One small network a kind, from the depth picture around a guess to the landmark."""

    pitch: float  # mm a pixel, on a face of mean size
    weights: tuple[HalfArray, ...]  # for each layer, (kinds, inputs, outputs)
    biases: tuple[SingleArray, ...]  # for each layer, (kinds, outputs)


@dataclass(frozen=True, eq=False)
class Calibration:
    """What held-out scans showed."""

    nominal: FloatArray  # (k,), rising radii of 95 % regions as the regressors and the prior give them, mm
    factors: FloatArray  # (k,), by which those must grow to hold 95 %
    recognition: float  # the share of the landmarks that the regressors see clearly on a usual scan

    def radii(self, nominal: FloatArray) -> FloatArray:
        return nominal * np.interp(nominal, self.nominal, self.factors)


@dataclass(frozen=True, eq=False)
class Landmarker:
    labels: tuple[str, ...]
    constellation: Constellation
    spin: SpinTemplates
    stages: tuple[Regressors, ...]  # coarse to fine
    calibration: Calibration

    @property
    def mean(self) -> FloatArray:
        """The mean landmarks, shape (L, 3)."""
        return self.constellation.shape.mean
