"""Reading and writing whole files, with errors that name the file and the cause."""

import importlib
import json
import logging
import math
import os
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from fastfm.core.errors import FastfmError, InputError

PathLike = str | os.PathLike[str]

MAX_TEXT_BYTES = 200_000_000

log = logging.getLogger(__name__)


class WriteError(FastfmError):
    """A result could not be written, for instance to a full disk. What was there before is untouched."""


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Turn whatever goes wrong in a parser, ours or a library's, into an `InputError` that starts with the file."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from error
    except (FastfmError, MemoryError):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno and error.filename:
            raise InputError(f"{path}: {error.strerror}") from error
        log.debug("reading %s", path, exc_info=error)
        raise InputError(f"{path.name}: {_fault(error, kind)}") from error


def _fault(error: Exception, kind: str) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"its JSON breaks off or goes wrong in line {error.lineno}"
    if isinstance(error, SyntaxError) and hasattr(error, "position"):
        return f"its XML breaks off or goes wrong in line {error.position[0]}"
    return f"its content is not that of {kind}"


@contextmanager
def writing(place: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise WriteError(f"cannot write to {place}: {error.strerror or error}") from error


def library(name: str) -> Any:
    """Import a reader. One that was built for another NumPy fails in many ways, none of them the file's fault."""
    try:
        return importlib.import_module(name)
    except Exception as error:
        raise FastfmError(
            f"the library {name} does not load, so upgrade it ({type(error).__name__}: {error})"
        ) from error


def checked_size(path: Path, limit: int) -> int:
    """The size of a file that is worth opening. A pipe or a device could block for ever."""
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise InputError("not a file")
    if not status.st_size:
        raise InputError("the file is empty")
    if status.st_size > limit:
        raise InputError(f"{status.st_size / 1e6:,.0f} MB is more than the limit of {limit / 1e6:,.0f} MB")
    return status.st_size


def read_text(path: Path) -> str:
    """A text file in any of the encodings in which spreadsheets and editors save."""
    from charset_normalizer import from_bytes

    checked_size(path, MAX_TEXT_BYTES)
    text = from_bytes(path.read_bytes(), threshold=math.inf, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if text is None or "\0" in str(text):
        raise InputError("not a text file")
    return str(text)


def write_atomically(path: PathLike, content: bytes | memoryview, *, overwrite: bool = True) -> None:
    """Whoever opens `path` finds the old file or the whole new one. Missing folders are made."""
    path = Path(path)
    if not overwrite and path.exists() and not (path.is_file() and path.read_bytes() == content):
        raise WriteError(f"{path} exists and holds something else: remove it, or choose another name")
    partial = path.with_name(f".fastfm-{uuid.uuid4().hex}.partial")
    try:
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            partial.write_bytes(content)
            partial.replace(path)
    finally:
        with suppress(OSError):
            partial.unlink()
