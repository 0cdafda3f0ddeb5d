"""The one place that configures Numba.

Kernels are serial and release the GIL; parallelism is across scans. They allocate nothing: the
caller passes every array, which spares the reference counting in inner loops and much compile time.
A kernel calls only subroutines, since its cache lacks what another kernel would need to call it.
"""

import contextlib
import hashlib
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import binding
from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])

# Enough to fuse multiplications and vectorise sums; infinities and NaN keep their meaning.
_FASTMATH = {"contract", "reassoc", "arcp", "nsz"}
_OPTIONS = {"nogil": True, "fastmath": _FASTMATH, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}

_compiled_modules: set[str] = set()


def kernel(function: Function) -> Function:
    """Compile on the first call from Python, and keep the result on disk where anything is writable."""
    _compiled_modules.add(function.__module__)
    # Numba notices no change in another file, but it files its cache under this name.
    function.__qualname__ += "_" + _source_digest(function.__module__)
    compiled = numba.njit(**_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # nothing is writable, so each process compiles for itself
        compiled._cache = _QuickCache(function)
    return cast(Function, compiled)


def subroutine(function: Function) -> Function:
    """A function that only kernels call: it compiles faster without a wrapper for Python, and is inlined."""
    _compiled_modules.add(function.__module__)
    return cast(Function, numba.extending.register_jitable(forceinline=True, **_OPTIONS)(function))


@cache
def _source_digest(name: str) -> str:
    """Of all that a module's kernels can be compiled from: its text, and the constants and kernels that it imports."""
    module = sys.modules[name]
    summary = hashlib.sha256(Path(str(module.__file__)).read_bytes() + Path(__file__).read_bytes())
    for key, value in list(vars(module).items()):
        home = getattr(value, "__module__", getattr(value, "__name__", None))
        if home in _compiled_modules and home != name:
            summary.update(_source_digest(home).encode())
        elif isinstance(value, np.ndarray):
            summary.update(value.tobytes())
        elif isinstance(value, int | float | complex | tuple) and not key.startswith("__"):
            summary.update(repr(value).encode())
    return summary.hexdigest()[:12]


class _QuickResults(CompileResultCacheImpl):  # type: ignore[misc]
    """Numba keeps each kernel's LLVM code too, for other kernels to call, and parsing it is half of the loading."""

    def reduce(self, compiled: Any) -> Any:
        (name, kind, (code, _)), *rest = super().reduce(compiled)
        names_only = binding.parse_assembly(
            f'define void @"{compiled.fndesc.llvm_cpython_wrapper_name}"() {{ ret void }}'
        )
        return (name, kind, (code, names_only.as_bitcode())), *rest

    def rebuild(self, context: Any, payload: Any) -> Any:
        if b"NRT_" in payload[0][2][0]:  # Numba's allocator, which takes 20 ms to set up
            rtsys.initialize(context)
        return super().rebuild(context, payload)


class _QuickCache(FunctionCache):  # type: ignore[misc]
    """With `cache=True`, Numba imports all that it can compile before it loads a kernel: 0.2 s of every start."""

    _impl_class = _QuickResults

    def load_overload(self, signature: Any, context: Any) -> Any:
        with contextlib.suppress(OSError):
            return self._load_overload(signature, context)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError):  # a full disk
            super().save_overload(signature, compiled)
