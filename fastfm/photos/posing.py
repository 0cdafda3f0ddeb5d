"""A first camera for one view: the mean face's landmarks are tried from every direction."""

import numpy as np

from fastfm.core.arrays import FloatArray
from fastfm.core.errors import InputError
from fastfm.photos.camera import Camera, upright_rotations

_YAW, _PITCH = np.radians(np.mgrid[-180:180:12, -60:61:15].reshape(2, -1))
_ROTATIONS = upright_rotations(_YAW, _PITCH)
_PLANES = _ROTATIONS[:, 0] + 1j * _ROTATIONS[:, 1]  # a picture's points are complex numbers here

TOLERANCE = 0.08  # how far a point may lie from the mean face's, as a share of the landmarks' radius
MIRROR_EVIDENCE = 1.5  # the cost of about one wrong point
BEHIND = 0.12  # mean cosine by which the points may face away, as the midline's do just past a profile


def first_camera(pixels: FloatArray, points: FloatArray, normals: FloatArray, radius: float, view: str) -> Camera:
    """The orthographic camera, looking at the origin, that brings `points` nearest to `pixels` despite wrong ones.

    A mirror image is what a camera behind the head would see, so the search covers the back too.
    """
    seen = pixels[:, 0] - 1j * pixels[:, 1]
    reach = np.abs(seen - complex(np.median(seen.real), np.median(seen.imag)))
    if not np.median(reach) > 0:
        raise InputError(f"most points of the view '{view}' lie on one pixel")
    shown = _PLANES @ points.T
    weights = np.broadcast_to(1 / (1 + (reach / (2.5 * np.median(reach))) ** 4), shown.shape)
    for slack in (4, 2, 1, 1, 1):
        share = weights / weights.sum(1, keepdims=True)
        middle = (share * shown).sum(1)
        centred = shown - middle[:, None]
        weighted = share * centred.conj()
        factor = weighted @ seen / np.maximum((weighted * centred).sum(1).real, 1e-12)
        errors = seen - (share @ seen)[:, None] - factor[:, None] * centred
        squares = (errors.real**2 + errors.imag**2) / np.maximum(np.abs(factor) * TOLERANCE * radius, 1e-12)[
            :, None
        ] ** 2
        weights = 1 / (1 + squares / slack**2)
    costs = np.log1p(squares).sum(1)
    in_front = _ROTATIONS[:, 2] @ normals.mean(0) > 0
    best = np.flatnonzero(in_front)[costs[in_front].argmin()]
    if costs[best] - costs.min() > MIRROR_EVIDENCE and costs.min() < 0.75 * costs[best]:
        raise _mirror_image(view)
    turn, centre = factor[best] / abs(factor[best]), share[best] @ seen - factor[best] * middle[best]
    roll = np.array([[turn.real, -turn.imag, 0], [turn.imag, turn.real, 0], [0, 0, 1]])
    return Camera(
        roll @ _ROTATIONS[best], np.zeros(3), np.array([centre.real, -centre.imag]), abs(factor[best]), np.inf
    )


def check_in_front(camera: Camera, normals: FloatArray, view: str) -> None:
    """A mirrored profile can pass the coarse search, but its adjusted camera ends up behind the points."""
    if camera.rotation[2] @ normals.mean(0) < -BEHIND:
        raise _mirror_image(view)


def _mirror_image(view: str) -> InputError:
    return InputError(
        f"the points of the view '{view}' fit only the mirror image of a face: either the sides are swapped "
        "(_l is the subject's own left) or y points up (it must point down, as in a picture's rows)"
    )
