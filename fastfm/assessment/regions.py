"""The regions of the face, drawn on a mean face from its landmarks, and those of the vault."""

from collections.abc import Mapping

import numpy as np

from fastfm.core.arrays import BoolArray, FloatArray, IntArray
from fastfm.geometry.mesh import normalised

REGIONS = ("forehead", "eyes", "nose", "mouth", "chin", "cheeks")
VAULT_REGIONS = ("frontal", "temporal", "parietal", "occipital")  # by the bones that lie roughly beneath
NEEDED_LANDMARKS = ("n", "sn", "pg", "en_l", "en_r", "ex_l", "ex_r", "ch_l", "ch_r")


def draw_regions(vertices: FloatArray, marks: Mapping[str, FloatArray]) -> tuple[IntArray, BoolArray]:
    """Each vertex's index in `REGIONS`, and whether it lies on the face proper: not an ear, the neck or the scalp.

    The `vertices` are symmetric about x = 0. Lengths go by the width across the eyes, so that one
    rule serves infants and adults.
    """
    x, y, z = np.abs(vertices[:, 0]), vertices[:, 1], vertices[:, 2]
    n, sn, pg = marks["n"], marks["sn"], marks["pg"]
    en, ex, ch = ((marks[f"{name}_l"] + marks[f"{name}_r"] * [-1, 1, 1]) / 2 for name in ("en", "ex", "ch"))
    width, eye = 2 * ex[0], (en + ex) / 2
    fold = (ch[1] + pg[1]) / 2 - 0.04 * width  # between the lower lip and the chin
    nose_width = np.interp(y, [sn[1] + 0.1 * width, n[1] - 0.12 * width], [en[0] + 0.03 * width, 0.9 * en[0]])
    nose_base = sn[1] - 0.015 * width
    rules = {  # the first that holds decides
        "eyes": np.hypot((x - eye[0]) / (0.22 * width), (y - eye[1]) / (0.135 * width)) < 1,
        "nose": (x < nose_width) & (nose_base <= y) & (y < n[1] + 0.04 * width),
        "forehead": y > eye[1],
        "mouth": (x < ch[0] + 0.07 * width) & (fold <= y) & (y < nose_base),
        "chin": (x < ch[0] + 0.1 * width) & (y < fold),
    }
    region = np.select(list(rules.values()), [REGIONS.index(name) for name in rules], REGIONS.index("cheeks"))
    below_hair = y < n[1] + 0.55 * width
    before_ears = z > np.interp(y, [pg[1], ch[1], sn[1], eye[1], eye[1] + 0.3 * width], _back(width, ex, ch, pg))
    above_neck = y > pg[1] - 0.2 * width + 0.55 * np.maximum(x - ch[0], 0)
    return region.astype(np.int32), below_hair & before_ears & above_neck


def draw_vault_regions(vertices: FloatArray) -> IntArray:
    """Each vertex's index in `VAULT_REGIONS`, by its direction in the head frame, whose y leans back from upright."""
    x, _, z = normalised(vertices).T
    rules = {"occipital": z < -0.6, "temporal": np.abs(x) > 0.8, "frontal": z > 0.35}
    names = [VAULT_REGIONS.index(name) for name in rules]
    return np.select(list(rules.values()), names, VAULT_REGIONS.index("parietal")).astype(np.int32)


def _back(width: float, ex: FloatArray, ch: FloatArray, pg: FloatArray) -> list[float]:
    """How far back the face reaches at the chin, the mouth, the nose, the eyes and the forehead."""
    return [pg[2] - 0.3 * width, ch[2] - 0.5 * width, ex[2] - 0.42 * width, ex[2] - 0.35 * width, ex[2] - 0.2 * width]
