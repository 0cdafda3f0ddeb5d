"""Alignment and PCA of any number of shapes, in linear time and one block of them in memory.

What fits one block is solved exactly. A larger cohort starts from the modes of an evenly spread
block, improves them by one subspace iteration over every shape (Halko et al., 2011), and is
solved exactly within that subspace.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from fastfm.core.arrays import FloatArray, IntArray, SingleArray
from fastfm.statistics.pca import ShapeModel, fit_pca, mode_signs, principal_axes
from fastfm.statistics.procrustes import Similarity, align

SPARE_MODES = 56  # carried beyond the cap, so that the last modes below it are accurate too


@dataclass(frozen=True, eq=False)
class Decomposition:
    """A cohort in the space of its own modes. A row is a shape or its mirror image."""

    model: ShapeModel  # with the spare modes
    coefficients: FloatArray  # (rows, k)
    outside: FloatArray  # (rows,), the squared length of what the modes leave
    source: IntArray  # (rows,), each row's position among the chosen shapes


def superimpose(shape: FloatArray, mean: FloatArray, *, scale: bool) -> Similarity:
    """The motion of `shape` onto `mean`. With `scale` it lands in the mean's tangent space, so means do not shrink."""
    return align(mean, shape, scale=scale).inverse()


def reflected(shapes: FloatArray, mirror: IntArray) -> FloatArray:
    """The mirror images across x = 0, in the same correspondence, of one shape or a stack."""
    images = shapes.take(mirror, axis=-2)
    images[..., 0] *= -1
    return images


def decompose(
    shapes: Sequence[FloatArray],
    chosen: Sequence[int],
    reference: FloatArray,
    *,
    mirror: IntArray | None,
    scale: bool,
    max_modes: int,
) -> Decomposition:
    """Align the `chosen` shapes in the pose of `reference`, add their `mirror` images, and find the modes.

    `shapes` may load each item when asked. With a `mirror`, the reference's midline is near x = 0.
    """
    copies = 1 if mirror is None else 2
    size = max((max_modes + SPARE_MODES) // copies, 2)
    load = lru_cache(size)(shapes.__getitem__)

    target = sum((superimpose(load(i), reference, scale=False)(load(i)) for i in chosen), np.zeros_like(reference))
    target /= len(chosen)
    if mirror is not None:
        target = (target + reflected(target, mirror)) / 2

    def block(members: Sequence[int]) -> FloatArray:
        rows = np.empty((len(members), copies, *target.shape))
        for row, index in zip(rows, members, strict=True):
            row[0] = superimpose(load(index), target, scale=scale)(load(index))
            if mirror is not None:
                row[1] = reflected(row[0], mirror)
        return rows.reshape(-1, *target.shape)

    def offsets() -> Iterator[SingleArray]:
        for start in range(0, len(chosen), size):
            yield _offsets(block(chosen[start : start + size]), target)

    source = np.repeat(np.arange(len(chosen), dtype=np.int32), copies)
    if len(chosen) <= size:
        rows = block(chosen)
        model = fit_pca(rows)
        coefficients = (_offsets(rows, model.mean) @ model.basis.T).astype(np.float64)
        return Decomposition(model, coefficients, np.zeros(len(rows)), source)

    basis = fit_pca(block([chosen[i * len(chosen) // size] for i in range(size)])).basis
    image, total = np.zeros(basis.shape), np.zeros(target.size)
    for part in offsets():
        image += (part @ basis.T).T @ part
        total += part.sum(0, np.float64)
    centre = total / len(source)
    basis = np.ascontiguousarray(np.linalg.qr((image - np.outer(basis @ total, centre)).T)[0].T, np.float32)

    inside, outside = [], []
    for part in offsets():
        part -= centre.astype(np.float32)
        inside.append((part @ basis.T).astype(np.float64))
        outside.append(np.einsum("rd,rd->r", part, part, dtype=np.float64) - (inside[-1] ** 2).sum(1))
    mean = target + centre.reshape(-1, 3)
    return _on_principal_axes(mean, basis, np.concatenate(inside), np.maximum(np.concatenate(outside), 0), source)


def _offsets(rows: FloatArray, centre: FloatArray) -> SingleArray:
    return np.subtract(rows, centre, out=np.empty(rows.shape, np.float32)).reshape(len(rows), -1)


def _on_principal_axes(
    mean: FloatArray, basis: SingleArray, coefficients: FloatArray, outside: FloatArray, source: IntArray
) -> Decomposition:
    squares, axes = principal_axes(coefficients.T @ coefficients)
    modes = axes.T.astype(np.float32) @ basis
    signs = mode_signs(modes, mean)
    modes *= signs.astype(np.float32)[:, None]
    noise = float(outside.mean()) / mean.size
    model = ShapeModel(mean, modes.reshape(len(modes), *mean.shape), squares / (len(source) - 1), noise)
    return Decomposition(model, coefficients @ (axes * signs), outside, source)
