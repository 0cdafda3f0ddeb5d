"""Score results against a cohort's truth, in millimetres, and print one JSON object.

    landmarks COHORT DIR        DIR/ID.csv (label,x,y,z) against COHORT/landmarks/ID.csv
    correspondence COHORT DIR   DIR/ID.ply: one template, laid on each scan in the scan's own frame
    reconstruction COHORT DIR   DIR/ID.ply with DIR/ID.csv, its landmarks, in any frame

`missing` counts the subjects with no result, or one that lacks a label or is not finite. The last
two need a simulated cohort, and their errors mean nothing unless `coverage` is near 1.
"""

import argparse
import csv
import json
from pathlib import Path

import igl
import numpy as np
import trimesh
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from bench.simulation.heads import Population, depth_map, population

FAILED_MM = 10.0  # a scan whose mean landmark error is above this has failed
COVERED_MM = 2.0  # a face point further than this from the template is outside it
REACHED_MM = 8.0  # likewise for a reconstruction, whose shape is only a guess


def read_points(path: Path) -> dict[str, np.ndarray]:
    with path.open(encoding="utf-8-sig") as file:
        return {row["label"]: np.array([float(row[axis]) for axis in "xyz"]) for row in csv.DictReader(file)}


def read_mesh(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """libigl's reader aborts on a PLY whose extra vertex properties differ in type."""
    mesh = trimesh.load_mesh(path, process=False, fix_texture=False)
    return np.array(mesh.vertices, float), np.array(mesh.faces, np.int64)


def closest(points: np.ndarray, vertices: np.ndarray, triangles: np.ndarray):
    """Distance to a mesh, and a function that gives the nearest points on any pose of that mesh."""
    squared, owner, nearest = igl.point_mesh_squared_distance(points, vertices, triangles)
    corners = triangles[owner]
    weights = igl.barycentric_coordinates(nearest, *(vertices[corners[:, k]] for k in range(3)))
    weights = np.nan_to_num(weights, nan=1 / 3, posinf=1 / 3, neginf=1 / 3)
    return np.sqrt(squared), lambda posed: np.einsum("nk,nkd->nd", weights, posed[corners])


def face_region(heads: Population) -> tuple[np.ndarray, np.ndarray]:
    """Vertices of the visible skin from forehead to chin, short of the ears, and their areas."""
    points = heads.surface(heads.mean)
    tip, ear = points[heads.landmarks["prn"]], points[heads.landmarks["t_l"]]
    skin = heads.triangles[heads.skin]
    area = np.bincount(skin.ravel(), np.repeat(igl.doublearea(points, skin) / 6, 3), len(points))
    inside = depth_map(points, heads.triangles, 0.25).sees(points, 0.7) & (area > 0)
    inside &= np.linalg.norm(points - tip, axis=1) < 0.62 * np.linalg.norm(tip - ear)
    return np.flatnonzero(inside), area[inside]


def read_truth(cohort: Path, name: str) -> tuple[Population, np.ndarray]:
    truth = np.load(cohort / "truth" / f"{name}.npz")
    heads = population(str(truth["population"]))
    return heads, heads.surface(truth["head"])


def landmarks(cohort: Path, results: Path, names: list[str]) -> dict:
    """Distance to the true landmarks; every true label must have a result.

    Labellers differ in where they habitually put a point. `unbiased` first removes, label by
    label, the mean offset seen on the other faces.
    """
    labels = list(read_points(cohort / "landmarks" / f"{names[0]}.csv"))
    true, found = (
        np.array([[points[label] for label in labels] for points in (read_points(folder / f"{n}.csv") for n in names)])
        for folder in (cohort / "landmarks", results)
    )
    centred = true - true.mean(1, keepdims=True)
    offsets = np.array(
        [Rotation.align_vectors(centred[0], c)[0].apply(o) for c, o in zip(centred, found - true, strict=True)]
    )
    errors = np.linalg.norm(offsets, axis=2)
    figures = {
        "mean": errors.mean(),
        "median": np.median(errors.mean(1)),
        "worst": errors.mean(1).max(),
        "failed": int((errors.mean(1) > FAILED_MM).sum()),
        "per_scan": errors.mean(1),
    }
    if len(names) >= 5:
        habit = (offsets.sum(0) - offsets) / (len(names) - 1)
        figures["unbiased"] = np.linalg.norm(offsets - habit, axis=2).mean()
    return figures | {"by_label": dict(zip(labels, errors.mean(0).round(2).tolist(), strict=True))}


def correspondence(cohort: Path, results: Path, names: list[str]) -> dict:
    """How far the template puts each anatomical point from where it truly is, subject by subject.

    A template vertex stands for the point of the mean head that it lands on in most subjects,
    so templates of any density and extent are scored on the same points.
    """
    meshes = [read_mesh(results / f"{name}.ply") for name in names]
    if any(not np.array_equal(mesh[1], meshes[0][1]) for mesh in meshes):
        raise SystemExit("the meshes do not share one triangulation")
    heads = read_truth(cohort, names[0])[0]
    truths = [read_truth(cohort, name)[1] for name in names]
    mean = heads.surface(heads.mean)
    landed = [closest(mesh[0], truth, heads.triangles)[1](mean) for mesh, truth in zip(meshes, truths, strict=True)]
    region, area = face_region(heads)
    consensus = np.median(landed, axis=0)
    gap, on_template = closest(mean[region], consensus, meshes[0][1])
    weight = area * (gap < COVERED_MM)
    if not weight.any():
        raise SystemExit("the template covers none of the face")
    meant = closest(on_template(consensus), mean, heads.triangles)[1]
    errors = [
        np.linalg.norm(on_template(mesh[0]) - meant(truth), axis=1) for mesh, truth in zip(meshes, truths, strict=True)
    ]
    per_scan = np.average(errors, axis=1, weights=weight)
    off_surface = [closest(on_template(m[0]), t, heads.triangles)[0] for m, t in zip(meshes, truths, strict=True)]
    normals = [
        (on_template(igl.per_vertex_normals(*mesh)), meant(igl.per_vertex_normals(truth, heads.triangles)))
        for mesh, truth in zip(meshes, truths, strict=True)
    ]
    flipped = [(ours * true).sum(1) < 0 for ours, true in normals]
    return {
        "mean": per_scan.mean(),
        "median": np.median(per_scan),
        "worst": per_scan.max(),
        "per_scan": per_scan,
        "off_surface": np.average(off_surface, axis=1, weights=weight).mean(),
        "coverage": weight.sum() / area.sum(),
        "flipped": np.average(flipped, axis=1, weights=weight).mean(),  # near 1: mirrored or wound inward
    }


def reconstruction(cohort: Path, results: Path, names: list[str]) -> dict:
    """Mean distance to the nearest true vertex after aligning the landmarks (Morales et al., eq. 5).

    Photographs do not show size, so `mean` aligns with scale; `rigid` aligns without.
    """
    heads = read_truth(cohort, names[0])[0]
    region, area = face_region(heads)
    errors, coverage = [], []
    for name in names:
        truth, vertices = read_truth(cohort, name)[1], read_mesh(results / f"{name}.ply")[0]
        marks = {k: v for k, v in read_points(results / f"{name}.csv").items() if k in heads.landmarks}
        source, target = np.array(list(marks.values())), truth[[heads.landmarks[label] for label in marks]]
        centred, goal = source - source.mean(0), target - target.mean(0)
        rotation = Rotation.align_vectors(goal, centred)[0]
        scale = (rotation.apply(centred) * goal).sum() / (centred**2).sum()
        poses = [factor * rotation.apply(vertices - source.mean(0)) + target.mean(0) for factor in (scale, 1.0)]
        tree, row = KDTree(truth), []
        for posed in poses:
            distance, nearest = tree.query(posed)
            inside = np.isin(nearest, region)
            row.append((distance[inside] if inside.any() else distance).mean())
        errors.append(row)
        coverage.append(np.average(KDTree(poses[0]).query(truth[region])[0] < REACHED_MM, weights=area))
    scaled, rigid = np.array(errors).T
    figures = {"mean": scaled.mean(), "std": scaled.std(), "worst": scaled.max(), "rigid": rigid.mean()}
    return figures | {"coverage": np.mean(coverage), "per_scan": scaled}


def usable(path: Path, labels: list[str]) -> bool:
    """Whether a result exists and is whole. libigl hangs or crashes on coordinates that are not finite."""
    if not path.exists():
        return False
    if path.suffix == ".ply":
        return np.isfinite(read_mesh(path)[0]).all()
    points = read_points(path)
    return all(np.isfinite(points.get(label, np.nan)).all() for label in labels)


MEASURES = {measure.__name__: measure for measure in (landmarks, correspondence, reconstruction)}


def score(measure: str, cohort: Path, results: Path) -> dict:
    suffixes = {"landmarks": [".csv"], "correspondence": [".ply"], "reconstruction": [".ply", ".csv"]}[measure]
    everyone = sorted(path.stem for path in (cohort / "landmarks").glob("*.csv"))
    labels = list(read_points(cohort / "landmarks" / f"{everyone[0]}.csv")) if everyone else []
    names = [name for name in everyone if all(usable(results / f"{name}{s}", labels) for s in suffixes)]
    if not names:
        raise SystemExit(f"{results} holds no whole result for a subject of {cohort}")
    figures = MEASURES[measure](cohort, results, names)
    figures["per_scan"] = dict(zip(names, figures["per_scan"].round(3).tolist(), strict=True))
    figures = {key: round(float(value), 3) if isinstance(value, float) else value for key, value in figures.items()}
    return {"scored": len(names), "missing": len(everyone) - len(names), **figures}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=MEASURES)
    parser.add_argument("cohort", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("--per-scan", action="store_true", help="also give each subject's error")
    args = parser.parse_args()

    figures = score(args.measure, args.cohort, args.results)
    if not args.per_scan:
        del figures["per_scan"]
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
