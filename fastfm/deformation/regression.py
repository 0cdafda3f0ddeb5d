"""From a face's heights over the reference and its landmarks, to how far each site has slid sideways.

This is conditioning of the Gaussian process in its dual form, for which there are fewer
observations than modes. Heights are taken along the reference's normals and not the scan's, so
one inverse serves every face. What is missing or doubtful on a face changes that inverse in a few
rows alone, and is solved for exactly by the Woodbury identity.
"""

from dataclasses import dataclass

import numpy as np

from fastfm.core.arrays import FloatArray, SingleArray
from fastfm.deformation.covariance import Covariance
from fastfm.deformation.stations import Stations, by_parity, by_side
from fastfm.geometry.mesh import lengths

UNSEEN = 1e4  # mm², the variance of an observation that was not made

_FIRM, _LOOSE = 0.64, 0.50  # shares of the way from the loose prediction to the firm one at which landmarks lie


@dataclass(frozen=True, eq=False)
class Regression:
    inverse: FloatArray  # (2, o, o), of the observations' covariance, by parity
    sideways: SingleArray  # (2, 2m, o), covariance of each site's two tangents with the observations
    noise: FloatArray  # (o,), the variance that is allowed for on one side


@dataclass(frozen=True, eq=False)
class Estimate:
    slides: FloatArray  # (2, m, 2), by side
    explained: FloatArray  # (2, o), the observations less their extra noise; predictions where they are unseen
    surprise: FloatArray  # (2, o), each observation's squared miss by its neighbours, over what is expected
    expected: FloatArray  # (o,), that expectation


def prepare_regression(
    covariance: Covariance, stations: Stations, looseness: float, modes: SingleArray, tilts: FloatArray
) -> Regression:
    blocks, noise = covariance.blocks(looseness, modes), covariance.noise(looseness, tilts)
    inverse = np.linalg.inv(_between_observations(blocks, noise, stations))
    tangents = stations.frames[: stations.sites, :2].astype(np.float32)
    sideways = tangents @ blocks[:, :, : stations.sites].transpose(0, 2, 1, 3)
    return Regression(np.asarray(inverse, np.float64), sideways.reshape(2, 2 * stations.sites, -1), noise.sum(0))


def regress(regression: Regression, observed: FloatArray, extra: FloatArray) -> Estimate:
    """The posterior mean for what is `observed`, shape (2, o) by side. The `extra` variances should mostly be zero."""
    pulls = (regression.inverse @ by_parity(observed)[..., None])[..., 0]
    sides, noisy = np.nonzero(extra)
    signs = 1.0 - 2 * sides
    rows = regression.inverse.take(noisy, axis=1)
    among = rows.take(noisy, axis=2)
    system = among[0] + among[1] * signs * signs[:, None]
    system[np.diag_indices(len(noisy))] += 4 / extra[sides, noisy]
    errors = np.linalg.solve(system, 2 * by_side(pulls)[sides, noisy])
    pulls -= np.array([errors @ rows[0], errors * signs @ rows[1]]) / 2
    explained = observed.copy()
    explained[sides, noisy] -= errors
    slides = by_side((regression.sideways @ pulls.astype(np.float32)[..., None]).reshape(2, -1, 2).astype(np.float64))
    expected = 4 / regression.inverse.diagonal(axis1=1, axis2=2).sum(0)
    misses = by_parity(pulls) * expected + observed - explained
    return Estimate(slides, explained, misses**2 / expected, expected)


def estimate_looseness(covariance: Covariance, stations: Stations, observed: FloatArray, tilts: FloatArray) -> float:
    """Ask a cohort's landmarks, the only points whose correspondence is known, which amplitudes fit its faces.

    `observed`, shape (faces, o), is the symmetric part. Both sets of amplitudes predict the
    landmarks from the surface alone. Where between the two predictions the landmarks lie, on
    average, does not depend on how noisy they are.
    """
    count, observed = stations.sites, observed - observed.mean(0)
    misses = []
    for looseness in (0.0, 1.0):
        blocks = covariance.blocks(looseness, np.empty((0, 0, 3), np.float32), parities=1)
        between = _between_observations(blocks, covariance.noise(looseness, tilts)[:1], stations)[0]
        gain = np.linalg.solve(between[:count, :count], between[:count, count:])
        miss = (observed[:, count:] - observed[:, :count] @ gain).reshape(len(observed), -1, 3)
        misses.append(np.einsum("flc,ltc->flt", miss, stations.frames[count:, :2]))
    firm, loose = misses
    weights = 1 / (lengths(firm) + lengths(loose) + 0.3)[..., None]  # so that a few wild landmarks do not decide
    share = float((weights * loose * (loose - firm)).sum() / max((weights * (loose - firm) ** 2).sum(), 1e-12))
    return float(np.clip((_FIRM - share) / (_FIRM - _LOOSE), 0, 1) ** 3)


def _between_observations(blocks: SingleArray, noise: FloatArray, stations: Stations) -> FloatArray:
    between = (stations.directions.astype(np.float32)[:, None] @ blocks.transpose(0, 2, 1, 3))[:, :, 0].astype(
        np.float64
    )
    np.einsum("pii->pi", between)[:] += noise
    return between
