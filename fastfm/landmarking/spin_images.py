"""Spin images (Johnson and Hebert), and similarity maps against templates (Sukno et al.).

A spin image is a histogram of the surface around a point, by distance from the point's normal
(rings) and by elevation along it. Each ring is normalised, so a hole or a border changes it little.
"""

import numpy as np
from numpy.typing import NDArray

from fastfm.core.arrays import FloatArray, IntArray, SingleArray
from fastfm.core.kernel import kernel
from fastfm.landmarking.surface_samples import SurfaceSamples
from fastfm.model.landmarker import SpinTemplates

RADIUS = 25.0  # mm
RINGS, LEVELS = 8, 13
NORMAL_RADIUS = 7.0  # mm; the axis is the mean normal this near
ELEVATION = 7.0  # mm; levels are narrow near the tangent plane and widen beyond this
SUPPORT = -0.3  # surface that faces away more than this cosine is the back of something
_CELL = RADIUS / 2
_BITS = 20


def spin_images(points: FloatArray, normals: FloatArray, surface: SurfaceSamples) -> tuple[SingleArray, FloatArray]:
    """The spin image at each of `points`, shape (m, RINGS * LEVELS), and the smoothed normal that is its axis."""
    origin = surface.points.mean(0)
    keys, wanted = _cells(surface.points - origin), _cells(points - origin)
    order = np.argsort(keys, kind="stable")
    support = np.column_stack([surface.points - origin, surface.normals, surface.areas]).astype(np.float32)[order]
    centres = np.column_stack([points - origin, normals]).astype(np.float32)
    images = np.zeros((len(points), RINGS * LEVELS), np.float32)
    scratch = np.empty((7, len(keys)), np.float32), np.empty((3, len(keys)), np.float32), np.empty(len(keys), np.int32)
    _spin(centres, wanted, np.argsort(wanted, kind="stable"), support, keys[order], *scratch, images)
    return images, centres[:, 3:].astype(np.float64)


def whitened(images: SingleArray, centre: SingleArray, whitening: SingleArray) -> SingleArray:
    """Unit vectors whose products are the images' correlations, with all directions of variation counting alike."""
    vectors = images @ whitening - centre @ whitening
    vectors /= np.sqrt(np.einsum("md,md->m", vectors, vectors) + np.float32(1e-12))[:, None]
    return vectors


def similarity_maps(images: SingleArray, spin: SpinTemplates) -> SingleArray:
    """Each image's correlation with the best template of each kind of landmark, shape (kinds, m)."""
    variants, kinds, size = spin.templates.shape
    correlations = spin.templates.reshape(-1, size) @ whitened(images, spin.centre, spin.whitening).T
    return np.asarray(correlations.reshape(variants, kinds, len(images)).max(0))


def _cells(points: FloatArray) -> NDArray[np.int64]:
    middle = 1 << (_BITS - 1)
    x, y, z = (np.clip(np.floor(points / _CELL), 3 - middle, middle - 3).astype(np.int64) + middle).T
    return np.asarray(x << 2 * _BITS | y << _BITS | z)


@kernel
def _spin(
    centres: SingleArray, wanted: NDArray[np.int64], visit: NDArray[np.intp], support: SingleArray,
    keys: NDArray[np.int64], near: SingleArray, bins: SingleArray, inside: IntArray, images: SingleArray,
) -> None:  # fmt: skip
    single = np.float32
    zero, one = single(0), single(1)
    cell, count = -1, 0
    for i in visit:
        if wanted[i] != cell:  # the neighbours serve every centre of a cell, laid out so that the loops vectorise
            cell, count = wanted[i], 0
            for column in range(25):
                first = cell + ((column // 5 - 2) << 2 * _BITS) + ((column % 5 - 2) << _BITS) - 2
                low, high = 0, len(keys)
                while low < high:
                    middle = (low + high) >> 1
                    low, high = (middle + 1, high) if keys[middle] < first else (low, middle)
                while low < len(keys) and keys[low] <= first + 4:
                    for field in range(7):
                        near[field, count] = support[low, field]
                    low, count = low + 1, count + 1

        px, py, pz, nx, ny, nz = (
            centres[i, 0],
            centres[i, 1],
            centres[i, 2],
            centres[i, 3],
            centres[i, 4],
            centres[i, 5],
        )
        sx, sy, sz = single(1e-3) * nx, single(1e-3) * ny, single(1e-3) * nz
        for j in range(count):
            dx, dy, dz = near[0, j] - px, near[1, j] - py, near[2, j] - pz
            weight = max(one - (dx * dx + dy * dy + dz * dz) * single(NORMAL_RADIUS**-2), zero) * near[6, j]
            weight = weight if near[3, j] * nx + near[4, j] * ny + near[5, j] * nz > single(SUPPORT) else zero
            sx, sy, sz = sx + weight * near[3, j], sy + weight * near[4, j], sz + weight * near[5, j]
        inverse = one / np.sqrt(sx * sx + sy * sy + sz * sz + single(1e-30))
        nx, ny, nz = sx * inverse, sy * inverse, sz * inverse
        centres[i, 3], centres[i, 4], centres[i, 5] = nx, ny, nz

        for j in range(count):
            dx, dy, dz = near[0, j] - px, near[1, j] - py, near[2, j] - pz
            squared, height = dx * dx + dy * dy + dz * dz, dx * nx + dy * ny + dz * nz
            facing = near[3, j] * nx + near[4, j] * ny + near[5, j] * nz
            bins[0, j] = np.sqrt(max(squared - height * height, zero)) * single((RINGS - 1.001) / RADIUS)
            squashed = height / (abs(height) + single(ELEVATION)) * single((RADIUS + ELEVATION) / RADIUS)
            bins[1, j] = (squashed + single(1.0001)) * single((LEVELS - 1.01) / 2)
            bins[2, j] = near[6, j] if (squared < single(RADIUS**2)) & (facing > single(SUPPORT)) else zero
        kept = 0
        for j in range(count):
            inside[kept] = j
            kept += bins[2, j] > zero
        image = images[i]
        for k in range(kept):
            n = np.uint32(inside[k])
            ring, level = np.int32(bins[0, n]), np.int32(bins[1, n])
            outer, up = (bins[0, n] - single(ring)) * bins[2, n], bins[1, n] - single(level)
            inner, at = bins[2, n] - outer, np.uint64(ring * LEVELS + level)
            image[at] += inner - inner * up
            image[at + np.uint64(1)] += inner * up
            image[at + np.uint64(LEVELS)] += outer - outer * up
            image[at + np.uint64(LEVELS + 1)] += outer * up
        for start in range(0, RINGS * LEVELS, LEVELS):
            total = single(1e-6)
            for step in range(LEVELS):
                total += image[start + step]
            for step in range(LEVELS):
                image[start + step] = np.sqrt(max(image[start + step], zero) / total)
