"""The user's own template, which `--onto` names: it is registered like a scan, and then follows every registration."""

import logging
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fastfm.core.arrays import BoolArray
from fastfm.core.errors import InputError, OptionError, ScanError
from fastfm.core.names import listed
from fastfm.core.records import record
from fastfm.execution.digests import digest
from fastfm.geometry.closest_point import build_tree, closest_points
from fastfm.geometry.landmark_set import Landmarks
from fastfm.geometry.mesh import Mesh
from fastfm.io.points.given_points import RAS_TO_LPS, GivenLandmarks
from fastfm.landmarks.face import Face, prepare_face
from fastfm.morphable.face_model import FaceModel
from fastfm.pipeline.arguments import PointsLike, ScanLike, one_scan
from fastfm.pipeline.registered_meshes import mesh_name
from fastfm.pipeline.scans import Scan
from fastfm.pipeline.stages import Preparation
from fastfm.registration.atlas import face_atlas, register_face
from fastfm.studies.onto import Ties, tie

_ON_MESH = 3.0  # mm, within which a marked point must lie
_LEAST_REACHED = 0.95

log = logging.getLogger(__name__)


@record
class CarriedMesh:
    """The user's own template, laid on a scan.

    Attributes
    ----------
    mesh : Mesh
        With that template's triangles and order of vertices, in the scan's frame.
    measured : (n,) bool array
        False where the surface was completed, or lies beyond the model's template.
    points : Landmarks or None
        Those that were marked on it; `inferred` where they are not on measured surface.
    template : str
        Its name.

    See Also
    --------
    register : Makes one, given `onto`.
    """

    mesh: Mesh
    measured: BoolArray
    points: Landmarks | None
    template: str


@record
class OwnTemplate:
    mesh: Mesh
    face: Face
    points: Landmarks | None  # in the face's frame
    title: str  # for messages
    files: list[Path]

    @property
    def options(self) -> dict[str, Any]:
        """For the record of a run."""
        return {"onto": mesh_name(self.mesh.vertices, self.mesh.triangles), "onto_points": self._marked}

    @property
    def _marked(self) -> str | None:
        return None if self.points is None else digest(self.points)


@record
class TiedTemplate:
    own: OwnTemplate
    name: str
    vertices: Ties
    points: Ties | None

    def carry(self, scan: Scan) -> CarriedMesh:
        registration, to_scan = scan.load_registration(), scan.landmarked.to_scan
        vertices, measured = self.vertices.carry(registration.vertices, registration.measured)
        marked = None
        if self.points and self.own.points is not None:
            points, seen = self.points.carry(registration.vertices, registration.measured)
            marked = replace(self.own.points, points=to_scan(points))
            marked = replace(marked, sources=tuple("found" if known else "inferred" for known in seen))
        return CarriedMesh(Mesh(to_scan(vertices), self.own.mesh.triangles.copy()), measured, marked, self.name)


def read_own_template(onto: ScanLike | None, points: PointsLike | None, how: Preparation) -> OwnTemplate | None:
    """Whatever is amiss with it is said before any scan is touched."""
    if onto is None:
        if points is not None:
            raise OptionError("points can only be carried from the mesh on which they were marked: name it as onto")
        return None
    inputs = one_scan(onto, points, None)
    (scan,), title = inputs.scans(), Path(onto).name if isinstance(onto, str | os.PathLike) else "the mesh for onto"
    mesh = scan.read()
    try:
        face = prepare_face(mesh, how.landmarker, units="unknown", whole_head=how.whole_head)  # a template has any size
    except ScanError as error:
        raise InputError(f"{title}: {error}") from error
    marked = None if scan.given is None else _on_face(scan.given, mesh, face, title)
    return OwnTemplate(Mesh(mesh.vertices, mesh.triangles), face, marked, title, [*inputs.paths, *inputs.tables])


def tie_template(own: OwnTemplate, model: FaceModel, *, refine: bool) -> TiedTemplate:
    points, template, doubts = (
        own.face.to_scan.inverse()(own.mesh.vertices),
        model.atlas.template,
        own.face.side_verdict,
    )
    if points.shape == model.atlas.shape.mean.shape and np.array_equal(own.mesh.triangles, template.triangles):
        laid = Mesh(points, template.triangles)  # such as the model's mean face, with points marked on it
    else:
        atlas = model.atlas if own.face.head else face_atlas(model.atlas)  # a guessed vault must carry nothing
        try:
            registration = register_face(own.face, atlas, replace(model.settings, refine=refine))
        except ScanError as error:
            raise InputError(f"{own.title}: {error}") from error
        laid = Mesh(registration.vertices, atlas.template.triangles)
        doubts += own.face.verdict + registration.verdict
    ties = tie(points, laid)
    if doubts.doubts:
        log.warning("Look at %s on the scans, for its own registration is in doubt: %s.", own.title, doubts.reason)
    if (reached := ties.reached.mean()) < _LEAST_REACHED:
        log.warning("The model's template covers %.0f %% of %s. The rest is not measured.", 100 * reached, own.title)
    return TiedTemplate(own, own.options["onto"], ties, None if own.points is None else tie(own.points.points, laid))


def _on_face(given: GivenLandmarks, mesh: Mesh, face: Face, title: str) -> Landmarks:
    """Slicer may have turned the points, or the mesh, between RAS and LPS: whichever reading lies on the mesh."""
    to_face = face.to_scan.inverse()
    tree = build_tree(Mesh(to_face(mesh.vertices), mesh.triangles))
    readings = [to_face(given.points)] + [to_face(given.points * RAS_TO_LPS)] * bool(given.system)
    points = min(readings, key=lambda reading: closest_points(reading, tree).distances.sum())
    gaps = closest_points(points, tree).distances
    if astray := [label for label, gap in zip(given.labels, gaps, strict=True) if not gap <= _ON_MESH]:
        raise InputError(f"{given.origin}: {listed(astray)} must lie on {title}, in its frame and units")
    return Landmarks(given.labels, points, given.sources, np.full(len(points), np.nan))
