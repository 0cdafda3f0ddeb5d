"""The layers of the whole-face network, a U-Net (Ronneberger et al., 2015).

Pictures have shape (rows, columns, channels). `bench/training/face_network.py` trains the same layers.
"""

from collections.abc import Sequence

import numpy as np

from fastfm.core.arrays import KERNEL_LAYOUT, SingleArray
from fastfm.core.kernel import kernel
from fastfm.landmarks.whole_face.convolution import convolve

Layer = tuple[SingleArray, SingleArray]  # filters (side, side, inputs, outputs), and biases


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
