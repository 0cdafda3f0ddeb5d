"""What a registration keeps and what it owns up to: wrong landmarks, unusual faces, bumps and a dummy."""

from pathlib import Path

import numpy as np

from bench.cohorts import built, cohort
from bench.misregistrations import MISHAPS, mislabelled, unusual_head, with_dummy
from bench.simulation.heads import population
from bench.simulation.scans import plant_bump, scan
from fastfm.api.stored import load_model
from fastfm.core.errors import ScanError
from fastfm.geometry.closest_point import build_tree, closest_points
from fastfm.geometry.mesh import Mesh, lengths
from fastfm.io.meshes.mesh_files import read_mesh
from fastfm.landmarks.face import Face, prepare_face
from fastfm.morphable.face_model import FaceModel
from fastfm.registration.atlas import register_face
from fastfm.registration.template.transfer import Registration

WRONG = 4.0  # mm
BUMP = 3.0


def registered(model: FaceModel, mesh: Mesh) -> tuple[np.ndarray, Registration, bool]:
    """The vertices in the frame of `mesh`, the registration, and whether the scan is `ok`."""
    face = prepare_face(mesh, model.landmarker)
    result = register_face(face, model.atlas, model.settings)
    return face.to_scan(result.vertices), result, not (face.verdict + result.verdict).doubts


def mislabelled_figures(model: FaceModel, faces: list[Face], rng: np.random.Generator) -> dict[str, float]:
    """The error is the mean distance from the same face's undisturbed registration, over the scorer's region.

    Only the registration's own verdict counts: the landmarker's would catch most of these first.
    """
    wrong, worst_ok = [], 0.0
    for face in faces:
        right, tip = register_face(face, model.atlas, model.settings).vertices, face.landmarks["prn"]
        region = lengths(right - tip) < 0.62 * np.linalg.norm(face.landmarks["t_l"] - tip)
        for mishap in MISHAPS:
            try:
                result = register_face(
                    mislabelled(face, mishap, rng.uniform(0.3, 1.5), rng), model.atlas, model.settings
                )
            except ScanError:
                continue
            error, ok = lengths(result.vertices - right)[region].mean(), not result.verdict.doubts
            wrong += [ok] * int(error > WRONG)
            worst_ok = max(worst_ok, error * ok)
    return {
        f"registrations over {WRONG:g} mm wrong": len(wrong),
        "of those registrations, ok": sum(wrong),
        "largest error that is ok, mm": worst_ok,
    }


def unusual_figures(model: FaceModel, kind: str, rng: np.random.Generator) -> dict[str, float]:
    """A face is rightly registered if none of the template's landmarks is far from the true one."""
    heads, template, oks = population(kind), model.atlas.template, []
    extremes = [(mode, deviations) for mode in range(4) for deviations in (-4, 4)]
    for mode, deviations in extremes:
        head = unusual_head(heads, mode, deviations, rng)
        vertices, _, ok = registered(model, Mesh(*scan(heads, heads.surface(head), rng, False, 1.2)))
        ours = dict(zip(template.labels, template.landmarks.interpolate(template.triangles, vertices), strict=True))
        placed = [label for label, on in zip(template.labels, template.landmarks.triangle, strict=True) if on >= 0]
        true = {label: heads.surface(head)[heads.landmarks[label]] for label in placed if label in heads.landmarks}
        oks += [ok] * int(max(lengths(ours[label] - point) for label, point in true.items()) < 2 * WRONG)
    return {f"of {len(extremes)} faces 4 deviations out, rightly registered": len(oks), "of those faces, ok": sum(oks)}


def bump_figures(model: FaceModel, faces: list[Face], rng: np.random.Generator) -> dict[str, float]:
    """A bump's height is its greatest distance from the scan without it, in the registered mesh as in the scan.

    The simulator may plant one inside a nostril or the mouth, where the template does not go; that is drawn again.
    """
    shares = []
    for face in faces:
        plain = build_tree(face.mesh)
        skin = build_tree(Mesh(registered(model, face.mesh)[0], model.atlas.template.triangles))
        while True:
            bumped, centre = plant_bump(face.mesh.vertices, face.mesh.triangles, face.landmarks["prn"], BUMP, rng)
            if closest_points(centre[None], skin).distances[0] < 1:
                break
        vertices = registered(model, Mesh(bumped, face.mesh.triangles))[0]
        kept, planted = (closest_points(v[lengths(v - centre) < 8], plain).distances.max() for v in (vertices, bumped))
        shares.append(kept / planted)
    return {"share of a bump's height kept, mean": np.mean(shares), "share of a bump's height kept, least": min(shares)}


def dummy_figures(model: FaceModel, faces: list[Face]) -> dict[str, float]:
    shares, oks = [], 0
    for face in faces:
        vertices, result, ok = registered(model, with_dummy(face))
        lip = np.flatnonzero(result.measured & (lengths((vertices - face.landmarks["ls"])[:, :2]) < 8))
        shares.append(np.isin(lip, result.suspect.vertices).mean() if result.suspect else 0)
        oks += ok
    return {
        "share of a dummy marked as suspect": np.mean(shares),
        "scans with a dummy that are ok": oks,
    }


def measure_model(model: FaceModel, kind: str, scans: list[Path], seed: int) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    faces = [prepare_face(read_mesh(path), model.landmarker) for path in scans]
    figures = mislabelled_figures(model, faces, rng) | unusual_figures(model, kind, rng)
    return figures | bump_figures(model, faces, rng) | dummy_figures(model, faces)


def measure(work: Path, seed: int) -> dict[str, float]:
    figures = {}
    for kind in ("infant", "adult"):
        model = load_model(built(cohort(work, kind, 45, seed)) / "model.h5")
        scans = sorted(cohort(work, kind, 65, seed).glob("scans/*"))[45:]
        figures |= {f"{kind}: {name}": value for name, value in measure_model(model, kind, scans, seed).items()}
    return figures
