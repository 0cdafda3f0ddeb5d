"""OFF as text, with or without colours, normals and texture coordinates."""

import re
from pathlib import Path

import numpy as np

from fastfm.core.errors import InputError
from fastfm.geometry.mesh import Mesh
from fastfm.io.formats.parsing import check_count, parse_numbers, parse_points, plain_text, runs, triangulate

_HEADER = re.compile(rb"\s*(?:ST)?C?N?OFF\s*(\d+)[ \t]+(\d+)[^\n]*")
_ROW_END = -np.inf


def read_off(path: Path) -> Mesh:
    text = re.sub(rb"#[^\n]*", b"", plain_text(path.read_bytes()))
    header = _HEADER.match(text)
    if header is None:
        raise InputError("not an OFF text file")
    vertices, faces = int(header[1]), int(header[2])
    lines = list(filter(bytes.strip, text[header.end() :].split(b"\n")))
    check_count(vertices, len(lines), "vertices")
    check_count(faces, len(lines) - vertices, "faces")
    if len(lines) > vertices + faces:
        raise InputError("it holds more than its header declares")
    numbers = parse_numbers(f" {_ROW_END} ".encode().join([*lines[vertices:], b""]), np.float64)
    ends = np.flatnonzero(numbers == _ROW_END)
    starts = np.append(0, ends + 1)[:-1]
    counts = numbers[starts]
    if not ((counts >= 0) & (counts < ends - starts)).all():
        raise InputError("cut short or damaged: a face has fewer corners than it declares")
    counts = counts.astype(np.int64)
    return Mesh(parse_points(lines[:vertices]), triangulate(numbers[runs(starts + 1, counts)], counts))
