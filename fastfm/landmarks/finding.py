"""The landmarks of a clean mesh in millimetres, and whether to believe them."""

from dataclasses import replace

import numpy as np

from fastfm.core.arrays import BoolArray, FloatArray
from fastfm.core.records import record
from fastfm.core.verdict import Verdict
from fastfm.geometry.closest_point import closest_points
from fastfm.geometry.landmark_set import RADIUS_PER_SIGMA, Landmarks
from fastfm.geometry.mesh import lengths
from fastfm.geometry.point_sets import squared_distances
from fastfm.landmarks.indexed_scan import IndexedScan
from fastfm.landmarks.landmarker import Landmarker
from fastfm.landmarks.regressors.cascade import ON_SURFACE, Refined, refine_landmarks
from fastfm.landmarks.shape_prior import Observations, ShapeEstimate, regress
from fastfm.landmarks.srilf.placements import best_placement, placements
from fastfm.landmarks.units import SIZES
from fastfm.landmarks.whole_face.face_network import Sighted
from fastfm.landmarks.whole_face.sighting import sharpen, sight

_FACE = 0.4  # with less of the landmarks recognised, it is no face
_SURE = 0.6
_PLAIN = 0.6  # share of the landmarks that SRILF includes
_SHARP = 1.5  # mm on a face of mean size; an observation this vague counts half
_STRANGE = 4.0
_VAGUE = 6.0  # mm, median radius of the 95 % regions
_ASTRAY = 6.0  # mm on average
_GIVEN = 0.3  # mm; how exactly a user's point binds the others
_FOLLOWED = 15.0  # mm on a face of mean size, over which a user's point draws the semilandmarks


@record
class Finding:
    landmarks: Landmarks
    verdict: Verdict
    size: float  # against the landmarker's mean face
    recognised: float  # about 1 on a whole face
    semilandmarks: Landmarks | None = None  # further points all over the face, if the landmarker has a network

    @property
    def sure(self) -> bool:
        return self.recognised >= _SURE


def _recognised(refined: Refined, landmarker: Landmarker) -> float:
    """How many landmarks their regressors saw clearly, as a share of the usual number."""
    vagueness = np.sqrt((refined.observations.deviations**2).mean(1)) / refined.regression.pose.scale
    return float((refined.presence / (1 + (vagueness / _SHARP) ** 4)).mean()) / landmarker.calibration.recognition


def find(surface: IndexedScan, landmarker: Landmarker, *, refine: bool, least: float = 0.0) -> Finding | None:
    """None if the mesh shows no face. Without `refine` it is SRILF's own choice, for `judged` to pass or refuse.

    A placement must include the `least` share of the landmarks.
    """
    if refine and landmarker.network and (plain := _plain_face(surface, landmarker)):
        return plain
    best: Finding | None = None
    for seen in placements(surface.coarse_mesh, landmarker):
        if np.isfinite(seen.deviations[:, 0]).mean() < least:
            continue
        start = regress(landmarker.shape_prior.shape, seen)
        finding = _any_face(surface, start, landmarker) if refine else _own_finding(surface, seen, start, landmarker)
        if finding and finding.recognised >= (best.recognised if best else _FACE if refine else 0):
            best = finding
            if best.sure:
                break
    return best


def _plain_face(surface: IndexedScan, landmarker: Landmarker) -> Finding | None:
    """The network needs only a rough frame, and the rough parts of most scans give it one."""
    share, seen = best_placement(surface.survey(landmarker.spin), landmarker, hasty=True)
    if share < _PLAIN:
        return None
    finding = _any_face(surface, regress(landmarker.shape_prior.shape, seen, rough=True), landmarker)
    return finding if finding and finding.sure and not finding.verdict.doubts else None


def _any_face(surface: IndexedScan, start: ShapeEstimate, landmarker: Landmarker) -> Finding | None:
    """None where the network sees so little that no closer look could make a face of it."""
    sighted = sight(landmarker.network, surface.mesh, start.points) if landmarker.network else None
    if sighted and sighted.presence[: len(start.points)].mean() < _FACE * landmarker.calibration.recognition:
        return None
    return _refined_finding(surface, start, landmarker, sighted)


def judged(surface: IndexedScan, own: Finding, landmarker: Landmarker) -> Finding | None:
    """SRILF's `own` finding, unchanged, with the regressors' verdict on it; None if they see no face there."""
    landmarks = own.landmarks
    seen = Observations.round(landmarks.points, np.where(landmarks.measured, landmarker.spin.scatter, np.inf))
    refined = _refined_finding(surface, regress(landmarker.shape_prior.shape, seen), landmarker)
    # Neighbouring candidates can slip together, as a chin's do, and the prior alone would call that certain.
    astray = lengths(landmarks.points - refined.landmarks.points).mean() > _ASTRAY
    verdict = refined.verdict + Verdict(("the unrefined landmarks lie far from the refined ones",) * bool(astray))
    return replace(own, verdict=verdict) if refined.recognised >= _FACE else None


