import dataclasses
import time
import types
import typing
from dataclasses import dataclass, replace
from typing import Literal

import h5py
import numpy as np
import pytest

from fastfm.core.arrays import FloatArray
from fastfm.core.errors import InputError
from fastfm.geometry.mesh import Mesh
from fastfm.io import models
from fastfm.io.models import bundled_landmarker, load_landmarker, load_model, save_landmarker, save_model
from fastfm.io.records import digest, flatten, load_record, restore, save_record
from fastfm.model.face_model import FaceModel
from fastfm.statistics.pca import ShapeModel
from tests.geometry.flaws import dome
from tests.io.test_mesh_files import damaged


@dataclass(frozen=True)
class Leaf:
    name: str
    side: Literal["l", "r"] = "l"
    weight: float | None = 1.0


@dataclass(frozen=True)
class Tree:
    leaves: tuple[Leaf, ...]
    pair: tuple[str, int]
    words: tuple[str, ...]
    table: dict[str, list[float]]
    flag: bool


@dataclass(frozen=True)
class Arrays:
    mesh: Mesh
    layers: tuple[FloatArray, ...]


@pytest.mark.parametrize(
    "tree",
    [
        Tree((Leaf("Zoë/\udcff", "r", None), Leaf("")), ("a", 3), ("x", ""), {"a/b": [1.5], "": []}, True),
        Tree((), ("", 0), (), {}, False),
    ],
)
def test_records_come_back_equal(tree, tmp_path):
    save_record(tmp_path / "a.npz", tree)
    assert repr(load_record(tmp_path / "a.npz", Tree)) == repr(tree)


def test_arrays_keep_their_dtype_and_suit_kernels(tmp_path):
    save_record(tmp_path / "a.npz", Arrays(dome(), (np.ones((2, 3), np.float16).T, np.zeros((0, 3), bool))))
    back = load_record(tmp_path / "a.npz", Arrays)
    assert digest(back.mesh) == digest(dome()) != digest(dome(seed=1))
    assert [(layer.dtype, layer.shape) for layer in back.layers] == [(np.float16, (3, 2)), (bool, (0, 3))]
    assert back.layers[0].flags.c_contiguous and back.layers[0].flags.writeable
    (tmp_path / "a.npz").write_bytes((tmp_path / "a.npz").read_bytes()[:-30])
    with pytest.raises(InputError, match=r"a\.npz: damaged"):
        load_record(tmp_path / "a.npz", Arrays)


def test_a_field_that_an_older_file_lacks_takes_its_default():
    assert restore(Leaf, {"name": flatten(Leaf("a"))["name"]}) == Leaf("a")
    with pytest.raises(InputError, match="lacks name"):
        restore(Leaf, {})


def example(hint):
    """Some value of a stored type, so that every field of the model is tried, whatever fields it gains."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if dataclasses.is_dataclass(hint):
        hints = typing.get_type_hints(hint)
        unset = [field.name for field in dataclasses.fields(hint) if field.default in (None, dataclasses.MISSING)]
        return hint(**{name: example(hints[name]) for name in unset})
    if origin in (typing.Union, types.UnionType):
        return example(arguments[0])
    if origin in (tuple, list):
        return origin(example(argument) for argument in arguments if argument is not Ellipsis)
    if origin is dict:
        return {"a": example(arguments[1])}
    return arguments[-1] if origin is Literal else hint(1) if origin is None else np.arange(6, dtype=np.float16)


@pytest.fixture(scope="module")
def model():
    model, mesh = example(FaceModel), dome(4)
    modes = np.linalg.qr(np.random.default_rng(0).normal(size=(48, 5)))[0].T.reshape(5, 16, 3).astype(np.float32)
    shape = ShapeModel(mesh.vertices, modes, np.arange(5.0, 0, -1), 0.25)
    template = replace(model.atlas.template, triangles=mesh.triangles)
    return replace(model, atlas=replace(model.atlas, shape=shape, template=template))


def test_a_model_comes_back_whole_and_has_statismos_layout(model, tmp_path):
    save_model(tmp_path / "model.h5", model)
    assert digest(load_model(tmp_path / "model.h5")) == digest(model)
    assert digest(load_landmarker(tmp_path / "model.h5")) == digest(model.landmarker)
    shape = model.atlas.shape
    with h5py.File(tmp_path / "model.h5") as file:
        assert (file["version/majorVersion"][()], file["version/minorVersion"][()]) == (0, 9)
        assert dict(file["representer"].attrs) == {
            "name": b"itkStandardMeshRepresenter",
            "datasetType": b"POLYGON_MESH",
        }
        np.testing.assert_array_equal(file["representer/cells"][...].T, model.atlas.template.triangles)
        np.testing.assert_allclose(file["representer/points"][...].T, shape.mean, atol=1e-5)
        drawn = file["model/mean"][...] + file["model/pcaBasis"][...] @ file["model/pcaVariance"][...]
        np.testing.assert_allclose(drawn.reshape(-1, 3), shape.instance(shape.variances), atol=1e-4)
        assert drawn.dtype == np.float32 and "fastfm/atlas/shape/modes" not in file


def test_the_same_model_gives_the_same_bytes_at_another_time(model, tmp_path):
    save_model(tmp_path / "a.h5", model)
    time.sleep(1.1)  # HDF5 stamps whole seconds
    save_model(tmp_path / "b.h5", model)
    assert (tmp_path / "a.h5").read_bytes() == (tmp_path / "b.h5").read_bytes()


def test_newer_foreign_and_mistaken_files_are_named(model, tmp_path, monkeypatch):
    save_landmarker(tmp_path / "landmarker.h5", model.landmarker)
    with h5py.File(tmp_path / "foreign.h5", "w") as file:
        file["model/mean"] = [1.0]
    (tmp_path / "text.h5").write_text("no model")
    with monkeypatch.context() as patch:
        patch.setattr(models, "FORMAT_VERSION", models.FORMAT_VERSION + 1)
        save_model(tmp_path / "newer.h5", model)
    causes = {
        "landmarker": "not a face model",
        "foreign": "not one that fastfm made",
        "text": "damaged",
        "newer": "newer",
    }
    for name, cause in (causes | {"gone": "No such file"}).items():
        with pytest.raises(InputError, match=rf"{name}\.h5: .*{cause}"):
            load_model(tmp_path / f"{name}.h5")


def test_a_damaged_model_is_never_read_as_another(model, tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "model.h5"
    save_model(path, model)
    content = path.read_bytes()
    variances = model.atlas.shape.variances
    changed = content.replace(variances.tobytes(), (2 * variances).tobytes())
    for version in [changed, content[:-100], *(damaged(content, rng) for _ in range(60))]:
        path.write_bytes(version)
        try:
            assert digest(load_model(path)) == digest(model)
        except InputError as error:
            assert str(error).startswith("model.h5")


def test_the_bundled_landmarker_is_loaded_once():
    assert len(bundled_landmarker().labels) == 23 and bundled_landmarker() is bundled_landmarker()
