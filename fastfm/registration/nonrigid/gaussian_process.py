"""The Gaussian-process fit of the reference to a scan.

Each round reads the scan's height under every control point, and moves the control points
along the surface to their posterior mean given those heights and the landmarks.
"""

import numpy as np

from fastfm.core.arrays import BoolArray, FloatArray, IntArray
from fastfm.core.records import record
from fastfm.geometry.landmark_set import RADIUS_PER_SIGMA, Landmarks
from fastfm.geometry.mesh import lengths
from fastfm.geometry.point_sets import Similarity
from fastfm.registration.nonrigid.control_points import FLIP, ControlPoints, interpolate
from fastfm.registration.nonrigid.covariance import DeformationPrior
from fastfm.registration.nonrigid.observations import ObservationPoints
from fastfm.registration.nonrigid.posterior import UNSEEN, GaussianProcess, posterior_mean
from fastfm.registration.nonrigid.ray_casting import Surface
from fastfm.registration.nonrigid.reference import Reference
from fastfm.statistics.procrustes import align

_REACH = 4.0  # mm from where a control point is expected, within which surface counts as its own
LEAST_FACING = 0.7  # least cosine between the reference's normal and that surface's
_SURPRISE = 2.0**2  # a height that its neighbours miss by more is a local anomaly, and must not drag them sideways
_STEP = 0.8  # share of the way that the control points go, after the first round
_SETTLED = 1.0  # mm; if no control point moves further, another round moves the face by a few hundredths
_GIVEN = 1.5  # mm, the uncertainty of a landmark that comes with none
_USUAL_DOUBT = 1.6  # times a semilandmark's usual scatter
_SLACK = 1.5  # mm, or uncertainties if that is more, by which the fit may leave a landmark


@record
class PreparedPrior:
    """A prior with all that follows from it for any face."""

    prior: DeformationPrior
    reference: Reference
    observations: ObservationPoints
    process: GaussianProcess


@record
class Fit:
    """Control points are numbered left half first."""

    vertices: FloatArray  # (n, 3), in the face's frame: on the surface at the control points, near it elsewhere
    triangle: IntArray  # (2m,), of the surface, under each control point or near it
    landmark_conflict: float  # the most, in mm beyond its uncertainty, that a landmark is from where the rest put it


def pose_of(reference: FloatArray, control_points: ControlPoints, vertices: FloatArray) -> Similarity:
    """What takes the `reference` to a face's `vertices`."""
    return align(reference[control_points.vertices.ravel()], vertices[control_points.vertices.ravel()], scale=True)


def fit_surface(
    prepared: PreparedPrior,
    surface: Surface,
    start: FloatArray,
    usable: BoolArray,
    landmarks: Landmarks,
    rounds: int,
    under: IntArray | None = None,
) -> Fit:
    """Improve on the vertices `start`, reading the surface only where they are `usable`, in at most so many `rounds`.

    The triangle `under` each, where it is known and not -1, spares a search.
    """
    pose = pose_of(prepared.prior.reference, prepared.prior.control_points, start)
    observations, process, count = prepared.observations, prepared.process, prepared.observations.control_points
    control_points = prepared.prior.control_points.vertices.ravel()
    frames = np.concatenate([observations.frames[:count], observations.frames[:count] * FLIP])
    bases, normals = prepared.prior.reference[control_points], frames[:, 2] @ pose.matrix[:3, :3].T
    local = np.einsum("stc,sc->st", frames, pose.inverse()(start[control_points]) - bases)
    observed, variances = observe_landmarks(observations, prepared.prior.landmarks, landmarks.moved(pose.inverse()))
    radii = np.sqrt(variances) * RADIUS_PER_SIGMA
    slack, named = _SLACK * np.maximum(radii, 1), observations.landmarks
    slack[named:] = np.inf
    # Most semilandmarks have only the noise that all faces share, which keeps the system of exceptions small.
    doubtful = variances[named:] - (_USUAL_DOUBT * prepared.prior.scatter) ** 2
    variances[named:] = 2 * prepared.prior.recipe.semilandmark**2 * np.maximum(doubtful, 0)
    extra, marks = np.full(observed.shape, UNSEEN), (observations.sides, observations.columns)
    anomaly, lost = np.zeros(2 * count), ~usable[control_points]

    triangle = np.full(2 * count, -1, np.int32) if under is None else under[control_points]
    sought = control_points[triangle < 0]
    triangle[triangle < 0] = surface.near(start[sought], sought)
    for done in range(rounds):
        hits = surface.cast(pose(bases + np.einsum("st,stc->sc", local, frames)), normals, triangle)
        triangle, seen = hits.triangle, ~lost & (hits.facing > LEAST_FACING) & (np.abs(hits.distances) < _REACH)
        if done:  # a point that misses the surface stays out: coming and going, it would keep the fit from settling
            lost = ~seen
        local[seen, 2] += hits.distances[seen]
        observed[:, :count] = local[:, 2].reshape(2, -1)
        extra[:, :count], extra[marks] = np.where(seen, anomaly, UNSEEN).reshape(2, -1), variances[:, None]

        estimate = posterior_mean(process, observed, extra)
        steps = estimate.shifts.reshape(-1, 2) - local[:, :2]
        local[:, :2] += steps * (_STEP if done else 1)
        local[~seen, 2] = estimate.explained[:, :count].ravel()[~seen]
        if done and lengths(steps).max() < _SETTLED:
            break
        excess = np.maximum(estimate.surprise / _SURPRISE - 1, 0) * estimate.expected
        anomaly = excess[:, :count].ravel() * seen
        # An unusual face is not pulled towards the mean: a landmark that the fit leaves behind is held tighter.
        variances = variances / np.maximum(lengths((observed - estimate.explained)[marks]) / slack, 1) ** 3
    landmark_conflict = float((np.sqrt((estimate.surprise * estimate.expected)[marks].sum(1)) - radii)[:named].max())
    displacements = np.einsum("st,stc->sc", local, frames)
    vertices = pose(prepared.prior.reference + interpolate(prepared.prior.control_points, displacements))
    return Fit(vertices, triangle, landmark_conflict)


def observe_landmarks(
    observations: ObservationPoints, mean: FloatArray, landmarks: Landmarks
) -> tuple[FloatArray, FloatArray]:
    """Observations, shape (2, o), that hold the landmarks' displacements from their `mean`; and their variances."""
    observed = np.zeros((2, len(observations.point_of)))
    moves = landmarks.points[: len(mean)] - mean  # semilandmarks count only if the mean has them
    observed[observations.sides, observations.columns] = moves * np.where(observations.sides, FLIP, 1)
    radii = np.nan_to_num(landmarks.uncertainty[: len(mean)], nan=_GIVEN, posinf=UNSEEN)
    return observed, np.clip((radii / RADIUS_PER_SIGMA) ** 2, 1e-4, UNSEEN)
