"""The command, and one model of the sample scans that all tests share."""

import csv
import shutil
import subprocess
import sys

import numpy as np
import pytest

import fastfm
from tests.samples import SAMPLES

SCANS = sorted((SAMPLES / "scans").glob("*.ply"))
FEW = 4  # scans, for tests that must build a model of their own


def command(*arguments):
    return [sys.executable, "-m", "fastfm", *map(str, arguments)]


def run_fastfm(*arguments, status=0, **options):
    """Run the command in a process of its own, and check its exit status unless that is None."""
    done = subprocess.run(command(*arguments), capture_output=True, text=True, timeout=600, **options)
    assert "Traceback" not in done.stderr and "internal error" not in done.stderr, done.stderr
    assert status in (None, done.returncode), done.stderr
    return done


def read_rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return {next(iter(row.values())): row for row in csv.DictReader(file)}


def copy_scans(folder, count=FEW):
    folder.mkdir(parents=True, exist_ok=True)
    for scan in SCANS[:count]:
        shutil.copy(scan, folder)
    return folder


def assert_same_results(first, second):
    """Two output folders of `build` agree to a thousandth of a millimetre."""
    a, b = (fastfm.load_model(out / "model.h5").atlas.shape for out in (first, second))
    np.testing.assert_allclose(a.mean, b.mean, atol=1e-3)
    np.testing.assert_allclose(a.standard(np.ones(len(a.modes))), b.standard(np.ones(len(b.modes))), atol=1e-3)
    names = [sorted(path.name for path in (out / "registered").iterdir()) for out in (first, second)]
    assert names[0] == names[1]
    for name in names[0]:
        a, b = (fastfm.read_mesh(out / "registered" / name).vertices for out in (first, second))
        np.testing.assert_allclose(a, b, atol=1e-3)


@pytest.fixture(scope="session")
def run():
    return run_fastfm


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """The output folder of `fastfm build data_samples/scans`. Copy it before changing it."""
    out = tmp_path_factory.mktemp("built")
    run_fastfm("build", SAMPLES / "scans", "-o", out)
    return out


@pytest.fixture(scope="session")
def model(built):
    return fastfm.load_model(built / "model.h5")


@pytest.fixture(scope="session")
def undisturbed(tmp_path_factory):
    """The output folder of a build of the first few scans, by one worker."""
    out = tmp_path_factory.mktemp("undisturbed")
    run_fastfm("build", *SCANS[:FEW], "-o", out, "--jobs", 1)
    return out
