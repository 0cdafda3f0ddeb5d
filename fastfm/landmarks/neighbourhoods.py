"""The loose parts of a scan in groups that lie together. Each is searched as if the others were not there."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from fastfm.core.arrays import BoolArray, IntArray
from fastfm.core.records import record
from fastfm.geometry.cleaning import Cleaned
from fastfm.geometry.mesh import Mesh
from fastfm.geometry.point_sets import Similarity
from fastfm.geometry.winding import inward_parts
from fastfm.landmarks.indexed_scan import principal_frame
from fastfm.landmarks.units import side_of

FEWEST_TRIANGLES = 500  # of a part that may be the main one of a face

_MOST = 6  # neighbourhoods
_MARGIN = 0.2  # around a group's box, against its longest side


@record
class Neighbourhood:
    mesh: Mesh
    parts: IntArray  # (t,), numbered anew
    members: IntArray  # the number of each part in the whole scan
    frame: Similarity  # of the part around which it grew
    among: BoolArray | None  # which of the scan's triangles it holds; None for all

    @cached_property
    def side(self) -> float:
        return side_of(self.mesh)

    @cached_property
    def inward(self) -> BoolArray:
        return inward_parts(self.mesh, self.parts)


def neighbourhoods(scan: Cleaned) -> Iterator[Neighbourhood]:
    """Around the largest parts, in that order. They may overlap, since a wall's holds the head before it."""
    sizes, met = scan.sizes, set[bytes]()
    for seed in np.argsort(-sizes, kind="stable")[: 4 * _MOST]:
        if len(met) == _MOST or sizes[seed] < min(FEWEST_TRIANGLES, sizes.max()):
            return
        if (group := around(scan, int(seed))).members.tobytes() not in met:
            met.add(group.members.tobytes())
            yield group


def around(scan: Cleaned, seed: int) -> Neighbourhood:
    """The parts that come near the box of the part `seed`, and near the box that those then make, and so on."""
    mesh, joined = scan.mesh, np.arange(len(scan.sizes)) == seed
    if joined.all():
        return gathered(scan, joined, principal_frame(mesh.vertices))
    owners, others = np.full(len(mesh.vertices), seed, np.int32), np.flatnonzero(scan.parts != seed)
    owners[mesh.triangles[others]] = scan.parts[others, None]
    newest = mesh.vertices.compress(owners == seed, axis=0)
    frame, waiting = principal_frame(newest), np.flatnonzero(owners != seed)
    low, high = np.full(3, np.inf), np.full(3, -np.inf)
    while len(newest):
        along = frame.rotation @ newest.T
        low, high = np.minimum(low, along.min(1)), np.maximum(high, along.max(1))
        offsets = abs(mesh.vertices[waiting] @ frame.rotation.T - (low + high) / 2)
        joined[owners[waiting[(offsets < (high - low) / 2 + _MARGIN * (high - low).max()).all(1)]]] = True
        taken = joined[owners[waiting]]
        newest, waiting = mesh.vertices[waiting[taken]], waiting[~taken]
    return gathered(scan, joined, frame)


def gathered(scan: Cleaned, members: BoolArray, frame: Similarity) -> Neighbourhood:
    """Of the parts marked in `members`."""
    present = members & (scan.sizes > 0)
    if scan.sizes[~members].any():
        scan = scan.only(members.take(scan.parts))
    parts = (np.cumsum(present, dtype=np.int32) - 1).take(scan.parts)
    return Neighbourhood(scan.mesh, parts, np.flatnonzero(present).astype(np.int32), frame, scan.among)
