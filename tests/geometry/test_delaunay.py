import numpy as np
import pytest
from scipy.spatial import Delaunay

from fastfm.geometry.delaunay import delaunay
from fastfm.geometry.lattice import lattice_points

SQUARE = np.array([[0.0, 0.0], [1.0, 0.0], [1.0, 1.0], [0.0, 1.0]])


def areas(points, triangles):
    a, b, c = (points @ [1, 1j])[triangles].T
    return ((b - a).conj() * (c - a)).imag / 2


@pytest.mark.parametrize("seed", range(5))
def test_equals_qhull(seed):
    points = np.vstack([SQUARE, np.random.default_rng(seed).uniform(0.05, 0.95, (400, 2))]) * 10.0 ** (seed - 2) + seed
    ours, theirs = delaunay(points), Delaunay(points).simplices
    assert set(map(frozenset, ours.tolist())) == set(map(frozenset, theirs.tolist()))
    assert (areas(points, ours) > 0).all()


@pytest.mark.parametrize("seed", range(3))
def test_points_on_lines_and_circles_give_no_flat_triangle(seed):
    points = np.random.default_rng(seed).permutation(lattice_points(0.1 * np.arange(12), 0.1 * np.arange(9)))
    np.testing.assert_allclose(areas(points, delaunay(points)), [0.005] * (2 * 11 * 8))
