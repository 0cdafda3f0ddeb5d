"""Each verb through the command line and the API, on small and large inputs, in CPU milliseconds a scan."""

import shutil
from functools import partial
from pathlib import Path

import igl

import fastfm
from bench.cohorts import built, cohort
from bench.simulation.scans import simulate
from bench.speed.headline import afresh
from bench.timing import call_seconds


def _sizes(work: Path, seed: int) -> list[fastfm.Mesh]:
    """One infant with about 10,000, 40,000, 160,000 and 2 million vertices."""

    def scanned(spacing: float, subdivisions: int) -> fastfm.Mesh:
        folder = simulate(work / f"spacing_{spacing}", "infant", 1, seed, spacing=spacing)
        mesh = fastfm.read_mesh(folder / "scans" / "s0000.ply")
        return fastfm.Mesh(*igl.upsample(mesh.vertices, mesh.triangles, subdivisions)) if subdivisions else mesh

    unit = round(1.2 * (len(scanned(1.2, 0).vertices) / 40_000) ** 0.5, 3)
    return [scanned(2 * unit, 0), scanned(unit, 0), scanned(unit, 1), scanned(unit * (64 / 50) ** 0.5, 3)]


def _linked(paths: list[Path], folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for path in paths:
        (folder / path.name).hardlink_to(path)
    return folder


def measure(work: Path, seed: int) -> dict[str, float]:
    folder, out = cohort(work, "infant", 45, seed), work / "timed"
    file, seconds = built(folder) / "model.h5", {}
    model, paths = fastfm.load_model(file), sorted((cohort(work, "infant", 45, seed + 1) / "scans").iterdir())
    later = sorted((cohort(work, "infant", 45, seed + 1, visit=1) / "scans").iterdir())
    meshes, again = ({path.stem: fastfm.read_mesh(path) for path in visit} for visit in (paths, later))
    for count in (10, 10, 45):  # the first round warms up
        some, table = dict(list(meshes.items())[:count]), work / "groups.csv"
        table.write_text("id,group\n" + "".join(f"{name},{'ab'[number % 2]}\n" for number, name in enumerate(some)))
        before, after = (_linked(visit[:count], work / name) for name, visit in (("before", paths), ("after", later)))
        verbs = {
            "landmark": (partial(fastfm.find_landmarks_all, some), [before]),
            "build": (partial(fastfm.build_model, some), [before]),
            "register": (partial(fastfm.register_all, model, some), [file, before]),
            "assess": (partial(fastfm.assess_all, model, some), [file, before]),
            "compare": (
                partial(fastfm.compare, model, some, subjects=table, test="group"),
                [file, before, "--subjects", table, "--test", "group"],
            ),
            "change": (partial(fastfm.change, model, some, {id: again[id] for id in some}), [file, before, after]),
        }
        for name, (verb, arguments) in verbs.items():
            seconds[f"{name}, {count} scans, command"] = afresh(out, name, *arguments) / count
            seconds[f"{name}, {count} scans, API"] = call_seconds(partial(verb, jobs=1), 1) / count
    by_size = []
    for mesh in _sizes(work, seed + 1):
        fastfm.write_mesh(work / "sized.ply", mesh)
        name = f"register, one scan of {len(mesh.vertices):,} vertices"
        seconds[f"{name}, command"] = afresh(out, "register", file, work / "sized.ply")
        seconds[f"{name}, API"] = call_seconds(partial(fastfm.register, model, mesh))
        by_size.append(seconds[f"{name}, API"])
    seconds["fit, 45 subjects, command"] = afresh(out, "fit", file, folder / "photos") / 45
    figures = {name: 1000 * value for name, value in seconds.items()}
    return figures | {"2 million vertices over 40,000, API": by_size[3] / by_size[1]}
