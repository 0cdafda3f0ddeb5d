"""Simulated patients beyond the simulator's bump: a swollen cheek, and cohorts that grow with age."""

from pathlib import Path

import numpy as np

from bench.simulation.scans import write_ply
from bench.simulation.score import read_mesh, read_points
from fastfm.geometry.mesh import Mesh, lengths, vertex_normals

CHEEK_RADIUS = 35.0
OLDEST = 24.0  # months


def swell(mesh: Mesh, centre: np.ndarray, radius: float, height: float) -> Mesh:
    """With a raised cosine around `centre`."""
    profile = (1 + np.cos(np.pi * np.minimum(lengths(mesh.vertices - centre) / radius, 1))) / 2
    normal = profile @ vertex_normals(mesh)
    return Mesh(mesh.vertices + np.outer(profile, height * normal / np.linalg.norm(normal)), mesh.triangles)


def cheek_of(vertices: np.ndarray, marks, side: str) -> np.ndarray:
    """The middle of the cheek on the side `l` or `r`."""
    inside = 0.45 * marks[f"ch_{side}"] + 0.3 * marks[f"ex_{side}"] + 0.25 * marks[f"oi_{side}"]
    return vertices[lengths(vertices - inside).argmin()]


def size_at(age: float) -> float:
    """A face grows by a half in its first two years, fastest at first."""
    return 0.8 + 0.45 * (1 - np.exp(-age / 10))


def with_swollen_cheeks(cohort: Path, count: int) -> Path:
    """The first scans of `cohort`, each with one cheek 2 mm fuller."""
    out = cohort / "swollen"
    (out / "scans").mkdir(parents=True, exist_ok=True)
    for index, path in enumerate(sorted((cohort / "scans").iterdir())[:count]):
        mesh, marks = Mesh(*read_mesh(path)), read_points(cohort / "landmarks" / f"{path.stem}.csv")
        mesh = swell(mesh, cheek_of(mesh.vertices, marks, "lr"[index % 2]), CHEEK_RADIUS, 2.0)
        write_ply(out / "scans" / path.name, mesh.vertices, mesh.triangles)
    return out


def growing(cohort: Path, seed: int) -> tuple[Path, dict[str, float]]:
    """The scans of `cohort`, scaled to random ages, which `subjects.csv` lists."""
    out, paths = cohort / "growing", sorted((cohort / "scans").iterdir())
    (out / "scans").mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(seed)
    ages = {path.stem: round(rng.uniform(0, OLDEST), 1) for path in paths}
    for path in paths:
        vertices, triangles = read_mesh(path)
        write_ply(out / "scans" / path.name, vertices * size_at(ages[path.stem]), triangles)
    (out / "subjects.csv").write_text("id,age_months\n" + "".join(f"{name},{age}\n" for name, age in ages.items()))
    return out, ages
