"""The landmarks of a clean mesh in millimetres, and whether to believe them."""

from dataclasses import dataclass, replace

import numpy as np

from fastfm.core.arrays import BoolArray, FloatArray
from fastfm.geometry.closest_point import TriangleTree, closest_points
from fastfm.geometry.mesh import lengths
from fastfm.landmarking.refinement import ON_SURFACE, Refined, refine_landmarks
from fastfm.landmarking.shape_regression import Regression, Sightings, regress
from fastfm.landmarking.srilf import placements
from fastfm.model.landmarker import Landmarker
from fastfm.model.landmarks import RADIUS_PER_SIGMA, Landmarks
from fastfm.model.verdict import Verdict

_FACE = 0.35  # with less of the landmarks recognised, it is no face
_SURE = 0.6
_SHARP = 2.5  # mm on a face of mean size; a vaguer sighting recognises nothing
_STRANGE = 4.0
_VAGUE = 8.0  # mm, mean radius of the 95 % regions
_SIZES = 0.58, 1.5
_GIVEN = 0.3  # mm; how exactly a user's point binds the others


@dataclass(frozen=True, eq=False)
class Finding:
    landmarks: Landmarks
    verdict: Verdict
    refined: Refined

    @property
    def recognised(self) -> float:
        return recognised(self.refined)

    @property
    def sure(self) -> bool:
        return self.recognised >= _SURE


def recognised(refined: Refined) -> float:
    """The share of the landmarks that their regressors saw clearly."""
    vagueness = np.sqrt((refined.sightings.deviations**2).mean(1)) / refined.regression.pose.scale
    return float((refined.presence * (vagueness < _SHARP)).mean())


def find(tree: TriangleTree, landmarker: Landmarker, *, refine: bool) -> Finding | None:
    """None if the mesh shows no face. The regressors judge SRILF's placements, even where they may not move them."""
    best: tuple[Sightings, Refined] | None = None
    for seen in placements(tree.mesh, landmarker):
        refined = refine_landmarks(tree, regress(landmarker.constellation.shape, seen), landmarker)
        if best is None or recognised(refined) > recognised(best[1]):
            best = seen, refined
        if recognised(refined) >= _SURE:
            break
    if best is None or recognised(best[1]) < _FACE:
        return None
    seen, refined = best
    return _finding(tree, refined, landmarker) if refine else _plain_finding(tree, seen, refined, landmarker)


def find_beside(tree: TriangleTree, given: Landmarks, found: Finding | None, landmarker: Landmarker) -> Finding:
    """All landmarks, with the user's own as they are. Without `found`, the user's show where to look."""
    order = [landmarker.labels.index(label) for label in given.labels]
    points, deviations = np.zeros_like(landmarker.mean), np.full(len(landmarker.labels), np.inf)
    points[order], deviations[order] = given.points, _GIVEN
    if found is None:
        start = regress(landmarker.constellation.shape, Sightings.round(points, deviations))
        found = _finding(tree, refine_landmarks(tree, start, landmarker), landmarker)

    ours, own = found.landmarks, np.isfinite(deviations)
    points = np.where(own[:, None], points, ours.points)
    deviations = np.where(own | ~ours.measured, deviations, ours.uncertainty / RADIUS_PER_SIGMA)
    open_ = ~own & ~ours.measured
    if open_.any():
        deviations[open_] = 2 * ours.uncertainty[open_] / RADIUS_PER_SIGMA
        points[open_] = regress(landmarker.constellation.shape, Sightings.round(points, deviations)).points[open_]
    sources, uncertainty = list(ours.sources), ours.uncertainty.copy()
    uncertainty[order] = given.uncertainty
    for index, source in zip(order, given.sources, strict=True):
        sources[index] = source
    landmarks = Landmarks(ours.labels, points, tuple(sources), uncertainty)
    placed_by_user = own & np.array([source == "given" for source in sources])
    return Finding(landmarks, Verdict() if placed_by_user.all() else found.verdict, found.refined)


def _finding(tree: TriangleTree, refined: Refined, landmarker: Landmarker) -> Finding:
    regression = refined.regression
    on_surface = closest_points(regression.points, tree).distances < ON_SURFACE
    radii = landmarker.calibration * RADIUS_PER_SIGMA * regression.deviations
    landmarks = _labelled(landmarker, regression.points, on_surface & (refined.presence > 0.5), radii)
    return Finding(landmarks, _verdict(landmarks, refined, regression), refined)


def _plain_finding(tree: TriangleTree, seen: Sightings, refined: Refined, landmarker: Landmarker) -> Finding:
    regression = regress(landmarker.constellation.shape, seen)
    nearest = closest_points(regression.points, tree)
    included = np.isfinite(seen.deviations[:, 0])
    points = np.where(
        (included | (nearest.distances < regression.deviations))[:, None], nearest.points, regression.points
    )
    radii = RADIUS_PER_SIGMA * np.hypot(regression.deviations, regression.deviations.min() / 2)
    landmarks = _labelled(landmarker, points, included, radii)
    verdict = _verdict(replace(landmarks, uncertainty=lengths(points - refined.regression.points)), refined, regression)
    return Finding(landmarks, verdict, refined)


def _labelled(landmarker: Landmarker, points: FloatArray, found: BoolArray, radii: FloatArray) -> Landmarks:
    return Landmarks(landmarker.labels, points, tuple(np.where(found, "found", "inferred").tolist()), radii)


def _verdict(landmarks: Landmarks, refined: Refined, regression: Regression) -> Verdict:
    doubts = []
    if recognised(refined) < _SURE:
        doubts.append(f"only {recognised(refined):.0%} of the landmarks were clearly recognised")
    elif landmarks.uncertainty.mean() > _VAGUE * regression.pose.scale:
        doubts.append("the landmarks are very uncertain")
    if refined.regression.strangeness > _STRANGE:
        doubts.append("the landmarks form a very unusual shape: check them")
    if not _SIZES[0] < regression.pose.scale < _SIZES[1]:
        doubts.append(f"the face is {regression.pose.scale:.1f} times the usual size: check the units")
    return Verdict(tuple(doubts))
