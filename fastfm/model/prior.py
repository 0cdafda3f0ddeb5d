"""What the refinement learns from a cohort."""

from dataclasses import dataclass

from fastfm.core.arrays import FloatArray, IntArray, SingleArray


@dataclass(frozen=True, eq=False)
class Sites:
    """The vertices at which a face is fitted, and how the others follow them."""

    vertices: IntArray  # (2, m): on the left half, and their twins on the right
    neighbours: IntArray  # (n, k), each vertex's nearest sites, numbered left half first
    shares: SingleArray  # (n, k), their weights


@dataclass(frozen=True, eq=False)
class DeformationPrior:
    """How faces differ from a reference. Aggregates alone, in millimetres and the face frame."""

    reference: FloatArray  # (n, 3), the mean face, exactly symmetric
    landmarks: FloatArray  # (L, 3), the mean of the landmarks in its frame
    sites: Sites
    modes: SingleArray | None  # (k, stations, 3): the cohort's symmetric modes on the left half, one deviation long
    tilts: FloatArray  # (m,), the mean squared tangent of the angle between a face and the reference at each site
    firm: bool  # whether the curvature of the cohort's faces tells where each point belongs
