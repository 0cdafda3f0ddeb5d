"""A first registration from landmarks and semilandmarks alone, by a biharmonic spline."""

import numpy as np

from fastfm.core.arrays import FloatArray, SingleArray
from fastfm.core.kernel import kernel
from fastfm.core.records import record
from fastfm.core.vectors import add, row, set_row
from fastfm.geometry.landmark_set import RADIUS_PER_SIGMA, Landmarks
from fastfm.geometry.point_sets import squared_distances

_SMOOTHING = 3.0  # mm of the spline's kernel for each mm² of a point's variance
_BLOCK = 256  # vertices, whose rows stay in the processor's cache


@record
class Spline:
    among: FloatArray  # (p + 4, p + 4), the kernel between the points of the mean, bordered by their coordinates
    to_vertices: SingleArray  # (n, p + 4)
    points: FloatArray  # (p, 3)
    vertices: FloatArray  # (n, 3)

    def __call__(self, points: Landmarks) -> FloatArray:
        """The vertices, shape (n, 3), where these `points` take them. An unsure one is followed loosely."""
        variances = (np.nan_to_num(points.uncertainty, nan=1.0, posinf=100.0) / RADIUS_PER_SIGMA) ** 2
        system = self.among + np.diag(np.pad(_SMOOTHING * variances, (0, 4)))
        weights = np.linalg.solve(system, np.pad(points.points - self.points, ((0, 4), (0, 0))))
        vertices = self.vertices.copy()
        _add_products(self.to_vertices, weights.T.astype(np.float32, "C"), vertices)
        return vertices


def prepare_spline(points: FloatArray, vertices: FloatArray) -> Spline:
    def rows(places: FloatArray) -> FloatArray:
        return np.column_stack([-np.sqrt(squared_distances(places, points)), places, np.ones(len(places))])

    among = np.pad(rows(points), ((0, 4), (0, 0)))
    among[-4:] = among[:, -4:].T
    blocks = np.array_split(vertices, len(vertices) // _BLOCK + 1)
    return Spline(among, np.concatenate([rows(block).astype(np.float32) for block in blocks]), points, vertices)


@kernel
def _add_products(rows: SingleArray, weights: SingleArray, vertices: FloatArray) -> None:
    """BLAS would first copy the `rows`, which takes longer than this."""
    for v in range(len(rows)):
        x = y = z = np.float32(0)
        for k in range(rows.shape[1]):
            x, y, z = x + rows[v, k] * weights[0, k], y + rows[v, k] * weights[1, k], z + rows[v, k] * weights[2, k]
        set_row(vertices, v, add(row(vertices, v), (float(x), float(y), float(z))))
