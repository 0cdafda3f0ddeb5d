"""From a face's heights over the reference and its landmarks, to the tangential shift of each control point.

This is conditioning of the Gaussian process in its dual form, for which there are fewer
observations than modes. Heights are taken along the reference's normals and not the scan's, so
one inverse serves every face. What is missing or doubtful on a face changes that inverse in a few
rows alone, and is solved for exactly by the Woodbury identity.
"""

import numpy as np

from fastfm.core.arrays import FloatArray, IntArray, SingleArray
from fastfm.core.kernel import kernel
from fastfm.core.records import record
from fastfm.core.vectors import unsigned
from fastfm.registration.nonrigid.covariance import Covariance, DeformationPrior
from fastfm.registration.nonrigid.observations import by_parity, by_side
from fastfm.statistics.inversion import invert_definite, solve_definite

UNSEEN = 1e4  # mm², the variance of an observation that was not made


@record
class GaussianProcess:
    inverse: FloatArray  # (2, o, o), of the observations' covariance, by parity
    sideways: SingleArray  # (2, 2m, o), covariance of each control point's two tangents with the observations


@record
class Estimate:
    shifts: FloatArray  # (2, m, 2), by side
    explained: FloatArray  # (2, o), the observations less their extra noise; predictions where they are unseen
    surprise: FloatArray  # (2, o), each observation's squared miss by its neighbours, over what is expected
    expected: FloatArray  # (o,), that expectation


def prepare_process(covariance: Covariance, prior: DeformationPrior) -> GaussianProcess:
    between, sideways = covariance.between(prior.recipe, prior.modes, prior.tilts, prior.scatter)
    for block in between:
        invert_definite(block)
    return GaussianProcess(between, sideways)


def posterior_mean(process: GaussianProcess, observed: FloatArray, extra: FloatArray) -> Estimate:
    """The posterior mean for what is `observed`, shape (2, o) by side. The `extra` variances should mostly be zero."""
    pulls = np.zeros(observed.shape)
    _symmetric_products(process.inverse, by_parity(observed), pulls)
    sides, noisy = np.nonzero(extra)
    signs, system = np.where(sides, -1.0, 1.0), np.empty((len(noisy), len(noisy)))
    errors = 2 * by_side(pulls)[sides, noisy]
    _woodbury(process.inverse, noisy.astype(np.int32), signs, 4 / extra[sides, noisy], system, errors, pulls)
    explained = observed.copy()
    explained[sides, noisy] -= errors
    shifts = np.empty(process.sideways.shape[:2])
    _products(process.sideways, pulls, shifts)
    expected = 4 / process.inverse.diagonal(axis1=1, axis2=2).sum(0)
    misses = by_parity(pulls) * expected + observed - explained
    return Estimate(by_side(shifts.reshape(2, -1, 2)), explained, misses**2 / expected, expected)


@kernel
def _symmetric_products(matrices: FloatArray, vectors: FloatArray, products: FloatArray) -> None:
    """It reads half of each matrix, and reading is all the cost."""
    for which in range(len(matrices)):
        vector, product = vectors[which], products[which]
        for i in range(len(vector)):
            line, own, total = matrices[which, i], vector[i], 0.0
            for j in range(i):
                total += line[j] * vector[j]
                product[j] += line[j] * own
            product[i] += total + line[i] * own


@kernel
def _products(matrices: SingleArray, vectors: FloatArray, products: FloatArray) -> None:
    """Summed in double precision, since the terms nearly cancel."""
    for which in range(len(matrices)):
        for i in range(matrices.shape[1]):
            total = 0.0
            for j in range(matrices.shape[2]):
                total += matrices[which, i, j] * vectors[which, j]
            products[which, i] = total


@kernel
def _woodbury(
    inverse: FloatArray, noisy: IntArray, signs: FloatArray, precisions: FloatArray, factor: FloatArray,
    errors: FloatArray, pulls: FloatArray,
) -> None:  # fmt: skip
    """Solve for the `errors` of the `noisy` observations by Cholesky's method, and take them out of the `pulls`."""
    count = len(noisy)
    for i in range(count):
        even, odd = inverse[0, noisy[i]], inverse[1, noisy[i]]
        for j in range(i + 1):
            factor[i, j] = even[unsigned(noisy[j])] + signs[i] * signs[j] * odd[unsigned(noisy[j])]
        factor[i, i] += precisions[i]
    solve_definite(factor, errors)
    for i in range(count):
        for parity in range(2):
            line, pull, amount = inverse[parity, noisy[i]], pulls[parity], errors[i] * (signs[i] if parity else 1) / 2
            for j in range(len(pull)):
                pull[j] -= amount * line[j]
