"""Principal component analysis of aligned shapes."""

from dataclasses import dataclass

import numpy as np

from fastfm.core.arrays import FloatArray, SingleArray


@dataclass(frozen=True, eq=False)
class ShapeModel:
    """A Gaussian over shapes: mean + Σ bᵢ modesᵢ + noise, with bᵢ ~ N(0, variancesᵢ)."""

    mean: FloatArray  # (n, 3)
    modes: SingleArray  # (k, n, 3), orthonormal when flattened
    variances: FloatArray  # (k,), falling
    noise_variance: float  # of each coordinate, for what the modes leave out

    @property
    def basis(self) -> SingleArray:
        """The modes as rows, shape (k, 3n)."""
        return self.modes.reshape(len(self.modes), self.mean.size)

    def project(self, shape: FloatArray) -> FloatArray:
        """Coefficients, shape (k,), of an aligned `shape`."""
        return (self.basis @ (shape - self.mean).astype(np.float32).ravel()).astype(np.float64)

    def instance(self, coefficients: FloatArray) -> FloatArray:
        """The shape with these leading coefficients, shape (n, 3)."""
        return self.mean + (coefficients.astype(np.float32) @ self.basis[: len(coefficients)]).reshape(-1, 3)


def fit_pca(shapes: FloatArray, *, max_modes: int | None = None) -> ShapeModel:
    """PCA of aligned `shapes`, shape (m, n, 3), through their Gram matrix."""
    mean = shapes.mean(0)
    centred = (shapes - mean).reshape(len(shapes), -1)
    squares, vectors = np.linalg.eigh(centred @ centred.T)
    squares, vectors = squares[::-1], vectors[:, ::-1]
    count = min(int((squares > 1e-10 * squares[0]).sum()), max_modes or len(shapes))
    basis = (vectors[:, :count] / np.sqrt(squares[:count])).T @ centred
    variances = squares / max(len(shapes) - 1, 1)
    noise = max(float(variances[count:].sum()), 0.0) / mean.size
    return ShapeModel(mean, basis.astype(np.float32).reshape(count, *mean.shape), variances[:count].copy(), noise)
