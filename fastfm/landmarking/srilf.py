"""SRILF from a mesh to placements of all landmarks: candidates, search and shape regression."""

from collections.abc import Iterator

import numpy as np

from fastfm.core.arrays import FloatArray
from fastfm.geometry.mesh import Mesh
from fastfm.landmarking.candidates import find_peaks, top_candidates
from fastfm.landmarking.search import search
from fastfm.landmarking.shape_regression import Sightings
from fastfm.landmarking.spin_images import similarity_maps, spin_images
from fastfm.landmarking.surface_samples import sample_surface
from fastfm.model.landmarker import Landmarker
from fastfm.statistics.procrustes import Similarity

_RETRY = 3  # times as many candidates
_PLACEMENTS = 3  # of each search
_ALIKE = 0.5  # solutions that share this much are one


def placements(mesh: Mesh, landmarker: Landmarker) -> Iterator[Sightings]:
    """Plausible sets of candidates, the best first. The search runs again, wider, if the caller wants more."""
    to_principal = _principal_frame(mesh.vertices)
    surface = sample_surface(Mesh(to_principal(mesh.vertices), mesh.triangles))
    if len(surface.points) < len(landmarker.labels):
        return
    images, normals = spin_images(surface.points, surface.normals, surface)
    spin = landmarker.spin
    peaks = find_peaks(similarity_maps(images, spin), surface.points, normals, _RETRY * int(spin.counts.max()))
    for factor in (1, _RETRY):
        candidates = top_candidates(peaks, landmarker.constellation.kinds, factor * spin.counts)
        points, used, offered = to_principal.inverse()(candidates.points), np.zeros(len(candidates.rank), bool), 0
        for solution in search(candidates, landmarker):
            found = solution.chosen >= 0
            if offered < _PLACEMENTS and used[solution.chosen[found]].mean() < _ALIKE:
                used[solution.chosen[found]], offered = True, offered + 1
                yield Sightings.round(points[solution.chosen], np.where(found, spin.scatter, np.inf))


def _principal_frame(vertices: FloatArray) -> Similarity:
    """A frame that moves with the scan, so that the sampling grid does too and pose does not change the result."""
    centre = np.full(len(vertices), 1 / len(vertices)) @ vertices
    centred = vertices - centre
    axes = np.linalg.eigh(centred.T @ centred)[1].T
    along = axes[1:] @ centred.T
    axes[1:] *= np.where(np.einsum("an,an,an->a", along, along, along) < 0, -1, 1)[:, None]
    axes[0] = np.cross(axes[1], axes[2])
    return Similarity(axes, -axes @ centre)
