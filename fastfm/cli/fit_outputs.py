"""The files of `fastfm fit`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fastfm.cli.photo_sets import PhotoSet
from fastfm.core.errors import FastfmError, InputError
from fastfm.core.names import folded
from fastfm.io.files import write_atomically
from fastfm.io.landmark_output import write_landmarks
from fastfm.io.meshes import write_mesh
from fastfm.io.photo_points import read_points_2d
from fastfm.io.tables import write_table
from fastfm.model.face_model import FaceModel
from fastfm.photos.fitting import fit_photos
from fastfm.photos.result import FittedView
from fastfm.report.fits import FitRow, fit_row, fits_page

SUMMARIES = ("fits.csv", "cameras.csv", "report.html")


@dataclass(frozen=True)
class Fitted:
    """The little that a worker sends back."""

    row: FitRow
    cameras: list[dict[str, Any]]


def fit_and_write(model: FaceModel, variance: float | None, folder: Path, subject: PhotoSet) -> Fitted:
    if folded(f"{subject.id}.csv") in SUMMARIES:
        raise InputError(f"its landmarks would replace the table {subject.id}.csv: give the subject another name")
    views = {}
    for photo in subject.photos:
        if photo.view in views:
            raise InputError(f"two files hold the view '{photo.view}', one of them {photo.points.name}: keep one")
        views[photo.view] = read_points_2d(photo.points)
    fit = fit_photos(model, views, variance=variance, distance=subject.distance)
    row = fit_row(subject.id, fit, {photo.view: photo.picture for photo in subject.photos if photo.picture})
    write_mesh(folder / f"{subject.id}.ply", fit.mesh, properties={"uncertainty": fit.uncertainty.astype(np.float32)})
    write_landmarks(folder / f"{subject.id}.csv", fit.landmarks)
    return Fitted(row, [{"id": subject.id, "view": name, **_camera_cells(view)} for name, view in fit.views.items()])


def write_summaries(
    folder: Path, subjects: Sequence[PhotoSet], results: Sequence[Fitted | FastfmError]
) -> list[FitRow]:
    rows = []
    for subject, result in zip(subjects, results, strict=True):
        if isinstance(result, FastfmError):
            (folder / f"{subject.id}.ply").unlink(missing_ok=True)  # of a worker that was lost between its two files
        rows.append(result.row if isinstance(result, Fitted) else FitRow(subject.id, "failed", str(result)))
    write_table(folder / "fits.csv", ({"id": r.id, "status": r.status, "reason": r.reason, **r.values} for r in rows))
    cameras = [camera for result in results if isinstance(result, Fitted) for camera in result.cameras]
    write_table(folder / "cameras.csv", cameras, None if cameras else ["id", "view"])
    write_atomically(folder / "report.html", fits_page(rows).encode())
    return rows


def _camera_cells(view: FittedView) -> dict[str, Any]:
    camera = view.camera
    return {
        "points": len(view.labels),
        "wrong_points": " ".join(view.wrong),
        "reprojection_px": round(view.error, 3),
        **{name: round(angle, 2) for name, angle in zip(("yaw", "pitch", "roll"), camera.angles, strict=True)},
        "px_per_mm": round(camera.scale, 4),
        "distance_mm": round(camera.distance, 0) if np.isfinite(camera.distance) else None,
        **{f"p{row + 1}{column + 1}": float(value) for (row, column), value in np.ndenumerate(camera.matrix)},
    }
