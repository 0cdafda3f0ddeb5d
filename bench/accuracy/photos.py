"""Fits to the photographs of 51 new subjects, with a model built from 45 clean scans.

`FASTFM_DETECTED` may name a folder of a detector's `.pts` files for the first infants of seed 7.
"""

import os
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import fastfm
from bench.cohorts import built, cohort
from bench.photo_subjects import NAMES, photographed, views_of, with_stray_outline, with_wrong_point
from bench.simulation.scans import write_ply, write_points
from bench.simulation.score import face_region, read_points, read_truth, score
from fastfm.api.model import mean_face
from fastfm.geometry.closest_point import build_tree, closest_points
from fastfm.geometry.mesh import lengths
from fastfm.statistics.procrustes import align


def scored(subjects: Path, triangles: np.ndarray, faces: list) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        for name, (vertices, landmarks) in zip(NAMES, faces, strict=False):
            write_ply(Path(folder, f"{name}.ply"), vertices, triangles)
            write_points(Path(folder, f"{name}.csv"), landmarks, "xyz")
        return score("reconstruction", subjects, Path(folder))


def held(subjects: Path, fits: list) -> tuple[float, float]:
    """The shares of the true surface within the fits' bands, and of the true landmarks within their balls."""
    region, area = face_region(read_truth(subjects, NAMES[0])[0])
    shares = []
    for name, fit in zip(NAMES, fits, strict=False):
        heads, truth = read_truth(subjects, name)
        known = np.isin(fit.landmarks.labels, list(heads.landmarks))
        marks = truth[[heads.landmarks[label] for label in np.array(fit.landmarks.labels)[known]]]
        to_fit = align(fit.landmarks.points[known], marks, scale=True).inverse()
        nearest = closest_points(to_fit(truth[region]), build_tree(fit.mesh))
        within = nearest.distances <= nearest.interpolate(fit.mesh.triangles, fit.uncertainty)
        in_ball = lengths(to_fit(marks) - fit.landmarks.points[known]) <= fit.landmarks.uncertainty[known]
        shares.append((np.average(within, weights=area), in_ball.mean()))
    return tuple(np.mean(shares, axis=0))


def measure_cases(model, title: str, subjects: Path, cases: dict[str, list]) -> dict[str, float]:
    triangles = model.atlas.template.triangles
    unfitted = scored(subjects, triangles, [mean_face(model)] * len(next(iter(cases.values()))))
    figures = {f"{title}: mean face, mm": unfitted["mean"], f"{title}: coverage": unfitted["coverage"]}
    for case, given in cases.items():
        fits = [fastfm.fit_photos(model, subject) for subject in given]
        error = scored(subjects, triangles, [(fit.mesh.vertices, dict(fit.landmarks)) for fit in fits])["mean"]
        surface, landmarks = held(subjects, fits)
        figures[f"{title}, {case}: share of the mean face's error"] = error / unfitted["mean"]
        figures[f"{title}, {case}: learned, as the fits state it"] = np.mean([fit.learned for fit in fits])
        figures[f"{title}, {case}: true surface in the 95 % bands"] = surface
        figures[f"{title}, {case}: true landmarks in the 95 % balls"] = landmarks
        figures[f"{title}, {case}: share ok"] = np.mean([fit.status == "ok" for fit in fits])
    return figures


def measure_views(model, title: str, subjects: Path, *, raw: bool = False) -> dict[str, float]:
    names, rng = sorted(path.stem for path in (subjects / "truth").iterdir()), np.random.default_rng(0)
    marked, outlined = ([views_of(subjects, name, outlines) for name in names] for outlines in (False, True))
    truths = [read_points(subjects / "landmarks" / f"{name}.csv") for name in names]

    def spoiled(given: list, spoil) -> list:
        pairs = zip(given, truths, strict=True)
        return [{view: spoil(points, truth, rng=rng) for view, points in views.items()} for views, truth in pairs]

    cases = {"with outlines": outlined, "landmarks alone": marked}
    if raw:
        cases["a fifth of the outline astray, scattered"] = spoiled(
            outlined, partial(with_stray_outline, together=False)
        )
        cases["a fifth of the outline astray, together"] = spoiled(outlined, partial(with_stray_outline, together=True))
    else:
        cases["frontal landmarks alone"] = [{"front": views["front"]} for views in marked]
        cases["one landmark a view 20 mm wrong"] = spoiled(marked, partial(with_wrong_point, distance=20))
    return measure_cases(model, title, subjects, cases)


def measure_detected(model, subjects: Path, folder: Path) -> dict[str, float]:
    files = [sorted(folder.glob(f"{name}_*.pts")) for name in NAMES]
    given = [{path.stem: fastfm.read_points_2d(path) for path in paths} for paths in files if paths]
    return measure_cases(model, "detected", subjects, {"all views": given})


def measure(work: Path, seed: int) -> dict[str, float]:
    figures, models = {}, {}
    for kind in ("infant", "adult"):
        models[kind] = model = fastfm.load_model(built(cohort(work, kind, 45, seed)) / "model.h5")
        figures |= measure_views(model, f"{kind}, clean", photographed(work, kind, seed + 1))
        figures |= measure_views(model, f"{kind}, raw", photographed(work, kind, seed + 1, True), raw=True)
    if Path(os.environ.get("FASTFM_HEADS", ""), "composites.npz").exists():
        figures |= measure_views(models["adult"], "composites", photographed(work, "composites", seed + 1))
    if folder := os.environ.get("FASTFM_DETECTED"):
        figures |= measure_detected(models["infant"], photographed(work, "infant", 7), Path(folder))
    return figures
