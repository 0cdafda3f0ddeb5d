"""Similarity maps of the rough parts of a surface, which hold eyes, nose, mouth and ears and are a third of it."""

import numpy as np

from fastfm.core.arrays import FloatArray, SingleArray
from fastfm.core.records import record
from fastfm.geometry.mesh import Mesh, lengths
from fastfm.landmarks.srilf.spin_images import SpinTemplates, similarity_maps, spin_images
from fastfm.landmarks.srilf.surface_samples import sample_surface

FEWEST_SAMPLES = 100  # on the rough parts of a face

_CUBE = 14.0  # mm
_SMOOTH = 0.98  # the length of a cube's mean normal, on a cheek, a scalp or a shoulder


@record
class Survey:
    points: FloatArray  # (m, 3)
    normals: FloatArray  # (m, 3)
    maps: SingleArray  # (kinds, m), of similarity


def survey(mesh: Mesh, spin: SpinTemplates) -> Survey:
    """Of a mesh in millimetres that is wound outward."""
    samples = sample_surface(mesh, spin.bins.spacing)
    cubes = np.unique(np.floor(samples.points / _CUBE).astype(np.int64) @ [1 << 40, 1 << 20, 1], return_inverse=True)[1]
    sums = np.array([np.bincount(cubes, along) for along in samples.normals.T], np.float64).T
    rough = np.flatnonzero((lengths(sums) < _SMOOTH * np.bincount(cubes))[cubes])
    if len(rough) < FEWEST_SAMPLES:
        return Survey(np.empty((0, 3)), np.empty((0, 3)), np.empty((spin.templates.shape[1], 0), np.float32))
    images, normals = spin_images(samples.points[rough], samples.normals[rough], samples, spin.bins)
    return Survey(samples.points[rough], normals, similarity_maps(images, spin))
