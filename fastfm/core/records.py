"""Immutable records of arrays, which print briefly."""

import dataclasses
from collections.abc import Sized
from typing import Any, TypeVar, dataclass_transform

Record = TypeVar("Record")

_LONGEST_VALUE = 60  # characters


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(dataclasses.field,))
def record(kind: type[Record]) -> type[Record]:
    """A frozen dataclass that is compared by identity, since arrays have no plain equality."""
    if "__repr__" not in vars(kind):
        kind.__repr__ = brief_repr  # type: ignore[method-assign]
    # `dataclass` would write a description and two refusals for each class, which slows every start.
    kind.__doc__ = kind.__doc__ or kind.__name__
    kind = dataclasses.dataclass(eq=False, repr=False)(kind)
    kind.__setattr__, kind.__delattr__ = _set_once, _refuse  # type: ignore[method-assign]
    return kind


def _set_once(value: Any, name: str, item: object) -> None:
    if name in (own := value.__dict__) or name not in value.__dataclass_fields__:
        _refuse(value, name)
    own[name] = item


def _refuse(_: object, name: str) -> None:
    raise dataclasses.FrozenInstanceError(f"cannot change {name!r}")


def brief_repr(value: Any) -> str:
    fields = (field.name for field in dataclasses.fields(value) if not field.name.startswith("_"))
    return f"{type(value).__name__}({', '.join(f'{name}={_brief(getattr(value, name))}' for name in fields)})"


def _brief(value: object) -> str:
    if hasattr(value, "shape") and hasattr(value, "dtype") and value.shape:
        return f"<array {value.shape}>"
    if isinstance(value, float):
        return f"{value:.4g}"
    if isinstance(value, str) or len(repr(value)) <= _LONGEST_VALUE:
        return repr(value)
    return f"<{type(value).__name__} of {len(value)}>" if isinstance(value, Sized) else f"<{type(value).__name__}>"
