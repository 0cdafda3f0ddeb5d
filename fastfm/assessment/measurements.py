"""The standard distances and angles between landmarks, named as in Farkas's anthropometry.

The distances include those of 3D Facial Norms (Weinberg et al., 2016), between the same points.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from fastfm.cranium.craniometry import HEAD_TITLES, UNMEASURED, Head
from fastfm.geometry.landmark_set import Landmarks

_EARS = ("t_l", "t_r", "oi_l", "oi_r")
_BESIDE_OTHERS = ("ac_l", "ac_r", "sto", "gn")  # add nothing to the size of the bundled set


@dataclass(frozen=True)
class Measurement:
    name: str  # a column's heading: it ends in the unit
    title: str
    labels: tuple[str, ...]  # two for a distance, three for the angle at the middle one, none for the vault
    power: float = 0.0  # that makes it about normal in healthy people; 0 stands for the logarithm

    @property
    def is_length(self) -> bool:
        return self.name.endswith("_mm")


def _distance(name: str, title: str, *labels: str) -> Measurement:
    return Measurement(f"{name}_mm", f"{title} ({'–'.join(labels)})", labels)


def _angle(name: str, title: str, *labels: str) -> Measurement:
    return Measurement(f"{name}_deg", f"{title} ({'–'.join(labels)})", labels)


_STANDARD = (
    _distance("intercanthal_width", "Intercanthal width", "en_r", "en_l"),
    _distance("biocular_width", "Biocular width", "ex_r", "ex_l"),
    _distance("eye_fissure_r", "Right eye fissure", "en_r", "ex_r"),
    _distance("eye_fissure_l", "Left eye fissure", "en_l", "ex_l"),
    _distance("nose_height", "Nose height", "n", "sn"),
    _distance("nasal_bridge_length", "Nasal bridge length", "n", "prn"),
    _distance("nasal_tip_protrusion", "Nasal tip protrusion", "sn", "prn"),
    _distance("nose_width", "Nose width", "a_r", "a_l"),
    _distance("alar_base_width", "Alar base width", "ac_r", "ac_l"),
    _distance("subnasal_width", "Subnasal width", "sbal_r", "sbal_l"),
    _distance("ala_length_r", "Right ala length", "ac_r", "prn"),
    _distance("ala_length_l", "Left ala length", "ac_l", "prn"),
    _distance("philtrum_length", "Philtrum length", "sn", "ls"),
    _distance("philtrum_width", "Philtrum width", "cph_r", "cph_l"),
    _distance("mouth_width", "Mouth width", "ch_r", "ch_l"),
    _distance("vermilion_height", "Height of both lips", "ls", "li"),
    _distance("upper_lip_height", "Upper lip height", "sn", "sto"),
    _distance("lower_lip_height", "Lower lip height", "sto", "sl"),
    _distance("upper_vermilion_height", "Upper vermilion height", "ls", "sto"),
    _distance("lower_vermilion_height", "Lower vermilion height", "sto", "li"),
    _distance("cutaneous_lower_lip_height", "Cutaneous lower lip height", "li", "sl"),
    _distance("upper_face_height", "Upper face height", "n", "sto"),
    _distance("lower_face_height", "Lower face height", "sn", "gn"),
    _distance("face_height", "Face height", "n", "gn"),
    _distance("skull_base_width", "Skull base width", "t_r", "t_l"),
    _distance("upper_face_depth_r", "Right upper face depth", "t_r", "n"),
    _distance("upper_face_depth_l", "Left upper face depth", "t_l", "n"),
    _distance("midface_depth_r", "Right midface depth", "t_r", "sn"),
    _distance("midface_depth_l", "Left midface depth", "t_l", "sn"),
    _distance("lower_face_depth_r", "Right lower face depth", "t_r", "gn"),
    _distance("lower_face_depth_l", "Left lower face depth", "t_l", "gn"),
    _angle("nasal_tip_angle", "Nasal tip angle", "n", "prn", "sn"),
    _angle("nasolabial_angle", "Nasolabial angle", "prn", "sn", "ls"),
    _angle("labiomental_angle", "Labiomental angle", "li", "sl", "pg"),
    _angle("facial_convexity", "Facial convexity", "n", "sn", "pg"),
    _angle("total_facial_convexity", "Convexity with the nose", "n", "prn", "pg"),
)
# For a set of landmarks without gnathion. They do not compare with published tables.
_TO_POGONION = (
    _distance("lower_face_height_to_pg", "Lower face height", "sn", "pg"),
    _distance("face_height_to_pg", "Face height", "n", "pg"),
    _distance("lower_face_depth_r_to_pg", "Right lower face depth", "t_r", "pg"),
    _distance("lower_face_depth_l_to_pg", "Left lower face depth", "t_l", "pg"),
)
CENTROID_SIZE = "centroid_size_mm"
# An offset has a sign. The size of a normal difference is nearly normal to the power 2/3 (Wilson and Hilferty, 1931).
_POWERS = {"ear_offset_mm": 1.0, "cvai": 2 / 3, "diagonal_difference_mm": 2 / 3}
CRANIAL = tuple(
    Measurement(name, f"Head: {title[0].lower()}{title[1:]}", (), _POWERS.get(name, 0.0))
    for name, title in HEAD_TITLES.items()
    if name != "head_level_mm"
)


def stem_of(name: str) -> str:
    """A measurement's name without its unit."""
    return name.removesuffix("_mm").removesuffix("_deg").removesuffix("_ml")


def unit_of(name: str) -> str:
    """The indices have none in their names, and are percentages."""
    return {"mm": "mm", "ml": "ml", "deg": "degrees"}.get(name.rpartition("_")[2], "%")


@cache
def measurements_of(labels: tuple[str, ...]) -> tuple[Measurement, ...]:
    """Centroid size, then the standard measurements that this set of landmarks allows."""
    # Many scans lack the ears, and a size must mean the same for every scan.
    left_out = _EARS + _BESIDE_OTHERS if {"sbal_l", *_BESIDE_OTHERS} <= set(labels) else _EARS
    central = tuple(label for label in labels if label not in left_out)
    size = Measurement(CENTROID_SIZE, "Centroid size", central if len(central) > 2 else labels)
    known = _STANDARD if "gn" in labels else _STANDARD + _TO_POGONION
    return (size, *(measurement for measurement in known if set(measurement.labels) <= set(labels)))


def measure(
    landmarks: Landmarks, *, metric: bool, measurements: Sequence[Measurement] = (), head: Head | None = None
) -> dict[str, float]:
    """Millimetres and degrees, by name. NaN where a point was inferred, and for lengths unless `metric`."""
    points = dict(zip(landmarks.labels, np.where(landmarks.measured[:, None], landmarks.points, np.nan), strict=True))
    values = {}
    for measurement in measurements or measurements_of(landmarks.labels):
        ends = [points[label] for label in measurement.labels]
        if measurement.is_length and not metric:
            value = math.nan
        elif not ends:
            value = (head.measurements if head else UNMEASURED)[measurement.name]
        elif measurement.name == CENTROID_SIZE:
            value = float(np.linalg.norm(ends - np.mean(ends, axis=0)))
        elif measurement.is_length:
            value = math.dist(*ends)
        else:
            a, b = ends[0] - ends[1], ends[2] - ends[1]
            value = math.degrees(math.atan2(math.sqrt(max((a @ a) * (b @ b) - (a @ b) ** 2, 0.0)), a @ b))
        values[measurement.name] = value
    return values
