"""Alignment and PCA of any number of shapes, in linear time and a few blocks of them in memory.

What fits one block is solved exactly. A larger cohort starts from the mean and modes of an evenly spread
block, improves them by one subspace iteration over every shape (Halko et al., 2011), and is
solved exactly within that subspace.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from fastfm.core.arrays import FloatArray, IntArray, SingleArray
from fastfm.core.mapper import Mapper, map_serially, or_raise
from fastfm.core.records import record
from fastfm.geometry.point_sets import Similarity, reflected, symmetrised
from fastfm.statistics.pca import ShapeModel, mode_signs, pca_of_offsets, principal_axes
from fastfm.statistics.procrustes import align

SPARE_MODES = 56  # carried beyond the cap, so that the last modes below it are accurate too
_CACHED = 100_000  # numbers at a time, which stay in the processor's cache
_BLOCKS_AT_ONCE = 8  # each sends back as much as the modes take

_Block = tuple[Sequence[FloatArray], list[int]]  # a slice of the shapes, and which of it are chosen


@record
class Decomposition:
    """A cohort in the space of its own modes. A row is a shape or its mirror image."""

    model: ShapeModel  # with the spare modes
    scores: FloatArray  # (rows, k), lengths along the modes
    outside: FloatArray  # (rows,), the squared length of what the modes leave
    source: IntArray  # (rows,), each row's position among the chosen shapes


def superimpose(shape: FloatArray, mean: FloatArray, *, scale: bool) -> Similarity:
    """The motion of `shape` onto `mean`. With `scale` it lands in the mean's tangent space, so means do not shrink."""
    return align(mean, shape, scale=scale).inverse()


def decompose(
    shapes: Sequence[FloatArray],
    chosen: Sequence[int],
    reference: FloatArray,
    *,
    mirror: IntArray | None,
    scale: bool,
    max_modes: int,
    mapper: Mapper = map_serially,
) -> Decomposition:
    """Align the `chosen` shapes (rising indices) in the pose of `reference`, add `mirror` images, and find the modes.

    `shapes` may load each item when asked; the `mapper` gets slices of it. With a `mirror`, the
    reference's midline is near x = 0.
    """
    copies = 1 if mirror is None else 2
    size = min(max((max_modes + SPARE_MODES) // copies, 2), len(chosen))
    source = np.repeat(np.arange(len(chosen), dtype=np.int32), copies)
    sample = [shapes[chosen[i * len(chosen) // size]] for i in range(size)]
    target = (
        sum((superimpose(shape, reference, scale=False)(shape) for shape in sample), np.zeros_like(reference)) / size
    )
    frame = _Frame(target if mirror is None else symmetrised(target, mirror), mirror, scale)
    model, scores = pca_of_offsets(frame.offsets((sample, list(range(size))), frame.target), frame.target)
    if size == len(chosen):
        return Decomposition(model, scores, np.zeros(len(scores)), source)
    del sample

    parts = [chosen[start : start + size] for start in range(0, len(chosen), size)]
    blocks = [(shapes[part[0] : part[-1] + 1], [index - part[0] for index in part]) for part in parts]
    image, total = np.zeros_like(model.basis), np.zeros(target.size)
    for start in range(0, len(blocks), _BLOCKS_AT_ONCE):
        scatter = partial(_scatter, frame, model.basis)
        for block_image, block_total in or_raise(mapper(scatter, blocks[start : start + _BLOCKS_AT_ONCE], "modes")):
            image += block_image
            total += block_total
    centre = total / len(source)
    for row, amount in zip(image, model.basis @ total.astype(np.float32), strict=True):
        row -= amount * centre
    mean, basis = frame.target + centre.reshape(-1, 3), _orthonormal(image)
    del model, image, scatter, block_image  # each as large as the modes
    inside, outside = zip(*or_raise(mapper(partial(_project, frame, mean, basis), blocks, "coefficients")), strict=True)
    return on_principal_axes(mean, basis, np.concatenate(inside), np.concatenate(outside), source)


@record
class _Frame:
    target: FloatArray
    mirror: IntArray | None
    scale: bool

    def offsets(self, block: _Block, centre: FloatArray) -> SingleArray:
        """From the `centre`, as rows: each shape aligned to the target, followed by its mirror image."""
        shapes, chosen = block
        rows = np.empty((len(chosen), 1 if self.mirror is None else 2, *centre.shape), np.float32)
        for row, index in zip(rows, chosen, strict=True):
            aligned = superimpose(shape := shapes[index], self.target, scale=self.scale)(shape)
            row[0] = aligned - centre
            if self.mirror is not None:
                row[1] = reflected(aligned, self.mirror) - centre
        return rows.reshape(-1, centre.size)


def _scatter(frame: _Frame, basis: SingleArray, block: _Block) -> tuple[SingleArray, FloatArray]:
    """The block's scatter about the target, applied to the `basis`, and the sum of its offsets."""
    offsets = frame.offsets(block, frame.target)
    return (offsets @ basis.T).T @ offsets, offsets.sum(0, np.float64)


def _project(frame: _Frame, mean: FloatArray, basis: SingleArray, block: _Block) -> tuple[FloatArray, FloatArray]:
    offsets = frame.offsets(block, mean)
    inside = (offsets @ basis.T).astype(np.float64)
    return inside, np.maximum(np.einsum("rd,rd->r", offsets, offsets, dtype=np.float64) - (inside**2).sum(1), 0)


def _orthonormal(rows: SingleArray) -> SingleArray:
    """The same span. Once scaled the rows are nearly orthogonal, so their Gram matrix serves and spares a QR."""
    parts = np.array_split(rows, rows.size // _CACHED + 1, axis=1)
    gram = sum(double @ double.T for double in (part.astype(np.float64) for part in parts))
    lengths = np.sqrt(np.diagonal(gram))
    squares, axes = principal_axes(gram / np.outer(lengths, lengths))
    weights = (axes / np.sqrt(squares)).T / lengths
    return np.hstack([(weights @ part).astype(np.float32) for part in parts])


def on_principal_axes(
    mean: FloatArray, basis: SingleArray, coefficients: FloatArray, outside: FloatArray, source: IntArray
) -> Decomposition:
    squares, axes = principal_axes(coefficients.T @ coefficients)
    modes = axes.T.astype(np.float32) @ basis
    signs = mode_signs(modes, mean)
    modes *= signs.astype(np.float32)[:, None]
    noise = float(outside.mean()) / mean.size
    model = ShapeModel(mean, modes.reshape(len(modes), *mean.shape), squares / (len(source) - 1), noise)
    return Decomposition(model, coefficients @ (axes * signs), outside, source)
