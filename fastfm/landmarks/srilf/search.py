"""SRILF's combinatorial search over 4-tuples of candidates (Sukno et al.), pruned.

A tuple is grown only if each of its pairs has the distance and the normals of its two landmarks,
at one size of face, and if it does not mostly repeat a solution that is already known. Tuples of
well-ranked candidates come first, so the search can stop early.
"""

from functools import lru_cache

import numpy as np

from fastfm.core.arrays import BoolArray, FloatArray, IntArray
from fastfm.core.kernel import kernel
from fastfm.core.records import record
from fastfm.core.vectors import dot, row, subtract
from fastfm.geometry.mesh import lengths, normalised
from fastfm.landmarks.landmarker import Landmarker
from fastfm.landmarks.srilf.candidates import Candidates
from fastfm.landmarks.srilf.inclusion import LARGEST, SMALLEST, grow, start_inclusion

_SEEDS, _FEW = 30_000, 2000  # tuples listed, in full and in haste
_GROWTHS = 400  # of which at most this many are grown,
_AFTER_SUCCESS = 12  # and this many more once most landmarks are included
_MOST, _NEARLY_ALL = 0.6, 0.7
_ANGLE = np.radians(40)
_DEVIATIONS = 2.5
_SHORTEST = 0.2  # of a pair, against the root-mean-square radius of the landmarks


@record
class Solution:
    chosen: IntArray  # (L,), each landmark's candidate, or -1
    included: int
    cost: float


def search(candidates: Candidates, landmarker: Landmarker, *, hasty: bool = False) -> list[Solution]:
    """The plausible subsets of the candidates that were met, best first. If `hasty`, a nearly whole one is enough."""
    work, seeds = start_inclusion(candidates, landmarker), _seeds(candidates, landmarker, _FEW if hasty else _SEEDS)
    solutions: list[Solution] = []
    budget, listed = _GROWTHS, len(seeds)
    while budget and len(seeds):
        chosen = np.empty(len(landmarker.labels), np.int32)
        included, cost = grow(work, seeds[0], chosen)
        seeds, budget = seeds[1:], budget - 1
        if included:
            solutions.append(Solution(chosen, included, cost))
        if hasty and included > _NEARLY_ALL * len(chosen):
            return solutions[-1:]
        if included > len(chosen) / 3:
            seeds = _promising(seeds, chosen.take(candidates.landmark) == np.arange(len(candidates.rank)))
        if included > _MOST * len(chosen):
            budget = min(budget, _AFTER_SUCCESS)
    if hasty and listed == _FEW:
        return search(candidates, landmarker)
    # The order of the slides' score, included + exp(-cost), whose second term would underflow.
    return sorted(solutions, key=lambda solution: (-solution.included, solution.cost))


def _promising(seeds: IntArray, known: BoolArray) -> IntArray:
    """The seeds that differ from a solution, whose candidates are `known`, then one for each candidate beside it."""
    novel = ~known.take(seeds)
    count = novel @ np.ones(4, int)
    beside = seeds.compress(count == 1, axis=0)
    firsts = np.sort(np.unique(beside[novel[count == 1]], return_index=True)[1])
    return np.concatenate([seeds.compress(count > 1, axis=0), beside[firsts]])


@lru_cache(maxsize=2)
def _pair_bounds(landmarker: Landmarker) -> FloatArray:
    """For each pair of landmarks, shape (L, L, 3, 2), the least and the most of three measures.

    They are the distance, the cosine between the normals, and that between the first normal and the line.
    """
    shape, scatter, normals = landmarker.shape_prior.shape, landmarker.spin.scatter, landmarker.shape_prior.axes[:, 2]
    lines = shape.mean - shape.mean[:, None]
    expected, directions = lengths(lines), normalised(lines)
    stretch = np.einsum("kjd,ijd->kij", shape.modes, directions)
    variance = np.tensordot(shape.variances, (stretch + stretch.transpose(0, 2, 1)) ** 2, 1)
    slack = _DEVIATIONS * np.sqrt(variance + scatter**2 + scatter[:, None] ** 2)
    bounds = np.empty((*expected.shape, 3, 2))
    bounds[:, :, 0] = np.maximum(expected[..., None] + slack[..., None] * [-1, 1], 1e-9)
    cosines = np.stack([normals @ normals.T, np.einsum("id,ijd->ij", normals, directions)], axis=2)
    angles = np.arccos(cosines.clip(-1, 1))[..., None] + [_ANGLE, -_ANGLE]
    bounds[:, :, 1:] = np.where(angles < 0, np.inf, np.where(angles > np.pi, -np.inf, np.cos(angles)))
    bounds[expected <= _SHORTEST * np.sqrt((shape.mean.var(0)).sum()), 1] = np.nan
    return bounds


def _seeds(candidates: Candidates, landmarker: Landmarker, most: int = _SEEDS) -> IntArray:
    """The 4-tuples whose pairs all fit, shape (m, 4), best ranks first."""
    order = np.argsort(candidates.rank, kind="stable").astype(np.int32)
    fits, (low, high) = np.empty((len(order), len(order)), bool), np.empty((2, len(order), len(order)))
    ordered = candidates.landmark[order], candidates.points[order], candidates.normals[order]
    _pairs(*ordered, _pair_bounds(landmarker), fits, low, high)
    seeds = np.empty((most, 4), np.int32)
    return order.take(seeds[: _cliques(fits & fits.T, low, high, np.empty(len(order), np.int32), seeds)])


@kernel
def _pairs(
    landmark: IntArray, points: FloatArray, normals: FloatArray, bounds: FloatArray, fits: BoolArray, low: FloatArray,
    high: FloatArray,
) -> None:  # fmt: skip
    """Whether each pair of candidates `fits` its landmarks, and at what sizes of the face."""
    for i in range(len(points)):
        for j in range(len(points)):
            line, bound = subtract(row(points, j), row(points, i)), bounds[landmark[i], landmark[j]]
            distance = np.sqrt(dot(line, line))
            between, tilt = dot(row(normals, i), row(normals, j)), dot(row(normals, i), line) / max(distance, 1e-9)
            low[i, j], high[i, j] = max(distance / bound[0, 1], SMALLEST), min(distance / bound[0, 0], LARGEST)
            facing = (bound[1, 0] < between) & (between < bound[1, 1]) & (bound[2, 0] < tilt) & (tilt < bound[2, 1])
            fits[i, j] = facing & (low[i, j] <= high[i, j])


@kernel
def _cliques(fits: BoolArray, low: FloatArray, high: FloatArray, partners: IntArray, seeds: IntArray) -> int:
    count = 0
    for d in range(len(fits)):
        found = 0
        for other in range(d):
            partners[found] = other
            found += fits[d, other]
        for k in range(found):
            c = partners[k]
            for j in range(k):
                b = partners[j]
                least, most = max(low[d, c], low[d, b], low[c, b]), min(high[d, c], high[d, b], high[c, b])
                if not fits[c, b] or least > most:
                    continue
                for i in range(j):
                    a = partners[i]
                    if not (fits[c, a] and fits[b, a]):
                        continue
                    if max(least, low[d, a], low[c, a], low[b, a]) <= min(most, high[d, a], high[c, a], high[b, a]):
                        seeds[count, 0], seeds[count, 1], seeds[count, 2], seeds[count, 3] = a, b, c, d
                        count += 1
                        if count == len(seeds):
                            return count
    return count
