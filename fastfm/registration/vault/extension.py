"""From a registered face to a registered head.

A skull has no features to match, so each vertex of the vault lies where its own ray from between the tragions
meets the scalp. Gaps keep the reference's shape, at the size of the scalp around them.
"""

from dataclasses import replace

import numpy as np

from fastfm.core.arrays import BoolArray, FloatArray, IntArray
from fastfm.core.verdict import Verdict
from fastfm.cranium.base_plane import head_frame
from fastfm.cranium.hair import brows_and_ears
from fastfm.geometry.closest_point import TriangleTree, build_tree
from fastfm.geometry.harmonic import fill_harmonic
from fastfm.geometry.mesh import Mesh, area_vectors, lengths, normalised, submesh, triangles_within
from fastfm.geometry.ray_tracing import trace
from fastfm.landmarks.face import Face
from fastfm.registration.template.transfer import Registration, Suspect
from fastfm.registration.vault.head_template import Vault, bent_rays, to_plane

_REACH, _NEAR_EAR = 8.0, 2.5  # mm from where the scalp is expected; beside an ear, a pinna lies just beyond
_LEAST_MEASURED, _LEAST_BARE = 0.7, 1 / 3  # of the scalp; hair has its own doubt, which keeps no head out of a model
_NO_VAULT = "the scan does not go all round the head, so the mesh of the vault is a guess"


def extend_registration(face: Face, laid: Registration, vault: Vault, triangles: IntArray) -> Registration:
    """The face's measured vertices stay exactly where they are. `triangles` are the head's."""
    count, to_head = vault.face_vertices, head_frame(face.landmarks)
    own, added = to_head(laid.vertices), len(vault.reference) - count
    rays = np.vstack([normalised(own), bent_rays(triangles[vault.face_triangles :], to_plane(vault.reference), own)])
    radii, measured = np.pad(lengths(own), (0, added)), np.pad(laid.measured, (0, added))
    scalp, usual, free = vault.scalp, lengths(vault.reference), np.arange(len(radii)) >= count

    def continued(values: FloatArray, known: BoolArray) -> FloatArray:
        return np.asarray(usual * fill_harmonic(triangles, (values / usual)[:, None], known)[:, 0])

    def in_face_frame(values: FloatArray, moved: BoolArray) -> FloatArray:
        vertices = np.pad(laid.vertices, ((0, added), (0, 0)))
        vertices[moved] = to_head.inverse()(rays[moved] * values[moved, None])
        return vertices

    if face.head is None or face.whole is None:
        vertices = in_face_frame(continued(radii, ~free), free)
        return Registration(vertices, measured, laid.verdict + Verdict((_NO_VAULT,)), laid.suspect)

    free |= scalp & ~measured  # a forehead may lie beyond the reach of the face's own projection
    sketch, tree = face.head.sketch, _upper_surface(Mesh(to_head(face.whole.vertices), face.whole.triangles))
    by_ear, seen = brows_and_ears(vault.reference, vault.base[0], vault.base[1:]), sketch.under(sketch.seen, rays)
    expected = sketch.under(sketch.radii, rays)
    _meet(tree, rays, radii, measured, free & seen & ~by_ear, expected, _REACH)
    _meet(tree, rays, radii, measured, free & ~measured, continued(radii, measured | ~free), _NEAR_EAR)
    radii = continued(radii, measured | ~free)

    hair = sketch.under(sketch.suspect, rays) & measured & (rays[:, 1] > 0) & (free | scalp)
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


def _upper_surface(mesh: Mesh) -> TriangleTree:
    return build_tree(submesh(mesh, triangles_within(mesh, mesh.vertices[:, 1] > -0.3 * lengths(mesh.vertices)))[0])


def _meet(
    tree: TriangleTree, rays: FloatArray, radii: FloatArray, measured: BoolArray, chosen: BoolArray,
    expected: FloatArray, reach: float,
) -> None:  # fmt: skip
    """Set the `radii` of those `chosen` rays that meet the scan near their `expected` ones, and mark them."""
    distances = trace(tree, rays[chosen] * expected[chosen, None], rays[chosen], reach, reach)[1]
    met = np.flatnonzero(chosen)[np.isfinite(distances)]
    radii[met], measured[met] = expected[met] + distances[np.isfinite(distances)], True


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
