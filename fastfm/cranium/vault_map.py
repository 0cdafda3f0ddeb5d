"""The vault as a map of its distance from the head frame's origin.

The map is an azimuthal equidistant view from above: the crown is in the middle, and the base plane
is a circle near the edge. Columns run towards +x, the subject's left, and rows towards +z, the face.
"""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastfm.core.arrays import BoolArray, FloatArray, SingleArray
from fastfm.core.records import record
from fastfm.geometry.mesh import Mesh, area_vectors, lengths, submesh, triangles_within
from fastfm.geometry.rasterising import rasterise

SIZE = 128  # pixels, each about 2 mm of an infant's head
EDGE = np.radians(100)  # from the crown; the margin below the base plane steadies the smoothing
WIDEST_HOLE, LARGEST_HOLE = 30.0, 1500.0  # mm and mm², that are bridged

_NEAREST, _FARTHEST = 0.3, 2.5  # times the nasion's distance; any other surface is not the scalp
_ONE_LAYER = 1.0  # mm
_FILLING_BLUR, _FILLING_ROUNDS = 2.5, 12  # pixels


@record
class VaultMap:
    radii: FloatArray  # (s, s), mm; continued smoothly wherever the scan shows nothing
    seen: BoolArray  # (s, s), false in holes
    bridged: BoolArray  # (s, s), true in holes small enough to trust the continuation

    @property
    def known(self) -> BoolArray:
        return self.seen | self.bridged

    @property
    def points(self) -> FloatArray:
        """In the head frame, shape (s, s, 3)."""
        return self.radii[..., None] * directions(len(self.radii))

    @property
    def areas(self) -> FloatArray:
        """About how much scalp each pixel stands for, mm²; 0 below the base plane."""
        return self.radii**2 * solid_angles(len(self.radii))

    def radii_along(self, rays: FloatArray) -> FloatArray:
        """Interpolated for `rays`, shape (m, 3)."""
        from scipy.ndimage import map_coordinates

        return np.asarray(map_coordinates(self.radii, _pixels(rays, len(self.radii)).T[::-1], order=1, mode="nearest"))

    def under(self, mask: BoolArray, points: FloatArray) -> BoolArray:
        """The value of a `mask` over the map in the direction of each of `points`, shape (m, 3)."""
        return _nearest(mask, _pixels(points, len(mask)))


@record
class VaultSketch:
    """Every other pixel of a map: good for a picture, and small enough to hold for every scan of a cohort."""

    radii: SingleArray  # 0 where the vault is not known
    seen: BoolArray
    suspect: BoolArray

    @property
    def mesh(self) -> Mesh:
        """In the head frame, with a vertex for each pixel."""
        index = np.arange(self.radii.size).reshape(self.radii.shape)
        a, b, c, d = (part.ravel() for part in (index[:-1, :-1], index[1:, :-1], index[1:, 1:], index[:-1, 1:]))
        points = (self.radii[..., None] * directions(SIZE)[::2, ::2]).reshape(-1, 3)
        mesh = Mesh(points, np.vstack([np.column_stack([a, b, c]), np.column_stack([a, c, d])]))
        return Mesh(points, mesh.triangles[triangles_within(mesh, self.radii.ravel() > 0)])

    def under(self, values: NDArray[Any], points: FloatArray) -> NDArray[Any]:
        """One of its own arrays, in the direction of each of `points`, shape (m, 3)."""
        return _nearest(values, _pixels(points, SIZE) / 2)


def sketch_vault(vault: VaultMap, suspect: BoolArray) -> VaultSketch:
    radii = vault.radii * vault.known
    return VaultSketch(radii[::2, ::2].astype(np.float32), vault.seen[::2, ::2].copy(), suspect[::2, ::2].copy())


