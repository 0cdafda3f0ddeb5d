"""SRILF from a mesh to placements of all landmarks: candidates, search and shape regression."""

from collections.abc import Iterator

import numpy as np

from fastfm.geometry.mesh import Mesh
from fastfm.landmarking.candidates import find_peaks, top_candidates
from fastfm.landmarking.search import search
from fastfm.landmarking.shape_regression import Sightings
from fastfm.landmarking.spin_images import similarity_maps, spin_images
from fastfm.landmarking.surface_samples import sample_surface
from fastfm.model.landmarker import Landmarker

_RETRY = 3  # times as many candidates
_PLACEMENTS = 3  # of each search
_ALIKE = 0.5  # solutions that share this much are one


def placements(mesh: Mesh, landmarker: Landmarker) -> Iterator[Sightings]:
    """Plausible sets of candidates, the best first. The search runs again, wider, if the caller wants more."""
    surface = sample_surface(mesh)
    if len(surface.points) < len(landmarker.labels):
        return
    images, normals = spin_images(surface.points, surface.normals, surface)
    spin = landmarker.spin
    peaks = find_peaks(similarity_maps(images, spin), surface.points, normals, _RETRY * int(spin.counts.max()))
    for factor in (1, _RETRY):
        candidates = top_candidates(peaks, landmarker.constellation.kinds, factor * spin.counts)
        used, offered = np.zeros(len(candidates.rank), bool), 0
        for solution in search(candidates, landmarker):
            found = solution.chosen >= 0
            if offered < _PLACEMENTS and used[solution.chosen[found]].mean() < _ALIKE:
                used[solution.chosen[found]], offered = True, offered + 1
                yield Sightings.round(candidates.points[solution.chosen], np.where(found, spin.scatter, np.inf))
