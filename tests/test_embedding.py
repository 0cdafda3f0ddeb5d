"""fastfm inside other people's programs, and installed in other ways."""

import asyncio
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import fastfm
from tests.cohort_fixtures import FEW, SAMPLES, SCANS, assert_same_results

ROOT = Path(__file__).parents[1]


def python(*arguments, cwd=None, **environment):
    call = [sys.executable, *map(str, arguments)]
    done = subprocess.run(call, capture_output=True, text=True, cwd=cwd, env=os.environ | environment, timeout=600)
    assert done.returncode == 0, done.stderr
    return done


def test_help_imports_nothing_heavy():
    script = """
import sys
from fastfm.cli.main import cli
for command in ([], *([name] for name in cli.commands), ["model", "sample"]):
    cli([*command, "--help"], standalone_mode=False)
assert not {"numba", "numpy", "scipy"} & set(sys.modules)
"""
    assert "Usage:" in python("-c", script).stdout


def test_importing_compiles_nothing_and_a_call_changes_no_global_setting():
    script = """
import gc, logging, multiprocessing, os, random, signal, sys, threading, warnings
import h5py, numba, numpy as np, scipy.sparse, scipy.special, threadpoolctl  # they add warning filters
from numba.core import event

def settings():
    libraries = [item["num_threads"] for item in threadpoolctl.threadpool_info() if "numpy" in item["filepath"]]
    return (
        dict(os.environ), np.geterr(), np.get_printoptions(), np.random.get_state()[1].tolist(), random.getstate(),
        warnings.filters[:], logging.root.handlers[:], logging.root.level, gc.isenabled(), gc.get_freeze_count(),
        signal.getsignal(signal.SIGINT), multiprocessing.get_start_method(allow_none=True), libraries,
        {name: value for name, value in vars(numba.config).items() if name.isupper()}, threading.active_count(),
    )

def changes():
    return [(old, new) for old, new in zip(before, settings()) if old != new]

before = settings()
with event.install_recorder("numba:compile") as compiler:
    from fastfm import *
assert not compiler.buffer
assert not changes(), changes()
build_model(sys.argv[1:], jobs=2)  # with no __main__ guard
assert not changes(), changes()
"""
    assert python("-c", script, *SCANS[:FEW], OPENBLAS_NUM_THREADS="2", OMP_NUM_THREADS="2").stderr == ""


def test_a_call_from_a_running_event_loop_as_in_a_notebook():
    async def cell():
        return fastfm.find_landmarks_all(SCANS[:2])

    assert [result.status for result in asyncio.run(cell())] == ["ok", "ok"]


def test_without_mkl_the_results_are_the_same(undisturbed, tmp_path):
    (tmp_path / "pypardiso.py").write_text("raise ImportError('no MKL on this machine')")
    python("-m", "fastfm", "build", *SCANS[:FEW], "-o", tmp_path / "out", PYTHONPATH=f"{tmp_path}{os.pathsep}{ROOT}")
    assert_same_results(tmp_path / "out", undisturbed)


def test_spawned_workers_as_on_macos_and_windows(undisturbed, tmp_path):
    script = "from fastfm.execution import workers as p; p.START = 'spawn'; from fastfm.cli.main import main; main()"
    python("-c", script, "build", *SCANS[:FEW], "-o", tmp_path)
    assert_same_results(tmp_path, undisturbed)


KERNEL = """
import os
import numpy as np
from fastfm.cli.running import Running
from fastfm.geometry import mesh

def compilations(_):
    assert mesh.area_vectors(mesh.Mesh(np.diag([2.0, 1, 0]), [[0, 1, 2]]))[0, 2] > 0
    return os.getpid(), sum(mesh._area_vectors.stats.cache_misses.values())

def verb(executor, progress):
    return sum(dict(outcome for _, outcome in executor.run(compilations, range(1))).values())

print(Running()(verb))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="workers are forked only on Linux")
def test_the_first_run_says_that_it_compiles_and_the_next_does_not(tmp_path):
    first, second = (python("-c", KERNEL, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2))
    assert (first.stdout, first.stderr.count("compiling")) == ("1\n", 1)
    assert (second.stdout, second.stderr.count("compiling")) == ("0\n", 0)


@pytest.mark.skipif(sys.platform != "linux", reason="workers are forked only on Linux")
def test_kernels_run_where_nothing_is_writable(tmp_path):
    """Files stand where the folders of the caches would be, which stops the superuser too."""
    shutil.copytree(ROOT / "fastfm", package := tmp_path / "fastfm", ignore=shutil.ignore_patterns("__pycache__"))
    for folder in [package, *filter(Path.is_dir, list(package.rglob("*")))]:
        (folder / "__pycache__").touch()
    (home := tmp_path / "home").touch()
    before = set(tmp_path.rglob("*"))
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(home))
    assert int(python("-c", KERNEL, cwd=tmp_path, **nowhere).stdout) >= 1
    assert set(tmp_path.rglob("*")) == before


def test_no_kernel_outlives_a_change_to_what_it_calls(tmp_path):
    shutil.copytree(ROOT / "fastfm", tmp_path / "fastfm", ignore=shutil.ignore_patterns("__pycache__", "*.h5"))
    script = "from fastfm.geometry.mesh import *; print(triangle_areas(Mesh(np.diag([1.0, 1, 0]), [[0, 1, 2]])))"
    assert python("-c", script, cwd=tmp_path).stdout == "[0.5]\n"
    vectors = tmp_path / "fastfm/core/vectors.py"
    vectors.write_text(vectors.read_text().replace("* factor", "* factor * 42"))
    assert python("-c", script, cwd=tmp_path).stdout == "[21.]\n"


def test_a_library_that_does_not_load_is_not_blamed_on_the_file(built, tmp_path, run):
    (tmp_path / "h5py.py").write_text("raise ValueError('numpy.dtype size changed')")
    done = run("model", "info", built / "model.h5", status=1, env=os.environ | {"PYTHONPATH": str(tmp_path)})
    assert "h5py does not load" in done.stderr and "damaged" not in done.stderr


def test_the_wheel_holds_every_file_of_the_package(tmp_path):
    python("-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path, cwd=ROOT)
    (wheel,) = tmp_path.glob(f"fastfm3d-{fastfm.__version__}-*.whl")
    files = (path for path in (ROOT / "fastfm").rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    assert {path.relative_to(ROOT).as_posix() for path in files} <= set(zipfile.ZipFile(wheel).namelist())


@pytest.mark.parametrize(
    ("example", "printed"),
    [("model_from_arrays.py", "percentile: "), ("landmarks_in_your_pool.py", "s0011: ok, ")],
)
def test_examples(example, printed):
    assert printed in python(ROOT / "examples" / example, SAMPLES / "scans").stdout
