"""Convolution of a picture, with the sums of a few pixels held in the processor's vector registers.

A matrix product would first copy each pixel's window, and then copy that into its own layout.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import binding, ir
from numba.core import cgutils

from fastfm.core.arrays import KERNEL_LAYOUT, SingleArray
from fastfm.core.kernel import kernel

_PIXELS = 12  # at a time: with the filter and a pixel's value, their sums fill the sixteen registers of AVX2
_LANES = 16 if binding.get_host_cpu_features().get("avx512f") else 8  # channels in a register


def convolve(picture: SingleArray, filters: SingleArray, stride: int = 1) -> SingleArray:
    """`picture` is (rows, columns, inputs) and `filters` (side, side, inputs, outputs). Beyond the edge are zeros."""
    (height, width, inputs), side, outputs = picture.shape, len(filters), filters.shape[3]
    rows, columns, margin = height // stride, width // stride, (side - 1) // 2
    if outputs < _LANES:
        return convolve(picture, np.pad(filters, [(0, 0)] * 3 + [(0, _LANES - outputs)]), stride)[..., :outputs].copy()
    result = np.empty((rows, -(-columns // _PIXELS) * _PIXELS, outputs), np.float32)
    padded = np.zeros((height + side, (result.shape[1] + 1) * stride + side, inputs), np.float32)
    padded[margin : margin + height, margin : margin + width] = picture
    _convolve(padded, np.require(filters, np.float32, KERNEL_LAYOUT), stride, result)
    return np.ascontiguousarray(result[:, :columns])


@numba.extending.intrinsic  # type: ignore[untyped-decorator]
def _sum_windows(_: Any, picture: Any, at: Any, step: Any, filters: Any, first: Any, result: Any, to: Any) -> Any:
    """`_LANES` channels from the `first` on, of `_PIXELS` pixels whose windows begin at `at`, `step` apart.

    Places count numbers from an array's start. LLVM's own vectoriser would not keep the sums in registers.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        picture, at, step, filters, first, result, to = (
            context.make_array(kind)(context, builder, value) if isinstance(kind, numba.types.Array) else value
            for kind, value in zip(signature.args, arguments, strict=True)
        )
        lanes, whole = ir.VectorType(ir.FloatType(), _LANES), at.type
        _, width, inputs = cgutils.unpack_tuple(builder, picture.shape)
        side, _, _, outputs = cgutils.unpack_tuple(builder, filters.shape)
        run, everywhere = builder.mul(side, inputs), ir.VectorType(ir.IntType(32), _LANES)(None)

        def moved(pointer: Any, count: Any, size: Any = None) -> Any:
            return builder.gep(pointer, [count if size is None else builder.mul(count, size)])

        sums = [cgutils.alloca_once_value(builder, lanes(None)) for _ in range(_PIXELS)]
        with cgutils.for_range(builder, side) as line:
            window = moved(moved(picture.data, at), line.index, builder.mul(width, inputs))
            taps = moved(moved(filters.data, first), line.index, builder.mul(run, outputs))
            with cgutils.for_range(builder, run) as tap:
                weights = builder.load(builder.bitcast(moved(taps, tap.index, outputs), lanes.as_pointer()), align=4)
                for pixel, total in enumerate(sums):
                    value = builder.load(moved(moved(window, whole(pixel), step), tap.index))
                    spread = builder.insert_element(lanes(None), value, whole(0))
                    product = builder.fmul(builder.shuffle_vector(spread, spread, everywhere), weights, flags=["fast"])
                    builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
        for pixel, total in enumerate(sums):
            place = moved(moved(result.data, to), whole(pixel), outputs)
            builder.store(builder.load(total), builder.bitcast(place, lanes.as_pointer()), align=4)
        return context.get_dummy_value()

    return numba.types.void(picture, at, step, filters, first, result, to), emit


@kernel
def _convolve(padded: SingleArray, filters: SingleArray, stride: int, result: SingleArray) -> None:
    (rows, columns, outputs), (_, width, inputs) = result.shape, padded.shape
    for y in range(rows):
        for channel in range(0, outputs, _LANES):
            first = min(channel, outputs - _LANES)  # the last register overlaps the one before
            for x in range(0, columns, _PIXELS):
                at, to = (y * width + x) * stride * inputs, (y * columns + x) * outputs + first
                _sum_windows(padded, at, stride * inputs, filters, first, result, to)
