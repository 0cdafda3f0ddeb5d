"""The verbs that need no cohort, on each real data set under FASTFM_REAL, in CPU milliseconds a scan."""

import os
from functools import partial
from pathlib import Path

import fastfm
from bench.speed.headline import afresh
from bench.timing import call_seconds


def measure(work: Path, seed: int) -> dict[str, float]:
    figures, model = {}, fastfm.load_model("standard")
    verbs = {
        "landmark": (fastfm.find_landmarks_all, []),
        "register": (partial(fastfm.register_all, model), ["standard"]),
        "assess": (partial(fastfm.assess_all, model), ["standard"]),
    }
    for folder in sorted(Path(os.environ["FASTFM_REAL"]).glob("*/scans")) if "FASTFM_REAL" in os.environ else ():
        meshes = {name: fastfm.read_mesh(path) for name, path in fastfm.find_scans(folder).items()}
        name = f"{folder.parent.name}, {len(meshes)} scans"
        figures[f"{name}: vertices"] = sum(len(mesh.vertices) for mesh in meshes.values()) / len(meshes)
        for command, (verb, arguments) in verbs.items():
            figures[f"{name}: {command}, API"] = 1000 * call_seconds(partial(verb, meshes, jobs=1), 2) / len(meshes)
            figures[f"{name}: {command}, command"] = (
                1000 * afresh(work / "timed", command, *arguments, folder) / len(meshes)
            )
    return figures
