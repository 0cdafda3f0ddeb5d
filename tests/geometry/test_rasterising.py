import numpy as np

from fastfm.geometry.closest_point import build_tree
from fastfm.geometry.rasterising import depth_tiles, rasterise
from tests.samples import random_motion, sheet


def slow_depths(points, triangles, size, reach=np.inf):
    pixels = np.vstack([np.indices((size, size))[::-1].reshape(2, -1), np.ones(size * size)])
    depth = np.full(size * size, -np.inf)
    for corners in points[triangles]:
        weights = np.linalg.solve(np.vstack([corners[:, :2].T, np.ones(3)]), pixels)
        z = corners[:, 2] @ weights
        depth = np.where((weights.min(0) >= 0) & (abs(z) < reach), np.maximum(depth, z), depth)
    return depth.reshape(size, size)


def test_the_nearest_triangle_wins_each_pixel():
    points = np.random.default_rng(0).uniform(-5, 25, (30, 3))
    triangles = np.arange(30, dtype=np.int32).reshape(-1, 3)
    depth, owner = rasterise(points, triangles, 20, 20)
    np.testing.assert_allclose(depth, slow_depths(points, triangles, 20), atol=1e-4)
    for t in np.unique(owner[owner >= 0]):
        np.testing.assert_allclose(slow_depths(points, triangles[[t]], 20)[owner == t], depth[owner == t], atol=1e-4)


def test_no_cracks_where_pixels_lie_on_edges():
    mesh = sheet(np.ones((6, 6)), spacing=2)
    assert (rasterise(mesh.vertices, mesh.triangles, 11, 11)[0] == 1).all()


def test_tiles_equal_whole_pictures_within_their_reach():
    rng = np.random.default_rng(1)
    mesh = sheet(rng.normal(size=(16, 16)))
    centres = mesh.vertices[[20, 130, 200]] + rng.normal(0, 0.3, (3, 3))
    axes = np.array([1.3 * random_motion(rng).rotation for _ in centres])
    for tile, centre, rows in zip(depth_tiles(build_tree(mesh), centres, axes, 12, 3), centres, axes, strict=True):
        points = (mesh.vertices - centre) @ rows.T + [5.5, 5.5, 0]
        np.testing.assert_allclose(tile, slow_depths(points, mesh.triangles, 12, 3), atol=1e-4)


def test_many_triangles_of_all_sizes_over_a_ground_and_from_one_side():
    rng = np.random.default_rng(2)
    points = (
        rng.uniform(0, 60, (400, 1, 3)) + rng.normal(size=(400, 3, 3)) * rng.choice([1, 40], (400, 1, 1))
    ).reshape(-1, 3)
    triangles, ground = np.arange(1200, dtype=np.int32).reshape(-1, 3), np.full((60, 60), 30, np.float32)
    a, b, c = points[triangles].transpose(1, 0, 2)
    expected = slow_depths(points - [0, 0, 30], triangles[np.cross(b - a, c - a)[:, 2] > 0], 60, 20)
    depth = rasterise(points, triangles, 60, 60, ground=ground, reach=20, one_sided=True)[0]
    np.testing.assert_allclose(depth, expected, atol=1e-4)


def test_a_triangle_with_a_missing_corner_is_not_drawn():
    points = np.array([[0, 0, 1], [9, 0, 1], [0, 9, 1], [np.nan, 3, 2], [np.inf, 9, 2]])
    assert set(rasterise(points, np.array([[0, 1, 3], [0, 1, 2], [0, 4, 2]]), 10, 10)[1].ravel()) == {-1, 1}
