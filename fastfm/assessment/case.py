"""What assessment needs to know of one scan."""

from dataclasses import dataclass

from fastfm.model.face import Registration
from fastfm.model.landmarks import Landmarks


@dataclass(frozen=True, eq=False)
class Case:
    registration: Registration
    landmarks: Landmarks  # in the registration's frame
    metric: bool  # false if the scan's units are unknown
