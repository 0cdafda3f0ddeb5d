import numpy as np

from fastfm.statistics.conditioning import condition


def test_equals_conditioning_the_joint_gaussian():
    rng = np.random.default_rng(0)
    modes, variances = rng.normal(size=(4, 9)), rng.uniform(1, 3, 4)
    residuals, weights = rng.normal(size=9), np.append(rng.uniform(1, 5, 6), np.zeros(3))
    posterior = condition(modes, variances, residuals, weights)
    cross = variances[:, None] * modes[:, :6]
    gain = cross @ np.linalg.inv(modes[:, :6].T @ cross + np.diag(1 / weights[:6]))
    np.testing.assert_allclose(posterior.coefficients, gain @ residuals[:6])
    np.testing.assert_allclose(posterior.covariance(), np.diag(variances) - gain @ cross.T, atol=1e-12)
