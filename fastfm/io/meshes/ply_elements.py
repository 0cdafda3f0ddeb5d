"""The elements of a PLY file: text and both byte orders, with any properties and lists."""

import re
import struct
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastfm.core.errors import InputError
from fastfm.io.meshes.polygons import check_count, runs
from fastfm.io.meshes.text import BYTE_ORDER_MARK, parse_lines

Columns = dict[str, NDArray[Any]]

TYPES = {
    "char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4",
    "float": "f4", "double": "f8",
}  # fmt: skip
_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_HEADER_END = re.compile(rb"[\r\n]end_header[ \t]*(\r\n|\n|\r)")
MAX_HEADER = 1 << 20  # bytes


@dataclass(frozen=True)
class _Element:
    name: str
    count: int
    # In their order in a row. The length of the list `a` comes as `a length`, just before it.
    types: dict[str, np.dtype[Any]] = field(default_factory=dict)


def read_elements(data: bytes) -> dict[str, Columns]:
    """Each element's properties; the items of a list are joined."""
    end = _HEADER_END.search(data, 0, MAX_HEADER)
    if end is None or data[:20].removeprefix(BYTE_ORDER_MARK).lower().split()[:1] != [b"ply"]:
        raise InputError("cut short inside its header" if data.startswith(b"ply") else "not a PLY file")
    is_text, elements = _parse_header(data[: end.start()])
    # Once parsed, a text file is a binary one that holds only doubles.
    body = parse_lines(data, start=end.end()).numbers.view("u1").data if is_text else memoryview(data)[end.end() :]
    result = {}
    for element in elements:
        result[element.name], size = _read_element(body, element)
        body = body[size:]
    if bytes(body).strip(b"\0 \r\n"):
        raise InputError("it holds more than its header declares")
    return result


def _parse_header(header: bytes) -> tuple[bool, list[_Element]]:
    form, elements = "", list[_Element]()

    def dtype(name: str) -> np.dtype[Any]:
        if name not in TYPES and not re.fullmatch(r"u?int(8|16|32|64)|float(32|64)", name):
            raise InputError(f"its header names the unknown type {name!r}")
        return np.dtype("f8" if form == "ascii" else TYPES.get(name, name)).newbyteorder(_ORDERS[form])  # type: ignore[arg-type]

    for line in header.splitlines():
        match line.decode("latin-1").split():
            case ["format", form, _] if form in _ORDERS:
                pass
            case ["element", name, count] if count.isdecimal() and form in _ORDERS:
                elements.append(_Element(name, int(count)))
            case ["property", "list", length, item, name] if elements:
                elements[-1].types.update({f"{name} length": dtype(length), name: dtype(item)})
            case ["property", item, name] if elements:
                elements[-1].types[name] = dtype(item)
            case ["format" | "element" | "property", *_]:
                raise InputError(f"its header has the faulty line {line[:60]!r}")
    return form == "ascii", elements


def _read_element(body: memoryview, element: _Element) -> tuple[Columns, int]:
    """The element's columns, and its size in bytes."""
    types = element.types
    if not element.count or not types:
        return {name: np.empty(0, dtype) for name, dtype in types.items()}, 0
    lists = [name for name in types if f"{name} length" in types]
    smallest_row = sum(dtype.itemsize for name, dtype in types.items() if name not in lists)
    check_count(element.count, len(body) / smallest_row, f"{element.name} rows")
    # Nearly always every row is laid out like the first.
    first, size = _read_ragged(body, element, 1)
    if size * element.count <= len(body):
        rows = np.frombuffer(body, [(name, dtype, len(first[name])) for name, dtype in types.items()], element.count)
        if all((rows[f"{name} length"] == len(first[name])).all() for name in lists):
            return {name: _joined(rows[name]) for name in types}, rows.nbytes
    return _read_ragged(body, element, element.count)


def _joined(items: NDArray[Any]) -> NDArray[Any]:
    """NumPy copies a short row faster as one item."""
    return (
        items.view(f"V{items[0].nbytes}").copy().view(items.dtype).ravel() if items.shape[1] > 1 else items.reshape(-1)
    )


def _read_ragged(body: memoryview, element: _Element, count: int) -> tuple[Columns, int]:
    # Only the lengths of the lists are read row by row; they place everything else.
    steps, gap = [], 0
    for name, dtype in element.types.items():
        if (length_type := element.types.get(f"{name} length")) is not None:
            code = length_type.str[0].replace("|", "=") + length_type.char.replace("l", "q").replace("L", "Q")
            steps.append((gap, length_type.itemsize, struct.Struct(code).unpack_from, dtype.itemsize))
            gap = 0
        else:
            gap += dtype.itemsize
    starts, position, size = np.empty(count, np.int64), 0, len(body)
    for row in range(count):
        starts[row] = position
        for before, width, unpack, item in steps:
            position += before
            length = unpack(body, position - width)[0] if position <= size else 0
            if length < 0 or length % 1:
                raise InputError(f"damaged: {element.name} row {row:,} has a list of {length} items")
            position += int(length) * item
        position += gap
        if position > size:
            check_count(element.count, row, f"{element.name} rows")
    columns: Columns = {}
    for name, dtype in element.types.items():
        lengths = columns.get(f"{name} length", np.ones(count)).astype(np.int64)
        at_every_byte: NDArray[Any] = np.ndarray((max(size - dtype.itemsize + 1, 0),), dtype, body, strides=(1,))
        columns[name] = at_every_byte[runs(starts, lengths, dtype.itemsize)]
        starts += lengths * dtype.itemsize
    return columns, position
