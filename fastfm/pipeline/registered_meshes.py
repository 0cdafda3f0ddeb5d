"""Registered meshes that name their template, so that a study can take them as they are and never mixes two.

The comments of the PLY header hold the name, and all else that a study needs to know of the scan.
"""

import hashlib
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import cast
from urllib.parse import quote, unquote

import numpy as np

from fastfm.core.arrays import BoolArray
from fastfm.core.errors import FastfmError, InputError
from fastfm.core.names import listed
from fastfm.core.verdict import Verdict
from fastfm.cranium.craniometry import measure_head
from fastfm.execution.store import InMemory
from fastfm.geometry.landmark_set import Landmarks, Source
from fastfm.geometry.mesh import Mesh, submesh, triangles_within
from fastfm.geometry.point_sets import Similarity
from fastfm.io.files import checked_size, reading
from fastfm.io.meshes.ply_elements import read_elements
from fastfm.io.meshes.polygons import MAX_MESH_BYTES
from fastfm.landmarks.face import Face, fingerprint_of
from fastfm.landmarks.units import MILLIMETRES
from fastfm.morphable.face_model import FaceModel
from fastfm.pipeline.scans import Scan
from fastfm.pipeline.stages import Pipeline, Preparation
from fastfm.registration.template.transfer import Registration
from fastfm.registration.template.triangulation import Template
from fastfm.statistics.procrustes import align

_HEADER = 1 << 15  # bytes
_COMMENT = re.compile(r"^comment fastfm (\w+) (.*?)\r?$", re.MULTILINE)
_LONGEST_DOUBT = 240  # characters: some readers take no longer line


@dataclass(frozen=True, init=False, eq=False, repr=False)
class RegisteredMesh(Mesh):
    template: str
    measured: BoolArray
    landmarks: Landmarks
    units: str
    verdict: Verdict
    ras: bool

    def __init__(
        self,
        mesh: Mesh,
        template: str,
        measured: BoolArray,
        landmarks: Landmarks,
        units: str,
        verdict: Verdict,
        ras: bool,
    ) -> None:
        own = {"template": template, "measured": measured, "landmarks": landmarks, "units": units, "verdict": verdict}
        vars(self).update(vars(Mesh(mesh.vertices, mesh.triangles)), **own, ras=ras)

    def comments(self) -> list[str]:
        marks = self.landmarks
        rows = zip(marks.labels, marks.sources, marks.points.tolist(), marks.uncertainty.tolist(), strict=True)
        return [
            template_comment(self.template),
            f"fastfm units {self.units}",
            *(
                f"fastfm landmark {quote(label)} {source} {x:.10g} {y:.10g} {z:.10g} {radius:.4g}"
                for label, source, (x, y, z), radius in rows
            ),
            *(f"fastfm doubt {quote(doubt, safe=' ,;:()')[:_LONGEST_DOUBT]}" for doubt in self.verdict.doubts),
        ]


def template_name(model: FaceModel, *, refined: bool = True) -> str:
    """Meshes with one name are in one correspondence. The papers' methods alone put each vertex a little elsewhere."""
    return _name_of(model.atlas.template) + "-unrefined" * (not (refined and model.settings.refine))


@lru_cache(1)
def _name_of(template: Template) -> str:
    return mesh_name(template.uv, template.triangles)


def mesh_name(points: np.typing.ArrayLike, triangles: np.typing.ArrayLike) -> str:
    """Users keep these names, so the digest must stay the same in every release."""
    content = np.asarray(points, "<f8").tobytes() + np.asarray(triangles, "<i4").tobytes()
    return hashlib.sha256(content).hexdigest()[:12]


def template_comment(name: str) -> str:
    return f"fastfm template {name}"


def template_of(source: object) -> str:
    """Of a registered mesh or its file; empty for a scan."""
    if isinstance(source, Path) and source.suffix.lower() == ".ply" and source.is_file():
        with suppress(OSError), source.open("rb") as file:
            return "".join(_comments(file.read(_HEADER)).get("template", ())[:1])
    return source.template if isinstance(source, RegisteredMesh) else ""


def require_template(templates: Mapping[str, str], expected: str, whose: str) -> None:
    """`templates` are by ID."""
    if others := [name for name, template in templates.items() if template != expected]:
        raise InputError(
            f"{listed(others, 3)}: registered to the template {templates[others[0]]}, but {whose} is {expected}. Their "
            "vertices do not correspond, so they cannot be mixed: register the original scans with one model"
        )


