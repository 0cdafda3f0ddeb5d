"""Frozen dataclasses as flat tables of named arrays, by their type hints and without pickle.

A field may be an array, a number, a string, a `Literal`, another dataclass, or a tuple, list,
string-keyed mapping or optional of these.
It serves the store of finished work, whose entries never outlive the code that wrote them.
"""

import dataclasses
import hashlib
import io
import types
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from fastfm.core.arrays import KERNEL_LAYOUT
from fastfm.io.files import PathLike, reading, write_atomically

Archived = TypeVar("Archived")
Arrays = dict[str, NDArray[Any]]

_SCALARS: dict[Any, type] = {bool: np.bool_, int: np.int64, float: np.float64, str: np.bytes_}


def flatten(record: object) -> Arrays:
    """Every value of `record` as an array, named by its path: `atlas/shape/mean`. Text is UTF-8 bytes."""
    arrays: Arrays = {}
    kind: Any = type(record)
    for name, hint in _fields(kind).items():
        _store(getattr(record, name), hint, name, arrays)
    return arrays


def restore(kind: type[Archived], arrays: Arrays) -> Archived:
    """The inverse of `flatten`."""
    record: Archived = _fetch_record(kind, "", arrays)
    return record


def record_digest(record: object) -> str:
    """A name for the content of `record`."""
    return digest_arrays(flatten(record))


def digest_arrays(arrays: Arrays) -> str:
    summary = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        summary.update(f"{name} {array.dtype.str} {array.shape}".encode())
        summary.update(np.ascontiguousarray(array).data)
    return summary.hexdigest()


def save_record(path: PathLike, record: object) -> None:
    """Write an .npy file of one structured array, atomically. A checksum follows it."""
    arrays, header = flatten(record), io.BytesIO()
    layout = np.dtype([(name, array.dtype, array.shape) for name, array in arrays.items()], align=True)
    npy.write_array_header_2_0(header, {"descr": layout.descr, "fortran_order": False, "shape": ()})
    words = np.zeros((header.tell() + layout.itemsize + 7) // 8 + 1, np.uint64)
    words.data.cast("B")[: header.tell()] = header.getvalue()
    joined: NDArray[Any] = np.ndarray((), layout, words, header.tell())
    for name, array in arrays.items():
        joined[name] = array
    words[-1] = words.sum()
    write_atomically(path, words.data)


def load_record(path: PathLike, kind: type[Archived], *, mapped: bool = False) -> Archived:
    """If `mapped` into memory, its arrays are shared by all processes that load it."""
    with reading(Path(path), "a stored result"), Path(path).open("rb") as file:
        words = np.memmap(path, np.uint64, "c") if mapped else np.fromfile(path, np.uint64)
        if words[:-1].sum() != words[-1]:
            raise ValueError("the checksum differs")
        npy.read_magic(file)
        layout = npy.read_array_header_2_0(file)[2]
        joined: NDArray[Any] = np.ndarray((), layout, words, file.tell())
        return restore(kind, {name: joined[name] for name in layout.names or ()})


@cache
def _fields(kind: Any) -> dict[str, Any]:
    hints = get_type_hints(kind)
    return {field.name: hints[field.name] for field in dataclasses.fields(kind)}


def _plain(hint: Any) -> Any:
    """The class behind a hint."""
    if get_origin(hint) is Literal:
        return type(get_args(hint)[0])
    origin = get_origin(hint) or hint
    return _plain(origin.__value__) if hasattr(origin, "__value__") else origin  # an alias made by `type`


def _present(optional: Any) -> Any:
    (hint,) = (option for option in get_args(optional) if option is not types.NoneType)
    return hint


def _item_hints(hint: Any, count: int) -> tuple[Any, ...]:
    return get_args(hint)[:1] * count if _is_uniform(hint) else get_args(hint)


def _is_uniform(hint: Any) -> bool:
    return _plain(hint) is not tuple or get_args(hint)[-1] is Ellipsis


def _scalars(values: Any, kind: type) -> NDArray[Any]:
    return np.array(
        [value.encode(errors="surrogateescape") for value in values] if kind is str else values, _SCALARS[kind]
    )


def _store(value: Any, hint: Any, name: str, arrays: Arrays) -> None:
    kind = _plain(hint)
    if kind in (Union, types.UnionType):
        if value is None:
            arrays[f"{name}/none"] = np.array(True)
        else:
            _store(value, _present(hint), name, arrays)
    elif kind is np.ndarray:
        arrays[name] = np.asarray(value)
    elif kind in _SCALARS:
        arrays[name] = _scalars([value], kind).reshape(())
    elif dataclasses.is_dataclass(kind):
        for field, field_hint in _fields(hint).items():
            _store(getattr(value, field), field_hint, f"{name}/{field}", arrays)
    elif issubclass(kind, Mapping):
        for column, items, item_hint in zip(("keys", "values"), (value, value.values()), get_args(hint), strict=True):
            _store(list(items), types.GenericAlias(list, item_hint), f"{name}/{column}", arrays)
    elif not get_args(hint):
        raise TypeError(f"{name} cannot be stored: its type is {hint}")
    elif _is_uniform(hint) and _plain(get_args(hint)[0]) in _SCALARS:
        arrays[name] = _scalars(value, _plain(get_args(hint)[0]))
    else:
        arrays[f"{name}/count"] = np.array(len(value), np.int64)
        for index, (item, item_hint) in enumerate(zip(value, _item_hints(hint, len(value)), strict=True)):
            _store(item, item_hint, f"{name}/{index}", arrays)


def _fetch(hint: Any, name: str, arrays: Arrays) -> Any:
    kind = _plain(hint)
    if kind in (Union, types.UnionType):
        return None if f"{name}/none" in arrays else _fetch(_present(hint), name, arrays)
    if kind is np.ndarray:
        return np.require(arrays[name], None, KERNEL_LAYOUT)
    if kind in _SCALARS:
        return _python_value(arrays[name].item())
    if dataclasses.is_dataclass(kind):
        return _fetch_record(kind, f"{name}/", arrays)
    if issubclass(kind, Mapping):
        keys, values = (types.GenericAlias(list, item_hint) for item_hint in get_args(hint))
        return dict(zip(_fetch(keys, f"{name}/keys", arrays), _fetch(values, f"{name}/values", arrays), strict=True))
    if name in arrays:
        items = [_python_value(value) for value in arrays[name].tolist()]
    else:
        hints = _item_hints(hint, int(arrays[f"{name}/count"]))
        items = [_fetch(item_hint, f"{name}/{index}", arrays) for index, item_hint in enumerate(hints)]
    return items if kind is list else tuple(items)


def _fetch_record(kind: Any, prefix: str, arrays: Arrays) -> Any:
    return kind(**{name: _fetch(hint, prefix + name, arrays) for name, hint in _fields(kind).items()})


def _python_value(value: object) -> object:
    return value.decode(errors="surrogateescape") if isinstance(value, bytes) else value
