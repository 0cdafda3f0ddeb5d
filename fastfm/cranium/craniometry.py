"""The measurements of a head, from its scan and its nasion and tragions."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fastfm.core.arrays import BoolArray, FloatArray
from fastfm.core.records import record
from fastfm.core.verdict import Verdict
from fastfm.cranium.base_plane import BASE_LABELS, head_frame, shows_back_of_head
from fastfm.cranium.hair import Hair, find_hair
from fastfm.cranium.sections import Section, cut_section, read_tape
from fastfm.cranium.vault_map import VaultMap, VaultSketch, directions, map_vault, sketch_vault
from fastfm.geometry.landmark_set import Landmarks
from fastfm.geometry.mesh import Mesh
from fastfm.geometry.point_sets import Similarity

LEVEL, LEVELS = 30.0, (5, 95)  # percent of the head's height
LEAST_FLATTENING = 2.5  # mm between the diagonals; a tragion 3 mm off makes nearly half of that
MOST_BRIDGED = 0.25  # share of the section, or of a quadrant
CROWN = 5.0  # mm below the highest point
EAR_HEIGHT = 0.17  # above the tragions, as a share of the distance between them

_QUADRANTS = {"front_l": (1, 1), "front_r": (-1, 1), "back_l": (1, -1), "back_r": (-1, -1)}  # signs of x and z
_RATIOS = ("cephalic_index", "cvai")
HEAD_TITLES = {  # by the names of their columns
    "head_length_mm": "Length",
    "head_width_mm": "Width",
    "head_circumference_mm": "Circumference",
    "cephalic_index": "Cephalic index",
    "cvai": "Cranial vault asymmetry index",
    "diagonal_difference_mm": "Difference of the diagonals",
    "ear_offset_mm": "Left ear ahead of the right",
    "head_height_mm": "Height of the crown",
    "head_level_mm": "Height of the section",
    "vault_volume_ml": "Volume",
    "vault_front_l_ml": "Volume, front left",
    "vault_front_r_ml": "Volume, front right",
    "vault_back_l_ml": "Volume, back left",
    "vault_back_r_ml": "Volume, back right",
}
OF_SECTION = (
    "head_length_mm", "head_width_mm", "head_circumference_mm", "cephalic_index", "cvai", "diagonal_difference_mm",
    "head_level_mm",
)  # fmt: skip
UNMEASURED = dict.fromkeys(HEAD_TITLES, math.nan)


@record
class Head:
    """The vault of one scan, in the head frame: millimetres from between the tragions, +z to the nasion, +y up.

    Attributes
    ----------
    measurements : dict
        By the names of their columns; NaN where too much is missing.
    flat_side : {"left", "right", "none", ""}
        Where the shorter diagonal ends behind; empty if the diagonals were not measured.
    section : Section or None
        Its `points`, (360, 2), are x and z at its `height`. `seen` is false where it was bridged, and `suspect`
        true on what may be hair or a cap.
    base : (3, 3) array
        The nasion and the left and right tragion.
    to_head : callable
        Takes points, (m, 3), from the scan's frame and units. It has a 4 × 4 `matrix`.
    note : str
        What was bridged, or why a measurement is missing.
    level : float
        Of the section, in percent of the height.
    suspect : tuple of str
        The measurements in which hair or a cap may count.

    Examples
    --------
    >>> import fastfm
    >>> result = fastfm.find_landmarks("data_samples/scans/s0000.ply")
    >>> result.head is None, result.measurements["cephalic_index"]  # it is a face alone
    (True, nan)
    """

    measurements: dict[str, float]
    flat_side: str
    section: Section | None
    base: FloatArray
    to_head: Similarity
    note: str
    verdict: Verdict
    sketch: VaultSketch
    level: float
    suspect: tuple[str, ...] = ()

    def without_suspect(self) -> "Head":
        """Norms learn from this."""
        return replace(self, measurements=self.measurements | dict.fromkeys(self.suspect, math.nan), suspect=())

    def moved(self, transform: Similarity) -> "Head":
        """For the scan in another frame."""
        return replace(self, to_head=self.to_head.after(transform.inverse()))


def measure_head(mesh: Mesh, landmarks: Landmarks, *, level: float = LEVEL, metric: bool = True) -> Head | None:
    """None unless the `mesh`, in millimetres and wound outward, shows the vault. Only ratios unless it is `metric`."""
    if not shows_back_of_head(mesh.vertices, landmarks):
        return None
    to_head = head_frame(landmarks)
    base = to_head(np.array([landmarks[label] for label in BASE_LABELS]))
    vault = map_vault(Mesh(to_head(mesh.vertices), mesh.triangles), base[0, 2])
    if not vault.seen.any():
        return None
    hair, heights = find_hair(vault, base[0], base[1:]), vault.points[..., 1]
    crown, section = heights > heights.max() - CROWN, cut_section(vault, level / 100 * heights.max(), hair.suspect)
    sketch, values = sketch_vault(vault, hair.suspect), dict(UNMEASURED)
    if inferred := [label for label in BASE_LABELS if not landmarks.measured[landmarks.labels.index(label)]]:
        note = f"the head is not measured, since the scan does not show {' and '.join(inferred)}"
        return Head(values, "", None, base, to_head, note, Verdict(), sketch, level)

    values |= {"ear_offset_mm": base[1, 2] - base[2, 2], **_volumes(vault)}
    flat_side, has_crown = "", vault.known[crown].all()
    has_section = has_crown and section.known.all() and section.seen.mean() >= 1 - MOST_BRIDGED
    if has_crown:
        values["head_height_mm"] = heights.max()
    if has_section:
        tape = read_tape(section.points)
        flattening = tape.diagonals[1] - tape.diagonals[0]
        flat_side = "none" if abs(flattening) < LEAST_FLATTENING else "left" if flattening > 0 else "right"
        values |= {
            "head_length_mm": tape.length,
            "head_width_mm": tape.width,
            "head_circumference_mm": tape.circumference,
            "cephalic_index": 100 * tape.width / tape.length,
            "cvai": 100 * abs(flattening) / tape.diagonals.max(),
            "diagonal_difference_mm": abs(flattening),
            "head_level_mm": section.height,
        }
    if any(map(math.isnan, values.values())):
        note = f"too much of the {'vault' if has_crown else 'crown'} is missing for some measurements of the head"
    else:
        note = "holes in the head's section were bridged" * (not section.seen.all())
    shown = section if has_section else None
    verdict = Verdict(tuple(_doubts(vault, hair, crown, shown, np.ptp(base[:, 0]))))
    values = {name: float(value) if metric or name in _RATIOS else math.nan for name, value in values.items()}
    return Head(
        values, flat_side, shown, base, to_head, note, verdict, sketch, level, _under_hair(vault, hair, crown, section)
    )


def _volumes(vault: VaultMap) -> dict[str, float]:
    """Above the base plane, parted by the head frame's upright planes."""
    rays, areas, volumes = directions(len(vault.radii)), vault.areas, {}
    for name, signs in _QUADRANTS.items():
        own = areas * (rays[..., ::2] * signs > 0).all(-1)
        whole = not own[~vault.known].any() and own[~vault.seen].sum() <= MOST_BRIDGED * own.sum()
        volumes[f"vault_{name}_ml"] = float(np.vdot(own, vault.radii)) / 3000 if whole else math.nan
    return {"vault_volume_ml": sum(volumes.values()), **volumes}


def _under_hair(vault: VaultMap, hair: Hair, crown: BoolArray, section: Section) -> tuple[str, ...]:
    sides = np.sign(directions(len(vault.radii))[hair.suspect][:, ::2])
    names = [f"vault_{name}_ml" for name, signs in _QUADRANTS.items() if (sides == signs).all(1).any()]
    names += ["vault_volume_ml"] * bool(names) + ["head_height_mm"] * bool(hair.suspect[crown].any())
    return (*names, *(OF_SECTION if "head_height_mm" in names or section.suspect.any() else ()))


def _doubts(vault: VaultMap, hair: Hair, crown: BoolArray, section: Section | None, width: float) -> Iterator[str]:
    if hair.suspect.any():
        share = math.ceil(100 * vault.areas[hair.suspect].sum() / vault.areas.sum())
        touched = {
            "the circumference": section is not None and section.suspect.any(),
            "the height, and so the section's level": hair.suspect[crown].any(),
        }
        counted = next((name for name, holds in touched.items() if holds), "the volumes")
        yield f"{share} % of the vault may be {hair.name}, which counts in {counted}"
    if section is not None and section.height < EAR_HEIGHT * width:
        yield "the head's section runs through the roots of the ears: choose a higher --head-level"
