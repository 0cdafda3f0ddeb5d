"""Finished work, kept by the content of its inputs, the options and the version.

Stages hand on `Kept` values instead of the values themselves. From a store on disk those are only
paths, so no process need hold more than the scan that it is working on.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from fastfm.core.errors import InputError, ScanError
from fastfm.core.records import record
from fastfm.execution.digests import code_digest, digest
from fastfm.execution.pools import RunError
from fastfm.io.array_archive import load_record, save_record
from fastfm.io.files import writing

Value = TypeVar("Value")
Loaded = TypeVar("Loaded", covariant=True)


class Kept(Protocol[Loaded]):
    def load(self) -> Loaded: ...


@record
class InMemory(Generic[Value]):
    value: Value

    def load(self) -> Value:
        return self.value


@dataclass(frozen=True)
class OnDisk(Generic[Value]):
    path: Path
    kind: type[Value]

    def load(self) -> Value:
        return load_record(self.path, self.kind)


@dataclass(frozen=True)
class _Refusal:
    reason: str


@dataclass(frozen=True)
class Slot:
    """The place of one result. Without a `path` nothing is ever found in it."""

    path: Path | None = None

    def find(self, kind: type[Value]) -> Value | ScanError | None:
        """What was put here. A damaged file counts as none."""
        if self.path is None:
            return None
        if not self.path.parent.is_dir():
            raise RunError(f"a worker cannot see {self.path.parent}: all workers need the same files at the same paths")
        try:
            if self._refusal(self.path).exists():
                return ScanError(load_record(self._refusal(self.path), _Refusal).reason)
            return load_record(self.path, kind)
        except InputError:
            return None

    def put(self, outcome: object) -> None:
        if self.path is not None and isinstance(outcome, ScanError):
            save_record(self._refusal(self.path), _Refusal(str(outcome)))
        elif self.path is not None:
            save_record(self.path, outcome)

    def fill(self, kind: type[Value], compute: Callable[[], Value]) -> Value:
        """The result, computed only if it is not here. A scan that gave no result is not tried again either."""
        outcome = self.find(kind)
        if outcome is None:
            try:
                outcome = compute()
            except ScanError as error:
                self.put(error)
                raise
            self.put(outcome)
        if isinstance(outcome, ScanError):
            raise outcome
        return outcome

    def beside(self, name: str) -> "Slot":
        """The place of something that follows from this result, and is kept as long."""
        return Slot(self.path and self.path.with_suffix(f".{name}.npy"))

    def kept(self, value: Value) -> Kept[Value]:
        """A handle on `value`, which has been put here."""
        return InMemory(value) if self.path is None else OnDisk(self.path, type(value))

    @staticmethod
    def _refusal(path: Path) -> Path:
        return path.with_suffix(".failed.npy")


@dataclass
class Store:
    """Without a `folder`, results live in memory for one call."""

    folder: Path | None = None
    _used: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        if self.folder is not None:
            with writing(self.folder):
                self.folder.mkdir(parents=True, exist_ok=True)

    def name(self, *inputs: object) -> str:
        """Stands for `inputs`, so that large ones are hashed once and not for each scan."""
        return digest(code_digest(), *inputs) if self.folder else ""

    def slot(self, *inputs: object) -> Slot:
        """The place of the result that follows from `inputs` alone."""
        if self.folder is None:
            return Slot()
        self._used.add(name := self.name(*inputs))
        return Slot(self.folder / f"{name}.npy")

    def prune(self) -> None:
        """Remove all that this run has not asked for, such as the faces of scans that have gone."""
        for path in self.folder.iterdir() if self.folder else ():
            if path.name.partition(".")[0] not in self._used:
                path.unlink(missing_ok=True)
