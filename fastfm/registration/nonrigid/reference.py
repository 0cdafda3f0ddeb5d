"""The mean face that is fitted to every scan, and smoothing over its triangles."""

from functools import cached_property

import numpy as np

from fastfm.core.arrays import BoolArray, FloatArray, IntArray
from fastfm.core.kernel import kernel
from fastfm.core.records import record
from fastfm.geometry.mesh import Mesh, triangle_areas, triangles_within, vertex_normals
from fastfm.geometry.topology import connected_parts, twin_edges, twins_within

_INFANT = 105.0  # mm: lengths are stated for a face of this `size` ("an infant's millimetres"), and scale with others
_VERTICES = 10_000  # numbers of sweeps and rings are stated for a template of this many


@record
class Reference:
    mesh: Mesh

    @cached_property
    def size(self) -> float:
        """About the distance from nose to ear."""
        return 0.6 * float(np.sqrt(triangle_areas(self.mesh).sum()))

    @property
    def unit(self) -> float:
        """What a millimetre on an infant's face comes to on this one."""
        return self.size / _INFANT

    @property
    def spacing(self) -> float:
        """The length of an edge, were all triangles equilateral."""
        return self.size / 0.6 * float(np.sqrt(2.31 / len(self.mesh.triangles)))

    @cached_property
    def normals(self) -> FloatArray:
        return vertex_normals(self.mesh)

    @cached_property
    def twins(self) -> IntArray:
        return twin_edges(self.mesh.triangles)

    @cached_property
    def touching(self) -> IntArray:
        """One triangle at each vertex, shape (n,)."""
        triangle = np.zeros(len(self.mesh.vertices), np.int32)
        triangle[self.mesh.triangles] = np.arange(len(self.mesh.triangles))[:, None]
        return triangle

    @cached_property
    def rim(self) -> BoolArray:
        return self.corners_of(self.twins.min(1) < 0)

    @cached_property
    def from_front(self) -> FloatArray:
        """Each vertex's distance from the tip of the nose, in sizes."""
        points = self.mesh.vertices
        return np.asarray(np.linalg.norm(points - points[points[:, 2].argmax()] * [0, 1, 1], axis=1) / self.size)

    @cached_property
    def detail(self) -> FloatArray:
        return self.detail_of(self.mesh.vertices)

    @cached_property
    def feature_energy(self) -> FloatArray:
        """The local mean square of the detail: high at eyes, nose, lips and ears."""
        return self.smoothed(self.detail**2, 12)

    @cached_property
    def blurred(self) -> "Reference":
        """Without lips and eyelids."""
        return Reference(
            Mesh(np.transpose([self.smoothed(axis, 30) for axis in self.mesh.vertices.T]), self.mesh.triangles)
        )

    @cached_property
    def ears(self) -> BoolArray:
        """Roughly: the features that are far from the front."""
        return self.grown((self.from_front > 0.75) & (self.feature_energy > 0.03**2), 2)

    @cached_property
    def scalp(self) -> BoolArray:
        """Roughly where hair may lie: from the brows up, and before the ears."""
        points = self.mesh.vertices
        height = (points[:, 1] - points[points[:, 2].argmax(), 1]) / self.size
        return np.asarray((height > 0.3) | ((self.from_front > 0.7) & (height > -0.15)))

    @cached_property
    def _shares(self) -> FloatArray:
        return 1 / np.maximum(3 * np.bincount(self.mesh.triangles.ravel(), minlength=len(self.mesh.vertices)), 1)

    def corners_of(self, chosen: BoolArray) -> BoolArray:
        """Which vertices belong to one of the `chosen` triangles."""
        corners = np.zeros(len(self.mesh.vertices), bool)
        corners[self.mesh.triangles.compress(chosen, axis=0)] = True
        return corners

    def parts(self, region: BoolArray) -> IntArray:
        """The connected parts of `region`, numbered from 1; 0 elsewhere, and where it is thinner than a triangle."""
        inside, parts = triangles_within(self.mesh, region), np.zeros(len(region), np.int32)
        parts[self.mesh.triangles.compress(inside, axis=0)] = (
            connected_parts(twins_within(self.twins, inside))[:, None] + 1
        )
        return parts

    def heights(self, vertices: FloatArray) -> FloatArray:
        """Of aligned `vertices` over the reference's."""
        return np.asarray(np.einsum("nc,nc->n", vertices - self.mesh.vertices, self.normals))

    def detail_of(self, vertices: FloatArray) -> FloatArray:
        """Ridges and creases a few millimetres wide: how far each vertex stands out, less how far its neighbours do."""
        normals = vertex_normals(Mesh(vertices, self.mesh.triangles))
        bulge = sum(normals[:, axis] * self.ripples(vertices[:, axis]) for axis in range(3))
        return self.ripples(self.smoothed(np.asarray(bulge), 1))

    def ripples(self, values: FloatArray) -> FloatArray:
        return values - self.smoothed(values, 2)

    def smoothed(self, values: FloatArray | BoolArray, sweeps: int) -> FloatArray:
        """Per-vertex `values`, shape (n,), blurred over about √`sweeps` infant's millimetres on any template."""
        return self._swept(values, max(round(sweeps * len(values) / _VERTICES), 1))

    def grown(self, region: BoolArray, rings: int) -> BoolArray:
        """`region` and the vertices within so many edges of it, or as far on a finer template."""
        rings = max(round(rings * np.sqrt(len(region) / _VERTICES)), rings)
        return self._swept(region, rings) > 0 if region.any() else region

    def _swept(self, values: FloatArray | BoolArray, sweeps: int) -> FloatArray:
        result = np.array(values, np.float64)
        _average(self.mesh.triangles, self._shares, sweeps, result, np.zeros_like(result))
        return result


@kernel
def _average(triangles: IntArray, shares: FloatArray, sweeps: int, values: FloatArray, sums: FloatArray) -> None:
    for _ in range(sweeps):
        for t in range(len(triangles)):
            a, b, c = np.uint32(triangles[t, 0]), np.uint32(triangles[t, 1]), np.uint32(triangles[t, 2])
            total = values[a] + values[b] + values[c]
            sums[a] += total
            sums[b] += total
            sums[c] += total
        for v in range(len(values)):
            values[v], sums[v] = sums[v] * shares[v], 0.0
