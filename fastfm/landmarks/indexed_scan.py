"""A clean mesh in millimetres, indexed at the two resolutions at which landmarks are sought."""

from dataclasses import field
from functools import cached_property

import numpy as np

from fastfm.core.arrays import FloatArray
from fastfm.core.records import record
from fastfm.geometry.closest_point import TriangleTree, build_tree
from fastfm.geometry.mesh import Mesh
from fastfm.geometry.point_sets import Similarity
from fastfm.landmarks.srilf.spin_images import SpinTemplates
from fastfm.landmarks.srilf.surface_samples import coarsen
from fastfm.landmarks.srilf.survey import Survey, survey

_COARSE_PITCH = 1.2  # mm; pictures with larger pixels are drawn from the coarse mesh
_QUERIES = 600  # of closest points, which cost about as much as the landmarks' tiles


@record
class IndexedScan:
    """Each index is made when it is first needed: a wrong guess at the units gets no further than `coarse_mesh`."""

    mesh: Mesh
    _surveys: dict[SpinTemplates, Survey] = field(default_factory=dict)

    @cached_property
    def coarse_mesh(self) -> Mesh:
        return coarsen(self.mesh)

    @cached_property
    def fine(self) -> TriangleTree:
        return build_tree(self.mesh, _QUERIES)

    @cached_property
    def coarse(self) -> TriangleTree:
        return build_tree(self.coarse_mesh, _QUERIES)

    def survey(self, spin: SpinTemplates) -> Survey:
        if spin not in self._surveys:
            self._surveys[spin] = survey(self.coarse_mesh, spin)
        return self._surveys[spin]

    def at(self, pitch: float) -> TriangleTree:
        return self.coarse if pitch > _COARSE_PITCH else self.fine


def index_scan(mesh: Mesh) -> IndexedScan:
    return IndexedScan(mesh)


def principal_frame(vertices: FloatArray) -> Similarity:
    """A frame that moves with the scan. In it, grids fall alike on every pose and give the same result."""
    centre = np.full(len(vertices), 1 / len(vertices)) @ vertices
    x, y, z = centred = np.subtract(vertices.T, centre[:, None], order="C")
    axes = np.linalg.eigh([[a @ b for a in (x, y, z)] for b in (x, y, z)])[1].T
    axes[1:] *= [[-1 if (along * along) @ along < 0 else 1] for along in axes[1:] @ centred]
    axes[0] = np.cross(axes[1], axes[2])
    return Similarity(axes, -axes @ centre)
