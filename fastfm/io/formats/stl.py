"""STL, binary and text. Its triangles share no vertices until they are cleaned."""

import re
from pathlib import Path

import numpy as np

from fastfm.core.errors import InputError
from fastfm.geometry.cleaning import check_size
from fastfm.geometry.mesh import Mesh
from fastfm.io.formats.parsing import check_count, line_chunks, parse_points, plain_text

_HEADER = 84  # bytes
_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])
_VERTEX = re.compile(rb"\n[ \t]*vertex[ \t]([^\n]*)")


def read_stl(path: Path) -> Mesh:
    data = path.read_bytes()
    # A binary file may start with "solid" too, but its count has a zero byte.
    if b"\0" in data[:_HEADER]:
        count, room = int.from_bytes(data[80:_HEADER], "little"), (len(data) - _HEADER) // _FACET.itemsize
        check_count(count, room, "triangles")
        check_size(count)
        if data[_HEADER + (count + 1) * _FACET.itemsize :].strip(b"\0 \r\n"):
            raise InputError(f"it holds more than the {count:,} triangles that its header declares")
        corners = np.frombuffer(data, _FACET, count, _HEADER)["corners"].astype(np.float64)
    else:
        text = plain_text(data).lower()
        if not text.lstrip().startswith(b"solid"):
            raise InputError("not an STL file")
        if text.rfind(b"endsolid") <= text.rfind(b"vertex "):
            raise InputError("cut short: it does not end with `endsolid`")
        corners = np.concatenate([parse_points(_VERTEX.findall(chunk)) for chunk in line_chunks(text)])
        if len(corners) != 3 * text.count(b"endloop"):
            raise InputError("damaged: not every facet has three vertices")
    return Mesh(corners.reshape(-1, 3), np.arange(corners.size // 3, dtype=np.int32).reshape(-1, 3))
