"""Strays from another population, among made-up shapes."""

import numpy as np
import pytest

from fastfm.morphable.populations import find_strays


@pytest.mark.parametrize("scans", [1, 2, 5])
def test_unnamed_repeat_scans_make_no_stray_and_hide_none(scans):
    rng = np.random.default_rng(0)
    sizes = np.concatenate([np.linspace(-0.05, 0.05, 16), [-0.14, -0.12, 0.12, 0.14], [0.2]])
    shapes = rng.normal(size=(len(sizes), 100, 3))
    shapes[-1] *= 4
    shapes, sizes = np.repeat(shapes, scans, axis=0), np.repeat(sizes, scans)
    shapes += rng.normal(0, 0.1, shapes.shape)
    strays = find_strays(shapes, sizes, np.arange(len(sizes)), np.full(len(sizes), np.nan))
    assert sorted(strays) == list(range(len(sizes) - scans, len(sizes)))
