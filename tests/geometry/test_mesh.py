import numpy as np
import pytest

from fastfm.core.errors import InputError
from fastfm.geometry.mesh import (
    Mesh,
    area_vectors,
    in_order_of_use,
    submesh,
    triangles_meeting,
    triangles_within,
    vertex_areas,
    vertex_normals,
)
from tests.samples import sheet


def test_areas_and_normals_match_the_obvious_sums():
    mesh = sheet(np.random.default_rng(0).normal(size=(6, 7)))
    a, b, c = mesh.vertices[mesh.triangles.T]
    vectors, sums = np.cross(b - a, c - a) / 2, np.zeros_like(mesh.vertices)
    np.add.at(sums, mesh.triangles, vectors[:, None])
    np.testing.assert_allclose(area_vectors(mesh), vectors, atol=1e-12)
    np.testing.assert_allclose(vertex_normals(mesh), sums / np.linalg.norm(sums, axis=1, keepdims=True), atol=1e-12)
    assert vertex_areas(mesh).sum() == pytest.approx(np.linalg.norm(vectors, axis=1).sum())


def test_a_submesh_keeps_its_triangles_in_place():
    mesh = sheet(np.zeros((5, 5)))
    kept = triangles_within(mesh, mesh.vertices[:, 0] >= 2)
    part, old = submesh(mesh, kept)
    assert len(part.vertices) == 15
    np.testing.assert_array_equal(old[part.triangles], mesh.triangles[kept])
    np.testing.assert_array_equal(part.vertices, mesh.vertices[old])


@pytest.mark.parametrize(
    ("vertices", "triangles", "cause"),
    [
        (np.zeros((3, 2)), [[0, 1, 2]], "shape"),
        (np.zeros((3, 3)), [[0, 1, 3]], "vertex 3"),
        (np.zeros((3, 3)), [[0, 1, -1]], "vertex -1"),
        (np.zeros((3, 3)), [[0, 1, 2**32 + 2]], "vertex"),
        (np.zeros((3, 3)), [[0, 1, 1.5]], "whole numbers"),
        ("face", [[0, 1, 2]], "numbers"),
    ],
)
def test_bad_arrays_are_named(vertices, triangles, cause):
    with pytest.raises(InputError, match=cause):
        Mesh(vertices, triangles)


def test_vertices_in_order_of_use_make_the_same_surface():
    rng = np.random.default_rng(0)
    mesh = Mesh(rng.normal(size=(30, 3)), rng.integers(0, 25, (16, 3)), rng.integers(0, 256, (30, 3)))
    ordered, old = in_order_of_use(mesh), list(dict.fromkeys([*mesh.triangles.ravel(), *range(30)]))
    np.testing.assert_array_equal(ordered.vertices, mesh.vertices[old])
    np.testing.assert_array_equal(ordered.colours, mesh.colours[old])
    np.testing.assert_array_equal(np.take(old, ordered.triangles), mesh.triangles)


def test_triangles_are_chosen_by_their_corners_and_by_their_boxes():
    rng = np.random.default_rng(1)
    mesh, kept = Mesh(rng.normal(size=(30, 3)), rng.integers(0, 30, (200, 3))), rng.random(30) < 0.7
    np.testing.assert_array_equal(triangles_within(mesh, kept), kept[mesh.triangles].all(1))
    corners, low, high = mesh.vertices[mesh.triangles], np.array([0.2, -1, 0]), np.array([0.5, 0, 2])
    meeting = ((corners.max(1) >= low) & (corners.min(1) <= high)).all(1)
    np.testing.assert_array_equal(triangles_meeting(mesh, low, high), meeting)
