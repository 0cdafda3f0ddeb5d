"""One scan on its way through the pipeline."""

from dataclasses import dataclass

from fastfm.core.arrays import BoolArray, FloatArray
from fastfm.geometry.mesh import Mesh
from fastfm.model.landmarks import Landmarks
from fastfm.model.verdict import Verdict
from fastfm.statistics.procrustes import Similarity


@dataclass(frozen=True, eq=False)
class Face:
    """A cleaned, landmarked scan, cut out of the head and shoulders.

    It lies in the face frame: millimetres, +x the subject's left, +y up, +z out of the face, with
    the landmarks rigidly aligned to the landmarker's mean. The mesh is wound outward and holds
    only measured surface; it may have holes, handles and several parts.
    """

    mesh: Mesh
    landmarks: Landmarks  # every label of the landmarker, in its order
    to_scan: Similarity  # back to the scan's own frame and units
    verdict: Verdict
    mended: tuple[str, ...]  # what reading and cleaning changed
    units: str  # of the scan: mm, cm, m or unknown


@dataclass(frozen=True, eq=False)
class Registration:
    """The template laid on one face, in that face's frame."""

    vertices: FloatArray  # (n, 3)
    measured: BoolArray  # (n,), false where the surface was completed
    verdict: Verdict  # of the registration alone
