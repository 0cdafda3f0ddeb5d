"""The one place that configures Numba.

Kernels are serial and release the GIL; parallelism is across scans. Numba's cache does not notice
a change to a callee in another file, so a kernel calls only functions of its own file and of
`core/vectors.py`. Kernels allocate nothing: the caller passes every array, which spares the
reference counting in inner loops and much compile time.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from fastfm.core.kernel_cache import keep_on_disk

Function = TypeVar("Function", bound=Callable[..., Any])

# Enough to fuse multiplications and vectorise sums; infinities and NaN keep their meaning.
_FASTMATH = {"contract", "reassoc", "arcp", "nsz"}
_OPTIONS = {"nogil": True, "fastmath": _FASTMATH, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


def kernel(function: Function) -> Function:
    """Compile on the first call from Python, and keep the result on disk where anything is writable."""
    compiled = numba.njit(**_OPTIONS)(function)
    if not numba.config.DISABLE_JIT:
        keep_on_disk(compiled)
    return cast(Function, compiled)


def subroutine(function: Function) -> Function:
    """A function that only kernels call: it compiles faster without a wrapper for Python, and is inlined."""
    return cast(Function, numba.extending.register_jitable(forceinline=True, **_OPTIONS)(function))
