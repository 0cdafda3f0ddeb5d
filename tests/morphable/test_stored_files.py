import dataclasses
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import h5py
import numpy as np
import pytest

import fastfm
from fastfm.api.stored import load_landmarker, load_model, save_landmarker, save_model
from fastfm.core.arrays import FloatArray
from fastfm.core.errors import InputError
from fastfm.geometry.mesh import Mesh
from fastfm.io import schema_parts
from fastfm.io.array_archive import load_record, record_digest, save_record
from fastfm.morphable.file import schema
from fastfm.morphable.file.model_files import bundled_landmarker
from fastfm.registration.conformal.rays import RayLattice
from tests.geometry.flaws import dome
from tests.io.test_mesh_files import damaged
from tests.samples import sample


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
    save_record(tmp_path / "a.npy", tree)
    assert repr(load_record(tmp_path / "a.npy", Tree)) == repr(tree)


def test_arrays_keep_their_dtype_and_suit_kernels(tmp_path):
    save_record(tmp_path / "a.npy", Arrays(dome(), (np.ones((2, 3), np.float16).T, np.zeros((0, 3), bool))))
    back = load_record(tmp_path / "a.npy", Arrays)
    assert record_digest(back.mesh) == record_digest(dome()) != record_digest(dome(seed=1))
    assert [(layer.dtype, layer.shape) for layer in back.layers] == [(np.float16, (3, 2)), (bool, (0, 3))]
    assert back.layers[0].flags.c_contiguous and back.layers[0].flags.writeable
    (tmp_path / "a.npy").write_bytes((tmp_path / "a.npy").read_bytes()[:-30])
    with pytest.raises(InputError, match=r"a\.npy: .*not that of a stored result"):
        load_record(tmp_path / "a.npy", Arrays)


@pytest.fixture(scope="module")
def model():
    return load_model(Path(__file__).parent / "released" / "model_format_1.h5")


def test_the_schema_names_every_field_of_every_record():
    parts = [schema.MODEL]
    for part in parts:
        if isinstance(part, schema_parts.Fields):
            assert list(part.parts) == [field.name for field in dataclasses.fields(part.kind)]
            parts += part.parts.values()
        elif hasattr(part, "part"):
            parts.append(part.part)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"fastfm/atlas/template/extra": np.zeros(3)}, "holds fastfm/atlas/template/extra"),
        ({"fastfm/settings/mirror": None}, "lacks fastfm/settings/mirror"),
        ({"fastfm/atlas/template/mirror": np.zeros(5, np.int32)}, "mirror is not an array"),
        ({"fastfm/people": "six"}, "people is not of the type int"),
    ],
)
def test_a_value_that_is_unknown_missing_or_misshapen_is_refused(model, change, cause):
    stored = schema_parts.write(schema.MODEL, model, "fastfm") | change
    with pytest.raises(InputError, match=cause):
        schema_parts.read(schema.MODEL, "fastfm", {name: value for name, value in stored.items() if value is not None})


def test_a_model_registers_by_its_own_lattice_and_not_by_todays(model, tmp_path):
    wider = replace(model.atlas.template, lattice=RayLattice(side=2.6))
    save_model(tmp_path / "wider.h5", replace(model, atlas=replace(model.atlas, template=wider)))
    first, second = (fastfm.register(each, sample(11)[0], refine=False) for each in (model, tmp_path / "wider.h5"))
    assert np.linalg.norm(first.mesh.vertices - second.mesh.vertices, axis=1).mean() > 0.1


def test_a_model_comes_back_whole_and_has_statismos_layout(model, tmp_path):
    save_model(tmp_path / "model.h5", model)
    assert record_digest(load_model(tmp_path / "model.h5")) == record_digest(model)
    assert record_digest(load_landmarker(tmp_path / "model.h5")) == record_digest(model.landmarker)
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
        np.testing.assert_allclose(drawn.reshape(-1, 3), shape.instance(np.sqrt(shape.variances)), atol=1e-3)
        assert drawn.dtype == np.float32 and "fastfm/atlas/shape/modes" not in file and "modelinfo/build-time" in file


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
        patch.setattr(schema, "FORMAT_VERSION", schema.FORMAT_VERSION + 1)
        save_model(tmp_path / "newer.h5", model)
    causes = {
        "landmarker": "not a face model",
        "foreign": "not one that fastfm made",
        "text": "not a model",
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
    for version in [changed, content[:-100], *(damaged(content, rng) for _ in range(20))]:
        path.write_bytes(version)
        try:
            assert record_digest(load_model(path)) == record_digest(model)
        except InputError as error:
            assert str(error).startswith("model.h5")


def test_the_bundled_landmarker_is_loaded_once():
    assert len(bundled_landmarker().labels) == 27 and bundled_landmarker() is bundled_landmarker()
