"""Landmarks, their uncertainty and a build on real scans, which are not distributed with fastfm.

FASTFM_REAL names a folder of data sets, each with `scans/` and `landmarks/ID.csv`.
"""

import os
from dataclasses import replace
from pathlib import Path

import igl
import numpy as np
from scipy.spatial.transform import Rotation

from bench.accuracy.landmarks import scored
from bench.cohorts import fastfm
from bench.simulation.score import read_points, score
from fastfm import Mesh, find_landmarks, find_scans, read_mesh
from fastfm.geometry.mesh import lengths
from fastfm.io.meshes.scenes import joined
from fastfm.io.tables import read_table
from fastfm.morphable.file.model_files import bundled_landmarker

SEVERAL = 5  # scans, which make a model and show the labels' habitual offsets
HELD = 0.9


def worst_found(data: Path, out: Path) -> float:
    errors = [0.0]
    for scan in read_table(out / "scans.csv", ["id", "status"]):
        if scan["status"] == "ok":
            path, truth = out / "landmarks" / f"{scan['id']}.csv", read_points(data / "landmarks" / f"{scan['id']}.csv")
            found = {row["label"] for row in read_table(path, ["source"]) if row["source"] == "found"}
            errors += [lengths(point - truth[k]) for k, point in read_points(path).items() if k in found & truth.keys()]
    return max(errors)


def errors_over_radii(data: Path) -> np.ndarray:
    """Over the radii that the networks state, before any calibration. Habitual offsets are removed if they can be."""
    bundled = bundled_landmarker()
    bare = replace(bundled, calibration=replace(bundled.calibration, factors=np.ones_like(bundled.calibration.factors)))
    offsets, radii, first = [], [], None
    for name, path in find_scans(data / "scans").items():
        truth, ours = read_points(data / "landmarks" / f"{name}.csv"), find_landmarks(path, landmarker=bare).landmarks
        order, true = [ours.labels.index(label) for label in truth], np.array(list(truth.values()))
        offsets.append(ours.points[order] - true)
        radii.append(ours.uncertainty[order])
        if len(list((data / "scans").iterdir())) >= SEVERAL:
            first = true - true.mean(0) if first is None else first
            offsets[-1] = Rotation.align_vectors(first, true - true.mean(0))[0].apply(offsets[-1])
    if first is not None:
        offsets = offsets - (np.sum(offsets, axis=0) - offsets) / (len(offsets) - 1)
    return lengths(np.concatenate(offsets)) / np.concatenate(radii)


def widening(sets: list[Path]) -> dict[str, float]:
    """By how much the radii must grow to hold nine labels in ten, and what that holds on a set that had no say."""
    ratios = {data.name: errors_over_radii(data) for data in sets}
    figures = {"widening from all sets": np.quantile(np.concatenate(list(ratios.values())), HELD)}
    for name, own in ratios.items() if len(sets) > 1 else ():
        factor = np.quantile(np.concatenate([other for other in ratios.values() if other is not own]), HELD)
        figures |= {f"{name}: widening from the other sets": factor, f"{name}: held by that": np.mean(own < factor)}
    return figures


def retriangulated(mesh: Mesh) -> Mesh:
    """Each triangle in four, then a random half of the edges' midpoints drawn into a corner: few triangles survive."""
    vertices, triangles = igl.upsample(np.asarray(mesh.vertices, float), mesh.triangles.astype(np.int64))
    rng, target = np.random.default_rng(0), np.arange(len(vertices))
    edges = rng.permutation(np.sort(igl.edges(triangles), axis=1))
    corner, middle = edges[edges[:, 0] < len(mesh.vertices)].T
    drawn = rng.random(len(vertices))[middle] < 0.5
    target[middle[drawn]] = corner[drawn]
    triangles = target[triangles]
    return Mesh(vertices, triangles[(triangles != np.roll(triangles, 1, axis=1)).all(1)])


def with_loose_part(mesh: Mesh) -> Mesh:
    """A piece of itself, one and a half times its size away."""
    size = np.ptp(mesh.vertices, axis=0)
    near = lengths(mesh.vertices - mesh.vertices[0]) < 0.15 * size.max()
    return joined([mesh, Mesh(mesh.vertices + 1.5 * size, mesh.triangles[near[mesh.triangles].all(1)])])


def stability(paths: list[Path]) -> dict[str, float]:
    changes, moves, inferred = {"a new triangulation": retriangulated, "a loose part": with_loose_part}, [], []
    for path in paths:
        mesh = read_mesh(path)
        mesh = Mesh(mesh.vertices, mesh.triangles)
        own = find_landmarks(mesh).landmarks
        moves.append([lengths(find_landmarks(each(mesh)).landmarks.points - own.points) for each in changes.values()])
        inferred.append(~own.measured)
    figures = {}
    for name, moved in zip(changes, np.swapaxes(moves, 0, 1), strict=True):
        figures[f"moved by {name}, mm"] = moved.mean()
        figures[f"moved by {name}, inferred points, mm"] = moved[np.array(inferred)].mean()
    return figures


def of_set(data: Path, out: Path) -> dict[str, float]:
    fastfm("landmark", data / "scans", "-o", out / "landmark")
    rows = scored(data, out / "landmark") | {"worst found point of an ok scan, mm": worst_found(data, out / "landmark")}
    for options in ((), ("--no-refine",)) if len(list(data.glob("landmarks/*"))) >= SEVERAL else ():
        name = " ".join(["build", *options])
        fastfm("build", data / "scans", "-o", out / name, *options)
        scans = read_table(out / name / "scans.csv", ["status", "in_model"])
        rows[f"{name}: registered"] = sum(scan["status"] != "failed" for scan in scans)
        rows[f"{name}: in the model"] = sum(scan["in_model"] == "true" for scan in scans)
        rows[f"{name}: without the offsets, mm"] = score("landmarks", data, out / name / "landmarks")["unbiased"]
    return {f"{data.name}: {name}": value for name, value in rows.items()}


def measure(work: Path, seed: int) -> dict[str, float]:
    if "FASTFM_REAL" not in os.environ:
        return {}
    sets, figures = sorted(folder.parent for folder in Path(os.environ["FASTFM_REAL"]).glob("*/landmarks")), {}
    for data in sets:
        figures |= of_set(data, work / "real" / data.name)
    return figures | widening(sets) | stability(list(find_scans(*(data / "scans" for data in sets)).values()))
