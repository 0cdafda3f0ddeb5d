"""Surface that is not skin: hair, and things in front of the face.

Either may be no further from the mean than a patient's anomaly, so neither is told by distance
alone. Hair is rough and runs along the edge of the face. An occluder stands on a cliff.
"""

import numpy as np

from fastfm.core.arrays import BoolArray, FloatArray
from fastfm.deformation.reference import Reference

_ROUGH = 0.024  # mm of ripple, over what the reference's own features account for
_HAIRLINE = 0.8  # least number of a hairy part's vertices on the edge, over the root of the template's
_FRINGE = 2  # rings of vertices around hair, in which it may be beginning
_PROUD = 4.0  # mm, and standard deviations of the cohort, above the reference
_CLIFF = 1.0  # rise of the height over the reference, for each millimetre along it


def find_hair(reference: Reference, heights: FloatArray, measured: BoolArray) -> BoolArray:
    """Which vertices lie on hair, from a face's `heights` over the reference."""
    inner = ~reference.grown(~measured | reference.rim, 1)
    ripples = reference.ripples(reference.ripples(reference.smoothed(heights, 2)))
    energy = reference.smoothed(ripples**2 * inner, 10)
    rough = energy > (_ROUGH**2 + 4 * reference.feature_energy) * reference.smoothed(inner, 10)
    rough &= measured & (reference.from_front > 0.45)
    parts = reference.parts(reference.grown(rough, 1))  # across small holes and smooth locks
    hairy = np.bincount(parts, rough & ~inner) > _HAIRLINE * np.sqrt(len(heights))
    hairy[0] = False
    return reference.grown(hairy[parts], _FRINGE)


def find_occluders(reference: Reference, heights: FloatArray, spread: FloatArray, measured: BoolArray) -> BoolArray:
    """Which vertices stand far out from the face, with a cliff or a gap along most of the way around them."""
    proud = measured & (heights > _PROUD * np.maximum(spread, 1))
    if not proud.any():
        return proud
    triangles = reference.mesh.triangles
    corners = heights.take(triangles.T)
    edge = reference.size / 0.6 * np.sqrt(2.3 / len(triangles))
    broken = reference.corners_of(corners.max(0) - corners.min(0) > _CLIFF * edge) | ~measured
    # A plateau is what can be reached from a proud place without crossing a cliff or coming down half way.
    raised = (heights > _PROUD / 2 * np.maximum(spread, 1)) & ~broken
    parts = reference.parts(raised)
    gentle = reference.grown(~raised & ~broken, 1)
    outline = reference.grown(~raised, 1)
    occluding = (np.bincount(parts, proud) > 0) & (np.bincount(parts, gentle) <= 0.4 * np.bincount(parts, outline))
    occluding[0] = False
    found = occluding[parts] | (proud & broken & (reference.feature_energy < _ROUGH**2))
    return reference.grown(found | (reference.grown(found, 3) & broken), 1) & measured
