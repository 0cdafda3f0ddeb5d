"""From a registered face to a registered head.

A skull has no features to match, so each vertex of the vault lies where its own ray from between the tragions
meets the scalp. Gaps keep the reference's shape, at the size of the scalp around them.
"""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from fastfm.core.arrays import BoolArray, FloatArray, IntArray
from fastfm.core.verdict import Verdict
from fastfm.cranium.base_plane import head_frame
from fastfm.cranium.hair import brows_and_ears
from fastfm.geometry.harmonic import fill_harmonic
from fastfm.geometry.mesh import Mesh, area_vectors, lengths, normalised
from fastfm.geometry.point_location import index_points, locate
from fastfm.landmarks.face import Face
from fastfm.registration.template.transfer import Registration, Suspect
from fastfm.registration.template.triangulation import Template
from fastfm.registration.vault.head_template import Bending, Vault, prepare_bending, to_plane

_REACH, _NEAR_EAR = 8.0, 2.5  # mm from where the scalp is expected; beside an ear, a pinna lies just beyond
_LEAST_MEASURED, _LEAST_BARE = 0.7, 1 / 3  # of the scalp; hair has its own doubt, which keeps no head out of a model
_NO_VAULT = "the scan does not go all round the head, so the mesh of the vault is a guess"


def extend_registration(face: Face, laid: Registration, vault: Vault, template: Template) -> Registration:
    """The face's measured vertices stay exactly where they are. The `template` is the head's."""
    count, triangles, to_head = vault.face_vertices, template.triangles, head_frame(face.landmarks)
    own, added = to_head(laid.vertices), len(vault.reference) - count
    rays = np.vstack([normalised(own), _bending(vault, template)(own)])
    radii, measured = np.pad(lengths(own), (0, added)), np.pad(laid.measured, (0, added))
    scalp, usual, free = vault.scalp, lengths(vault.reference), np.arange(len(radii)) >= count

    def continued(values: FloatArray, known: BoolArray) -> FloatArray:
        return np.asarray(usual * fill_harmonic(triangles, (values / usual)[:, None], known)[:, 0])

    def in_face_frame(values: FloatArray, moved: BoolArray) -> FloatArray:
        vertices = np.pad(laid.vertices, ((0, added), (0, 0)))
        vertices[moved] = to_head.inverse()(rays[moved] * values[moved, None])
        return vertices

    if face.head is None:
        vertices = in_face_frame(continued(radii, ~free), free)
        return Registration(vertices, measured, laid.verdict + Verdict((_NO_VAULT,)), laid.suspect)

    free |= scalp & ~measured  # a forehead may lie beyond the reach of the face's own projection
    sketch, by_ear = face.head.sketch, brows_and_ears(vault.reference, vault.base[0], vault.base[1:])
    sketched, found = sketch.under(sketch.radii, rays), np.full(len(rays), np.nan)
    scan = Mesh(to_head(face.mesh.vertices), face.mesh.triangles)
    found[free] = _cast(scan, rays[free], np.where(sketched > 0, sketched, usual)[free])
    radii = np.where(np.isnan(found), radii, found)
    measured |= sketch.under(sketch.seen, rays) & ~by_ear & (np.abs(found - sketched) < _REACH)
    measured |= np.abs(found - continued(radii, measured | ~free)) < _NEAR_EAR
    radii = continued(radii, measured | ~free)

    hair = sketch.under(_closed(sketch.suspect), rays) & measured & (rays[:, 1] > 0) & (free | scalp)
    laid = _without_scalp(laid, scalp)
    laid_out, suspect = in_face_frame(radii, free), laid.suspect
    if hair.any():  # gaps in it were continued from it, so they go with it
        covered = (hair | free & ~measured) & ~np.pad(laid.is_suspect, (0, added))
        radii[:count] = np.where(laid.is_suspect, lengths(to_head(laid.without_suspect().vertices)), radii[:count])
        suspect = _joined(suspect, covered, in_face_frame(continued(radii, ~covered), covered))
    share, bare = measured[scalp].mean(), (measured & ~hair)[scalp].mean()
    folded = _folded(rays, triangles[vault.face_triangles :], by_ear)
    doubts = {
        f"only {share:.0%} of the vault was measured, so the mesh of the rest is a guess": share < _LEAST_MEASURED,
        f"only {bare:.0%} of the vault looks like bare scalp": bare < _LEAST_BARE and hair.any(),
        "the registered vault has folds; check the nasion and the tragions": folded,
    }
    verdict = laid.verdict + Verdict(tuple(doubt for doubt, holds in doubts.items() if holds))
    return Registration(laid_out, measured, verdict, suspect)


@lru_cache(1)
def _bending(vault: Vault, template: Template) -> Bending:
    return prepare_bending(template.triangles, to_plane(vault.reference), vault.face_vertices)


def _cast(scan: Mesh, rays: FloatArray, expected: FloatArray) -> FloatArray:
    """How far out each of the `rays` leaves the `scan`, in the layer nearest to what is `expected`; or else NaN."""
    plane, radii = to_plane(scan.vertices), lengths(scan.vertices)
    plane[scan.vertices[:, 1] < -0.3 * radii] = np.nan
    # With its axes swapped the plane is seen from above, where outward triangles run anticlockwise.
    hits = locate(index_points(to_plane(rays)[:, ::-1]), plane[:, ::-1], scan.triangles, layers=(radii, expected))
    return np.where(hits.triangle < 0, np.nan, lengths(hits.interpolate(scan.triangles, scan.vertices)))


def _closed(hair: BoolArray) -> BoolArray:
    """A smooth spot of a centimetre or so amid hair is hair too."""
    from scipy.ndimage import binary_closing

    return np.asarray(hair | binary_closing(hair, np.ones((5, 5)))) if hair.any() else hair


def _without_scalp(laid: Registration, scalp: BoolArray) -> Registration:
    """The face's registration takes a steep forehead for hair. The vault's relief tells better."""
    if laid.suspect is None or laid.suspect.doubt:
        return laid
    kept = ~scalp[laid.suspect.vertices]
    rest = Suspect(laid.suspect.vertices[kept], laid.suspect.beneath[kept], "")
    return replace(laid, suspect=rest if kept.any() else None)


def _joined(suspect: Suspect | None, covered: BoolArray, beneath: FloatArray) -> Suspect:
    more = Suspect(np.flatnonzero(covered).astype(np.int32), beneath[covered], "")
    if suspect is None:
        return more
    vertices = np.concatenate([suspect.vertices, more.vertices])
    return replace(suspect, vertices=vertices, beneath=np.vstack([suspect.beneath, more.beneath]))


def _folded(rays: FloatArray, triangles: IntArray, by_ear: BoolArray) -> bool:
    """Whether a triangle is turned over as seen from the origin, as only an ear may be."""
    triangles = triangles[~by_ear[triangles].any(1)]
    return bool((np.einsum("td,td->t", area_vectors(Mesh(rays, triangles)), rays[triangles[:, 0]]) < 0).any())