def map_vault(mesh: Mesh, nasion_distance: float) -> VaultMap:
    """Of a `mesh` in the head frame, wound outward.

    Where a ray meets several layers, the one that continues its surroundings is the scalp. An ear or
    a hand lies outside it, and the eye sockets of a surface from CT lie inside.
    """
    above = submesh(mesh, triangles_within(mesh, may_be_scalp(mesh.vertices, nasion_distance)))[0]
    outward = np.einsum("td,td->t", area_vectors(above), above.vertices.take(above.triangles[:, 0], axis=0)) > 0
    flat = np.column_stack([_pixels(above.vertices, SIZE), lengths(above.vertices)])
    triangles = above.triangles.compress(outward, axis=0)
    outer, inner = (np.abs(rasterise(flat * [1, 1, sign], triangles, SIZE, SIZE)[0]) for sign in (1, -1))
    seen = np.isfinite(outer) & (_angles(SIZE) < EDGE)
    outer, inner = (np.where(seen, layer, 0).astype(np.float64) for layer in (outer, inner))
    around = blurred(_spread(outer, seen & (outer - inner < _ONE_LAYER))[0], _FILLING_BLUR)
    return _bridged(np.where(outer - around < around - inner, outer, inner), seen)


def may_be_scalp(points: FloatArray, nasion_distance: float) -> BoolArray:
    """Of `points` in the head frame, with a margin below the map's edge."""
    radii = lengths(points)
    return (radii > _NEAREST * nasion_distance) & (radii < _FARTHEST * nasion_distance) & (points[:, 1] > -0.5 * radii)


def smoothed(values: FloatArray, blur: float) -> FloatArray:
    """A Gaussian of `blur` pixels, applied twice over (Tukey's twicing), so that it flattens no even curve."""
    once = blurred(values, blur)
    return 2 * once - blurred(once, blur)


def blurred(values: FloatArray, blur: float) -> FloatArray:
    kernel = _gaussian(len(values), blur)
    return np.asarray(kernel @ values @ kernel.T)


@cache
def directions(size: int) -> FloatArray:
    """The unit ray of each pixel, shape (s, s, 3)."""
    z, x = (np.indices((size, size)) - (size - 1) / 2) * 2 * EDGE / size
    shrink = np.sinc(_angles(size) / np.pi)
    return np.asarray(np.dstack([x * shrink, np.cos(_angles(size)), z * shrink]))


@cache
def solid_angles(size: int) -> FloatArray:
    """Of each pixel's part above the base plane."""
    step = 2 * EDGE / size
    return np.asarray(
        step**2 * np.sinc(_angles(size) / np.pi) * np.clip((np.pi / 2 - _angles(size)) / step + 0.5, 0, 1)
    )


@cache
def _angles(size: int) -> FloatArray:
    return np.asarray(np.hypot(*(np.indices((size, size)) - (size - 1) / 2)) * 2 * EDGE / size)


@cache
def _gaussian(size: int, blur: float) -> FloatArray:
    weights = np.exp(np.maximum(-0.5 * (np.subtract.outer(np.arange(size), np.arange(size)) / blur) ** 2, -200))
    return np.asarray(weights / weights.sum(1, keepdims=True))


def _pixels(points: FloatArray, size: int) -> FloatArray:
    """Column and row, shape (m, 2)."""
    x, y, z = points.T
    across = np.sqrt(x * x + z * z) + 1e-12
    scale = np.arctan2(across, y) / across * (size / (2 * EDGE))
    return np.asarray(np.column_stack([x * scale, z * scale]) + (size - 1) / 2)


def _nearest(values: NDArray[Any], pixels: FloatArray) -> NDArray[Any]:
    column, row = np.rint(pixels).astype(int).clip(0, len(values) - 1).T
    return np.asarray(values[row, column])


def _spread(values: FloatArray, known: BoolArray) -> tuple[FloatArray, FloatArray]:
    """For each pixel the nearest `known` value, and how many pixels away that is."""
    from scipy.ndimage import distance_transform_edt

    distances, nearest = distance_transform_edt(~known, return_indices=True)
    return np.asarray(values[tuple(nearest)]), distances


def _bridged(radii: FloatArray, seen: BoolArray) -> VaultMap:
    from scipy.ndimage import label

    filled, depths = _spread(radii, seen)
    for _ in range(_FILLING_ROUNDS):
        filled = np.where(seen, radii, smoothed(filled, _FILLING_BLUR))
    areas = filled**2 * solid_angles(len(seen))
    holes = label(~seen & (areas > 0))[0]
    large = np.bincount(holes.ravel(), areas.ravel()) > LARGEST_HOLE
    large[holes[2 * depths * np.sqrt(areas) > WIDEST_HOLE]] = large[0] = True
    return VaultMap(filled, seen, ~large[holes])
