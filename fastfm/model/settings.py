"""The choices that shape a model, and are recorded in it."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class ModelSettings:
    refine: bool = True  # false: the papers' methods alone
    mirror: bool = True  # add each face's mirror image
    scale: Literal["keep", "remove"] = "keep"
    coverage: float = 70.0  # η: the template holds what this percentage of the faces covers
    vertices: int = 10_000  # the template has at least this many
    completion_weight: float = 1.0  # λ of eq. 4
    max_modes: int = 200
