"""Numba's disk cache, made fit for many short-lived processes."""

import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import filelock
from numba.core.caching import FunctionCache
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys

_PATIENCE = 30  # seconds that another process may take over one kernel


def keep_on_disk(dispatcher: Any) -> None:
    """Of processes that need a kernel at once, one compiles it and the others load it."""
    try:
        cache = dispatcher._cache = _Cache(dispatcher.py_func)
    except RuntimeError:
        return  # nothing is writable, so each process compiles for itself
    lock = Path(cache.cache_path) / f"{dispatcher.py_func.__module__}.{dispatcher.__name__}.lock"
    load_or_compile: Callable[[Any], Any] = dispatcher.compile

    def in_turn(signature: Any) -> Any:
        with global_compiler_lock, contextlib.ExitStack() as turn:
            with contextlib.suppress(OSError):
                turn.enter_context(filelock.FileLock(lock, timeout=_PATIENCE))
            return load_or_compile(signature)

    dispatcher.compile = in_turn


class _Cache(FunctionCache):  # type: ignore[misc]
    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba would first import all that it can compile: a quarter of a second that loading has no use for."""
        rtsys.initialize(context)
        with contextlib.suppress(OSError):
            return self._load_overload(signature, context)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError):  # a full disk
            super().save_overload(signature, compiled)
