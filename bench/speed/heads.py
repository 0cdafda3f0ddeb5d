"""What measuring the vault adds to finding the landmarks, for a whole head and for a face alone, and what a head
costs against a face in `build`, `register` and `assess`.
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import fastfm
from bench.cohorts import cohort
from bench.timing import call_seconds, command_seconds
from fastfm.cranium.craniometry import measure_head
from fastfm.report.head_picture import head_picture

SCANS = 8


def commands(work: Path, seed: int) -> dict[str, float]:
    """CPU seconds for 45 scans, with start-up and all files. The same people are scanned as faces and as heads."""
    faces, heads = (cohort(work, "infant", 45, seed, whole_head=whole) / "scans" for whole in (False, True))
    cases, figures = {"faces": (faces, "face"), "heads, face model": (heads, "face"), "heads": (heads, "head")}, {}
    for kind, (scans, region) in cases.items():
        with tempfile.TemporaryDirectory(dir=work) as folder:
            out = Path(folder)
            seconds = {"build": command_seconds("build", scans, "-o", out / "build", "--region", region, "-j", 1)}
            for verb in ("register", "assess"):
                seconds[verb] = command_seconds(verb, out / "build/model.h5", scans, "-o", out / verb, "-j", 1)
        figures |= {f"{verb}, {kind}, s": value for verb, value in seconds.items()}
    return figures | {
        f"{verb}, heads over faces": figures[f"{verb}, heads, s"] / figures[f"{verb}, faces, s"] for verb in seconds
    }


def measure(work: Path, seed: int) -> dict[str, float]:
    figures = {}
    for kind, options in {"face": {}, "raw face": {"raw": True}, "head": {"whole_head": True}}.items():
        seconds = []
        for path in sorted((cohort(work, "infant", SCANS, seed, **options) / "scans").iterdir()):
            result = fastfm.find_landmarks(mesh := fastfm.read_mesh(path))
            calls = partial(fastfm.find_landmarks, mesh), partial(measure_head, mesh, result.landmarks)
            seconds.append([call_seconds(call) for call in calls])
        whole, vault = np.mean(seconds, axis=0)
        figures |= {f"{kind}: the vault, ms": 1e3 * vault, f"{kind}: as a share of all landmarking": vault / whole}
    figures["a head's picture, ms"] = 1e3 * call_seconds(partial(head_picture, result.head))
    return figures | commands(work, seed)
