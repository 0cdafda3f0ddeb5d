"""What assessment needs to know of one scan."""

from dataclasses import replace

import numpy as np

from fastfm.core.records import record
from fastfm.core.verdict import Verdict
from fastfm.cranium.craniometry import Head
from fastfm.geometry.landmark_set import Landmarks, Source
from fastfm.geometry.point_sets import nearest_points
from fastfm.registration.template.transfer import Registration

_NOT_FOUND = Verdict(("an object is said to lie on the face, but none was found, so all of it counts as skin",))


@record
class Case:
    registration: Registration
    landmarks: Landmarks  # in the registration's frame
    metric: bool  # false if the scan's units are unknown
    head: Head | None = None

    def without_suspect(self) -> "Case":
        """As if the suspect surface were an object. A landmark that was found on it then counts as inferred."""
        suspect, marks = self.registration.suspect, self.landmarks
        if suspect is None:
            return self
        covered = np.isin(nearest_points(marks.points, self.registration.vertices), suspect.vertices)
        sources: tuple[Source, ...] = tuple(
            "inferred" if on_it and source == "found" else source
            for source, on_it in zip(marks.sources, covered, strict=True)
        )
        head = self.head and self.head.without_suspect()
        return Case(self.registration.without_suspect(), replace(marks, sources=sources), self.metric, head)

    def decided(self, is_object: bool | None) -> "Case":
        """With the user's word on the suspect surface, if there is any."""
        if is_object is None:
            return self
        if is_object and self.registration.suspect is None:
            return replace(
                self, registration=replace(self.registration, verdict=self.registration.verdict + _NOT_FOUND)
            )
        rest = self.without_suspect() if is_object else self
        return replace(rest, registration=self.registration.decided(is_object=is_object))
