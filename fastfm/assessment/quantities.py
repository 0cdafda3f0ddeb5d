"""The single numbers that get a z-score each: size, asymmetry and the measurements."""

from dataclasses import replace

import numpy as np

from fastfm.assessment.asymmetry import asymmetry_indices
from fastfm.assessment.case import Case
from fastfm.assessment.chart import Chart
from fastfm.assessment.face_features import Observation
from fastfm.assessment.measurements import measure
from fastfm.core.arrays import FloatArray
from fastfm.core.records import record
from fastfm.cranium.craniometry import OF_SECTION


@record
class Quantities:
    """Most are positive, or NaN, and are regressed as logarithms, since a larger face varies more."""

    size: FloatArray  # (1,), against the chart's mean face
    asymmetry: FloatArray  # (1 + regions,), at the size of that face
    measurements: FloatArray  # (m,), as measured
    proportions: FloatArray  # (m,), the same at the size of that face

    def joined(self, chart: Chart) -> FloatArray:
        """As they are regressed."""
        values = np.concatenate([self.size, self.asymmetry, self.measurements, self.proportions])
        powers = _powers(chart)
        roots = np.sign(values) * np.abs(values) ** powers
        return np.asarray(np.where(powers > 0, roots, np.log(np.maximum(values, 1e-6))))

    def split_like(self, values: FloatArray) -> "Quantities":
        """Any `values` that are in the order of `joined`."""
        return Quantities(*np.split(values, np.cumsum([1, len(self.asymmetry), len(self.measurements)])))


def in_own_units(chart: Chart, joined: FloatArray) -> FloatArray:
    """The inverse of `Quantities.joined`, along the last axis."""
    powers = _powers(chart)
    roots = np.where(powers == 1, joined, np.maximum(joined, 0) ** (1 / np.where(powers > 0, powers, 1)))
    return np.where(powers > 0, roots, np.exp(np.where(powers > 0, 0, joined)))


def _powers(chart: Chart) -> FloatArray:
    return np.array([0.0] * (2 + len(chart.regions)) + [measurement.power for measurement in chart.measurements] * 2)


def quantity_count(chart: Chart) -> int:
    return 2 + len(chart.regions) + 2 * len(chart.measurements)


def measurement_rows(chart: Chart) -> slice:
    """Where the measurements lie in `Quantities.joined`."""
    return slice(2 + len(chart.regions), 2 + len(chart.regions) + len(chart.measurements))


def at_another_level(case: Case, chart: Chart) -> list[str]:
    """The measurements that do not compare with their norms, since the head was cut higher or lower."""
    differs = case.head is not None and chart.head_level not in (None, case.head.level)
    return [m.name for m in chart.measurements if differs and m.name in OF_SECTION]


def quantities_of(case: Case, chart: Chart, observation: Observation, asymmetry: FloatArray) -> Quantities:
    landmarks = replace(case.landmarks, points=np.where(observation.still[:, None], case.landmarks.points, np.nan))
    measured = measure(landmarks, metric=True, measurements=chart.measurements, head=case.head)
    values = np.array(list((measured | dict.fromkeys(at_another_level(case, chart), np.nan)).values()))
    is_length = np.array([measurement.is_length for measurement in chart.measurements])
    millimetre, scale = 1.0 if case.metric else np.nan, observation.to_chart.scale
    return Quantities(
        np.array([millimetre / scale]),
        asymmetry_indices(chart, asymmetry),
        np.where(is_length, values * millimetre, values),
        np.where(is_length, values * scale, np.nan),
    )
