"""Wavefront OBJ. Only `v` and `f` lines count, so textures split no seam and no .mtl file is needed."""

import re
from pathlib import Path

import numpy as np

from fastfm.core.errors import InputError
from fastfm.geometry.mesh import Mesh
from fastfm.io.formats.parsing import line_chunks, parse_numbers, parse_points, plain_text, triangulate

_VERTEX = re.compile(rb"\n[ \t]*v[ \t]([^\n#]*)")
_FACE = re.compile(rb"\n[ \t]*f[ \t]([^\n#]*)")
_EITHER = re.compile(rb"\n[ \t]*([vf])[ \t]")
_TEXTURE_AND_NORMAL = re.compile(rb"/\S*")


def read_obj(path: Path) -> Mesh:
    text = b"\n" + re.sub(rb"\\\n(?=[ \t]*[-+.\d])", b" ", plain_text(path.read_bytes()))
    points, triangles, earlier = [], [], 0
    for chunk in line_chunks(text):
        vertex_lines, face_lines = _VERTEX.findall(chunk), _FACE.findall(chunk)
        points.append(parse_points(vertex_lines))
        # Indices start at 1, which leaves 0 to end each face.
        numbers = parse_numbers(_TEXTURE_AND_NORMAL.sub(b"", b" 0 ".join([*face_lines, b""])), np.int64)
        counts = np.diff(np.flatnonzero(numbers == 0), prepend=-1) - 1
        if len(counts) != len(face_lines):
            raise InputError("a face names vertex 0, but OBJ indices start at 1")
        if len(points[-1]) != len(vertex_lines):
            raise InputError("cut short or damaged: a vertex has no coordinates")
        corners = numbers[numbers != 0] - 1
        if (corners < 0).any():  # these count back from the last vertex before their own line
            is_vertex = np.array(_EITHER.findall(chunk)) == b"v"
            corners += (corners < 0) * np.repeat(earlier + 1 + np.cumsum(is_vertex)[~is_vertex], counts)
        triangles.append(triangulate(corners, counts))
        earlier += len(vertex_lines)
    if not earlier:
        raise InputError("not an OBJ file: it has no vertices")
    mesh = Mesh(np.concatenate(points), np.concatenate(triangles))
    # The format has neither counts nor an end mark, so this is the only sign of a cut.
    if not text.endswith(b"\n") and np.count_nonzero(np.bincount(mesh.triangles.ravel())) < 0.95 * earlier:
        raise InputError("cut short: it ends in the middle of a line, with many vertices in no face")
    return mesh
