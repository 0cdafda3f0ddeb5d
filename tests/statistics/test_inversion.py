import numpy as np
import pytest

from fastfm.statistics.inversion import invert_definite


@pytest.mark.parametrize("size", [1, 63, 301])
def test_the_inverse_equals_numpys(size):
    rows = np.random.default_rng(size).normal(size=(size, size))
    matrix = rows @ rows.T + 0.01 * np.eye(size)
    np.testing.assert_allclose(invert_definite(matrix.copy()), np.linalg.inv(matrix), atol=1e-7)
