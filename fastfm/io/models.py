"""Face models and landmarkers as HDF5 files.

A model has the layout that statismo and Scalismo read. All else is under /fastfm, one dataset for
each field of the record. A file from any release opens in every later one: a new field has a
default, and a field that changes its name or meaning raises FORMAT_VERSION and is converted on loading.
"""

import io
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from fastfm.core.errors import InputError
from fastfm.io.files import PathLike, checked_size, reading, write_atomically
from fastfm.io.records import Arrays, digest_arrays, flatten, restore
from fastfm.model.face_model import FaceModel
from fastfm.model.landmarker import Landmarker

FORMAT_VERSION = 1
MAX_MODEL_BYTES = 8_000_000_000

_MODEL, _LANDMARKER = "face model", "landmarker"
_OURS = "fastfm/"
_MODES = "atlas/shape/modes"  # stored once, as statismo's basis


def save_model(path: PathLike, model: FaceModel) -> None:
    shape, ours = model.atlas.shape, flatten(model)
    del ours[_MODES]
    statismo: Arrays = {
        "version/majorVersion": np.array(0, np.int32),
        "version/minorVersion": np.array(9, np.int32),
        "representer/points": shape.mean.T.astype(np.float32),
        "representer/cells": model.atlas.template.triangles.T.astype(np.int32),
        "model/mean": shape.mean.ravel().astype(np.float32),
        "model/pcaBasis": np.ascontiguousarray(shape.basis.T, np.float32),
        "model/pcaVariance": shape.variances.astype(np.float32),
        "model/noiseVariance": np.array(shape.noise_variance, np.float32),
    }
    _write(path, _MODEL, statismo | _under_ours(ours))


def load_model(path: PathLike) -> FaceModel:
    with reading(Path(path), "a fastfm model"):
        kind, arrays = _read(Path(path))
        if kind != _MODEL:
            raise InputError(f"it holds a {kind}, not a {_MODEL}")
        basis, ours = arrays["model/pcaBasis"], _within(arrays, _OURS)
        ours[_MODES] = basis.T.reshape(basis.shape[1], len(basis) // 3, 3)
        return restore(FaceModel, ours)


def save_landmarker(path: PathLike, landmarker: Landmarker) -> None:
    _write(path, _LANDMARKER, _under_ours(flatten(landmarker)))


def load_landmarker(path: PathLike) -> Landmarker:
    """The landmarker in a file of its own, or the one that a model holds."""
    with reading(Path(path), "a fastfm landmarker"):
        kind, arrays = _read(Path(path))
        return restore(Landmarker, _within(arrays, _OURS + ("landmarker/" if kind == _MODEL else "")))


@cache
def bundled_landmarker() -> Landmarker:
    return load_landmarker(Path(__file__).parents[1] / "model" / "landmarker.h5")


def _under_ours(arrays: Arrays) -> Arrays:
    return {_OURS + name: array for name, array in arrays.items()}


def _within(arrays: Arrays, prefix: str) -> Arrays:
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}


def _write(path: PathLike, kind: str, arrays: Arrays) -> None:
    import h5py

    # In memory, because HDF5 does not recover from a full disk. Its 1.8 format has checksums on the structure.
    content = io.BytesIO()
    with h5py.File(content, "w", libver=("v108", "v108")) as file:
        for name, array in arrays.items():
            for depth in range(1, name.count("/") + 1):
                file.require_group("/".join(name.split("/")[:depth]))
            file.create_dataset(name, data=array)
        file[_OURS].attrs.update(version=FORMAT_VERSION, kind=np.bytes_(kind), sha256=np.bytes_(digest_arrays(arrays)))
        if kind == _MODEL:
            file["representer"].attrs.update(
                name=np.bytes_("itkStandardMeshRepresenter"), datasetType=np.bytes_("POLYGON_MESH")
            )
    write_atomically(path, content.getvalue())


def _read(path: Path) -> tuple[str, Arrays]:
    import h5py

    size = checked_size(path, MAX_MODEL_BYTES)
    arrays: Arrays = {}

    def gather(name: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset):
            if item.nbytes > size or item.external or item.is_virtual:
                raise InputError(f"damaged: {name} claims data that the file does not hold")
            arrays[name] = item[...]

    with h5py.File(path, "r", locking=False) as file:
        if _OURS not in file:
            raise InputError("an HDF5 file, but not one that fastfm made")
        facts = dict(file[_OURS].attrs)
        if facts["version"] > FORMAT_VERSION:
            raise InputError(
                f"made by a newer fastfm (format {facts['version']}; this one reads up to {FORMAT_VERSION}): "
                "upgrade with `pip install -U fastfm3d`"
            )
        file.visititems(gather)
    if digest_arrays(arrays) != facts["sha256"].decode():
        raise InputError("damaged: its content does not match its checksum")
    return facts["kind"].decode(), arrays
