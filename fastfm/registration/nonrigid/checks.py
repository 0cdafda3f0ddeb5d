"""Whether a refined registration can be trusted.

Distance to the scan says nothing: a template that has slid lies on the surface as well as one that
has not. Nor does distance from the mean, which is what makes a patient interesting. What counts is
that the features lie where the template has them, and that enough was measured to tell.
"""

from collections.abc import Iterator

import numpy as np

from fastfm.core.arrays import BoolArray, FloatArray
from fastfm.core.records import record
from fastfm.core.verdict import Verdict
from fastfm.geometry.mesh import lengths
from fastfm.registration.nonrigid.features import Match, Region, match_features
from fastfm.registration.nonrigid.reference import Reference

MIDDLE = 0.65  # sizes from the tip of the nose: forehead, cheeks and chin
_LEAST_MEASURED = 0.55  # of the middle
_MOST_MISSED = 0.08
_MOST_FOLDED = 0.002  # of all vertices
_ALIKE, _VERY_ALIKE = 0.42, 0.7  # least mean correlation with the reference's features; the second under a conflict
_UNLIKE, _UNLIKE_IF_DRAGGED, _UNLIKE_EYES = 0.33, 0.5, 0.26  # of the nose or mouth, and of both eyes
_DRAGGED, _EYES_DRAGGED = 2.5, 4.5  # in an infant's millimetres, like the next
_RIM_DRAGGED = 7.5
_OFFSET, _MEAN_OFFSET = 5.5, 1.45  # mm, of one feature and of all
# Closing an eye moves its creases by up to so many mm, and no shift then makes it this like an open one.
_LID_TRAVEL, _SAME_EYE = 8.0, 0.55
_SLIGHT_CONFLICT, _CONFLICT = 1.2, 3.0  # an infant's millimetres


@record
class Evidence:
    vertices: FloatArray  # (n, 3), aligned to the reference
    measured: BoolArray  # (n,)
    skin: BoolArray  # measured, and not suspect
    missed: BoolArray  # on skin before the refinement, and not after
    folded: BoolArray
    gaps: list[str]  # the delicate parts that lack surface
    landmark_conflict: float  # of the landmarks, as in `Fit`
    earlier: Verdict  # of the conformal stage


def judge(reference: Reference, regions: list[Region], evidence: Evidence) -> Verdict:
    vertices, measured, folded = evidence.vertices, evidence.measured, evidence.folded
    middle, doubts = reference.from_front < MIDDLE, []
    matches = match_features(reference, regions, vertices, evidence.skin)
    if (share := measured[middle].mean()) < _LEAST_MEASURED:
        doubts.append(f"only {share:.0%} of the face was measured")
    elif len(matches) < len(regions) - 1:
        doubts.append("too little of the eyes, nose and mouth was measured to check the registration")
    if (share := evidence.missed[middle].mean()) > _MOST_MISSED:
        doubts.append(f"the template could not be fitted to {share:.0%} of the face")
    if evidence.gaps:
        doubts.append(f"surface is missing from {' and '.join(evidence.gaps)}, so the mesh there is a guess")
    if folded[middle].any() or folded.mean() > _MOST_FOLDED:
        doubts.append("the registered mesh has folds")

    shifts = vertices - reference.mesh.vertices - reference.heights(vertices)[:, None] * reference.normals
    dragged = lengths(shifts) / reference.unit
    if astray := list(_astray(matches, dragged)):
        doubts.append(
            f"the template is not in place on the {' and the '.join(astray)}; check the scan and the landmarks there"
        )
    elif matches and _all_astray(matches, evidence.landmark_conflict / reference.unit):
        doubts.append("the eyes, nose and mouth do not lie where the template has them; check the landmarks")
    rim = float(dragged[~middle].mean()) if not middle.all() else 0.0
    if rim > _RIM_DRAGGED:
        doubts.append("the edge of the template is dragged far from its place; check the outer landmarks")

    # Lips that are merely unusual can strain a conformal map. Its doubts stand unless all here is well.
    cleared = not doubts and evidence.landmark_conflict < _SLIGHT_CONFLICT * reference.unit and rim < _RIM_DRAGGED / 2
    return Verdict() if cleared else evidence.earlier + Verdict(tuple(doubts))


def _astray(matches: list[Match], dragged: FloatArray) -> Iterator[str]:
    """A feature that is unlike the reference's may be closed or grimacing, unless it has been dragged as well."""
    eyes = [match.correlation for match in matches if match.region.is_eye]
    for match in matches:
        moved, allowed = dragged[match.region.vertices].mean(), _OFFSET
        if match.region.is_eye:
            unlike = moved > _EYES_DRAGGED and np.mean(eyes) < _UNLIKE_EYES
            allowed = _OFFSET if match.best > _SAME_EYE else _LID_TRAVEL
        else:
            unlike = match.correlation < (_UNLIKE_IF_DRAGGED if moved > _DRAGGED else _UNLIKE)
        if unlike or match.offset > allowed:
            yield match.region.name


def _all_astray(matches: list[Match], landmark_conflict: float) -> bool:
    """Unlike eyes may be asleep. A landmark in conflict may be a patient's, if the features bear it out.

    An eye that a shift would make like the reference's is open, and then speaks against that landmark.
    """
    conflict = landmark_conflict > _CONFLICT
    telling = [
        match
        for match in matches
        if not match.region.is_eye or match.correlation > _ALIKE or (conflict and match.best > _SAME_EYE)
    ] or matches
    correlation, offset = np.mean([(match.correlation, match.offset) for match in telling], axis=0)
    return bool(offset > _MEAN_OFFSET or correlation < (_VERY_ALIKE if conflict else _ALIKE))
