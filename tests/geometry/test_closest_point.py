import numpy as np
import pytest
import trimesh

from fastfm.geometry.closest_point import build_tree, closest_points
from fastfm.geometry.mesh import Mesh
from tests.samples import sheet


def slow_distances(queries, mesh):
    corners = mesh.vertices[mesh.triangles]
    nearest = [trimesh.triangles.closest_point(corners, np.tile(query, (len(corners), 1))) for query in queries]
    return np.linalg.norm(np.array(nearest) - queries[:, None], axis=2).min(1)


@pytest.mark.parametrize("seed", range(6))
def test_matches_trying_every_triangle(seed):
    rng = np.random.default_rng(seed)
    soup = Mesh(rng.normal(0, 4, (90, 3)), np.arange(3 * seed + 3).reshape(-1, 3))
    mesh = sheet(rng.normal(size=(12, 9))) if seed % 2 else soup
    queries = rng.normal(4, 5, (100, 3))
    found = closest_points(queries, build_tree(mesh))
    np.testing.assert_allclose(found.distances, slow_distances(queries, mesh), atol=1e-8)
    np.testing.assert_allclose(found.interpolate(mesh.triangles, mesh.vertices), found.points, atol=1e-10)
    assert found.weights.min() > -1e-12


def test_nothing_beyond_reach_or_for_a_query_that_is_not_finite():
    tree = build_tree(sheet(np.zeros((4, 4))))
    found = closest_points(np.array([[1, 1, 0.5], [1, 1, 3], [np.nan, 0, 0]]), tree, reach=1)
    assert found.distances.tolist() == [0.5, np.inf, np.inf]
    assert (found.triangle[1:] == -1).all()


def test_flat_and_repeated_triangles():
    mesh = Mesh([[0, 0, 0], [1, 0, 0], [2, 0, 0]], [[0, 1, 2]] * 40 + [[0, 0, 0]])
    found = closest_points(np.array([[1.5, 2, 0], [5, 0, 0]]), build_tree(mesh))
    np.testing.assert_allclose(found.distances, [2, 3])


def test_many_queries_are_answered_in_their_own_order():
    rng = np.random.default_rng(0)
    tree, queries = build_tree(sheet(rng.normal(size=(12, 9)))), rng.normal(4, 5, (30_000, 3))
    queries[7] = np.nan
    np.testing.assert_array_equal(
        closest_points(queries, tree).distances[:99], closest_points(queries[:99], tree).distances
    )
