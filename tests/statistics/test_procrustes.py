import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from fastfm.statistics.procrustes import align, align_together
from tests.samples import random_motion


@pytest.mark.parametrize("scale", [1.0, 2.5])
def test_recovers_a_motion_and_ignores_points_without_weight(scale):
    rng = np.random.default_rng(0)
    points, motion = rng.normal(size=(9, 3)), random_motion(rng, scale)
    target = motion(points)
    target[0] += 50
    found = align(points, target, np.append(0, rng.uniform(1, 2, 8)), scale=scale != 1)
    np.testing.assert_allclose(found.matrix, motion.matrix, atol=1e-9)
    np.testing.assert_allclose(found.inverse().after(motion).matrix, np.eye(4), atol=1e-9)


def test_never_reflects():
    points = np.random.default_rng(1).normal(size=(9, 3))
    assert np.linalg.det(align(points, points * [-1, 1, 1], scale=True).rotation) == pytest.approx(1)


def test_copies_come_to_lie_on_the_reference():
    rng = np.random.default_rng(2)
    shape = rng.normal(size=(7, 3))
    copies = np.array([random_motion(rng, size)(shape) for size in (1, 2, 3)])
    np.testing.assert_allclose(align_together(copies, shape, scale=True), [shape] * 3, atol=1e-9)


@pytest.mark.parametrize("depth", [1, 0])
def test_equals_the_singular_value_decomposition(depth):
    rng = np.random.default_rng(3)
    for _ in range(50):
        source, target = rng.normal(size=(2, 6, 3)) * [1, 1, depth]
        source, target = source - source.mean(0), target - target.mean(0)
        found, expected = align(source, target, scale=True), Rotation.align_vectors(target, source)[0]
        np.testing.assert_allclose(found.rotation, expected.as_matrix(), atol=1e-9)
        assert found.scale == pytest.approx(np.vdot(expected.apply(source), target) / np.vdot(source, source))


@pytest.mark.parametrize(("value", "weights"), [(np.nan, np.ones(3)), (np.inf, np.ones(3)), (1, np.zeros(3))])
def test_what_cannot_be_aligned_is_refused(value, weights):
    with pytest.raises(ValueError, match="cannot align"):
        align(np.diag([1, 1, value]), np.eye(3), weights, scale=False)
