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