def read_registered_mesh(path: Path) -> RegisteredMesh:
    with reading(path, "a mesh that fastfm registered"):
        checked_size(path, MAX_MESH_BYTES)
        data = path.read_bytes()
        if "template" not in (facts := _comments(data[:_HEADER])):
            raise InputError("it names no template, so it is no registered mesh, or another program has saved it")
        elements, rows = read_elements(data), [text.split() for text in facts.get("landmark", ())]
        numbers = np.array([row[2:] for row in rows], float).reshape(-1, 4)
        labels, sources = tuple(unquote(row[0]) for row in rows), tuple(cast(Source, row[1]) for row in rows)
        vertex = elements["vertex"]
        return RegisteredMesh(
            Mesh(np.column_stack([vertex[axis] for axis in "xyz"]), elements["face"]["vertex_indices"].reshape(-1, 3)),
            facts["template"][0],
            vertex["measured"] > 0,
            Landmarks(labels, numbers[:, :3].copy(), sources, numbers[:, 3].copy()),
            facts.get("units", ["unknown"])[0],
            Verdict(tuple(map(unquote, facts.get("doubt", ())))),
            b"SPACE=RAS" in data[:_HEADER],
        )


def register_or_take(
    scans: Sequence[Scan], pipeline: Pipeline, model: FaceModel, *, keep_surfaces: bool = False
) -> list[Scan]:
    """Register the scans, but take as they are those that already are in the model's template."""
    settings = replace(model.settings, refine=pipeline.preparation.refine)
    named = {scan.id: name for scan in scans if (name := template_of(scan.source))}
    require_template(named, template_name(model, refined=settings.refine), "the model's")
    taken, raw = [scan for scan in scans if scan.id in named], [scan for scan in scans if scan.id not in named]
    done = {scan.id: scan for scan in pipeline.register(raw, model.atlas, settings, keep_surfaces=keep_surfaces)}
    take = partial(_take, model, pipeline.preparation, keep_surfaces)
    for scan, outcome in zip(taken, pipeline.map(take, taken, "reading") if taken else (), strict=True):
        done[scan.id] = replace(scan, error=outcome) if isinstance(outcome, FastfmError) else outcome
    return [done[scan.id] for scan in scans]


def _comments(head: bytes) -> dict[str, list[str]]:
    facts: dict[str, list[str]] = {}
    for key, text in _COMMENT.findall(head.partition(b"\nend_header")[0].decode("latin-1")):
        facts.setdefault(key, []).append(text)
    return facts


def _take(model: FaceModel, how: Preparation, keep_surface: bool, scan: Scan) -> Scan:
    mesh = read_registered_mesh(scan.source) if isinstance(scan.source, Path) else scan.source
    assert isinstance(mesh, RegisteredMesh)
    if scan.error or scan.given or scan.decision.points:
        raise scan.error or InputError("it is registered already, so its landmarks cannot be changed: give the scan")
    triangles = model.atlas.template.triangles
    mirrored = np.array_equal(mesh.triangles, triangles[:, ::-1])
    whole = mesh.vertices.shape == model.atlas.shape.mean.shape and np.isfinite(mesh.vertices).all()
    if not (whole and (mirrored or np.array_equal(mesh.triangles, triangles))):
        raise InputError("it has been edited, and no longer has the vertices and triangles of its template")
    if mesh.landmarks.labels != model.landmarker.labels:
        raise InputError("it lacks the model's landmarks: give the scan, or its mesh in registered/")

    metric = mesh.units != "unknown"
    unmirrored = Similarity(np.diag([-1.0 if mirrored else 1.0, 1, 1]), np.zeros(3), MILLIMETRES.get(mesh.units, 1.0))
    to_face = align(unmirrored(mesh.landmarks.points), model.landmarker.mean, scale=not metric).after(unmirrored)
    laid = Mesh(to_face(mesh.vertices), triangles)
    surface = submesh(laid, triangles_within(laid, mesh.measured))[0]
    fingerprint = fingerprint_of(mesh)
    landmarks = mesh.landmarks.moved(to_face)
    head = measure_head(surface, landmarks, level=how.head_level, metric=metric) if how.whole_head else None
    face = Face(surface, landmarks, to_face.inverse(), mesh.verdict, (), mesh.units, how.refine, fingerprint, head=head)
    return replace(
        scan,
        face=replace(face.without_surface(), ras=mesh.ras),
        registration=InMemory(Registration(laid.vertices, mesh.measured, Verdict())),
        surface=InMemory(surface) if keep_surface else None,
        notes=("taken as registered",),
    )
