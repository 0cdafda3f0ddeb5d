import os
import platform
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from bench.speed.planar_kernels import irregular_mesh
from fastfm.core.errors import ScanError
from fastfm.geometry import sparse_solver
from fastfm.geometry.dissection import dissection_order
from fastfm.geometry.envelope_solver import solve_if_narrow
from fastfm.geometry.harmonic import fill_harmonic
from fastfm.geometry.lattice import lattice_triangles
from fastfm.geometry.sparse_solver import solve, symmetric_matrix


@pytest.fixture(params=["installed", "scipy"])
def backend(request, monkeypatch):
    if request.param == "scipy":
        monkeypatch.setattr(sparse_solver, "_unused_solver", lambda: None)


def system(kind, seed=0, size=40):
    """Repeated entries on both sides of the diagonal, and the dense matrix that they stand for."""
    rng = np.random.default_rng(seed)
    rows, columns = rng.integers(size, size=(2, 500))
    values = rng.normal(size=500) + (1j * rng.normal(size=500) * (rows != columns) if kind is complex else 0)
    rows, columns = np.append(rows, np.arange(size)), np.append(columns, np.arange(size))
    values = np.append(values, np.full(size, 50.0))
    dense = np.zeros((size, size), kind)
    np.add.at(dense, (rows, columns), values)
    dense = dense + dense.T.conj() - np.diag(np.diag(dense))
    return symmetric_matrix(size, rows, columns, values), dense, rng.normal(size=(size, 3))


@pytest.mark.parametrize("kind", [float, complex])
@pytest.mark.parametrize("order", [None, np.random.default_rng(0).permutation(40).astype(np.int32)])
def test_solution_equals_a_dense_one(backend, kind, order):
    matrix, dense, right = system(kind)
    np.testing.assert_allclose(solve(matrix, right, order), np.linalg.solve(dense, right), atol=1e-12)


def test_every_row_starts_on_the_diagonal_and_is_sorted():
    matrix = symmetric_matrix(4, np.array([3, 0, 1, 0]), np.array([0, 1, 0, 2]), np.array([1.0, 2.0, 3.0, 4.0]))
    assert matrix.starts.tolist() == [0, 4, 5, 6, 7]
    assert matrix.columns.tolist() == [0, 1, 2, 3, 1, 2, 3]
    assert matrix.values.tolist() == [0, 5, 4, 1, 0, 0, 0]


def test_a_singular_system_is_an_error(backend):
    matrix = symmetric_matrix(2, np.array([0, 0, 1]), np.array([0, 1, 1]), np.array([1.0, -1.0, 1.0]))
    with pytest.raises(ScanError, match="singular"):
        solve(matrix, np.array([[1.0], [0.0]]))


def test_the_envelope_solver_equals_a_dense_one_and_declines_wide_and_singular_systems():
    matrix, dense, right = system(float)
    np.testing.assert_allclose(solve_if_narrow(matrix, right), np.linalg.solve(dense, right), atol=1e-12)
    matrix, _, right = system(float, size=300)
    assert solve_if_narrow(matrix, right) is None
    matrix = symmetric_matrix(2, np.array([0, 0, 1]), np.array([0, 1, 1]), np.array([1.0, -1.0, 1.0]))
    assert solve_if_narrow(matrix, np.ones((2, 1))) is None


def test_threads_do_not_share_a_solver():
    systems = [system(complex, seed) for seed in range(24)]
    with ThreadPoolExecutor(4) as pool:
        solutions = list(pool.map(lambda case: solve(case[0], case[2]), systems))
    for solution, (_, dense, right) in zip(solutions, systems, strict=True):
        np.testing.assert_allclose(dense @ solution, right, atol=1e-10)


def test_finding_mkl_leaves_the_environment_alone():
    before = dict(os.environ)
    sparse_solver._unused_solver.__wrapped__()
    assert dict(os.environ) == before


def test_dissection_keeps_the_factor_sparse():
    mesh = irregular_mesh(900, 0)
    order = dissection_order(mesh.vertices, mesh.triangles)
    assert sorted(order) == list(range(900))
    dense = np.zeros((900, 900))
    dense[mesh.triangles, mesh.triangles[:, [1, 2, 0]]] = -1
    dense = dense + dense.T + 30 * np.eye(900)
    dissected, banded = (np.count_nonzero(np.linalg.cholesky(d)) for d in (dense[order][:, order], dense))
    assert dissected < 0.75 * banded


def test_filled_values_are_their_neighbours_means(backend):
    mesh = irregular_mesh(400, 1)
    known = np.linalg.norm(mesh.vertices[:, :2], axis=1) > 0.6
    filled = fill_harmonic(mesh.triangles, np.where(known[:, None], mesh.vertices, np.nan), known)
    np.testing.assert_array_equal(filled[known], mesh.vertices[known])
    for vertex in np.flatnonzero(~known):
        neighbours = np.setdiff1d(mesh.triangles[(mesh.triangles == vertex).any(1)], vertex)
        np.testing.assert_allclose(filled[vertex], filled[neighbours].mean(0), atol=1e-12)


def test_filled_values_fade_over_the_length_of_their_decay():
    known = np.arange(200 * 3) % 200 == 0
    filled = fill_harmonic(lattice_triangles(200, 3), known[:, None] * 1.0, known, decay=0.1)[200:400, 0]
    assert 0.25 < filled[10] < 0.5
    assert filled[100] < 1e-3


@pytest.mark.skipif((sys.platform, platform.machine()) != ("linux", "x86_64"), reason="MKL may not be installed")
def test_pardiso_does_the_work_where_it_is_installed(monkeypatch):
    monkeypatch.delattr(sparse_solver, "_solve_by_scipy")
    diagonal = np.arange(2, dtype=np.int32)
    assert solve(symmetric_matrix(2, diagonal, diagonal, np.array([1.0, 4.0])), np.ones((2, 1))).tolist() == [
        [1.0],
        [0.25],
    ]


@pytest.mark.parametrize("fault", ["no library", "only its front"])
def test_an_mkl_that_does_not_load_leaves_the_work_to_scipy(fault, tmp_path):
    library = tmp_path / "libmkl_rt.so"
    library.write_text("no library")
    if fault == "only its front" and (solver := sparse_solver._unused_solver()):
        shutil.copy(solver.libmkl._name, library)
    script = "import fastfm; print(fastfm.lscm(fastfm.Mesh([[0, 0, 0], [1, 0, 0], [1, 1, 0]], [[0, 1, 2]]), "
    script += "[0, 1], [[0, 0], [2, 0]])[2].round(3))"
    environment = os.environ | {"PYPARDISO_MKL_RT": str(library)}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, text=True) == "[2. 2.]\n"
