"""Principal component analysis of aligned shapes."""

import numpy as np

from fastfm.core.arrays import FloatArray, SingleArray
from fastfm.core.records import record

_BLOCK = 100_000  # numbers at a time, so that no second copy of the shapes is made


@record
class ShapeModel:
    """A Gaussian over shapes: mean + Σ cᵢ √variancesᵢ modesᵢ + noise.

    The coefficients cᵢ are in standard deviations, here and wherever else fastfm gives or takes them.
    """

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
        return np.asarray(self.basis @ (shape - self.mean).astype(np.float32).ravel() / np.sqrt(self.variances))

    def instance(self, coefficients: FloatArray) -> FloatArray:
        """The shape with these leading coefficients, shape (n, 3)."""
        amounts = (coefficients * np.sqrt(self.variances[: len(coefficients)])).astype(np.float32)
        return self.mean + (amounts @ self.basis[: len(amounts)]).reshape(-1, 3)

    standard = instance

    def sample(self, rng: np.random.Generator, modes: int | None = None) -> FloatArray:
        """A random shape, shape (n, 3), from all the modes or the leading ones. No noise is added."""
        return self.instance(rng.standard_normal(len(self.variances[:modes])))

    def modes_for(self, share: float) -> int:
        """How many leading modes hold this `share`, from 0 to 1, of the variance of all of them."""
        return modes_for(self.variances, share)


def modes_for(variances: FloatArray, share: float) -> int:
    return min(int(np.searchsorted(np.cumsum(variances), share * variances.sum())) + 1, len(variances))


def principal_axes(scatter: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The eigenvalues that rounding cannot explain, falling, and their eigenvectors as columns."""
    values, vectors = np.linalg.eigh(scatter)
    values, vectors = values[::-1], vectors[:, ::-1]
    count = int((values > 1e-10 * values.max(initial=0)).sum())
    return values[:count].copy(), np.ascontiguousarray(vectors[:, :count])


def mode_signs(basis: FloatArray | SingleArray, mean: FloatArray) -> FloatArray:
    """Signs that make each mode enlarge the face, its left and upper parts above all.

    The usual rule, the sign of the largest entry, is a tie between twins in a mirrored model.
    """
    centred = mean - mean.mean(0)
    probe = centred * np.exp(centred[:, :2].sum(1, keepdims=True) / np.abs(centred).max())
    return np.where(basis @ probe.ravel().astype(basis.dtype) < 0, -1.0, 1.0)


def fit_pca(shapes: FloatArray, *, max_modes: int | None = None) -> ShapeModel:
    """PCA of aligned `shapes`, shape (m, n, 3), through their Gram matrix."""
    return pca_of_offsets(shapes.reshape(len(shapes), -1), np.zeros(shapes.shape[1:]), max_modes)[0]


def pca_of_offsets(
    rows: FloatArray | SingleArray, origin: FloatArray, max_modes: int | None = None
) -> tuple[ShapeModel, FloatArray]:
    """Of shapes that differ from the `origin` by these `rows`, shape (m, 3n); with their lengths along the modes."""
    centre, gram, step = rows.mean(0, np.float64), np.zeros((len(rows), len(rows))), _BLOCK // len(rows) + 1
    blocks = [np.s_[first : first + step] for first in range(0, len(centre), step)]
    for block in blocks:
        centred = rows[:, block] - centre[block]
        gram += centred @ centred.T
    squares, vectors = principal_axes(gram)
    count, mean = len(squares[:max_modes]), origin + centre.reshape(origin.shape)
    lengths, basis = np.sqrt(squares[:count]), np.empty((count, mean.size), np.float32)
    weights = (vectors[:, :count] / lengths).T
    for block in blocks:
        basis[:, block] = weights @ (rows[:, block] - centre[block])
    signs, variances = mode_signs(basis, mean), squares / max(len(rows) - 1, 1)
    basis *= signs.astype(np.float32)[:, None]
    noise = float(variances[count:].sum()) / mean.size
    model = ShapeModel(mean, basis.reshape(count, *mean.shape), variances[:count].copy(), noise)
    return model, vectors[:, :count] * (lengths * signs)
