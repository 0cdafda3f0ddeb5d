"""What a model says about its landmarks, prepared once for all fits.

A new face's landmarks are those of some shape of the model plus a remainder: what a few dozen
faces cannot span, and how the placing of a point differs from the model's. One basis makes both
parts diagonal, so a fit has three unknowns a landmark however many modes the model has.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from fastfm.core.arrays import FloatArray, SingleArray
from fastfm.geometry.mesh import Mesh, lengths, normalised, vertex_normals
from fastfm.geometry.surface_points import SurfacePoints
from fastfm.model.atlas import Atlas
from fastfm.statistics.procrustes import similarity_modes

PLACING = 0.5  # mm on each axis, between a person's landmark and the model's on a perfect shape
SMOOTH_SHARE, SMOOTH_REACH = 0.5, 0.5  # of the remainder's variance; as a share of the landmarks' radius


@dataclass(frozen=True, eq=False)
class LandmarkPrior:
    """Landmarks = centre + mean + basis @ z, with z = loadings.T @ b + N(0, remainder) and b ~ N(0, I)."""

    labels: tuple[str, ...]  # the landmarks that lie on the template
    sites: SurfacePoints
    centre: FloatArray  # (3,)
    mean: FloatArray  # (L, 3)
    normals: FloatArray  # (L, 3)
    radius: float  # root mean square of `mean`
    basis: FloatArray  # (L, 3, 3L)
    loadings: FloatArray  # (k, 3L), with orthogonal columns
    remainder: float  # the variance expected of it, mm²
    modes: FloatArray  # (L, 3, k), how one standard deviation of each mode moves the landmarks
    motions: FloatArray  # (L, 3, 7), how small similarities move them
    normal_effects: SingleArray  # (n, k + 7), how both move each vertex along its normal

    @property
    def variances(self) -> FloatArray:
        """Of the part of z that the model spans, shape (3L,)."""
        return np.asarray((self.loadings**2).sum(0))


@lru_cache(2)
def landmark_prior(atlas: Atlas) -> LandmarkPrior:
    template, shape = atlas.template, atlas.shape
    on_template = template.landmarks.triangle >= 0
    sites = SurfacePoints(template.landmarks.triangle[on_template], template.landmarks.weights[on_template])
    points = sites.interpolate(template.triangles, shape.mean)
    centre = points.mean(0)
    radius = float(np.sqrt(np.square(points - centre).sum(1).mean()))
    normals = vertex_normals(Mesh(shape.mean, template.triangles))

    deviations, motions = np.sqrt(shape.variances), similarity_modes(shape.mean)
    corners = template.triangles[sites.triangle]
    modes = np.einsum("lc,klcd->ldk", sites.weights, shape.modes[:, corners]) * deviations
    along_normals = np.einsum("knd,nd->nk", shape.modes, normals.astype(np.float32)) * deviations

    nearness = np.exp(-0.5 * (lengths(points[:, None] - points) / (SMOOTH_REACH * radius)) ** 2)
    root = np.kron(np.linalg.cholesky(SMOOTH_SHARE * nearness + (1 - SMOOTH_SHARE) * np.eye(len(points))), np.eye(3))
    whitened = np.linalg.solve(root, modes.reshape(points.size, -1))
    axes = np.linalg.eigh(whitened @ whitened.T)[1]
    return LandmarkPrior(
        labels=tuple(label for label, on in zip(template.labels, on_template, strict=True) if on),
        sites=sites,
        centre=centre,
        mean=points - centre,
        normals=normalised(sites.interpolate(template.triangles, normals)),
        radius=radius,
        basis=(root @ axes).reshape(len(points), 3, -1),
        loadings=whitened.T @ axes,
        remainder=shape.noise_variance + PLACING**2,
        modes=modes,
        motions=sites.interpolate(template.triangles, motions.transpose(1, 2, 0)),
        normal_effects=np.hstack([along_normals, np.einsum("knd,nd->nk", motions, normals)], dtype=np.float32),
    )
