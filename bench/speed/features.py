"""Each verb through the command line and the API, on small and large inputs, in CPU milliseconds a scan."""

from functools import partial
from pathlib import Path

import igl

import fastfm
from bench.cohorts import built, cohort
from bench.simulation.scans import simulate
from bench.speed.headline import afresh
from bench.timing import call_seconds


def _sizes(work: Path, seed: int, mesh: fastfm.Mesh) -> list[fastfm.Mesh]:
    """From about 10,000 to 2 million vertices."""
    coarse = fastfm.read_mesh(simulate(work / "coarse", "infant", 1, seed, spacing=2.3) / "scans" / "s0000.ply")
    return [coarse, mesh, *(fastfm.Mesh(*igl.upsample(mesh.vertices, mesh.triangles, steps)) for steps in (1, 3))]


def measure(work: Path, seed: int) -> dict[str, float]:
    folder, out = cohort(work, "infant", 45, seed), work / "timed"
    file, seconds = built(folder) / "model.h5", {}
    model, paths = fastfm.load_model(file), sorted((cohort(work, "infant", 100, seed + 1) / "scans").iterdir())
    meshes = [fastfm.read_mesh(path) for path in paths[:45]]
    verbs = {
        "landmark": (fastfm.find_landmarks_all, ()),
        "build": (fastfm.build_model, ()),
        "register": (partial(fastfm.register_all, model), (file,)),
        "assess": (partial(fastfm.assess_all, model), (file,)),
    }
    for name, (verb, first) in verbs.items():
        verb(meshes[:10], jobs=1)
        for count in (10, 45):
            seconds[f"{name}, {count} scans, command"] = afresh(out, name, *first, *paths[:count]) / count
            seconds[f"{name}, {count} scans, API"] = call_seconds(partial(verb, meshes[:count], jobs=1), 1) / count
    for mesh in _sizes(work, seed + 1, meshes[0]):
        fastfm.write_mesh(work / "sized.ply", mesh)
        name = f"register, one scan of {len(mesh.vertices):,} vertices"
        seconds[f"{name}, command"] = afresh(out, "register", file, work / "sized.ply")
        seconds[f"{name}, API"] = call_seconds(partial(fastfm.register, model, mesh), 2)
    seconds["fit, 45 subjects, command"] = afresh(out, "fit", file, folder / "photos") / 45
    return {name: 1000 * value for name, value in seconds.items()}
