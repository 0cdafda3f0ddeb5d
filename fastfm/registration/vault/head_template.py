"""The template of a whole head: the face's as it is, and a patch for the vault that shares its upper edge.

The patch is triangulated in the stereographic view from above, which is conformal, so Lloyd's relaxation
there gives even triangles on the head. It ends a little below the base plane, and so leaves out the neck.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fastfm.core.arrays import BoolArray, FloatArray, IntArray, SingleArray
from fastfm.core.errors import CohortError
from fastfm.core.records import record
from fastfm.cranium.craniometry import Head
from fastfm.cranium.hair import brows_and_ears
from fastfm.geometry.harmonic import fill_harmonic, triangles_at_gaps
from fastfm.geometry.lattice import lattice_points, lattice_triangles
from fastfm.geometry.mesh import lengths, normalised
from fastfm.geometry.point_sets import nearest_points, symmetrised
from fastfm.geometry.topology import edge_ends, twin_edges
from fastfm.registration.template.coverage import Domain
from fastfm.registration.template.lloyd import LatticeSurface
from fastfm.registration.template.triangulation import Template, triangulate_domain

_LOWER_EDGE = float(np.tan(np.radians(95) / 2))  # in the plane; the angle is from the crown
_CENTRE = -0.3  # v of a point that sees the whole outline
_STEP, _HALF = 0.05, 25  # of the lattice in the plane: its spacing, and its steps to each side
_SEAM_BLUR = 2.0  # vertices
_DECAY = 0.07  # of the seam's shift, for each vertex into the vault
_ABOVE_NECK = 0.1  # over the base plane, as a share of the distance between the tragions


@record
class Vault:
    """The face's vertices and triangles come first in the head's template, and the vault's after them."""

    face_vertices: int
    face_triangles: int
    reference: FloatArray  # (n, 3), the median head in its head frame
    base: FloatArray  # (3, 3), its nasion and its left and right tragion

    @property
    def scalp(self) -> BoolArray:
        """The vertices over the skull, the forehead's among them, away from the brows, the ears and the neck."""
        above = self.reference[:, 1] > _ABOVE_NECK * np.ptp(self.base[:, 0])
        return np.asarray(above & ~brows_and_ears(self.reference, self.base[0], self.base[1:]))

    def face_of(self, template: Template) -> Template:
        own = slice(self.face_vertices)
        parts = {name: getattr(template, name)[own] for name in ("uv", "mirror", "coverage")}
        return replace(template, triangles=template.triangles[: self.face_triangles], **parts)


def extend_template(
    template: Template, faces: Sequence[FloatArray], heads: Sequence[Head], vertices: int
) -> tuple[Template, Vault]:
    """With about so many more `vertices`, from registered `faces` and their `heads`. Coverage is still to be counted.

    The reference is made of medians: a mean would differ from the model's by exactly those who are left out of that.
    """
    face = np.median([head.to_head(shape) for shape, head in zip(faces, heads, strict=True)], axis=0)
    face, count = symmetrised(face, template.mirror), len(face)
    base = symmetrised(np.median([head.base for head in heads], axis=0), np.array([0, 2, 1], np.int32))
    seam = _seam(template, face)
    domain, outline = _domain(_median_surface(heads), to_plane(face[seam]))
    uv, triangles, mirror = triangulate_domain(domain, vertices, outline)

    index, joined = np.full(len(uv), -1, np.int32), nearest_points(outline[: -len(seam) - 1 : -1], uv)
    index[joined], index[mirror[joined]] = seam, template.mirror[seam]
    own = index < 0
    index[own] = count + np.arange(own.sum())
    extended = replace(
        template,
        uv=np.vstack([template.uv, uv[own]]),
        triangles=np.vstack([template.triangles, index[triangles[:, ::-1]]]),  # the plane is seen from below
        mirror=np.concatenate([template.mirror, index[mirror[own]]]),
        coverage=np.ones(count + own.sum()),
    )
    plane = np.vstack([to_plane(face), uv[own]])
    plane[index[~own]] = uv[~own]
    rays = np.vstack([normalised(face), prepare_bending(extended.triangles, plane, count)(face)])
    radii = lengths(domain.surface.at(to_plane(np.column_stack([np.abs(rays[:, 0]), rays[:, 1:]])).clip(-1.2, 1.2)))
    rough = Vault(count, len(template.triangles), np.vstack([face, rays[count:] * radii[count:, None]]), base)
    # Off the scalp the sketches are no guide: they may show a pinna where the skin behind it was not scanned.
    by_ear = brows_and_ears(rough.reference, base[0], base[1:]) & (np.arange(len(rays)) >= count)
    radii = fill_harmonic(extended.triangles, np.where(rough.scalp, radii, lengths(rough.reference))[:, None], ~by_ear)
    return extended, replace(rough, reference=symmetrised(rays * radii, extended.mirror))


