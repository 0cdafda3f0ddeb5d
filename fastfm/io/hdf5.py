"""HDF5 files of named arrays, under a checksum."""

import io
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from fastfm.core.errors import InputError
from fastfm.io.array_archive import Arrays, digest_arrays
from fastfm.io.files import checked_size, library

MAX_MODEL_BYTES = 8_000_000_000

_REPACKED = 4  # times smaller, at most, once another program has compressed a file


def hdf5_bytes(arrays: Arrays, kind: str, version: int, attributes: Mapping[str, Mapping[str, str]]) -> bytes:
    """`attributes` are by the name of their group."""
    h5py = library("h5py")

    # In memory, because HDF5 does not recover from a full disk. Its 1.8 format has checksums on the structure.
    content = io.BytesIO()
    with h5py.File(content, "w", libver=("v108", "v108")) as file:
        for group in sorted({name[:end] for name in arrays for end, letter in enumerate(name) if letter == "/"}):
            file.create_group(group)
        for name, array in arrays.items():
            file.create_dataset(name, data=array)
        file["fastfm"].attrs.update(version=version, kind=np.bytes_(kind), sha256=np.bytes_(digest_arrays(arrays)))
        for group, texts in attributes.items():
            file.require_group(group).attrs.update({name: np.bytes_(text) for name, text in texts.items()})
    return content.getvalue()


def read_hdf5(path: Path, newest: int) -> tuple[Arrays, str, int]:
    """The arrays, the kind of file and the version of its format, which must not be past the `newest`."""
    h5py = library("h5py")

    size = checked_size(path, MAX_MODEL_BYTES)
    path.open("rb").close()  # HDF5 would not say that it may not be read
    if not h5py.is_hdf5(path):
        raise InputError("not a model or landmarker: those are HDF5 files")
    datasets: dict[str, Any] = {}
    try:
        with h5py.File(path, "r", locking=False) as file:
            if "fastfm" not in file:
                raise InputError("an HDF5 file, but not one that fastfm made")
            facts = dict(file["fastfm"].attrs)
            if facts["version"] > newest:
                raise InputError(
                    f"made by a newer fastfm (format {facts['version']}; this one reads up to {newest}): "
                    "install the newer version from its repository"
                )
            file.visititems(lambda name, item: datasets.update({name: item} if isinstance(item, h5py.Dataset) else {}))
            _check_held(list(datasets.values()), size)
            arrays = {name: item[...] for name, item in datasets.items()}
    except OSError as error:
        raise InputError("cut short or damaged") from error
    if digest_arrays(arrays) != facts["sha256"].decode():
        raise InputError("damaged: its content does not match its checksum")
    return arrays, facts["kind"].decode(), int(facts["version"])


def _check_held(datasets: list[Any], size: int) -> None:
    """fastfm stores every number as it is, so all of them together are smaller than the file."""
    declared = sum(max(item.nbytes, math.prod(item.chunks or (0,)) * item.dtype.itemsize) for item in datasets)
    if declared > _REPACKED * size:
        raise InputError(f"it declares {declared / 1e6:,.0f} MB of data, but holds only {size / 1e6:,.1f} MB")
    if any(item.external or item.is_virtual or item.dtype.hasobject for item in datasets):
        raise InputError("it points to data elsewhere, which no file of fastfm's does")
