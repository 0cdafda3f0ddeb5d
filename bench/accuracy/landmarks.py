"""Landmark errors, the honesty of their uncertainty, and the slides' comparison with a rigid model."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from bench.cohorts import built, cohort, fastfm
from bench.simulation.scans import write_points
from bench.simulation.score import face_region, read_points, read_truth, score
from fastfm import Mesh, find_landmarks, read_mesh
from fastfm.geometry.closest_point import closest_points
from fastfm.geometry.mesh import lengths
from fastfm.geometry.point_sets import Similarity
from fastfm.io.points.given_points import GivenLandmarks
from fastfm.io.tables import read_table
from fastfm.landmarks.face import prepare_example
from fastfm.landmarks.indexed_scan import index_scan
from fastfm.landmarks.landmarker import Landmarker
from fastfm.landmarks.shape_prior import regress
from fastfm.landmarks.srilf.placements import placements
from fastfm.morphable.file.model_files import bundled_landmarker

OWN_POINTS = ("prn", "sn", "ex_l", "ex_r", "ch_l", "ch_r")


def ranking(scans: Path, out: Path) -> dict[str, float]:
    errors, radii = [], []
    for path in sorted((out / "landmarks").glob("*.csv")):
        truth, found = read_points(scans / "landmarks" / path.name), read_points(path)
        errors += [np.linalg.norm(found[label] - truth[label]) for label in found if label in truth]
        radii += [float(row["uncertainty"]) for row in read_table(path, ["uncertainty"]) if row["label"] in truth]
    errors, radii = np.array(errors), np.array(radii)
    large = radii > np.median(radii)
    return {"error in the larger half of the regions over the smaller": errors[large].mean() / errors[~large].mean()}


def scored(scans: Path, out: Path) -> dict[str, float]:
    figures, rows = score("landmarks", scans, out / "landmarks"), read_table(out / "scans.csv", ["status"])
    names = {
        "mean": "mean error, mm",
        "unbiased": "without each label's habitual offset, mm",
        "worst": "worst scan, mm",
        "radius": "median radius of the 95 % regions, mm",
        "held": "labels in the regions",
        "held_unbiased": "labels in the regions, without the offsets",
    }
    return {name: figures[key] for key, name in names.items() if key in figures} | {
        "failed or missing": figures["failed"] + figures["missing"],
        "ok, %": 100 * np.mean([row["status"] == "ok" for row in rows]),
    }


def _rigid(landmarker: Landmarker) -> Landmarker:
    """Only pose and size vary. Candidates get the tolerance that shape had, or few would be plausible."""
    shape, spin = landmarker.shape_prior.shape, landmarker.spin
    variation = np.einsum("k,kld->l", shape.variances, shape.modes**2) / 3
    shape_prior = replace(landmarker.shape_prior, shape=replace(shape, variances=shape.variances * 1e-6))
    return replace(
        landmarker, shape_prior=shape_prior, spin=replace(spin, scatter=np.sqrt(spin.scatter**2 + variation))
    )


def _rigid_against_flexible(scans: Path) -> dict[str, float]:
    """Both through SRILF alone, on its best solution."""
    models, errors = {"flexible": bundled_landmarker(), "rigid": _rigid(bundled_landmarker())}, []
    for path in sorted((scans / "scans").glob("*.ply")):
        given = GivenLandmarks.of(read_points(scans / "landmarks" / f"{path.stem}.csv"))
        mesh, truth = prepare_example(read_mesh(path), given)
        surface, row = index_scan(mesh), []
        for model in models.values():
            points = regress(model.shape_prior.shape, next(placements(surface.coarse.mesh, model))).points
            placed = dict(zip(model.labels, closest_points(points, surface.fine).points, strict=True))
            row.append(np.mean([lengths(placed[label] - truth[label]) for label in truth]))
        errors.append(row)
    return {f"SRILF with a {name} model, mm": error for name, error in zip(models, np.mean(errors, 0), strict=True)}


def _moved(scans: Path, seed: int) -> float:
    rng, moves = np.random.default_rng(seed), []
    for path in sorted((scans / "scans").glob("*.ply"))[:15]:
        mesh = read_mesh(path)
        motion = Similarity(Rotation.random(rng=rng).as_matrix(), rng.normal(0, 200, 3))
        order = rng.permutation(len(mesh.vertices))
        other = Mesh(motion(mesh.vertices)[order], rng.permutation(np.argsort(order)[mesh.triangles]))
        moves.append(lengths(motion(find_landmarks(mesh).landmarks.points) - find_landmarks(other).landmarks.points))
    return float(np.mean(moves))


def _own_set(scans: Path) -> float:
    """Six of the usual points, and glabella, menton, the cheeks and the brows; 40 scans train and the others test."""
    heads = read_truth(scans, "s0000")[0]
    mean, region = heads.surface(heads.mean), face_region(heads)[0]
    at = {label: mean[vertex] for label, vertex in heads.landmarks.items()}
    places = {"g": at["n"] + [0, 14, 3], "gn": at["pg"] + [0, -7, -3]}
    for side in "lr":
        places[f"cheek_{side}"] = (at[f"ex_{side}"] + at[f"ch_{side}"]) / 2 + [0, 0, 10]
        places[f"brow_{side}"] = (at[f"ex_{side}"] + at[f"en_{side}"]) / 2 + [0, 14, 8]
    vertices = {label: region[lengths(mean[region] - place).argmin()] for label, place in places.items()}
    vertices |= {label: heads.landmarks[label] for label in OWN_POINTS}

    paths, own = sorted((scans / "scans").glob("*.ply")), scans / "own_points"
    for part, members in (("train", paths[:40]), ("test", paths[40:])):
        (own / part / "landmarks").mkdir(parents=True, exist_ok=True)
        for path in members:
            head = read_truth(scans, path.stem)[1]
            write_points(
                own / part / "landmarks" / f"{path.stem}.csv", {k: head[v] for k, v in vertices.items()}, "xyz"
            )
    fastfm(
        "train-landmarker", *paths[:40], "--landmarks", own / "train" / "landmarks", "--folds", 2, "-o", own / "own.h5"
    )
    fastfm("landmark", *paths[40:], "--landmarker", own / "own.h5", "-o", own / "found")
    figures = score("landmarks", own / "test", own / "found" / "landmarks")
    return np.nan if figures["missing"] else figures["mean"]


def measure(work: Path, seed: int) -> dict[str, float]:
    figures = {}
    for kind in ("infant", "adult"):
        for raw in (False, True):
            scans = cohort(work, kind, 45 if raw else 65, seed, raw=raw)
            out = built(scans, command="landmark")
            rows = scored(scans, out) | ranking(scans, out)
            if raw:
                rows["moved by another pose and vertex order, mm"] = _moved(scans, seed)
            else:
                plain = scored(scans, built(scans, "--no-refine", command="landmark"))
                rows |= {f"--no-refine: {name}": value for name, value in plain.items()}
                rows |= _rigid_against_flexible(scans) | {"own 12 points, trained on 40 scans, mm": _own_set(scans)}
            figures |= {f"{kind}{' raw' * raw}: {name}": value for name, value in rows.items()}
    return figures
