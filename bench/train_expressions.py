"""Write fastfm/assessment/expressions.npz from the head models: `python -m bench.train_expressions`."""

from pathlib import Path

import numpy as np

import fastfm.assessment
from bench.simulation.heads import Population, depth_map, population
from fastfm.geometry.mesh import Mesh, lengths, vertex_areas, vertex_normals

POINTS = 5000
BLINK, FROWN = 2, 4


def visible_rise(heads: Population, surface: np.ndarray, moved: np.ndarray, points: np.ndarray) -> np.ndarray:
    """How far the skin seen from the front comes forward over each of `points`."""
    depths = []
    for vertices in (surface, moved):
        seen = depth_map(vertices, heads.triangles, 0.25)
        x, y = np.rint((points[:, :2] - seen.origin) / seen.pixel).astype(int).T
        depths.append(np.maximum(seen.depth[y, x], points[:, 2] - 5))
    return np.clip(depths[1] - depths[0], -5, 5)


def expressions_of(heads: Population) -> dict[str, np.ndarray]:
    """Points spread evenly over the visible face, their rise with each expression, and the landmarks' motion."""
    surface, marks = heads.surface(heads.mean), list(heads.landmarks.values())
    mesh, tip = Mesh(surface, heads.triangles), surface[heads.landmarks["prn"]]
    visible = depth_map(surface, heads.triangles, 0.25).sees(surface, 2.0)
    visible &= lengths(surface - tip) < 0.9 * np.linalg.norm(tip - surface[heads.landmarks["t_l"]])
    shares = np.cumsum(vertex_areas(mesh) * visible)
    chosen = np.searchsorted(shares, (np.arange(POINTS) + 0.5) / POINTS * shares[-1])
    normals = vertex_normals(mesh)[chosen]

    motions = [heads.surface(expression) for expression in heads.expressions]
    upper = (surface[:, 1] > tip[1] + 10)[:, None]
    motions[FROWN:] = motions[FROWN] * ~upper, motions[FROWN] * upper  # the mouth and the brows act apart
    rises = np.array([np.einsum("nd,nd->n", motion[chosen], normals) for motion in motions])
    # A registration follows the lips, but not a lid as it slides over the eye.
    # Half shut, it covers only the upper part, which is another pattern and not a weaker one.
    shut, half_shut = (
        visible_rise(heads, surface, surface + share * motions[BLINK], surface[chosen]) * np.abs(normals[:, 2])
        for share in (1.0, 0.55)
    )
    rises[BLINK], motions[BLINK] = shut, np.zeros_like(surface)
    rises, motions = np.vstack([rises, half_shut]), [*motions, motions[BLINK]]
    return {
        "points": surface[chosen] - tip,
        "rises": rises,
        "landmarks": surface[marks] - tip,
        "motions": np.array(motions)[:, marks],
    }


def main() -> None:
    heads = [expressions_of(population(kind)) for kind in ("infant", "adult")]
    arrays = {key: np.array([head[key] for head in heads]).round(2).astype(np.float16) for key in heads[0]}
    path = Path(fastfm.assessment.__file__).with_name("expressions.npz")
    np.savez_compressed(path, labels=list(population("infant").landmarks), **arrays)


if __name__ == "__main__":
    main()
