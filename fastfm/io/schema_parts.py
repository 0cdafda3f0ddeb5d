"""The terms in which a file's schema is written: which value of which record is stored under which name.

Reading is strict. A value that is missing, of another type or shape, or that no part of the
schema reads, is refused, so a change to a record can never silently change what a file means.
"""

from collections import ChainMap
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from fastfm.core.arrays import KERNEL_LAYOUT
from fastfm.core.errors import InputError

Stored = dict[str, Any]  # by path: arrays, and plain values such as JSON holds
_Sizes = ChainMap[str, int]  # of the named dimensions met so far


class Part(Protocol):
    def write(self, value: Any, name: str, stored: Stored) -> None: ...

    def read(self, name: str, stored: Stored, sizes: _Sizes) -> Any:
        """Takes what it reads out of `stored`."""


def write(schema: Part, value: object, name: str) -> Stored:
    stored: Stored = {}
    schema.write(value, name, stored)
    return stored


def read(schema: Part, name: str, stored: Stored) -> Any:
    unread = dict(stored)
    value = schema.read(name, unread, ChainMap())
    if unread:
        raise InputError(f"it holds {min(unread)}, which is no part of its format")
    return value


def _take(stored: Stored, name: str) -> Any:
    if name not in stored:
        raise InputError(f"it lacks {name}")
    return stored.pop(name)


@dataclass(frozen=True)
class Array:
    """`shape` is a word for each axis: a number, a name that means one length throughout, or `_` for any."""

    dtype: str
    shape: str

    def write(self, value: Any, name: str, stored: Stored) -> None:
        stored[name] = np.asarray(value, self.dtype)

    def read(self, name: str, stored: Stored, sizes: _Sizes) -> Any:
        array, axes = _take(stored, name), self.shape.split()
        fits = isinstance(array, np.ndarray) and array.dtype == self.dtype and array.ndim == len(axes)
        if not fits or any(
            length != (int(axis) if axis.isdecimal() else sizes.setdefault(axis, length))
            for axis, length in zip(axes, array.shape, strict=True)
            if axis != "_"
        ):
            raise InputError(f"its {name} is not an array of {self.dtype} with shape ({', '.join(axes)})")
        return np.require(array, None, KERNEL_LAYOUT)


@dataclass(frozen=True)
class Value:
    """A number, a truth value or a text; or a tuple of `many`."""

    kind: type
    many: bool = False

    def write(self, value: Any, name: str, stored: Stored) -> None:
        stored[name] = [self.kind(item) for item in value] if self.many else self.kind(value)

    def read(self, name: str, stored: Stored, sizes: _Sizes) -> Any:
        value = _take(stored, name)
        items = value if self.many else [value]
        if not isinstance(items, list) or any(type(item) is not self.kind for item in items):
            raise InputError(f"its {name} is not of the type {self.kind.__name__}")
        return tuple(items) if self.many else value


class Fields:
    """A record, with a part for each of its fields."""

    def __init__(self, kind: type, /, **parts: Part) -> None:
        self.kind, self.parts = kind, parts

    def write(self, value: Any, name: str, stored: Stored) -> None:
        for field, part in self.parts.items():
            part.write(getattr(value, field), f"{name}/{field}", stored)

    def read(self, name: str, stored: Stored, sizes: _Sizes) -> Any:
        return self.kind(**{field: part.read(f"{name}/{field}", stored, sizes) for field, part in self.parts.items()})


@dataclass(frozen=True)
class Items:
    """A tuple. A dimension that is first named inside an item is that item's own."""

    part: Part

    def write(self, value: Any, name: str, stored: Stored) -> None:
        stored[f"{name}/count"] = len(value)
        for index, item in enumerate(value):
            self.part.write(item, f"{name}/{index}", stored)

    def read(self, name: str, stored: Stored, sizes: _Sizes) -> Any:
        count = WHOLE.read(f"{name}/count", stored, sizes)
        return tuple(self.part.read(f"{name}/{index}", stored, sizes.new_child()) for index in range(count))


@dataclass(frozen=True)
class OrNone:
    part: Part

    def write(self, value: Any, name: str, stored: Stored) -> None:
        if value is None:
            stored[f"{name}/none"] = True
        else:
            self.part.write(value, name, stored)

    def read(self, name: str, stored: Stored, sizes: _Sizes) -> Any:
        return None if stored.pop(f"{name}/none", False) else self.part.read(name, stored, sizes)


@dataclass(frozen=True)
class Unless:
    """A part that is left out of the file where it has the `usual` value, which must therefore never change."""

    usual: object
    part: Part

    def write(self, value: Any, name: str, stored: Stored) -> None:
        if value != self.usual:
            self.part.write(value, name, stored)

    def read(self, name: str, stored: Stored, sizes: _Sizes) -> Any:
        is_there = any(key == name or key.startswith(f"{name}/") for key in stored)
        return self.part.read(name, stored, sizes) if is_there else self.usual


WHOLE, NUMBER, FLAG, TEXT = Value(int), Value(float), Value(bool), Value(str)
NUMBERS, TEXTS = Value(float, many=True), Value(str, many=True)
