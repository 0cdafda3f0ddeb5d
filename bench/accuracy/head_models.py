"""A model of 45 healthy heads: its registrations, its assessment of four conditions, and what its file gives away.

FASTFM_REAL names a folder of data sets, each with `scans/`.
"""

import os
from pathlib import Path

import numpy as np

import fastfm
from bench.accuracy.heads import flat_sides
from bench.cohorts import built, cohort
from bench.cohorts import fastfm as command
from bench.recoveries import nearest_by_landmarks, nearest_by_rotation
from bench.simulation.score import closest, read_table, read_truth, score
from fastfm.geometry.mesh import area_vectors, vertex_areas
from fastfm.registration.nonrigid.projection import find_folds
from fastfm.registration.nonrigid.reference import Reference

PEOPLE, PATIENTS, STRANGERS = 45, 80, 40


def vault_figures(model: fastfm.FaceModel, result: fastfm.RegisteredScan, scan: fastfm.Mesh) -> dict[str, float]:
    """Measured vertices lie on the scan by construction, so distances are taken in the middle of each triangle."""
    vault, mesh = model.atlas.vault, result.aligned
    own = fastfm.Mesh(mesh.vertices, mesh.triangles[vault.face_triangles :])
    gaps = closest(mesh.vertices[own.triangles].mean(1), result.to_model(scan.vertices), scan.triangles)[0]
    outward = area_vectors(fastfm.Mesh(model.atlas.shape.mean, mesh.triangles))
    turned = np.einsum("td,td->t", area_vectors(own), outward[vault.face_triangles :]) < 0
    return {
        "distance from the scan": gaps.mean(),
        "the same where it was measured": gaps[result.measured[own.triangles].all(1)].mean(),
        "share measured": result.measured[vault.face_vertices :].mean(),
        "triangles turned over": turned.sum(),
        "vertices at folds": find_folds(Reference(mesh), mesh.vertices, outward)[vault.face_vertices :].sum(),
    }


def vaults(title: str, model: fastfm.FaceModel, scans: list[Path]) -> dict[str, float]:
    results = zip(fastfm.register_all(model, scans, jobs=1), scans, strict=True)
    rows = [vault_figures(model, r, fastfm.read_mesh(path)) for r, path in results if r.status != "failed" and r.head]
    figures = {f"{title}: {name}": np.mean([row[name] for row in rows]) for name in rows[0]}
    return figures | {
        f"{title}: heads": len(rows),
        f"{title}: worst distance": max(next(iter(r.values())) for r in rows),
    }


def vault_correspondence(model: fastfm.FaceModel, heads: Path, out: Path) -> float:
    """How far each vertex of the vault lands from the point of the population's mean head that it mostly lands on."""
    landed, count = [], model.atlas.vault.face_vertices
    for path in sorted((out / "registered").glob("*.ply")):
        population, truth = read_truth(heads, path.stem)
        on_truth = closest(fastfm.read_mesh(path).vertices[count:], truth, population.triangles)[1]
        landed.append(on_truth(population.surface(population.mean)))
    errors = np.linalg.norm(landed - np.median(landed, axis=0), axis=2).mean(0)
    return np.average(errors, weights=vertex_areas(fastfm.mean_mesh(model))[count:])


def assessed(model: Path, heads: Path) -> dict[str, dict[str, str]]:
    command("assess", model, heads / "scans", "-o", heads / "assess", "--jobs", 1)
    return read_table(heads / "assess" / "assessment.csv")


def separation(model: Path, patients: Path, strangers: Path) -> dict[str, float]:
    healthy, scores = [float(row["score"]) for row in assessed(model, strangers).values()], {}
    for name, row in assessed(model, patients).items():
        scores.setdefault(str(np.load(patients / "truth" / f"{name}.npz")["condition"]), []).append(float(row["score"]))
    scores["all four"] = np.concatenate(list(scores.values()))
    figures = {f"AUC, {kind}": np.greater.outer(own, healthy).mean() for kind, own in scores.items()}
    above = {"patients": scores["all four"], "healthy heads": healthy}
    figures |= {f"{who} above the 95th percentile": np.mean(np.greater(own, 1.645)) for who, own in above.items()}
    return figures | flat_sides(patients, patients / "assess")


def recoveries(model: fastfm.FaceModel, members: Path, strangers: Path) -> dict[str, float]:
    """For the face and the vault apart, so that neither hides behind the other."""
    own, others = (fastfm.read_registered(folder / "registered").vertices for folder in (members, strangers))
    count = model.atlas.vault.face_vertices
    return {
        f"{name} by {how}, members over strangers": recover(model, own, part).mean()
        / recover(model, others, part).mean()
        for name, part in {"face": slice(count), "vault": slice(count, None)}.items()
        for how, recover in (("rotation", nearest_by_rotation), ("landmarks", nearest_by_landmarks))
    }


def measure(work: Path, seed: int) -> dict[str, float]:
    people, strangers = (
        cohort(work, "infant", n, s, whole_head=True) for n, s in ((PEOPLE, seed), (STRANGERS, seed + 1))
    )
    patients = cohort(work, "infant", PATIENTS, seed + 2, condition="head", whole_head=True)
    faces, heads = built(people, "--jobs", "1"), built(people, "--region", "head", "--jobs", "1")
    model = fastfm.load_model(heads / "model.h5")
    figures = {
        f"error of correspondence on the face, {kind} model": score("correspondence", people, out / "registered")[
            "mean"
        ]
        for kind, out in (("face", faces), ("head", heads))
    }
    figures["error of correspondence on the vault"] = vault_correspondence(model, people, heads)
    figures |= vaults("patients' vaults", model, sorted((patients / "scans").iterdir()))
    figures |= separation(heads / "model.h5", patients, strangers) | recoveries(model, heads, strangers / "assess")
    if "FASTFM_REAL" in os.environ:
        real = sorted(Path(os.environ["FASTFM_REAL"]).glob("*/scans/*.ply"))
        figures |= vaults("real vaults, with standard-head", fastfm.load_model("standard-head"), real)
    return figures
