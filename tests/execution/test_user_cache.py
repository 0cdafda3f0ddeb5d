import sys
from unittest.mock import Mock

import numpy as np
import pytest

import fastfm
from fastfm.execution.user_cache import cached
from fastfm.geometry.mesh import Mesh
from fastfm.registration.nonrigid import refinement
from tests.samples import SAMPLES, sheet

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the folder is moved by a variable of Linux")

MESH = sheet(np.eye(30))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "fastfm"


@pytest.mark.parametrize(
    "damage", [lambda old: old[:-8], lambda old: b"", lambda old: old[:999] + bytes(len(old) - 999)]
)
def test_an_entry_is_made_once_unless_it_is_damaged(folder, damage):
    compute = Mock(return_value=MESH)
    for calls in (1, 2):
        for _ in range(2):
            np.testing.assert_array_equal(cached("name", Mesh, compute).vertices, MESH.vertices)
        assert compute.call_count == calls
        (entry,) = folder.iterdir()
        entry.write_bytes(damage(entry.read_bytes()))


def test_the_folder_is_private_and_bounded(folder):
    for name in "abcdefg":
        cached(name, Mesh, lambda: MESH)
    assert len(list(folder.iterdir())) == 4
    assert folder.stat().st_mode & 0o077 == 0


def test_a_folder_that_cannot_be_made_costs_nothing(folder):
    folder.touch()
    assert cached("name", Mesh, lambda: MESH) is MESH


def test_a_face_is_registered_alike_with_a_loaded_process(folder):
    meshes = []
    for _ in range(2):
        refinement._prepared.cache_clear()
        refinement._tools.cache_clear()
        meshes.append(fastfm.register("standard", SAMPLES / "scans" / "s0000.ply").mesh)
        assert len(list(folder.iterdir())) == 1
    np.testing.assert_array_equal(meshes[0].vertices, meshes[1].vertices)
