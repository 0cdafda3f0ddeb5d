"""SRILF from a mesh to placements of all landmarks: candidates, search and shape regression."""

from collections.abc import Iterator

import numpy as np

from fastfm.core.arrays import BoolArray
from fastfm.geometry.mesh import Mesh
from fastfm.landmarks.landmarker import Landmarker
from fastfm.landmarks.shape_prior import Observations
from fastfm.landmarks.srilf.candidates import find_peaks, top_candidates
from fastfm.landmarks.srilf.search import search
from fastfm.landmarks.srilf.spin_images import similarity_maps, spin_images
from fastfm.landmarks.srilf.surface_samples import sample_surface
from fastfm.landmarks.srilf.survey import FEWEST_SAMPLES, Survey

_RETRY = 3  # times as many candidates
_PLACEMENTS = 3  # of each search
_ALIKE = 0.5  # solutions that share this much are one


def placements(mesh: Mesh, landmarker: Landmarker) -> Iterator[Observations]:
    """Plausible sets of candidates, the best first. The search runs again, wider, if the caller wants more."""
    surface = sample_surface(mesh, landmarker.spin.bins.spacing)
    if len(surface.points) < len(landmarker.labels):
        return
    images, normals = spin_images(surface.points, surface.normals, surface, landmarker.spin.bins)
    spin = landmarker.spin
    peaks = find_peaks(similarity_maps(images, spin), surface.points, normals, _RETRY * int(spin.counts.max()))
    for factor in (1, _RETRY):
        candidates = top_candidates(peaks, landmarker.shape_prior.kinds, factor * spin.counts)
        used, offered = np.zeros(len(candidates.rank), bool), 0
        for solution in search(candidates, landmarker):
            found = solution.chosen >= 0
            if offered < _PLACEMENTS and used[solution.chosen[found]].mean() < _ALIKE:
                used[solution.chosen[found]], offered = True, offered + 1
                yield Observations.round(candidates.points[solution.chosen], np.where(found, spin.scatter, np.inf))


def best_placement(
    rough: Survey, landmarker: Landmarker, among: BoolArray | None = None, *, hasty: bool = False
) -> tuple[float, Observations]:
    """The share of the landmarks that the best solution includes, and where. It uses the samples `among`, or all."""
    spin, nowhere = landmarker.spin, Observations.round(landmarker.mean, np.full(len(landmarker.mean), np.inf))
    among = np.ones(len(rough.points), bool) if among is None else among
    if among.sum() < FEWEST_SAMPLES:
        return 0.0, nowhere
    maps = rough.maps.compress(among, axis=1)
    peaks = find_peaks(maps, rough.points[among], rough.normals[among], int(spin.counts.max()))
    candidates = top_candidates(peaks, landmarker.shape_prior.kinds, spin.counts)
    if not (solutions := search(candidates, landmarker, hasty=hasty)):
        return 0.0, nowhere
    found = solutions[0].chosen >= 0
    seen = Observations.round(candidates.points[solutions[0].chosen], np.where(found, spin.scatter, np.inf))
    return float(found.mean()), seen
