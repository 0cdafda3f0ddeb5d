"""What a cohort teaches about correspondence: all that registering another face needs."""

from dataclasses import dataclass, replace

from fastfm.core.arrays import BoolArray, FloatArray, IntArray
from fastfm.geometry.surface_points import SurfacePoints
from fastfm.model.prior import DeformationPrior
from fastfm.statistics.pca import ShapeModel


@dataclass(frozen=True, eq=False)
class Template:
    """A symmetric triangulation of the common 2D domain."""

    uv: FloatArray  # (n, 2)
    triangles: IntArray  # (t, 3), wound outward on a face
    mirror: IntArray  # (n,), each vertex's twin across u = 0
    coverage: FloatArray  # (n,), the share of the cohort that was measured at each vertex
    labels: tuple[str, ...]
    layout: FloatArray  # (L, 2), where the landmarks are pinned
    landmarks: SurfacePoints  # where they lie on the triangles; -1 for one outside the template

    def covered_by(self, measured: BoolArray) -> "Template":
        """With the coverage of these faces, shape (m, n), and of their mirror images."""
        share = measured.mean(0)
        return replace(self, coverage=(share + share[self.mirror]) / 2)


@dataclass(frozen=True, eq=False)
class Atlas:
    template: Template
    shape: ShapeModel  # in millimetres and the face frame
    prior: DeformationPrior | None = None  # None if the cohort was not refined
