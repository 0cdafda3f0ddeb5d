"""The morphable model."""

from dataclasses import dataclass

from fastfm.model.atlas import Atlas
from fastfm.model.landmarker import Landmarker
from fastfm.model.norms import Norms
from fastfm.model.settings import ModelSettings
from fastfm.statistics.quality import Quality


@dataclass(frozen=True, eq=False)
class FaceModel:
    """Aggregates alone: no scan, name or per-person coefficient."""

    atlas: Atlas
    landmarker: Landmarker
    settings: ModelSettings
    scans: int
    people: int
    metric: bool  # false if built from scans of unknown units
    quality: Quality
    norms: Norms | None = None  # None if the cohort is too small for any
