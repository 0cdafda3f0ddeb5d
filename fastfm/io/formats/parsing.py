"""What the mesh formats share: numbers in text, counts that may lie, and polygons."""

import re
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fastfm.core.arrays import FloatArray
from fastfm.core.errors import InputError
from fastfm.geometry.cleaning import check_size

Indices = NDArray[Any]

_CHUNK = 1 << 22  # bytes


def plain_text(text: bytes) -> bytes:
    """With Unix line endings, and NaN in place of the Windows C library's `1.#QNAN` and `nan(ind)`."""
    text = text.removeprefix(b"\xef\xbb\xbf")
    if b"\r" in text:
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return re.sub(rb"1\.#[A-Z]+\d*|nan\(\w*\)", b"nan", text) if b".#" in text or b"nan(" in text else text


def line_chunks(text: bytes) -> list[memoryview]:
    """Runs of whole lines, so that the lines of a large file are never all Python objects at once."""
    cuts = [0]
    while (cut := text.find(b"\n", cuts[-1] + _CHUNK)) >= 0:
        cuts.append(cut)
    return [memoryview(text)[start:end] for start, end in zip(cuts, [*cuts[1:], len(text)], strict=True)]


def parse_numbers(text: bytes, dtype: DTypeLike) -> NDArray[Any]:
    """Numbers between white space. Exporters that follow the locale write decimal commas."""
    return np.empty(0, dtype) if text.isspace() else np.fromstring(text.replace(b",", b"."), dtype, sep=" ")


def parse_points(lines: list[bytes]) -> FloatArray:
    """The first three numbers of each line; colours and the like may follow."""
    if not lines:
        return np.empty((0, 3))
    return np.loadtxt(b"\n".join(lines).replace(b",", b".").split(b"\n"), usecols=(0, 1, 2), ndmin=2, comments=None)


def check_count(count: int, room: float, things: str) -> None:
    """Refuse a count that the rest of the file has no room for, before anything of that size is made."""
    if not 0 <= count <= room:
        raise InputError(
            f"cut short, or its header is wrong: it has no room for the {count:,} {things} that it declares"
        )


def runs(starts: Indices, counts: Indices, step: int = 1) -> Indices:
    """`counts[i]` positions from each `starts[i]`, joined."""
    return np.asarray(np.repeat(starts - step * (np.cumsum(counts) - counts), counts) + step * np.arange(counts.sum()))


def triangulate(corners: Indices, counts: Indices, strips: NDArray[np.bool_] | bool = False) -> Indices:
    """Triangles from polygons (as fans) or strips whose corners are joined; points and lines give none."""
    if not np.any(strips) and (counts == 3).all():
        check_size(len(counts))
        return corners.reshape(-1, 3)
    counts = counts.astype(np.int64)
    starts, sizes = np.cumsum(counts) - counts, np.maximum(counts - 2, 0)
    check_size(int(sizes.sum()))
    first, middle = np.repeat(starts, sizes), runs(starts + 1, sizes)
    in_strip = np.repeat(np.broadcast_to(strips, sizes.shape), sizes)
    odd = in_strip & ((middle - first) % 2 == 0)
    return corners.take(np.column_stack([np.where(in_strip, middle - 1, first), middle + odd, middle + 1 - odd]))
