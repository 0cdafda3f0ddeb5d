"""The choices that shape a model, and are recorded in it."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Literal

from fastfm.core.errors import OptionError

_RANGES = {
    "coverage": (Real, 1, 100),
    "vertices": (Integral, 1_000, 200_000),
    "completion_weight": (Real, 1e-6, 1e6),
    "max_modes": (Integral, 1, 2_000),
}


@dataclass(frozen=True)
class ModelSettings:
    """The choices that shape a model, and are recorded in it.

    Parameters
    ----------
    refine : bool
        False for the papers' methods alone.
    mirror : bool
        Add each face's mirror image.
    scale : {"keep", "remove"}
        Whether size is part of the model.
    coverage : float
        η: the template holds what this percentage of the faces covers.
    vertices : int
        The template has at least this many.
    completion_weight : float
        λ of eq. 4 in Morales et al.: how strongly a completed part is drawn towards the mean.
    max_modes : int
    all_modes : bool
        Keep the full PCA, from which the faces can be recovered, and not only the modes that people share.
    region : {"face", "head"}
        What the template covers. A head's is the face's, and half as many vertices again for the cranial vault.

    Examples
    --------
    >>> import fastfm
    >>> fastfm.ModelSettings(mirror=False).mirror
    False
    """

    refine: bool = True
    mirror: bool = True
    scale: Literal["keep", "remove"] = "keep"
    coverage: float = 70.0
    vertices: int = 10_000
    completion_weight: float = 1.0
    max_modes: int = 200
    all_modes: bool = False
    region: Literal["face", "head"] = "face"

    def __post_init__(self) -> None:
        for name, (kind, least, most) in _RANGES.items():
            value = getattr(self, name)
            if not (isinstance(value, kind) and least <= getattr(self, name) <= most):
                number = "a whole number" if kind is Integral else "a number"
                raise OptionError(
                    f"{name.replace('_', ' ')} must be {number} from {least:g} to {most:g}, not {value!r}"
                )
        if self.scale not in ("keep", "remove"):
            raise OptionError(f"scale must be 'keep' or 'remove', not {self.scale!r}")
        if self.region not in ("face", "head"):
            raise OptionError(f"region must be 'face' or 'head', not {self.region!r}")
