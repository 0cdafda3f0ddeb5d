"""SHA-256 digests of files, of values and of fastfm itself: the names under which work is stored."""

import functools
import hashlib
import json
import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from fastfm.core.mapper import Mapper
from fastfm.core.threads import available_cores
from fastfm.io.array_archive import record_digest
from fastfm.io.meshes.mesh_files import MESH_SUFFIXES
from fastfm.io.meshes.polygons import MAX_MESH_BYTES

_MANY = 200  # files


def file_digest(path: Path) -> str | None:
    """None for what is no readable file, or a mesh so large that it will be refused unread."""
    try:
        if not path.is_file() or (path.suffix.lower() in MESH_SUFFIXES and path.stat().st_size > MAX_MESH_BYTES):
            return None
        with path.open("rb", buffering=0) as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


def file_digests(paths: Iterable[Path], mapper: Mapper | None = None) -> dict[Path, str | None]:
    """Many files are shared out among the workers of the `mapper`. Any that those do not read are tried here."""
    listed = list(paths)
    if mapper and len(listed) > _MANY:
        found = dict(zip(listed, mapper(file_digest, listed, "hashing"), strict=True))
        again = file_digests(path for path, outcome in found.items() if not isinstance(outcome, str))
        return {path: outcome if isinstance(outcome, str) else again[path] for path, outcome in found.items()}
    executor = ThreadPoolExecutor(available_cores(8))
    try:
        return dict(zip(listed, executor.map(file_digest, listed), strict=True))
    finally:
        executor.shutdown(cancel_futures=True)


def digest(*values: object) -> str:
    """Of any nesting of what JSON holds and of records."""
    return hashlib.sha256(json.dumps(values, default=record_digest, sort_keys=True).encode()).hexdigest()


@functools.cache
def code_digest() -> str:
    """Stands for the version, and also tells apart two checkouts with one version number."""
    summary = hashlib.sha256()
    for folder, inner, names in os.walk(Path(__file__).parents[1]):
        inner[:] = sorted(set(inner) - {"__pycache__"})
        for name in sorted(name for name in names if name.endswith((".py", ".html", ".js", ".css", ".npz"))):
            summary.update(Path(folder, name).read_bytes())
    return summary.hexdigest()
