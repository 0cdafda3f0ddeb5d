"""Large records that are slow to make and say nothing of any one person, kept in the user's cache folder."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from fastfm.core.errors import InputError
from fastfm.execution.digests import code_digest, digest
from fastfm.io.array_archive import load_record, save_record
from fastfm.io.files import WriteError

Value = TypeVar("Value")

_KEPT = 4  # entries; that of a model takes 30 MB


def cached(name: str, kind: type[Value], compute: Callable[[], Value]) -> Value:
    """A damaged entry is made again, and a folder that cannot be written costs only time."""
    import platformdirs

    path = platformdirs.user_cache_path("fastfm") / f"{digest(code_digest(), name)}.npy"
    with suppress(InputError):
        return load_record(path, kind, mapped=True)
    value = compute()
    with suppress(OSError, WriteError):
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        save_record(path, value)
        for old in sorted(path.parent.glob("*.npy"), key=lambda entry: entry.stat().st_mtime_ns)[:-_KEPT]:
            old.unlink()
    return value
