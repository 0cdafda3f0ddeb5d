"""A level section of the vault, and what a tape and callipers read on it."""

import numpy as np

from fastfm.core.arrays import BoolArray, FloatArray
from fastfm.core.records import record
from fastfm.cranium.vault_map import VaultMap
from fastfm.geometry.mesh import lengths

DIAGONAL = 30  # degrees from the midline

_AZIMUTHS = np.radians(np.arange(360))  # from the face towards the subject's left
_RAYS = np.column_stack([np.sin(_AZIMUTHS), np.cos(_AZIMUTHS)])
_HALVINGS = 16


@record
class Section:
    """A closed line, with a point for each degree from the face towards the subject's left."""

    height: float  # above the base plane
    points: FloatArray  # (360, 2), x and z in the head frame
    seen: BoolArray  # (360,), false across a hole
    known: BoolArray  # (360,), false across a hole too large to bridge
    suspect: BoolArray  # (360,), true on what may be hair or a cap


@record
class Tape:
    """Of a section's convex hull."""

    length: float
    width: float
    circumference: float
    diagonal_ends: FloatArray  # (2, 2, 2): the diagonal to the left of the occiput, then that to its right

    @property
    def diagonals(self) -> FloatArray:
        return lengths(self.diagonal_ends[:, 0] - self.diagonal_ends[:, 1])


def cut_section(vault: VaultMap, height: float, suspect: BoolArray) -> Section:
    low, high = np.zeros(len(_RAYS)), np.full(len(_RAYS), np.pi / 2)  # angles above the base plane
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        rays = np.column_stack([_RAYS[:, 0] * np.cos(middle), np.sin(middle), _RAYS[:, 1] * np.cos(middle)])
        points = vault.radii_along(rays)[:, None] * rays
        low, high = np.where(points[:, 1] < height, (middle, high), (low, middle))
    return Section(height, points[:, ::2], *(vault.under(mask, points) for mask in (vault.seen, vault.known, suspect)))


def read_tape(points: FloatArray) -> Tape:
    """By the support function, whose mean gives the hull's perimeter (Cauchy). The `points` surround the origin."""
    support = (points @ _RAYS.T).max(0)
    rays = _RAYS[np.array([[-DIAGONAL, 180 - DIAGONAL], [DIAGONAL, 180 + DIAGONAL]])]
    reaches = (support / np.maximum(rays @ _RAYS.T, 1e-9)).min(-1)
    width, length = np.ptp(points, axis=0).tolist()
    return Tape(length, width, float(2 * np.pi * support.mean()), reaches[..., None] * rays)
