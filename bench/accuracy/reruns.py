"""That neither the number of jobs nor `kill -9` changes a build."""

import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from bench.cohorts import cohort, fastfm
from bench.timing import call_seconds
from fastfm import load_model, read_mesh

KILLS = 10


def difference(first: Path, second: Path) -> float:
    """The largest in the mean, in the face one deviation along every mode, or in a registered mesh."""

    def shapes(out: Path) -> np.ndarray:
        shape = load_model(out / "model.h5").atlas.shape
        meshes = [read_mesh(file).vertices for file in sorted((out / "registered").iterdir())]
        return np.array([shape.mean, shape.standard(np.ones(len(shape.modes))), *meshes])

    return float(np.abs(shapes(first) - shapes(second)).max())


def measure(work: Path, seed: int, count: int = 12, kills: int = KILLS) -> dict[str, float]:
    scans, rng = sorted((cohort(work, "infant", 45, seed) / "scans").iterdir())[:count], np.random.default_rng(seed)
    shutil.rmtree(folder := work / "reruns", ignore_errors=True)
    fastfm("build", *scans, "-o", folder / "one", "--jobs", 1)
    seconds = call_seconds(lambda: fastfm("build", *scans, "-o", folder / "two", "--jobs", 2), 1, time.perf_counter)
    differences = []
    for kill in range(kills):
        shutil.rmtree(out := folder / "killed", ignore_errors=True)
        command = [sys.executable, "-m", "fastfm", "build", *scans, "-o", out, "--jobs", "2", "-q"]
        with psutil.Popen(command, stderr=subprocess.DEVNULL) as run, suppress(psutil.NoSuchProcess):
            time.sleep(rng.uniform(0.15, 1) * seconds)
            (run.children() if kill % 2 and run.children() else [run])[0].kill()
        fastfm("build", *scans, "-o", out, "--jobs", 2)
        differences.append(difference(out, folder / "one"))
    return {
        "two jobs against one, largest difference, mm": difference(folder / "two", folder / "one"),
        f"rerun after each of {kills} kills, of a worker or the run, largest difference, mm": max(differences),
    }