@record
class Bending:
    """How the rays of the vault's vertices bend near the seam, so as to meet the edge of a face."""

    plane: FloatArray  # (n, 2), each vertex's own ray
    seam: IntArray  # (s,)
    shares: SingleArray  # (v, s), of each of its vertices' shifts

    def __call__(self, face: FloatArray) -> FloatArray:
        """The unit rays, shape (v, 3), for a `face` in its head frame."""
        shifts = to_plane(face[self.seam]) - self.plane[self.seam]
        return _from_plane(self.plane[len(face) :] + self.shares @ shifts.astype(np.float32))


def prepare_bending(triangles: IntArray, plane: FloatArray, face_vertices: int) -> Bending:
    """The shifts are spread harmonically, and fade with the distance from the seam."""
    on_face = np.arange(len(plane)) < face_vertices
    used, corners = np.unique(triangles_at_gaps(triangles, on_face), return_inverse=True)
    seam = used[on_face[used]]
    shares = fill_harmonic(
        corners.reshape(-1, 3).astype(np.int32), np.eye(len(used), len(seam)), on_face[used], decay=_DECAY
    )
    return Bending(plane, seam, shares[len(seam) :].astype(np.float32))


def to_plane(points: FloatArray) -> FloatArray:
    """From the head frame: the crown is the origin, and the base plane the unit circle."""
    return np.asarray(points[:, ::2] / (lengths(points) + points[:, 1] + 1e-9)[:, None])


def _from_plane(uv: FloatArray) -> FloatArray:
    return normalised(np.insert(2 * uv, 1, 1 - lengths(uv) ** 2, axis=1))


def _seam(template: Template, face: FloatArray) -> IntArray:
    """The left half of the face's edge, from the top of the forehead down to the vault's lower edge."""
    rim = np.flatnonzero(twin_edges(template.triangles).ravel() < 0).astype(np.int32)
    tails, heads = edge_ends(template.triangles, rim)
    before, middle = dict(zip(heads.tolist(), tails.tolist(), strict=True)), tails[template.mirror[tails] == tails]
    seam, above = [int(middle[face[middle, 1].argmax()])], lengths(to_plane(face)) < _LOWER_EDGE
    while above[seam[-1]] and len(seam) < len(rim) // 2:
        seam.append(before[seam[-1]])
    if len(seam) < 3 or above[seam[-1]]:
        raise CohortError("the faces cover too little to be joined to a vault; lower the coverage")
    return np.array(seam, np.int32)


def _median_surface(heads: Sequence[Head]) -> LatticeSurface:
    """Of the bare scalp, over the half u ≥ 0 of the plane."""
    from scipy.ndimage import gaussian_filter

    v = _STEP * np.arange(-_HALF, _HALF + 1, dtype=np.float64)
    rays = _from_plane(lattice_points(v[_HALF:], v))
    bare = [(head.sketch, head.sketch.radii * ~head.sketch.suspect) for head in heads]
    radii = np.array([sketch.under(own, rays * [side, 1, 1]) for sketch, own in bare for side in (1, -1)])
    known = np.asarray((radii > 0).any(0))
    median = np.nanmedian(np.where((radii == 0) & known, np.nan, radii.astype(np.float64)), axis=0)
    filled = fill_harmonic(lattice_triangles(_HALF + 1, len(v)), median[:, None], known)
    smooth = gaussian_filter(filled.reshape(len(v), -1), 1, mode="mirror")
    return LatticeSurface(smooth[..., None] * rays.reshape(len(v), -1, 3), np.array([0.0, v[0]]), _STEP)


def _domain(surface: LatticeSurface, seam: FloatArray) -> tuple[Domain, FloatArray]:
    """And its outline, which runs along the lower edge and ends with a point for each of the `seam`'s.

    The seam is straightened, since it may wind over an ear.
    """
    from scipy.ndimage import gaussian_filter1d

    angles = np.sort(np.arctan2(seam[:, 1] - _CENTRE, seam[:, 0]))
    steps = gaussian_filter1d(np.diff(angles), _SEAM_BLUR)
    angles = angles[0] + np.append(0, np.cumsum(steps))
    radii = gaussian_filter1d(lengths(seam[::-1] - [0, _CENTRE]), _SEAM_BLUR, mode="nearest")
    end = radii[0] * np.array([np.cos(angles[0]), np.sin(angles[0])]) + [0, _CENTRE]
    step = np.median(lengths(np.diff(seam[-8:], axis=0)))
    turn = np.arctan2(end[0], -end[1])
    around = np.linspace(0, turn, max(round(turn / (1.5 * step)), 2), endpoint=False)
    lower = lengths(end) * np.column_stack([np.sin(around), -np.cos(around)]) - [0, _CENTRE]
    angles, radii = np.append(np.arctan2(lower[:, 1], lower[:, 0]), angles), np.append(lengths(lower), radii)
    domain = Domain(surface, _CENTRE, angles, radii)
    return domain, domain.outline()
