"""Large arrays that are slow to make and say nothing of any one person, kept in the user's cache folder."""

import contextlib
import io
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastfm.execution.digests import code_digest, digest
from fastfm.io.files import WriteError, write_atomically

_KEPT = 4  # entries; one of a model takes 30 MB


def cached_arrays(name: str, count: int, compute: Callable[[], Sequence[NDArray[Any]]]) -> Sequence[NDArray[Any]]:
    """The `count` arrays that `compute` gives. Loaded ones are mapped into memory, so workers share them."""
    import platformdirs

    folder, entry = platformdirs.user_cache_path("fastfm"), digest(code_digest(), name)
    with contextlib.suppress(OSError, ValueError, EOFError):
        if len(paths := sorted(folder.glob(f"{entry}.*.npy"))) == count:
            return list(map(_load, paths))
    arrays = compute()
    with contextlib.suppress(OSError, WriteError):
        folder.mkdir(0o700, parents=True, exist_ok=True)
        others = sorted(folder.glob("*.npy"), key=lambda path: -path.stat().st_mtime)
        for old in [*others[count * (_KEPT - 1) :], *folder.glob(f"{entry}.*.npy")]:
            old.unlink(missing_ok=True)
        for index, array in enumerate(arrays):
            np.save(content := io.BytesIO(), array, allow_pickle=False)
            write_atomically(folder / f"{entry}.{index}.{_checksum(array)}.npy", content.getvalue())
    return arrays


def _load(path: Path) -> NDArray[Any]:
    array = np.asarray(np.load(path, mmap_mode="c"))
    if path.suffixes[-2] != f".{_checksum(array)}":
        raise ValueError("damaged")
    return array


def _checksum(array: NDArray[Any]) -> int:
    """As quick as reading the array. Its size must be a multiple of eight bytes."""
    return int(array.reshape(-1).view(np.uint64).sum())
