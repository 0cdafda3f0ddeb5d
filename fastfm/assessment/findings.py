"""How one face differs from the norm."""

import math
from dataclasses import dataclass

import numpy as np

from fastfm.assessment.measurements import stem_of
from fastfm.assessment.trends import percentile
from fastfm.core.arrays import FloatArray
from fastfm.core.records import record
from fastfm.core.verdict import Verdict
from fastfm.geometry.point_sets import Similarity

UNUSUAL = 1.6449  # the score of the 95th percentile


@dataclass(frozen=True)
class Scored:
    value: float
    z: float


@dataclass(frozen=True)
class Asymmetry(Scored):
    """The value is a root mean square."""

    fuller_side: str  # "left" or "right"


@dataclass(frozen=True)
class RegionScore:
    score: float  # like the overall score
    asymmetry: Asymmetry
    side: str  # "left", "right" or "both" if the region is above the 95th percentile, else empty


@dataclass(frozen=True)
class MeasurementScore:
    title: str
    value: float
    expected: float  # the norm's median
    z: float
    z_for_size: float  # of a length, against healthy faces scaled to this one's size
    published: bool = False  # `expected` and `z` are from the user's table, and not from the model


@record
class Centiles:
    """Of the measurements over the reference's ages."""

    sex: str | None  # None for both together
    ages: FloatArray  # (a,), in months
    levels: tuple[float, ...]  # percent
    curves: dict[str, FloatArray]  # (a, levels), by the measurement's name


@record
class Place:
    """Where the face has its clearest swelling or dent."""

    vertex: int
    region: str
    side: str  # "left", "right", "midline", or "both" if its mirror image is much the same
    height: float  # of its summit, above what the rest of the face predicts; negative for a dent
    strength: float  # in standard deviations; the largest of hundreds, so healthy faces reach about 3


@record
class Assessment:
    """NaN stands for what is not scored: completed surface, inferred landmarks, and what the user set aside.

    Lengths are in `unit`: millimetres or, if the scan's units are unknown, percent of the face's width.
    """

    score: float  # of shape alone; standard normal in healthy faces, and high in unusual ones
    discounted_score: float  # the same without what the `doubt` could explain
    doubt: str  # what looks like an expression or an object, if anything does
    regions: dict[str, RegionScore]
    size: Scored  # as a multiple of the norm's
    asymmetry: Asymmetry
    measurements: dict[str, MeasurementScore]
    place: Place | None
    vertices: FloatArray  # (n, 3), the registered face, aligned to the norm at its own size
    to_face: Similarity  # from there back to the frame that the face came in
    distances: FloatArray  # (n,), outward from the norm, which is scaled to this face's size
    z_scores: FloatArray  # (n,)
    asymmetries: FloatArray  # (n,), how far each vertex stands out beyond its twin
    unit: str
    scored_share: float  # of the face proper, or of the head
    expressions: tuple[str, ...]  # as stated, or as the face looks
    norm: str  # whom the face was compared with
    notes: tuple[str, ...]  # limits of this assessment that are no doubt about it
    verdict: Verdict
    moved_measurements: tuple[str, ...] = ()  # by a stated expression, so they have no z-score
    age_months: float | None = None
    centiles: Centiles | None = None  # if the norms follow age and this face's is known
    flat_side: str | None = None  # as in `Head`; None unless the model is of the head

    @property
    def percentile(self) -> float:
        """How many healthy faces in 100 score lower."""
        return percentile(self.score)

    @property
    def noun(self) -> str:
        """What was assessed."""
        return "face" if self.flat_side is None else "head"

    @property
    def discounted_percentile(self) -> float:
        return percentile(self.discounted_score)

    def row(self) -> dict[str, float | str]:
        """For `assessment.csv`."""
        millimetre = 1.0 if self.unit == "mm" else math.nan
        row: dict[str, float | str] = {
            "score": self.score,
            "percentile": self.percentile,
            "discounted_percentile": self.discounted_percentile,
            "doubt": self.doubt,
            "expression": "; ".join(self.expressions),
            "scored_share": self.scored_share,
            "size_ratio": self.size.value,
            "size_z": self.size.z,
            "asymmetry_mm": self.asymmetry.value * millimetre,
            "asymmetry_z": self.asymmetry.z,
            "fuller_side": self.asymmetry.fuller_side,
        }
        for name, region in self.regions.items():
            row[f"{name}_score"] = region.score
            row[f"{name}_side"] = region.side
            row[f"{name}_asymmetry_mm"] = region.asymmetry.value * millimetre
            row[f"{name}_asymmetry_z"] = region.asymmetry.z
            row[f"{name}_fuller_side"] = region.asymmetry.fuller_side
        point = self.to_face(self.vertices[self.place.vertex]) if self.place else np.full(3, np.nan)
        row |= dict(zip(("place_x", "place_y", "place_z"), point.tolist(), strict=True))
        row["place_region"] = self.place.region if self.place else ""
        row["place_side"] = self.place.side if self.place else ""
        row["place_height_mm"] = self.place.height * millimetre if self.place else math.nan
        row["place_strength"] = self.place.strength if self.place else math.nan
        for name, measurement in self.measurements.items():
            stem = stem_of(name)
            row[name], row[f"{stem}_z"] = measurement.value, measurement.z
            if name.endswith("_mm"):
                row[f"{stem}_z_for_size"] = measurement.z_for_size
        row |= {} if self.flat_side is None else {"flat_side": self.flat_side}
        return row | {"norm": self.norm, "notes": "; ".join(self.notes)}

    def vertex_values(self) -> dict[str, FloatArray]:
        """For `deviation/ID.ply`, by the name of the property."""
        unit = "mm" if self.unit == "mm" else "percent"
        return {f"distance_{unit}": self.distances, "z_score": self.z_scores, f"asymmetry_{unit}": self.asymmetries}
