"""A forked worker has all that its first function held, so later functions need only point to those records."""

import dataclasses
import io
import pickle
from collections.abc import Callable, Mapping
from typing import Any

_inherited: dict[int, object] = {}  # in a worker


def records_in(function: object) -> dict[int, object]:
    """The records among a partial's arguments and their fields, by the address that they have in a fork too."""
    held = (each for one in getattr(function, "args", ()) for each in (one, *getattr(one, "__dict__", {}).values()))
    return {id(each): each for each in held if _is_frozen(each)}


def _is_frozen(value: object) -> bool:
    """Anything else may have changed since the fork."""
    return dataclasses.is_dataclass(value) and type(value).__setattr__ is not object.__setattr__


def inherit(function: object) -> None:
    _inherited.update(records_in(function))


@dataclasses.dataclass(frozen=True)
class ByReference:
    """Arrives in the worker as the `function`, with the worker's own copies of the `known` records."""

    function: Callable[[Any], Any]
    known: Mapping[int, object]

    def __call__(self, item: object) -> Any:
        return self.function(item)

    def __reduce__(self) -> tuple[Any, ...]:
        _Pointing(content := io.BytesIO(), self.known).dump(self.function)
        return _Resolving.restored, (content.getvalue(),)


class _Pointing(pickle.Pickler):
    def __init__(self, file: io.BytesIO, known: Mapping[int, object]) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self._known = known

    def persistent_id(self, value: object) -> int | None:
        return id(value) if id(value) in self._known else None


class _Resolving(pickle.Unpickler):
    def persistent_load(self, address: int) -> object:
        return _inherited[address]

    @classmethod
    def restored(cls, content: bytes) -> object:
        return cls(io.BytesIO(content)).load()
