"""Cohorts from a noisy scanner, and with smooth hair over the forehead: whether they still make a model."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from bench.cohorts import built, cohort
from bench.simulation.scans import write_ply
from bench.simulation.score import read_mesh, read_points, score
from fastfm.geometry.mesh import Mesh, lengths, vertex_normals
from fastfm.io.tables import read_table

COUNT = 45


def noise(mesh: Mesh, marks: dict, rng: np.random.Generator) -> np.ndarray:
    """Of 1 mm along each axis."""
    return mesh.vertices + rng.normal(0, 1, mesh.vertices.shape)


def smooth_hair(mesh: Mesh, marks: dict, rng: np.random.Generator) -> np.ndarray:
    """A layer of 3 to 9 mm, above a slanting hairline on the forehead, with an edge 2 to 8 mm wide."""
    across, up = marks["t_l"] - marks["t_r"], marks["n"] - marks["sl"]
    heights = (mesh.vertices - marks["n"]) @ (up / lengths(up) + rng.normal(0, 0.1) * across / lengths(across))
    edge = np.clip((heights - rng.uniform(0.15, 0.3) * lengths(across)) / rng.uniform(2, 8), 0, 1)
    return mesh.vertices + (rng.uniform(3, 9) * edge**2 * (3 - 2 * edge))[:, None] * vertex_normals(mesh)


def degraded(clean: Path, change: Callable, seed: int) -> Path:
    out, rng = clean / change.__name__, np.random.default_rng(seed)
    (out / "scans").mkdir(parents=True, exist_ok=True)
    for path in sorted((clean / "scans").iterdir()):
        mesh, marks = Mesh(*read_mesh(path)), read_points(clean / "landmarks" / f"{path.stem}.csv")
        write_ply(out / "scans" / path.name, change(mesh, marks, rng), mesh.triangles)
    return out


def measure(work: Path, seed: int) -> dict[str, float]:
    figures = {}
    for kind in ("infant", "adult"):
        clean = cohort(work, kind, COUNT, seed)
        for change in (noise, smooth_hair):
            out, name = built(degraded(clean, change, seed)), f"{kind}, {change.__name__.replace('_', ' ')}"
            rows = read_table(out / "scans.csv", ["in_model"])
            figures[f"{name}: in the model, of {COUNT}"] = sum(row["in_model"] == "true" for row in rows)
            figures[f"{name}: landmarks, mm"] = score("landmarks", clean, out / "landmarks")["mean"]
            figures[f"{name}: correspondence, mm"] = score("correspondence", clean, out / "registered")["mean"]
    return figures
