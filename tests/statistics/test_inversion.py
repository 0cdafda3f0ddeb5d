import numpy as np
import pytest

from fastfm.statistics.inversion import invert_definite, solve_definite


@pytest.mark.parametrize("size", [1, 63, 301])
def test_the_inverse_equals_numpys(size):
    rows = np.random.default_rng(size).normal(size=(size, size))
    matrix = rows @ rows.T + 0.01 * np.eye(size)
    np.testing.assert_allclose(invert_definite(matrix.copy()), np.linalg.inv(matrix), atol=1e-7)


@pytest.mark.parametrize("size", [0, 1, 4, 7, 50])
def test_solving_within_a_kernel_equals_numpy(size):
    rng = np.random.default_rng(size)
    root, values = rng.normal(size=(size, size + 3)), rng.normal(size=size)
    expected = np.linalg.solve(root @ root.T, values)
    solve_definite(np.tril(root @ root.T), values)
    np.testing.assert_allclose(values, expected, rtol=1e-8)
