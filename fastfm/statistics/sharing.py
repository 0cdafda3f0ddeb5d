"""The modes that people share. The rest of a PCA spans its cohort exactly, and so gives each member's face away.

Modes are kept while the members still lie, on average, at least half as far from their span as people who are
left out do. Whatever is made of those modes then comes no nearer to a member than that.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from fastfm.core.arrays import BoolArray, FloatArray, IntArray
from fastfm.core.mapper import Mapper, map_serially, or_raise
from fastfm.core.records import record
from fastfm.statistics.pca import principal_axes

FOLDS = 50  # up to this many people are left out one by one; more, a fiftieth at a time
EXPOSED = 0.85  # leverage: a direction of which one person makes this share shows that person
_NEAREST = 0.5  # of the distance that members would have if they were left out
_NEAREST_FIT = 0.59  # likewise for a face fitted to known points, which depends on how it is fitted
_ROUNDS = 3
_MANY = 150  # modes, from which a fold is worth sending to a worker


@record
class Span:
    """The leading principal axes of some of the rows of a matrix of scores, whose columns are K orthonormal modes."""

    axes: FloatArray  # (K, k)
    variances: FloatArray  # (k,)
    centre: FloatArray  # (K,)

    def first(self, count: int) -> "Span":
        return Span(self.axes[:, :count], self.variances[:count], self.centre)

    def misses(self, scores: FloatArray, count: int) -> FloatArray:
        """Each row's squared distance from the first 1 to `count` axes, shape (rows, count)."""
        offsets = scores - self.centre
        along = np.zeros((len(scores), count))
        along[:, : self.axes.shape[1]] = (offsets @ self.axes[:, :count]) ** 2
        return np.asarray(np.maximum((offsets**2).sum(1, keepdims=True) - along.cumsum(1), 0))

    def recovery_misses(self, scores: FloatArray, known: FloatArray) -> FloatArray:
        """Each row's squared distance from the shape that best fits what is `known` of it, shape (K, m)."""
        offsets = scores - self.centre
        fitted = np.linalg.lstsq((self.axes.T @ known).T, (offsets @ known).T)[0]
        return np.asarray(((offsets - (self.axes @ fitted).T) ** 2).sum(1))


@record
class CrossValidated:
    """A span, and for each fold of people the span of the others."""

    span: Span
    others: list[Span]
    fold: IntArray  # (rows,)
    used: BoolArray  # (rows,), that shape the spans

    def left_out_misses(self, scores: FloatArray, count: int) -> FloatArray:
        squares = np.empty((len(scores), count))
        for number, span in enumerate(self.others):
            squares[self.fold == number] = span.misses(scores[self.fold == number], count)
        return squares


def cross_validate(
    scores: FloatArray, person: IntArray, used: BoolArray | None = None, mapper: Mapper = map_serially
) -> CrossValidated:
    """`person` numbers each row's from 0. Only the `used` rows shape the spans."""
    used = np.ones(len(scores), bool) if used is None else used
    fold, kept = person % FOLDS, scores * used[:, None]
    without = partial(_span_without, kept.T @ kept, kept.sum(0), int(used.sum()))
    held = [kept[:0], *(scores[used & (fold == number)] for number in range(fold.max() + 1))]
    span, *others = or_raise((mapper if scores.shape[1] > _MANY else map_serially)(without, held, "validating"))
    return CrossValidated(span, others, fold, used)


def _span_without(scatter: FloatArray, total: FloatArray, count: int, held: FloatArray) -> Span:
    centre = (total - held.sum(0)) / (count := count - len(held))
    squares, axes = principal_axes(scatter - held.T @ held - count * np.outer(centre, centre))
    return Span(axes, squares / max(count - 1, 1), centre)


def shared_span(
    scores: FloatArray,
    person: IntArray,
    outside: FloatArray,
    most: int,
    known: FloatArray | None = None,
    mapper: Mapper = map_serially,
) -> CrossValidated:
    """The span, of at most `most` axes and perhaps of none, that gives no member away.

    `outside` is the squared length that the `scores` leave of each row. `known`, shape (K, m), is the modes at what
    others may know of a member, such as landmarks: a face fitted to that is held to the same rule.
    A person so unusual that the modes would still show them has no part in the span.
    """
    used, people = np.ones(len(scores), bool), int(person.max()) + 1
    least = _NEAREST * (1 + 1 / np.sqrt(people))  # a few people may misjudge a stranger's distance by this much

    def distances(squares: FloatArray) -> FloatArray:
        """By person."""
        sums = np.zeros((people, *squares.shape[1:]))
        np.add.at(sums, person, np.sqrt(squares.T + outside).T)
        return np.asarray((sums.T / np.bincount(person)).T)

    for remaining in reversed(range(_ROUNDS)):
        found, members = cross_validate(scores, person, used, mapper), np.bincount(person, used) > 0
        count = min(most, found.span.axes.shape[1])
        own, left = distances(found.span.misses(scores, count)), distances(found.left_out_misses(scores, count))
        count = _leading(own[members].mean(0) > least * left[members].mean(0))
        exposed = _leverages(scores, person, used, found.span.first(count)) > EXPOSED
        if not (remaining and exposed.any() and 4 * (members & ~exposed).sum() >= 3 * people):
            break
        used = used & ~exposed[person]

    while count and known is not None:
        left = np.empty(len(scores))
        for number, span in enumerate(found.others):
            left[found.fold == number] = span.first(count).recovery_misses(scores[found.fold == number], known)
        own = found.span.first(count).recovery_misses(scores, known)
        if distances(own)[members].mean() > max(least, _NEAREST_FIT) * distances(left)[members].mean():
            break
        count -= 1 + count // 30
    return replace(found, span=found.span.first(count))


def shared_basis(rows: FloatArray, person: IntArray, mapper: Mapper = map_serially) -> FloatArray:
    """Orthonormal rows, shape (k, p), for what the people share of the variation of `rows`, shape (r, p)."""
    centred = rows - rows.mean(0)
    squares, vectors = principal_axes(centred @ centred.T)
    if person.max() < 2 or not len(squares):
        return np.empty((0, rows.shape[1]))
    axes = shared_span(vectors * np.sqrt(squares), person, np.zeros(len(rows)), len(squares), None, mapper).span.axes
    return np.asarray((vectors / np.sqrt(squares) @ axes).T @ centred)


def _leverages(scores: FloatArray, person: IntArray, used: BoolArray, span: Span) -> FloatArray:
    """For each person, the largest share that they make of the variance in any direction of the span."""
    whitened = used[:, None] * ((scores - span.centre) @ span.axes) / np.sqrt(span.variances * (used.sum() - 1))
    # No less than that share, and the same for a single row.
    leverages: FloatArray = np.bincount(person, (whitened**2).sum(1)).astype(np.float64)
    for number in np.flatnonzero(leverages > EXPOSED):
        leverages[number] = np.linalg.norm(whitened[person == number], 2) ** 2
    return leverages


def _leading(holds: BoolArray) -> int:
    """How many hold before the first that does not."""
    return int(np.append(holds, False).argmin())
