"""The relief picture, the network's layers, and what the bundled network sees."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from fastfm.geometry.closest_point import build_tree, closest_points
from fastfm.geometry.landmark_set import mirror_order
from fastfm.geometry.mesh import Mesh, lengths, submesh, triangles_within
from fastfm.io.points.given_points import GivenLandmarks
from fastfm.landmarks.face import prepare_face
from fastfm.landmarks.indexed_scan import index_scan
from fastfm.landmarks.whole_face.convolution import convolve
from fastfm.landmarks.whole_face.relief import relief_features
from fastfm.landmarks.whole_face.sighting import sharpen, sight
from fastfm.morphable.file.model_files import bundled_landmarker
from fastfm.statistics.procrustes import align
from tests.samples import sample


@pytest.fixture(scope="module")
def network():
    return bundled_landmarker().network


@pytest.fixture(scope="module")
def face():
    return prepare_face(sample(0)[0], bundled_landmarker())


@pytest.mark.parametrize(("side", "stride"), [(1, 1), (3, 1), (3, 2), (4, 2)])
@pytest.mark.parametrize(("width", "outputs"), [(120, 5), (48, 24), (10, 16), (26, 43)])
def test_a_convolution_is_the_sum_over_its_window(side, stride, width, outputs):
    rng = np.random.default_rng(0)
    picture, filters = (rng.standard_normal(s, np.float32) for s in ((40, width, 9), (side, side, 9, outputs)))
    padded = np.pad(picture, [((side - 1) // 2, side)] * 2 + [(0, 0)])
    expected = sum(padded[y : y + 40, x : x + width] @ filters[y, x] for y in range(side) for x in range(side))
    np.testing.assert_allclose(convolve(picture, filters, stride), expected[::stride, ::stride], atol=1e-4)


def test_every_pixel_of_a_relief_lies_on_the_scan(network, face):
    chart, pose = network.chart, align(face.landmarks.points, network.mean[: len(face.landmarks)], scale=True)
    np.testing.assert_allclose(chart.points(chart.pixels(network.mean)), network.mean, atol=1e-6)
    relief = chart.draw(face.mesh, pose)[0]
    rows, columns = np.nonzero(np.isfinite(relief))
    points = chart.points(np.column_stack([columns, rows, (relief + chart.usual)[rows, columns]]))
    assert len(points) > relief.size / 2
    assert np.quantile(closest_points(pose.inverse()(points), build_tree(face.mesh)).distances, 0.99) < 0.1


def test_features_are_slopes_and_curvature_that_ignore_a_hole():
    relief = np.add.outer(np.zeros(5), np.arange(6)).astype(np.float32)
    relief[2, 4] = np.nan
    features = relief_features(relief)
    np.testing.assert_allclose(features[2, 1], [1, 0.1, 1, 0, 0])
    np.testing.assert_allclose(features[2, 3], [1, 0.3, 2 / 3, 0, -1], atol=1e-6)
    assert not features[2, 4].any()


def test_a_rough_placement_gives_the_same_points(network, face):
    rough = Rotation.from_rotvec([6, -8, 5], degrees=True).apply(face.landmarks.points) * 1.06 + [3, -4, 2]
    near, far = (sight(network, face.mesh, points).points for points in (face.landmarks.points, rough))
    assert lengths(near - far).mean() < 0.4


def test_ears_that_were_not_scanned_do_not_follow_the_first_placement(network, face):
    ears = [face.landmarks.labels.index(label) for label in ("t_l", "t_r", "oi_l", "oi_r")]
    front = face.mesh.vertices[:, 2] > face.landmarks["t_l"][2] + 30
    surface = index_scan(submesh(face.mesh, triangles_within(face.mesh, front))[0])
    small, large = (
        sharpen(surface, sight(network, surface.fine.mesh, scale * face.landmarks.points), bundled_landmarker())
        for scale in (0.97, 1.03)
    )
    assert lengths(small.regression.points - large.regression.points)[ears].mean() < 1


def test_semilandmarks_lie_on_the_skin_and_change_sides_in_a_mirror(face):
    ours = face.semilandmarks
    assert np.median(closest_points(ours.points, build_tree(face.mesh)).distances) < 0.2
    mirror = prepare_face(Mesh(face.mesh.vertices * [-1, 1, 1], face.mesh.triangles[:, ::-1]), bundled_landmarker())
    theirs = mirror.to_scan(mirror.semilandmarks.points)[mirror_order(ours.labels)] * [-1, 1, 1]
    assert lengths(theirs - ours.points).mean() < 0.4


def test_semilandmarks_follow_a_point_that_the_user_moves(face):
    corner = face.landmarks["ch_l"]
    moved = closest_points(corner[None] + [0, 5, 0], build_tree(face.mesh)).points
    after = prepare_face(sample(0)[0], bundled_landmarker(), given=GivenLandmarks.of({"ch_l": face.to_scan(moved)[0]}))
    shifts = lengths(after.to_scan(after.semilandmarks.points) - face.to_scan(face.semilandmarks.points))
    away = lengths(face.semilandmarks.points - corner)
    assert shifts[away.argmin()] > 2
    assert shifts[away > 50].max() < 0.5
