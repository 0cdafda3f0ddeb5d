"""One thread for linear algebra while fastfm works.

Its matrices are small and its parallelism is across scans, so BLAS threads would only spin, and
their number would change the rounding. The limit holds for the whole process: the first call in
sets it, and the last call out gives the caller's own back.
"""

import functools
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from numbers import Integral
from typing import Any

import threadpoolctl

from fastfm.core.errors import InputError

_WITH_BLAS = ("numpy", "scipy.linalg", "pypardiso")  # each brings its own

_lock = threading.Lock()
_limits = ExitStack()
_calls = 0


def available_cores(wanted: int | None = None) -> int:
    """The cores that this process may use, or `wanted` if that is fewer."""
    if wanted is not None and not (isinstance(wanted, Integral) and wanted > 0):
        raise InputError(f"jobs must be a whole number from 1 up, or None for one a core, not {wanted!r}")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(wanted or cores, cores)


@contextmanager
def one_thread() -> Iterator[None]:
    global _calls
    with _lock:
        threaded = _libraries(tuple(name in sys.modules for name in _WITH_BLAS))
        if any(library["num_threads"] > 1 for library in threaded.info()):
            _limits.enter_context(threaded.limit(limits=1))
        _calls += 1
    try:
        yield
    finally:
        with _lock:
            _calls -= 1
            if not _calls:
                _limits.close()


@functools.lru_cache(maxsize=1)
def _libraries(imported: tuple[bool, ...]) -> Any:
    """Finding the loaded libraries takes milliseconds, so it is done again only after such an import."""
    return threadpoolctl.ThreadpoolController().select(user_api="blas")
