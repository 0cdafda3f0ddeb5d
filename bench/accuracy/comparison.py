"""The second experiment of Morales et al.: the same scans through four methods, and the model that each gives.

A model's measures depend on the surface that it covers, so every method's meshes are resampled at
the same places of the face. They can be flattered by a registration that smooths the faces, which
is why the error of correspondence stands beside them. The curves go to `comparison_KIND.png`.
"""

from pathlib import Path

import numpy as np

from bench.cohorts import built, cohort, peer
from bench.simulation.score import closest, face_region, read_mesh, read_truth, score
from fastfm.report.quality import quality_plot
from fastfm.statistics.quality import measure_quality

MODES = 10  # at which the curves are read
PLACES = 3000


def resampled(folder: Path, results: Path, names: list[str]) -> list[np.ndarray]:
    """The points of the template that lie, on average, nearest to an even sample of the true mean face."""
    heads = read_truth(folder, names[0])[0]
    mean, meshes = heads.surface(heads.mean), [read_mesh(results / f"{name}.ply") for name in names]
    landed = [
        closest(vertices, read_truth(folder, name)[1], heads.triangles)[1](mean)
        for name, (vertices, _) in zip(names, meshes, strict=True)
    ]
    region, area = face_region(heads)
    places = np.random.default_rng(0).choice(region, PLACES, p=area / area.sum())
    on_template = closest(mean[places], np.median(landed, axis=0), meshes[0][1])[1]
    return [on_template(vertices) for vertices, _ in meshes]


def compare(folder: Path, picture: Path) -> dict[str, float]:
    methods = {
        "fastfm": built(folder) / "registered",
        "fastfm --no-refine": built(folder, "--no-refine") / "registered",
        "MeshMonk": peer(folder),
        "NICP": peer(folder, "nicp"),
    }
    names = sorted(set.intersection(*({path.stem for path in meshes.glob("*.ply")} for meshes in methods.values())))
    qualities = {method: measure_quality(resampled(folder, meshes, names)) for method, meshes in methods.items()}
    picture.write_bytes(quality_plot(qualities))
    figures = {}
    for method, quality in qualities.items():
        figures[f"{method}: error of correspondence, mm"] = score("correspondence", folder, methods[method])["mean"]
        for name, unit in (("compactness", ""), ("generalisation", ", mm"), ("specificity", ", mm")):
            figures[f"{method}: {name} at {MODES} modes{unit}"] = np.interp(
                MODES, quality.modes, getattr(quality, name)
            )
    return figures


def measure(work: Path, seed: int) -> dict[str, float]:
    return {
        f"{kind}, {name}": value
        for kind in ("infant", "adult")
        for name, value in compare(cohort(work, kind, 45, seed), work / f"comparison_{kind}.png").items()
    }
