"""Finding vertices that lie in one place, through a hashed grid."""

import numpy as np

from fastfm.core.arrays import FloatArray, IntArray
from fastfm.core.kernel import kernel
from fastfm.core.vectors import dot, row, scaled, subtract

_CELL = 128  # tolerances: so wide that few vertices need to look into a second cell
_PROBES = 64  # keeps the time linear where very many vertices share a cell
_SLOTS = 1 << 23  # enough for the distinct vertices of the largest scan, even if it is a soup
_REACH = 1e10  # cells from the centre; further out a coordinate is no measurement


def first_in_place(vertices: FloatArray, centre: FloatArray, tolerance: float) -> IntArray:
    """For each vertex an earlier one within `tolerance`, else itself, as also if it is not finite."""
    first, chain = np.empty(len(vertices), np.int32), np.empty(len(vertices), np.int32)
    heads = np.full(min(2 << len(vertices).bit_length(), _SLOTS), -1, np.int32)
    _first_in_place(vertices, centre.reshape(1, 3), tolerance, heads, chain, first)
    return first


@kernel
def _first_in_place(
    vertices: FloatArray, centre: FloatArray, tolerance: float, heads: IntArray, chain: IntArray, first: IntArray
) -> None:
    for v in range(len(vertices)):
        point = row(vertices, v)
        x, y, z = scaled(subtract(point, row(centre, 0)), 1 / (_CELL * tolerance))
        first[v] = v
        if not abs(x) + abs(y) + abs(z) < _REACH:
            continue
        x, y, z = x + _REACH + 0.5, y + _REACH + 0.5, z + _REACH + 0.5
        for i in range(int(x - 1 / _CELL), int(x + 1 / _CELL) + 1):
            for j in range(int(y - 1 / _CELL), int(y + 1 / _CELL) + 1):
                for k in range(int(z - 1 / _CELL), int(z + 1 / _CELL) + 1):
                    other, probes = heads[(i * 73856093 ^ j * 19349663 ^ k * 83492791) & (len(heads) - 1)], 0
                    while other >= 0 and probes < _PROBES:
                        gap = subtract(point, row(vertices, other))
                        if dot(gap, gap) <= tolerance * tolerance:
                            first[v] = min(first[v], other)
                        other, probes = chain[other], probes + 1
        if first[v] == v:
            slot = (int(x) * 73856093 ^ int(y) * 19349663 ^ int(z) * 83492791) & (len(heads) - 1)
            chain[v], heads[slot] = heads[slot], v
