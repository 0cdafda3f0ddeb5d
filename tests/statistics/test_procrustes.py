import numpy as np
import pytest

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
