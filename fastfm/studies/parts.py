"""The parts of a model's template for which the studies give figures, and a face's asymmetry in each."""

from fastfm.assessment.asymmetry import asymmetry_indices, asymmetry_map
from fastfm.assessment.case import Case
from fastfm.assessment.chart import Chart
from fastfm.assessment.face_features import observe
from fastfm.core.arrays import BoolArray

WHOLE, PERIPHERY = "whole", "periphery"


def parts_of(chart: Chart) -> dict[str, BoolArray]:
    """The vertices of the whole face, of each of the model's regions, and of the ears, neck and scalp around it.

    The whole of a head is its face and its vault.
    """
    inside = chart.cell >= 0
    regions = {name: inside & (chart.region == number) for number, name in enumerate(chart.regions)}
    halves = {"face": chart.on_face, "vault": inside & ~chart.on_face} if chart.has_vault else {}
    return {WHOLE: inside, **halves, **regions, PERIPHERY: ~inside}


def asymmetry_name(part: str) -> str:
    """In a table of measurements."""
    return "asymmetry_mm" if part == WHOLE else f"asymmetry_{part}_mm"


def asymmetry_of(case: Case, chart: Chart) -> dict[str, float]:
    """The root mean square difference between the sides, in mm, as `assess` gives it: of the whole and by region."""
    seen = observe(case, chart)
    indices = asymmetry_indices(chart, asymmetry_map(chart, seen.rise)) / seen.to_chart.scale
    return dict(zip((WHOLE, *chart.regions), indices.tolist(), strict=True))
