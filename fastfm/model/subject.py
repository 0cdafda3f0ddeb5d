"""What is known of the person in a scan."""

from dataclasses import dataclass
from typing import Literal

Sex = Literal["f", "m"]


@dataclass(frozen=True)
class Subject:
    person: str | None = None  # shared by repeat scans of one person
    age_months: float | None = None
    sex: Sex | None = None
