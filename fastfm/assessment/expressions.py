"""Expressions: what they look like, and what they move.

`expressions.npz` holds each one as two head models make it (see bench/train_expressions.py). They
are carried to the user's template by the landmarks, and sought against the reference's own variation.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from fastfm.assessment.regions import REGIONS
from fastfm.core.arrays import BoolArray, FloatArray, SingleArray
from fastfm.geometry.mesh import lengths
from fastfm.geometry.point_sets import nearest_points, squared_distances
from fastfm.io.subjects import Subject
from fastfm.statistics.procrustes import align

if TYPE_CHECKING:
    from fastfm.assessment.chart import Chart

PROBES_OF_EXPRESSION = 6  # two head models, each for the whole face, the left and the right
_LIPS = ("sn", "ls", "sto", "li", "sl", "pg", "gn", "ch_l", "ch_r", "cph_l", "cph_r")
# The head models lack these points, and a probe that held them still would miss half of an open mouth.
_MOVES_WITH = {"sto": ("ls", "li"), "gn": ("pg",), "ac_l": ("a_l", "sbal_l"), "ac_r": ("a_r", "sbal_r")}
_LOWER_FACE = ("mouth", "chin", "cheeks")
_LEAST_BALANCE = 0.35  # each side shows this share of the whole; what shows on one side only is no expression


@dataclass(frozen=True)
class Expression:
    name: str
    regions: tuple[str, ...]
    landmarks: tuple[str, ...]
    least: float  # share of the head models' full expression; faces at rest differ by nearly as much
    plain: float = math.inf  # the share that no face at rest mimics, if there is one


OPEN_MOUTH = Expression("open mouth", _LOWER_FACE, _LIPS, 0.15, 0.25)
SMILE = Expression("smile", _LOWER_FACE, (*_LIPS, "a_l", "a_r", "sbal_l", "sbal_r", "ac_l", "ac_r"), 0.2, 0.42)
CLOSED_EYES = Expression("closed eyes", ("eyes",), (), 0.3)
PURSED_LIPS = Expression("pursed lips", _LOWER_FACE, _LIPS, 0.25, 0.8)
DOWNTURNED_MOUTH = Expression("downturned mouth", _LOWER_FACE, _LIPS, 0.25, 0.5)
FROWN = Expression("frown", ("forehead", "eyes"), (), 0.4)
# In the file's order; eyes are there twice, shut and half shut.
EXPRESSIONS = (OPEN_MOUTH, SMILE, CLOSED_EYES, PURSED_LIPS, DOWNTURNED_MOUTH, FROWN, CLOSED_EYES)
_BY_NAME = {expression.name: expression for expression in EXPRESSIONS}
_STATED = {"neutral": (), "crying": (OPEN_MOUTH, FROWN, CLOSED_EYES)} | {name: (e,) for name, e in _BY_NAME.items()}


def probed_expressions(chart: "Chart") -> list[Expression]:
    """Those of the chart's probes, in their order."""
    return [_BY_NAME[name] for name in chart.expressions]


def stated_expressions(subject: Subject) -> tuple[Expression, ...]:
    names = subject.expression.split("; ") if subject.expression else []
    return tuple(dict.fromkeys(expression for name in names for expression in _STATED[name]))


def is_at_rest(expressions: Sequence[Expression]) -> bool:
    """Babies are often scanned asleep, and their lids move nothing else."""
    return set(expressions) <= {CLOSED_EYES}


def moved_regions(expressions: Sequence[Expression], regions: Sequence[str] = REGIONS) -> BoolArray:
    return np.array([any(name in expression.regions for expression in expressions) for name in regions])


def moved_landmarks(expressions: Sequence[Expression], labels: Sequence[str]) -> BoolArray:
    moved = {label for expression in expressions for label in expression.landmarks}
    return np.array([label in moved for label in labels])


def expression_names(expressions: Sequence[Expression]) -> tuple[str, ...]:
    names = tuple(expression.name for expression in expressions)
    is_crying = FROWN in expressions and (OPEN_MOUTH in expressions or DOWNTURNED_MOUTH in expressions)
    return ("crying", *names) if is_crying else names


def expression_probes(chart: "Chart") -> SingleArray:
    """The features' change with each expression: by expression, head model, and whole face, left and right."""
    with np.load(Path(__file__).with_name("expressions.npz")) as file:
        labels = file["labels"].tolist()
        heads = zip(*(file[key].astype(np.float64) for key in ("points", "rises", "landmarks", "motions")), strict=True)
        looks = np.stack([_carried(chart, labels, *head) for head in heads], axis=1)
    x = chart.places[:, 0]
    left = 0.5 + 0.5 * np.tanh(x / chart.spacing)
    sides = np.array([np.ones_like(x), left, 1 - left])
    return np.asarray((looks[:, :, None] * sides).reshape(-1, len(x)), np.float32)


def evidence_of(chart: "Chart", responses: FloatArray, amounts: FloatArray, *, both_sides: bool = True) -> FloatArray:
    """For each expression, the best response among the head models, from its probes' `responses` and `amounts`."""
    responses, amounts = (
        responses.reshape(len(chart.expressions), -1, 3),
        amounts.reshape(len(chart.expressions), -1, 3),
    )
    whole, least = amounts[..., 0], np.array([[expression.least] for expression in probed_expressions(chart)])
    one_sided = both_sides & (amounts[..., 1:] < _LEAST_BALANCE * whole[..., None]).any(-1)
    return np.asarray(np.where((whole > least) & ~one_sided, responses[..., 0], 0).max(1))


def _carried(
    chart: "Chart", labels: list[str], points: FloatArray, rises: FloatArray, landmarks: FloatArray, motions: FloatArray
) -> FloatArray:
    """One head's expressions as changes of the chart's features, shape (e, f)."""
    ours = [index for index, label in enumerate(chart.labels) if label in labels]
    theirs = [labels.index(chart.labels[index]) for index in ours]
    transform = align(landmarks[theirs], chart.landmarks[ours], scale=True)
    points, knots = transform(points), transform(landmarks[theirs])
    # A biharmonic spline takes up what the similarity leaves of the landmarks' offsets.
    system = np.pad(np.sqrt(squared_distances(knots, knots)), (0, 1), constant_values=1.0)
    system[-1, -1] = 0
    spline = np.linalg.solve(system, np.pad(chart.landmarks[ours] - knots, ((0, 1), (0, 0))))
    points += np.sqrt(squared_distances(points, knots)) @ spline[:-1] + spline[-1]

    cell, cells = nearest_points(points, chart.centres), len(chart.centres)
    near = lengths(points - chart.centres[cell]) < chart.spacing
    counts = np.maximum(np.bincount(cell, near, cells), 1)
    pooled = np.array([np.bincount(cell, rise * near, cells) for rise in rises]) / counts
    offsets = np.zeros((len(rises), len(chart.labels), 3))
    for index, label in enumerate(chart.labels):
        if guides := [labels.index(other) for other in _MOVES_WITH.get(label, (label,)) if other in labels]:
            offsets[:, index] = motions[:, guides].mean(1) @ transform.rotation.T
    return np.asarray(transform.scale * np.hstack([pooled, offsets[:, chart.central].reshape(len(rises), -1)]))