def find_beside(
    surface: IndexedScan, given: Landmarks, found: Finding | None, landmarker: Landmarker, *, refine: bool
) -> Finding:
    """All landmarks, with the user's own as they are. Without `found`, the user's show where to look."""
    order = [landmarker.labels.index(label) for label in given.labels]
    points, deviations = np.zeros_like(landmarker.mean), np.full(len(landmarker.labels), np.inf)
    points[order], deviations[order] = given.points, _GIVEN
    if found is None:
        seen = Observations.round(points, deviations)
        start = regress(landmarker.shape_prior.shape, seen)
        found = _refined_finding(surface, start, landmarker)
        if not refine:
            found = replace(_own_finding(surface, seen, start, landmarker), verdict=found.verdict)

    ours, own = found.landmarks, np.isfinite(deviations)
    points = np.where(own[:, None], points, ours.points)
    deviations = np.where(own | ~ours.measured, deviations, ours.uncertainty / RADIUS_PER_SIGMA)
    open_ = ~own & ~ours.measured
    if open_.any():
        deviations[open_] = 2 * ours.uncertainty[open_] / RADIUS_PER_SIGMA
        points[open_] = regress(landmarker.shape_prior.shape, Observations.round(points, deviations)).points[open_]
    sources, uncertainty = list(ours.sources), ours.uncertainty.copy()
    uncertainty[order] = given.uncertainty
    for index, source in zip(order, given.sources, strict=True):
        sources[index] = source
    landmarks = Landmarks(ours.labels, points, tuple(sources), uncertainty)
    placed_by_user = own & np.array([source == "given" for source in sources])
    verdict, semilandmarks = Verdict() if placed_by_user.all() else found.verdict, found.semilandmarks
    if semilandmarks is not None:
        semilandmarks = _following(semilandmarks, ours.points, points - ours.points, _FOLLOWED * found.size)
    return replace(found, landmarks=landmarks, verdict=verdict, semilandmarks=semilandmarks)


def _following(semilandmarks: Landmarks, landmarks: FloatArray, moves: FloatArray, width: float) -> Landmarks:
    """They go with the `landmarks` near them, and are as much less certain as those were wrong."""
    near, among = (np.exp(-0.5 * squared_distances(p, landmarks) / width**2) for p in (semilandmarks.points, landmarks))
    shifts = near @ np.linalg.solve(among + 0.1 * np.eye(len(among)), moves)
    uncertainty = np.hypot(semilandmarks.uncertainty, lengths(shifts))
    return replace(semilandmarks, points=semilandmarks.points + shifts, uncertainty=uncertainty)


def _refined_finding(
    surface: IndexedScan, start: ShapeEstimate, landmarker: Landmarker, sighted: Sighted | None = None
) -> Finding:
    semilandmarks = None
    if network := landmarker.network:
        sighted = sighted or sight(network, surface.mesh, start.points)
        refined, rest = sharpen(surface, sighted, landmarker), np.s_[len(landmarker.labels) :]
        radii = RADIUS_PER_SIGMA * sighted.deviations[rest]
        semilandmarks = _labelled(
            network.semilandmark_labels, sighted.points[rest], sighted.presence[rest] > 0.5, radii
        )
    else:
        refined = refine_landmarks(surface, start, landmarker.shape_prior, landmarker.stages)
    result, recognised = refined.regression, _recognised(refined, landmarker)
    nearest = closest_points(result.points, surface.fine)
    found = (nearest.distances < ON_SURFACE) & (refined.presence > 0.5)
    # Landmarkers without a network place their points exactly as when their models were built.
    points = np.where(found[:, None], nearest.points, result.points) if network else result.points
    radii, size = landmarker.calibration.radii(RADIUS_PER_SIGMA * result.deviations), result.pose.scale
    doubts = {
        f"only {recognised:.0%} of the landmarks were clearly recognised": recognised < _SURE,
        "the landmarks are very uncertain": recognised >= _SURE and np.median(radii) > _VAGUE * size,
        "the landmarks form a very unusual shape: check them": result.strangeness > _STRANGE,
        f"the face is {size:.1f} times the usual size: check the units": not SIZES[0] < size < SIZES[1],
    }
    verdict = Verdict(tuple(doubt for doubt, holds in doubts.items() if holds))
    return Finding(_labelled(landmarker.labels, points, found, radii), verdict, size, recognised, semilandmarks)


def _own_finding(surface: IndexedScan, seen: Observations, estimate: ShapeEstimate, landmarker: Landmarker) -> Finding:
    """SRILF's points, those that it included put on the surface. The share that it included stands for recognition."""
    nearest, included = closest_points(estimate.points, surface.fine), np.isfinite(seen.deviations[:, 0])
    points = np.where((included | (nearest.distances < estimate.deviations))[:, None], nearest.points, estimate.points)
    landmarks = _labelled(landmarker.labels, points, included, RADIUS_PER_SIGMA * estimate.deviations)
    return Finding(landmarks, Verdict(), estimate.pose.scale, float(included.mean()))


def _labelled(labels: tuple[str, ...], points: FloatArray, found: BoolArray, radii: FloatArray) -> Landmarks:
    return Landmarks(labels, points, tuple(np.where(found, "found", "inferred").tolist()), radii)
