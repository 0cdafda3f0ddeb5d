"""The layers of the whole-face network, a U-Net (Ronneberger et al., 2015), in NumPy.

Pictures have shape (rows, columns, channels). `bench/training/face_network.py` trains the same layers.
"""

from collections.abc import Sequence

import numpy as np

from fastfm.core.arrays import KERNEL_LAYOUT, SingleArray
from fastfm.core.kernel import kernel

Layer = tuple[SingleArray, SingleArray]  # filters (side, side, inputs, outputs), and biases

_BLOCK = 100_000  # numbers of a convolution's patches at a time, which stay in the processor's cache


def u_net(layers: Sequence[Layer], places: SingleArray, picture: SingleArray) -> tuple[SingleArray, SingleArray]:
    """Features at a half and at a quarter of the picture's side. `places` tell the third level where it is."""
    layer = iter(layers).__next__

    def residual(x: SingleArray) -> SingleArray:
        return rectified(x, layer(), added=x)

    def raised(x: SingleArray, skipped: SingleArray) -> SingleArray:
        filters, biases = layer()
        return residual(_rectified(convolve(x, filters).repeat(2, 0).repeat(2, 1), biases, skipped))

    def rectified(x: SingleArray, layer: Layer, stride: int = 1, added: SingleArray | None = None) -> SingleArray:
        return _rectified(convolve(x, layer[0], stride), layer[1], added)

    first = rectified(picture, layer(), 2)
    second = residual(rectified(first, layer(), 2))
    third = residual(rectified(second, layer(), 2, places))
    x = residual(rectified(third, layer(), 2))
    # Each place also sees its mirror image and the mean of all, so one side of a face can speak for the other.
    whole = np.concatenate([x, x[:, ::-1], np.broadcast_to(x.mean((0, 1)), x.shape)], axis=2)
    coarse = raised(raised(residual(rectified(whole, layer(), added=x)), third), second)
    return raised(coarse, first), coarse


def convolve(picture: SingleArray, filters: SingleArray, stride: int = 1) -> SingleArray:
    """With zeros beyond the picture's edge."""
    rows, columns = picture.shape[0] // stride, picture.shape[1] // stride
    side, matrix = len(filters), filters.reshape(-1, filters.shape[3])
    result = np.empty((rows * columns, filters.shape[3]), np.float32)
    if side == 1:
        np.matmul(picture.reshape(len(result), -1), matrix, out=result)
    else:
        step = max(_BLOCK // (columns * len(matrix)), 1)
        patches = np.empty((step * columns, len(matrix)), np.float32)
        for first in range(0, rows, step):
            out = result[first * columns : (first + step) * columns]
            _patches(picture.reshape(len(picture), -1), picture.shape[2], side, stride, first, patches[: len(out)])
            np.matmul(patches[: len(out)], matrix, out=out)
    return result.reshape(rows, columns, -1)


def _rectified(x: SingleArray, biases: SingleArray, added: SingleArray | None) -> SingleArray:
    rows = x.reshape(len(x), -1)
    more = rows[:0] if added is None else np.require(added, np.float32, KERNEL_LAYOUT).reshape(rows.shape)
    _rectify(rows, biases[None].repeat(x.shape[1], 0).ravel(), more)
    return x


@kernel
def _rectify(rows: SingleArray, biases: SingleArray, added: SingleArray) -> None:
    for y in range(len(rows)):
        for k in range(len(biases)):
            rows[y, k] = max(rows[y, k] + biases[k] + (added[y, k] if len(added) else np.float32(0)), np.float32(0))


@kernel
def _patches(picture: SingleArray, channels: int, side: int, stride: int, first: int, patches: SingleArray) -> None:
    columns, run, margin = picture.shape[1] // channels // stride, side * channels, (side - 1) // 2
    for patch in range(len(patches)):
        start = (patch % columns * stride - margin) * channels
        for line in range(side):
            y, out = (first + patch // columns) * stride + line - margin, patches[patch, line * run : (line + 1) * run]
            if 0 <= y < len(picture) and start >= 0 and start + run <= picture.shape[1]:
                source = picture[y, start : start + run]
                for k in range(run):
                    out[k] = source[k]
            else:
                for k in range(run):
                    out[k] = picture[y, start + k] if 0 <= y < len(picture) and 0 <= start + k < picture.shape[1] else 0
