"""Centile charts. They are drawn as plain SVG, since a patient's page has dozens and matplotlib would take seconds."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from fastfm.assessment.findings import Assessment, Centiles
from fastfm.assessment.measurements import unit_of
from fastfm.core.arrays import FloatArray
from fastfm.geometry.mesh import Mesh
from fastfm.io.subjects import SEX_WORDS
from fastfm.report.pages import data_url, render_page
from fastfm.report.shading import render
from fastfm.report.viewer import Slider, scene, viewer_file
from fastfm.report.viewpoint import look_at

_LEFT, _RIGHT, _TOP, _BOTTOM = 44, 286, 26, 186  # of the plot, in a picture of 320 by 224
_YEARS_FROM = 48  # months
_PICTURED = 5  # ages


def centile_chart(centiles: Centiles, name: str, title: str, point: tuple[float, float] | None = None) -> str:
    """The SVG for the measurement of this `name`, with a patient's age and value as the `point`."""
    curves, per = centiles.curves[name], 12 if centiles.ages[-1] > _YEARS_FROM else 1
    ages = np.append(centiles.ages, point[:1] if point else ()) / per
    values = np.append(curves, point[1:] if point else ())
    low, high = values.min() - 0.04 * np.ptp(values), values.max() + 0.04 * np.ptp(values)

    def across(ages_here: FloatArray) -> list[float]:
        return list(np.interp(ages_here, [ages.min(), ages.max()], [_LEFT, _RIGHT]).round(1).tolist())

    def down(values_here: FloatArray) -> list[float]:
        return list(np.interp(values_here, [low, high], [_BOTTOM, _TOP]).round(1).tolist())

    xs, age_ticks, value_ticks = across(centiles.ages / per), _ticks(ages.min(), ages.max()), _ticks(low, high)
    lines = [[f"{x},{y}" for x, y in zip(xs, down(curve), strict=True)] for curve in curves.T]
    return render_page(
        "centiles.svg",
        title=title + (f", {SEX_WORDS[centiles.sex]}" if centiles.sex else ""),
        unit=unit_of(name),
        age_unit="years" if per > 1 else "months",
        box=(_LEFT, _RIGHT, _TOP, _BOTTOM),
        bands=[" ".join(lines[k] + lines[-1 - k][::-1]) for k in range(len(lines) // 2)],
        median=" ".join(lines[len(lines) // 2]),
        levels=list(zip(centiles.levels, down(curves[-1]), strict=True)),
        age_ticks=zip(age_ticks.tolist(), across(age_ticks), strict=True),
        value_ticks=zip(value_ticks.tolist(), down(value_ticks), strict=True),
        point=point and (across(ages[-1:])[0], down(values[-1:])[0]),
    )


def _ticks(low: float, high: float) -> FloatArray:
    """Round numbers between the two."""
    unit = 10.0 ** math.floor(math.log10(max(high - low, 1e-6) / 6))
    step = next(unit * factor for factor in (1, 2, 5, 10, 20) if unit * factor * 7 >= high - low)
    return np.asarray(step * np.arange(math.ceil(low / step), math.floor(high / step) + 1))


def patient_charts(assessment: Assessment) -> list[str]:
    """One for each measurement that has a value and a norm by age."""
    centiles, age = assessment.centiles, assessment.age_months
    if centiles is None or age is None:
        return []
    return [
        centile_chart(centiles, name, row.title, (age, row.value))
        for name, row in assessment.measurements.items()
        if name in centiles.curves and math.isfinite(row.value) and name not in assessment.moved_measurements
    ]


def growth_page(
    charts: Mapping[str, str], ages: FloatArray, faces: Sequence[Mesh], to_male: FloatArray | None, people: int
) -> str:
    """`charts` are by the path of their files, and the `faces` at evenly spaced `ages`."""
    oldest, steps = faces[-1], np.linspace(0, len(faces) - 1, _PICTURED).round().astype(int)
    sliders = [Slider("Age", np.array([f.vertices - oldest.vertices for f in faces]), ages[0], ages[-1], "months")]
    if to_male is not None:
        sliders.append(Slider("Sex, from female (−1) to male (+1)", to_male, -1, 1, ""))
    views = [look_at(oldest.vertices, yaw=yaw, size=240) for yaw in (0, 90)]
    return render_page(
        "growth.html",
        title="Growth",
        people=people,
        ages=ages,
        pictures=[(ages[step], [data_url(render(faces[step], view)) for view in views]) for step in steps],
        charts=charts,
        sliders=sliders,
        scene=scene(oldest, sliders, []),
        library=viewer_file().read_text(encoding="utf-8"),
    )
