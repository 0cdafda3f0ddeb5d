"""Sparse positive definite systems, real or Hermitian: MKL's PARDISO, or SciPy where there is no MKL."""

import ctypes
import functools
from dataclasses import dataclass
from importlib import metadata
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastfm.core.arrays import KERNEL_LAYOUT, ComplexArray, IntArray
from fastfm.core.errors import ScanError
from fastfm.core.kernel import kernel

_REAL_DEFINITE, _HERMITIAN_DEFINITE = 2, 4
_FACTOR_AND_SOLVE, _RELEASE = 13, -1
_BACKWARD_ERROR = 1e-9


@dataclass(frozen=True, eq=False)
class SymmetricMatrix:
    """The upper triangle in compressed rows, sorted, with its whole diagonal. Hermitian if complex."""

    starts: IntArray  # (n + 1,)
    columns: IntArray  # (entries,)
    values: NDArray[Any]  # (entries,), float64 or complex128


def symmetric_matrix(size: int, rows: IntArray, columns: IntArray, values: NDArray[Any]) -> SymmetricMatrix:
    """Sum entries into a matrix. An entry off the diagonal also stands for its conjugate across it."""
    rows, columns = (np.require(index.ravel(), np.int32, KERNEL_LAYOUT) for index in (rows, columns))
    starts = np.zeros(size + 2, np.int32)
    kept, sums = np.empty(len(rows) + size, np.int32), np.empty(len(rows) + size, np.complex128)
    count = _compress(rows, columns, np.require(values.ravel(), np.complex128, KERNEL_LAYOUT), starts, kept, sums)
    sums = sums[:count]
    return SymmetricMatrix(starts[:-1], kept[:count], sums if np.iscomplexobj(values) else sums.real.copy())


def solve(matrix: SymmetricMatrix, right: NDArray[Any], order: IntArray | None = None) -> NDArray[Any]:
    """The solution for each column of `right`, shape (n, k), checked against its residual.

    An `order` of elimination spares PARDISO the search for one.
    """
    right = np.array(right.T, matrix.values.dtype, order="C")
    library = _mkl()
    solution = _solve_by_pardiso(library, matrix, right, order) if library else _solve_by_scipy(matrix, right)
    values = matrix.values.astype(np.complex128, copy=False)
    for unknowns, wanted in zip(solution, right, strict=True):
        residual = wanted.astype(np.complex128)
        _subtract_product(matrix.starts, matrix.columns, values, unknowns.astype(np.complex128), residual)
        if not (np.abs(residual) <= _BACKWARD_ERROR * np.abs(unknowns).max() * values.real[matrix.starts[:-1]]).all():
            raise ScanError("the surface gives a singular system of equations")
    return np.ascontiguousarray(solution.T)


@functools.cache
def _mkl() -> ctypes.CDLL | None:
    """Loaded from its own package: pypardiso's search of the disk costs as much as mapping thirty faces."""
    try:
        files = metadata.files("mkl") or []
    except metadata.PackageNotFoundError:
        return None
    paths = [str(file.locate()) for file in files if file.name.startswith(("libmkl_rt.so", "mkl_rt."))]
    return ctypes.CDLL(paths[0]) if paths else None


def _solve_by_pardiso(
    library: ctypes.CDLL, matrix: SymmetricMatrix, right: NDArray[Any], order: IntArray | None
) -> NDArray[Any]:
    handle, options, error = np.zeros(64, np.intp), np.zeros(64, np.int32), np.zeros(1, np.int32)
    options[0] = 1  # no defaults, so: minimum degree ordering, no iterative refinement
    options[4] = order is not None
    options[34] = 1  # indices from zero
    kind = _HERMITIAN_DEFINITE if np.iscomplexobj(right) else _REAL_DEFINITE
    solution = np.empty_like(right)

    def run(phase: int) -> int:
        arguments = (
            handle, 1, 1, kind, phase, right.shape[1], matrix.values, matrix.starts, matrix.columns,
            0 if order is None else order, len(right), options, 0, right, solution, error,
        )  # fmt: skip
        arrays = [item if isinstance(item, np.ndarray) else np.array([item], np.int32) for item in arguments]
        library.pardiso(*(ctypes.c_void_p(array.ctypes.data) for array in arrays))
        return int(error[0])

    # Parallelism is across scans, and OpenMP's threads would not survive a fork. This setting is the thread's own.
    threads = library.MKL_Set_Num_Threads_Local(1)
    try:
        failed = run(_FACTOR_AND_SOLVE)
    finally:
        run(_RELEASE)
        library.MKL_Set_Num_Threads_Local(threads)
    return np.full_like(right, np.nan) if failed else solution


def _solve_by_scipy(matrix: SymmetricMatrix, right: NDArray[Any]) -> NDArray[Any]:
    from scipy import sparse
    from scipy.sparse.linalg import splu

    upper = sparse.csr_array((matrix.values, matrix.columns, matrix.starts))
    whole = (upper + sparse.triu(upper, 1).T.conj()).tocsc()
    try:
        factor = splu(whole, "MMD_AT_PLUS_A", diag_pivot_thresh=0.0, options={"SymmetricMode": True})
    except RuntimeError:
        return np.full_like(right, np.nan)
    return np.ascontiguousarray(factor.solve(right.T).T)


@kernel
def _compress(
    rows: IntArray, columns: IntArray, values: ComplexArray, starts: IntArray, kept: IntArray, sums: ComplexArray
) -> int:
    size = len(starts) - 2
    for entry in range(len(rows)):
        if rows[entry] != columns[entry]:
            starts[min(rows[entry], columns[entry]) + 2] += 1
    for row in range(size):
        starts[row + 2] += starts[row + 1] + 1
    for row in range(size):
        kept[starts[row + 1]], sums[starts[row + 1]] = row, 0.0
    # A row's place has room for all its entries. It holds distinct columns in order, ended by -1.
    for row in range(size):
        for slot in range(starts[row + 1] + 1, starts[row + 2]):
            kept[slot] = -1
    for entry in range(len(rows)):
        row, column, value = rows[entry], columns[entry], values[entry]
        if row > column:
            row, column, value = column, row, value.conjugate()
        slot = starts[row + 1] + 0
        while kept[slot] >= 0 and kept[slot] != column:
            if kept[slot] > column:
                kept[slot], sums[slot], column, value = column, value, kept[slot], sums[slot]
            slot += 1
        sums[slot] = value if kept[slot] < 0 else sums[slot] + value
        kept[slot] = column
    count = 0
    for row in range(size):
        starts[row] = count
        for slot in range(starts[row + 1], starts[row + 2]):
            if kept[slot] >= 0:
                kept[count], sums[count] = kept[slot], sums[slot]
                count += 1
    starts[size] = count
    return count


@kernel
def _subtract_product(
    starts: IntArray, columns: IntArray, values: ComplexArray, vector: ComplexArray, result: ComplexArray
) -> None:
    for row in range(len(vector)):
        for slot in range(starts[row], starts[row + 1]):
            result[row] -= values[slot] * vector[columns[slot]]
            if columns[slot] != row:
                result[columns[slot]] -= values[slot].conjugate() * vector[row]
