"""Finding a face's expressions and setting aside what they move."""

from dataclasses import dataclass

from fastfm.assessment.case import Case
from fastfm.assessment.expressions import Expression, clearest_expression
from fastfm.assessment.observation import Observation, observe
from fastfm.assessment.variation import Comparison, compare
from fastfm.core.arrays import FloatArray
from fastfm.model.norms import Chart, Variation

_THRESHOLD = 4.0  # standard deviations among the reference's neutral faces


@dataclass(frozen=True, eq=False)
class Screened:
    expressions: tuple[Expression, ...]
    observation: Observation
    comparison: Comparison


def as_neutral(observation: Observation, chart: Chart, variation: Variation, terms: FloatArray) -> Screened:
    return Screened((), observation, compare(chart, variation, terms, observation.features))


def screen(
    case: Case, chart: Chart, variation: Variation, probe_spread: FloatArray, terms: FloatArray, face: Screened
) -> Screened:
    """Set aside the clearest expression of `face` and look again, since a strong one mimics others."""
    cells = len(chart.centres)
    while chart.regions:
        responses, amounts = face.comparison.responses / probe_spread, face.comparison.amounts
        found = clearest_expression(responses[cells:], amounts[cells:], _THRESHOLD)
        if found is None or found in face.expressions:
            break
        expressions = (*face.expressions, found)
        observation = observe(case, chart, expressions)
        face = Screened(expressions, observation, compare(chart, variation, terms, observation.features))
    return face
