"""Named points on a face, and how their sides pair up."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from fastfm.core.arrays import BoolArray, FloatArray, IntArray
from fastfm.statistics.procrustes import Similarity

Source = Literal["given", "found", "inferred"]

RADIUS_PER_SIGMA = 2.7955  # the ball that holds 95 % of an isotropic Gaussian in three dimensions


@dataclass(frozen=True, eq=False)
class Landmarks:
    labels: tuple[str, ...]
    points: FloatArray  # (L, 3)
    sources: tuple[Source, ...]
    uncertainty: FloatArray  # (L,), radius of the ball that holds the true point 95 times in 100; NaN if not known

    def __getitem__(self, label: str) -> FloatArray:
        """One point, shape (3,)."""
        return np.asarray(dict(zip(self.labels, self.points, strict=True))[label])

    @property
    def measured(self) -> BoolArray:
        """Which points were seen, by the user or on the scan, rather than inferred from the others."""
        return np.array([source != "inferred" for source in self.sources])

    def moved(self, transform: Similarity) -> "Landmarks":
        return replace(self, points=transform(self.points), uncertainty=self.uncertainty * transform.scale)


def mirror_order(labels: Sequence[str]) -> IntArray:
    """Index of each label's twin: `_l` pairs with `_r`, a midline point with itself; -1 for a side with no twin."""
    index = {label: i for i, label in enumerate(labels)}
    other = {"_l": "_r", "_r": "_l"}
    return np.array([index.get(label[:-2] + other.get(label[-2:], label[-2:]), -1) for label in labels], np.int32)
