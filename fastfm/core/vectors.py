"""Three-vectors as tuples, which kernels keep in registers."""

from typing import Any

from numpy.typing import NDArray

from fastfm.core.kernel import subroutine

Vector = tuple[float, float, float]
Matrix = tuple[Vector, Vector, Vector]  # rows


@subroutine
def unsigned(index: int) -> int:
    """An index that is not negative, in a form that spares the kernel the test for one."""
    return index & 0x7FFFFFFF


@subroutine
def row(points: NDArray[Any], index: int) -> tuple[Any, Any, Any]:
    index = unsigned(index)
    return points[index, 0], points[index, 1], points[index, 2]


@subroutine
def set_row(points: NDArray[Any], index: int, value: Vector) -> None:
    index = unsigned(index)
    points[index, 0], points[index, 1], points[index, 2] = value


@subroutine
def add(a: Vector, b: Vector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@subroutine
def subtract(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@subroutine
def scaled(a: Vector, factor: float) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@subroutine
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@subroutine
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@subroutine
def apply(matrix: Matrix, a: Vector) -> Vector:
    return dot(matrix[0], a), dot(matrix[1], a), dot(matrix[2], a)
