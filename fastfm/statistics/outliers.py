"""Leave-one-out Mahalanobis distances, and the fence beyond which a value is an outlier."""

import numpy as np

from fastfm.core.arrays import BoolArray, FloatArray, IntArray
from fastfm.statistics.decomposition import Decomposition
from fastfm.statistics.pca import modes_for, principal_axes

SIGNAL_SHARE = 0.98  # no direction is believed to vary less than the mode that completes this share


def left_out_distances(cohort: Decomposition, people: IntArray, trusted: BoolArray) -> FloatArray:
    """Each shape's Mahalanobis distance from the `trusted` shapes of all other people, shape (m,).

    The covariance gets a floor, or what lies outside the others' span would cost nothing. The
    scatter is inverted once; a person, with mirror images, leaves it by the Woodbury identity.
    A column of ones lets the mean move too.
    """
    person, teaches = people[cohort.source], trusted[cohort.source]
    centred = cohort.coefficients - cohort.coefficients[teaches].mean(0)
    squares = principal_axes(centred[teaches].T @ centred[teaches])[0]
    if not len(squares):
        return np.zeros(len(people))
    floor = squares[modes_for(squares, SIGNAL_SHARE) - 1]
    rows = np.column_stack([centred, np.ones(len(centred))])
    ridge = np.diag([*[floor] * centred.shape[1], 0])
    solved = np.linalg.solve(rows[teaches].T @ rows[teaches] + ridge, rows.T).T

    distances = np.empty(len(rows))
    for own in np.split(np.argsort(person, kind="stable"), np.cumsum(np.bincount(person))[:-1]):
        hat, left = solved[own] @ rows[own].T, teaches[own]
        gain = np.linalg.solve(np.eye(left.sum()) - hat[left][:, left], hat[left])
        others = teaches.sum() - left.sum()
        leverage = hat.diagonal() + (hat[left] * gain).sum(0) - 1 / others
        distances[own] = (others - 1) * (leverage + cohort.outside[own] / floor)
    return np.asarray(np.sqrt(np.maximum(np.bincount(cohort.source, distances) / np.bincount(cohort.source), 0)))


def upper_fence(values: FloatArray, *, deviations: float, ratio: float) -> float:
    """This many robust standard deviations above the median on a log scale, and at least `ratio` times it.

    The ratio holds when a small cohort happens to be very much alike.
    """
    logs = np.log(np.maximum(values, 1e-12))
    median = np.median(logs)
    return float(np.exp(median) * max(np.exp(deviations * 1.4826 * np.median(np.abs(logs - median))), ratio))
