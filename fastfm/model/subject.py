"""What is known of the person in a scan."""

from dataclasses import dataclass
from numbers import Real

from fastfm.core.errors import InputError

_SEXES = {"f": "f", "female": "f", "girl": "f", "woman": "f", "m": "m", "male": "m", "boy": "m", "man": "m"}
_YOUNGEST, _OLDEST = -5, 1500  # months; an age corrected for early birth may be negative


@dataclass(frozen=True)
class Subject:
    person: str | None = None  # shared by repeat scans of one person
    age_months: float | None = None
    sex: str | None = None  # "f" or "m"; "Female", "boy" and the like are read as those

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value != value:  # NaN, as tables mark what is missing
                object.__setattr__(self, name, None)
        if self.person is not None:
            object.__setattr__(self, "person", str(self.person))
        if self.age_months is not None:
            age: object = self.age_months
            if not isinstance(age, Real) or not _YOUNGEST <= float(age) <= _OLDEST:
                raise InputError(f"age_months must be a number from {_YOUNGEST} to {_OLDEST}, not {age!r}")
            object.__setattr__(self, "age_months", float(age))
        if self.sex is not None:
            if str(self.sex).lower() not in _SEXES:
                raise InputError(f"sex must be f, m, female or male, not {self.sex!r}")
            object.__setattr__(self, "sex", _SEXES[str(self.sex).lower()])
