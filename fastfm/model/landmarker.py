"""What is learned in order to find a set of landmarks."""

from dataclasses import dataclass

from fastfm.core.arrays import FloatArray


@dataclass(frozen=True, eq=False)
class Landmarker:
    labels: tuple[str, ...]
    mean: FloatArray  # (L, 3), in the face frame
