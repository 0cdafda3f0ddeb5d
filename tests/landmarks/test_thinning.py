"""Very fine scans, and the cut from which a face's surface is made again."""

from unittest.mock import Mock

import igl
import numpy as np
import pytest

import fastfm
from fastfm.geometry.closest_point import build_tree, closest_points
from fastfm.geometry.clustering import clustered
from fastfm.geometry.mesh import Mesh, lengths
from fastfm.geometry.topology import twin_edges, twins_of
from fastfm.geometry.winding import turned
from fastfm.landmarks import face as faces
from fastfm.landmarks.face import fingerprint_of, prepare_face
from fastfm.landmarks.thinning import clean_scan, cube_for
from fastfm.morphable.file.model_files import bundled_landmarker
from tests.geometry.flaws import joined
from tests.samples import sample, sheet


@pytest.fixture(scope="module")
def fine():
    mesh = sample(0)[0]
    while len(mesh.triangles) < 1_500_000:
        mesh = Mesh(*igl.upsample(mesh.vertices, mesh.triangles))
    return mesh


def test_each_cubes_vertices_and_colours_become_their_mean():
    rng = np.random.default_rng(0)
    mesh = sheet(rng.random((20, 20)))
    mesh = Mesh(mesh.vertices + 1e7, mesh.triangles, rng.integers(256, size=(400, 3)))
    mesh.vertices[[-1, -2]] = [[np.nan], [1e30]]
    thinned, cubes = clustered(mesh, 4, np.full(3, 1e7)), (mesh.vertices[:-2] - 1e7) // 4
    assert len(thinned.vertices) == 26 and np.isnan(thinned.vertices[-1]).all()
    for vertex, colour in zip(thinned.vertices[:-1], thinned.colours, strict=False):
        members = (cubes == (vertex - 1e7) // 4).all(1)
        np.testing.assert_allclose(vertex, mesh.vertices[:-2][members].mean(0), rtol=0, atol=1e-6)
        np.testing.assert_allclose(colour, mesh.colours[:-2][members].mean(0), atol=0.5)


def test_only_a_scan_that_is_both_large_and_fine_is_thinned(fine):
    assert cube_for(fine, "auto") == 0.5
    assert cube_for(Mesh(fine.vertices / 1000, fine.triangles), "auto") == 0.0005
    assert cube_for(Mesh(fine.vertices * 4, fine.triangles), "mm") == 0
    assert cube_for(sheet(np.zeros((100, 100)), 0.01), "mm") == 0


def test_a_thinned_scan_is_registered_on_its_own_surface(fine):
    ours, coarse = (fastfm.register("standard", mesh) for mesh in (fine, sample(0)[0]))
    assert ours.status == "ok" and ours.mended[0] == f"thinned from {len(fine.vertices):,} vertices"
    assert closest_points(ours.mesh.vertices[ours.measured], build_tree(sample(0)[0])).distances.mean() < 0.01
    assert lengths(ours.mesh.vertices - coarse.mesh.vertices).mean() < 0.3
    assert ours.measured.mean() > coarse.measured.mean() - 0.01


def test_a_scan_that_was_thinned_too_far_for_its_unit_is_taken_whole(monkeypatch):
    monkeypatch.setattr(faces, "cube_for", lambda *_: 2.0)
    assert prepare_face(sample(0)[0], bundled_landmarker()).cut.cube == 0


def beside_another(mesh):
    other = sample(1)[0]
    smaller = 0.85 * (other.vertices - other.vertices.mean(0)) + mesh.vertices.mean(0) + 400
    return joined(mesh, smaller, other.triangles + len(mesh.vertices))


@pytest.mark.parametrize(
    ("change", "options"),
    [
        (turned, {}),
        (beside_another, {}),
        (lambda mesh: Mesh(mesh.vertices / 1000), {}),
        (lambda mesh: Mesh(mesh.vertices * [-1, 1, 1], mesh.triangles), {"mirrored": True}),
        (None, {}),
    ],
)
def test_the_cut_gives_the_same_surface_again_wound_outward(fine, change, options):
    scan = change(sample(0)[0]) if change else fine
    face = prepare_face(scan, bundled_landmarker(), **options)
    again = face.surface_of(scan)
    np.testing.assert_array_equal(again.vertices, face.mesh.vertices)
    np.testing.assert_array_equal(again.triangles, face.mesh.triangles)
    np.testing.assert_array_equal(twins_of(again), twin_edges(again.triangles))
    assert closest_points(face.landmarks.points[face.landmarks.measured], build_tree(again)).distances.max() < 0.1
    assert igl.per_vertex_normals(again.vertices, again.triangles)[again.vertices[:, 2].argmax(), 2] > 0.8


def test_a_fingerprint_tells_a_copy_with_one_vertex_moved():
    mesh = sample(0)[0]
    copy = Mesh(mesh.vertices.copy())
    assert fingerprint_of(copy) == fingerprint_of(mesh)
    copy.vertices[1, 2] += 1e-6
    assert fingerprint_of(copy) != fingerprint_of(mesh)


@pytest.mark.parametrize("differently", [False, True])
def test_a_stored_face_is_registered_alike_however_its_scan_is_cleaned_later(tmp_path, monkeypatch, differently):
    def cleaned_differently(mesh, cube):
        return clean_scan(Mesh(mesh.vertices, mesh.triangles[:0:-1]), cube)

    scans = [sample(0)[0]]
    (fresh,) = fastfm.register_all("standard", scans)
    fastfm.find_landmarks_all(scans, store=tmp_path)
    if differently:
        monkeypatch.setattr(faces, "clean_scan", cleaned_differently)
    monkeypatch.setattr(faces, "second_face", searches := Mock(return_value=None))
    (resumed,) = fastfm.register_all("standard", scans, store=tmp_path)
    assert searches.call_count == differently
    assert lengths(resumed.mesh.vertices - fresh.mesh.vertices).mean() < (0.05 if differently else 1e-9)
