"""Which faces of a cohort come from plainly another population, such as adults among infants.

Size alone does not tell: a cohort may span ages. Nor does shape: it may hold patients. A stray differs in both,
all over the face, and no chain of faces in between leads to it.
"""

import numpy as np
from numpy.typing import NDArray

from fastfm.assessment.trends import GESTATION
from fastfm.core.arrays import BoolArray, FloatArray, IntArray
from fastfm.geometry.point_sets import squared_distances
from fastfm.statistics.decomposition import superimpose

_POINTS = 250  # vertices that stand for a face
_FEWEST, _MOST = 4, 60  # people who judge the others
_MAJORITY = 2 / 3
_UNLIKE = 1.9  # times what the other people leave unexplained of one of their own
_SAME_PERSON = 0.4  # of the usual distance between two faces
_APART, _BEYOND = 2.5, 1.0  # standard deviations of size: of the strays together, and of each
_GAP, _FAR = 0.1, 5.0  # in the logarithm of size, and in standard deviations
_AGE_STEP = 2.0  # ratio of the times since conception
_LEAST_SPREAD = 0.04  # of the logarithm of size; people of one age differ by this much


def sketch(vertices: FloatArray, mean: FloatArray) -> tuple[FloatArray, float]:
    """A few of a face's vertices, at the pose and size of the `mean`, and the logarithm of its own size."""
    step = max(len(mean) // _POINTS, 1)
    transform = superimpose(vertices[::step], mean[::step], scale=True)
    return transform(vertices[::step]), -float(np.log(transform.scale))


def find_strays(shapes: FloatArray, sizes: FloatArray, people: IntArray, ages: FloatArray) -> dict[int, float]:
    """By position, each stray's size as a multiple of the others'.

    `shapes` and `sizes` are from `sketch`, and `ages` are in months, or NaN.
    """
    order, count = np.argsort(sizes, kind="stable"), int(np.ceil(_MAJORITY * len(sizes)))
    first = int((sizes[order[count - 1 :]] - sizes[order[: len(sizes) - count + 1]]).argmin())
    majority = np.zeros(len(sizes), bool)
    majority[order[first : first + count]] = True
    if len(set(people[majority])) < _FEWEST:
        return {}
    accepted, near = majority.copy(), ~_beyond_a_gap(sizes, order, majority)
    while (joining := (_alike(shapes, people, accepted, order) & near) | _next_in_age(ages, majority, accepted)).any():
        accepted |= joining
    deviations = _deviations(sizes, accepted)
    strays: list[int] = []
    for sign in (1, -1):
        group = np.flatnonzero(~accepted & (sign * deviations > _BEYOND))
        if len(group) and sign * np.median(deviations[group]) > _APART:
            strays += group.tolist()
    return {stray: float(np.exp(sizes[stray] - sizes[accepted].mean())) for stray in strays}


def _deviations(sizes: FloatArray, among: BoolArray) -> FloatArray:
    return np.asarray((sizes - sizes[among].mean()) / max(sizes[among].std(ddof=1), _LEAST_SPREAD))


def _beyond_a_gap(sizes: FloatArray, order: NDArray[np.intp], majority: BoolArray) -> BoolArray:
    """Faces so far from the others in size that their shape need not differ."""
    run = np.empty(len(sizes), int)
    run[order] = np.cumsum(np.diff(sizes[order], prepend=sizes[order[0]]) > _GAP)
    joined = np.isin(run, run[majority])
    return np.asarray(~joined & (np.abs(_deviations(sizes, joined)) > _FAR))


def _next_in_age(ages: FloatArray, majority: BoolArray, accepted: BoolArray) -> BoolArray:
    """Those whose stated ages carry the cohort on beyond its `majority`."""
    lived = ages + GESTATION
    (low, high), (youngest, oldest) = (
        (np.fmin.reduce(lived[of]), np.fmax.reduce(lived[of])) for of in (majority, accepted)
    )
    older, younger = (lived > high) & (lived < oldest * _AGE_STEP), (lived < low) & (lived > youngest / _AGE_STEP)
    return np.asarray((older | younger) & ~accepted)


def _alike(shapes: FloatArray, people: IntArray, accepted: BoolArray, order: NDArray[np.intp]) -> BoolArray:
    """Which of the other faces the `accepted` ones explain about as well as they do each other."""
    judges = order[accepted[order]]
    judges = judges[np.sort(np.unique(people[judges], return_index=True)[1])]
    judges = judges[np.linspace(0, len(judges) - 1, min(len(judges), _MOST)).astype(int)]
    judges = judges[_distinct(shapes[judges])]
    centre = shapes[judges].mean(0)
    rows, others = ((shapes[chosen] - centre).reshape(-1, centre.size) for chosen in (judges, ~accepted))
    gram = rows @ rows.T
    # The constant lets the mean move when a judge is left out, and the ridge allows for faces that are alike.
    shift = np.trace(gram) + 1e-9
    inverse = np.linalg.inv(gram + shift * (1 + 1e-6 * np.eye(len(rows))))
    own = inverse @ rows / inverse.diagonal()[:, None]
    left = others - (others @ rows.T + shift) @ inverse @ rows
    alike = np.zeros(len(shapes), bool)
    alike[~accepted] = _typical(left) < _UNLIKE * np.median(_typical(own))
    return alike


def _distinct(shapes: FloatArray) -> BoolArray:
    """Repeat scans that no table names would explain each other so well that every other face seemed foreign."""
    rows = (shapes - shapes.mean(0)).reshape(len(shapes), -1)
    distances = np.sqrt(squared_distances(rows, rows))
    repeats = np.tril(distances < _SAME_PERSON * np.median(distances), -1).any(1)
    return np.asarray(~repeats if (~repeats).sum() >= _FEWEST else np.ones(len(shapes), bool))


def _typical(residuals: FloatArray) -> FloatArray:
    """The median over the vertices, which a local malformation does not raise."""
    return np.asarray(np.median(np.linalg.norm(residuals.reshape(-1, residuals.shape[1] // 3, 3), axis=2), axis=1))
