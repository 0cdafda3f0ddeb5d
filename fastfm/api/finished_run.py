"""An output folder read back: what its run found on a scan, and what that run would find with other points."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from fastfm.api.assess import assessing
from fastfm.api.calls import Call, choose_mapper
from fastfm.api.landmark import landmarking
from fastfm.api.register import registering
from fastfm.api.results import moved
from fastfm.api.reviewed_scan import Examined, LaidTemplate
from fastfm.api.stored import as_landmarker, as_model
from fastfm.core.arrays import BoolArray
from fastfm.core.errors import FastfmError, InputError
from fastfm.core.records import record
from fastfm.core.verdict import Verdict
from fastfm.cranium.craniometry import LEVEL
from fastfm.execution.digests import file_digest
from fastfm.execution.pools import attempt
from fastfm.execution.provenance import PROVENANCE, read_provenance
from fastfm.execution.store import Store
from fastfm.geometry.landmark_set import Landmarks
from fastfm.geometry.mesh import Mesh
from fastfm.geometry.point_clouds import as_surface
from fastfm.geometry.point_sets import Similarity
from fastfm.io.meshes.mesh_files import read_mesh
from fastfm.io.meshes.ply_elements import read_elements
from fastfm.io.points.landmark_files import read_landmarks
from fastfm.io.subjects import Subject
from fastfm.io.tables import read_table
from fastfm.landmarks.face import NO_FACE
from fastfm.landmarks.units import MILLIMETRES
from fastfm.morphable.face_model import FaceModel
from fastfm.pipeline.arguments import Inputs, one_scan
from fastfm.pipeline.decisions import Decision
from fastfm.pipeline.discovery import check_file_names
from fastfm.pipeline.registered_meshes import template_of
from fastfm.pipeline.run_files import EARLIER_TABLE, RunFiles
from fastfm.pipeline.scans import EARLIER
from fastfm.pipeline.stages import Pipeline, given_points
from fastfm.report.template_grid import template_grid
from fastfm.statistics.procrustes import align

_STUDIES = ("compare", "change")  # they name sides, and take registered meshes as they are


@record
class ScanFile:
    sha256: str | None
    mesh: Mesh | None = None
    surface: Mesh | None = None  # the same, unless that is a point cloud
    trouble: str = ""  # why its points cannot be corrected


class FinishedRun:
    def __init__(self, folder: Path, learned: object = None) -> None:
        """`learned` is the run's model or landmarker, if that is not where the run left it."""
        self._stamp, provenance = _stamp(folder), read_provenance(folder)
        if not provenance or not (folder / "scans.csv").is_file():
            raise InputError(f"{folder} does not hold the results of a command that takes scans")
        self.folder, self.command, self._options = folder, str(provenance["command"]), provenance["options"]
        self._digests: Mapping[str, str | None] = provenance["inputs"]
        self._subjects = (provenance.get("summary") or {}).get("subjects", {})
        tables = [folder / name for name in (EARLIER_TABLE, "scans.csv") if name in provenance["outputs"]]
        self.rows = {
            row["id"]: row for table in tables for row in read_table(table, ["id", "status", "reason", "file"])
        }
        check_file_names(list(self.rows))
        built = self.command == "build" and "model.h5" in provenance["outputs"]
        learned = learned or (folder / "model.h5" if built else self._recorded_model())
        registers = built or self.command not in ("build", "landmark")
        if registers and learned is None:
            raise InputError(f"{folder} does not say where its model is: name that with --model")
        self.model: FaceModel | None = as_model(learned) if registers else None
        self.landmarker = as_landmarker(self.model or learned)

    @property
    def is_replaced(self) -> bool:
        return _stamp(self.folder) != self._stamp

    def read(self, name: str) -> ScanFile:
        if name not in self.rows:
            raise InputError(f"no scan has the ID {name!r}")
        if not (file := self.rows[name]["file"]):
            return ScanFile(None, trouble="the scan was given in memory, so there is no file to show")
        if not (path := Path(file)).exists():
            gone = f"the file is gone: if the scans have moved, run `fastfm {self.command}` on them again"
            return ScanFile(self._digests.get(file), trouble=gone)
        try:
            mesh, is_taken = read_mesh(path), self.command in _STUDIES and bool(template_of(path))
            taken = "it was registered already: correct its points in the folder that it came from"
            return ScanFile(file_digest(path), mesh, as_surface(mesh), taken * is_taken)
        except FastfmError as error:
            return ScanFile(file_digest(path), trouble=str(error))

    def found(self, name: str) -> Examined:
        """The outcome in the table."""
        row = self.rows[name]
        if row["status"] == "failed":
            return Examined(failure=row["reason"])
        return Examined(Verdict(tuple(row["reason"].split("; ")) if row["status"] == "review" else ()))

    def stored(self, name: str, sha256: str | None) -> Examined | None:
        """With the results in the scan's files; None unless those show all that there is to see on this content."""
        row, files = self.rows[name], RunFiles("register").of_scan(name)
        if sha256 != self._digests.get(row["file"]):
            return None
        if row["status"] == "failed":
            return None if row.get("units") else self.found(name)
        landmarks, template = self._landmarks(name), None
        if landmarks is None or landmarks.labels != self.landmarker.labels:
            return None
        if self.model:
            try:
                vertex = read_elements((self.folder / files["registered"]).read_bytes())["vertex"]
                mesh = Mesh(np.column_stack([vertex[axis] for axis in "xyz"]), self.model.atlas.template.triangles)
                template = self._laid(mesh, vertex["measured"] > 0, vertex["suspect"] > 0)
            except (OSError, KeyError, InputError):
                return None
        return replace(self.found(name), landmarks=landmarks, units=row.get("units", ""), template=template)

    def examine(self, name: str, file: ScanFile, decision: Decision) -> Examined:
        """Send the scan through the run's own stages, with the points that the run was given and the corrected ones."""
        assert file.mesh is not None
        row = self.rows[name]
        call = self._call(one_scan(file.mesh, None, Subject(**self._subjects.get(name, {}))))
        call = call.cutting_at(self._options.get("head_level", LEVEL))
        if row["reason"].startswith(NO_FACE) and file.sha256 == self._digests.get(row["file"]):
            call = replace(call, preparation=replace(call.preparation, search=False))  # which takes longest in vain
        (scan,) = call.inputs.scans()
        scan = scan.decided(replace(decision, choice="", sha256="", points=self._given(name) | dict(decision.points)))
        (scan,), _ = call.work([scan], Pipeline(call.preparation, choose_mapper(1, None, None), Store(), lambda _: ""))
        if scan.face is None:
            return Examined(failure=str(scan.error))
        landmarks = scan.face.landmarks.moved(scan.face.to_scan)
        if scan.error:
            return Examined(failure=str(scan.error), landmarks=landmarks, units=scan.face.units)
        template = None
        if self.model and scan.registration:
            laid, triangles = scan.load_registration(), self.model.atlas.template.triangles
            template = self._laid(
                moved(Mesh(laid.vertices, triangles), scan.face.to_scan),
                laid.measured,
                scan.registration.load().is_suspect,
            )
        result = attempt(partial(call.finish, self.model), scan)
        if isinstance(result, FastfmError):
            return Examined(Verdict(), str(result), landmarks, scan.face.units, template)
        sides = scan.face.side_verdict if self.command in _STUDIES else Verdict()
        return Examined(result.verdict + sides, "", landmarks, scan.face.units, template)

    def to_face(self, landmarks: Landmarks, units: str) -> Similarity:
        flip = np.diag([-1.0 if self._options["mirrored"] else 1.0, 1.0, 1.0])
        to_millimetres = Similarity(flip, np.zeros(3), MILLIMETRES.get(units, 1.0))
        pose = align(to_millimetres(landmarks.points), self.landmarker.mean, scale=units not in MILLIMETRES)
        return pose.after(to_millimetres)

    def _call(self, inputs: Inputs) -> Call:
        how = [self._options[key] for key in ("units", "mirrored", "refine")]
        if self.model is None:
            return landmarking(inputs, self.landmarker, *how)
        if self.command == "assess":
            return assessing(self.model, inputs, self._options["neutral"], self._options.get("norms"), *how)
        return registering(self.model, inputs, *how)

    def _recorded_model(self) -> str | None:
        path: str | None = self._options.get("model")
        if path in self._digests and file_digest(Path(str(path))) != self._digests[str(path)]:
            raise InputError(
                f"{path} has moved or changed since the run: name it with --model, or run the command again"
            )
        return path

    def _landmarks(self, name: str) -> Landmarks | None:
        is_earlier = self.command == "change" and name.endswith(EARLIER)
        files = RunFiles(self.command).of_scan(name.removesuffix(EARLIER) if is_earlier else name)
        path = self.folder / files["earlier_landmarks" if is_earlier else "landmarks"]
        return read_landmarks(path) if path.is_file() else None

    def _given(self, name: str) -> dict[str, tuple[float, ...]]:
        """The user's points that did not come from a review."""
        landmarks, corrected = self._landmarks(name), self.rows[name].get("corrected", "").split("; ")
        points = {} if landmarks is None else given_points(landmarks)
        return {label: point for label, point in points.items() if label not in corrected}

    def _laid(self, mesh: Mesh, measured: BoolArray, suspect: BoolArray) -> LaidTemplate:
        assert self.model is not None
        mean = Mesh(self.model.atlas.shape.mean, self.model.atlas.template.triangles)
        if mesh.vertices.shape != mean.vertices.shape:
            raise InputError("the registered mesh is of another model")
        return LaidTemplate(mesh, measured, suspect, template_grid(mean, mesh.vertices))


def _stamp(folder: Path) -> int | None:
    path = folder / PROVENANCE
    return path.stat().st_mtime_ns if path.exists() else None
