"""Hair, and the knot or folds of a cap: relief that is too fine for a scalp.

A skull is smooth over a centimetre, even with a fused suture. Flat hair or a tight cap cannot be told from it.
"""

import numpy as np

from fastfm.core.arrays import BoolArray, FloatArray
from fastfm.core.records import record
from fastfm.cranium.vault_map import VaultMap, blurred, smoothed

ROUGH = 0.35  # mm, root mean square of the fine relief
LEAST_AREA = 200.0  # mm²
KNOT_HEIGHT = 5.0  # mm, over its surroundings

_FINE, _POOLED, _BROAD = 2.0, 2.5, 8.0  # blurs, in pixels of the map


@record
class Hair:
    suspect: BoolArray  # (s, s), over the map
    knot: bool  # some of it stands far out

    @property
    def name(self) -> str:
        return "the knot of a cap or a tuft of hair" if self.knot else "hair or the folds of a cap"


def find_hair(vault: VaultMap, nasion: FloatArray, tragions: FloatArray) -> Hair:
    """`nasion`, shape (3,), and `tragions`, shape (2, 3), lie in the head frame."""
    from scipy.ndimage import label

    scalp, areas = ~brows_and_ears(vault.points, nasion, tragions), vault.areas
    judged = vault.seen & scalp & (areas > 0)
    relief = np.where(judged, vault.radii - smoothed(vault.radii, _FINE), 0)
    roughness = blurred(relief**2, _POOLED) / np.maximum(blurred(judged.astype(float), _POOLED), 0.5)
    patches = label((roughness > ROUGH**2) & scalp & vault.known)[0]
    large = np.bincount(patches.ravel(), areas.ravel()) > LEAST_AREA
    suspect = large[patches] & (patches > 0)
    return Hair(suspect, bool(((vault.radii - smoothed(vault.radii, _BROAD))[suspect] > KNOT_HEIGHT).any()))


def brows_and_ears(points: FloatArray, nasion: FloatArray, tragions: FloatArray) -> BoolArray:
    """Which of the `points`, in the head frame, lie on those. They have fine relief of their own."""
    x, y, z = np.moveaxis(points, -1, 0)
    width = np.ptp(tragions[:, 0])
    ear = np.where(x > 0, tragions[0, 2], tragions[1, 2]) - 0.08 * width  # the middle of the pinna, along z
    return np.asarray((z > 0.5 * nasion[2]) & (y < 0.2 * width) | (np.hypot(y - 0.04 * width, z - ear) < 0.28 * width))
