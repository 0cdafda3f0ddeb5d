"""Sequences too large to hold."""

from collections.abc import Callable, Sequence
from typing import Any

from fastfm.core.mapper import Item


class Streamed(Sequence[Item]):
    """A sequence that makes each item when it is asked for."""

    def __init__(self, make: Callable[[Any], Item], sources: Sequence[object]) -> None:
        self._make, self._sources = make, sources

    def __len__(self) -> int:
        return len(self._sources)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return Streamed(self._make, self._sources[index])
        return self._make(self._sources[index])
