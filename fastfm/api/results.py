"""What the user gets for each scan. All of it lies in that scan's own frame and units, unless it says otherwise."""

from collections.abc import Iterable, Mapping
from dataclasses import field, replace
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np

from fastfm.api.runs import Origin, Run, write_results
from fastfm.assessment.assessing import assess_case, assess_without_norms
from fastfm.assessment.findings import Assessment
from fastfm.assessment.measurements import measure
from fastfm.assessment.norm_section import expected_section
from fastfm.assessment.published_norms import PublishedNorms, with_published_norms
from fastfm.core.arrays import BoolArray, FloatArray
from fastfm.core.errors import FastfmError
from fastfm.core.records import record
from fastfm.core.verdict import Status, Verdict, tally
from fastfm.cranium.craniometry import UNMEASURED, Head
from fastfm.geometry.landmark_set import Landmarks
from fastfm.geometry.mesh import Mesh
from fastfm.geometry.point_sets import Similarity
from fastfm.io.files import PathLike, write_atomically
from fastfm.io.meshes.mesh_files import write_mesh
from fastfm.io.points.dense_table import write_dense_row
from fastfm.io.points.landmark_output import write_landmarks
from fastfm.morphable.face_model import FaceModel, chart_of, place
from fastfm.pipeline.own_template import CarriedMesh
from fastfm.pipeline.registered_meshes import RegisteredMesh, template_comment, template_name
from fastfm.pipeline.run_files import DENSE_ROWS, Cells, Written, coefficient_cells
from fastfm.pipeline.scans import Scan
from fastfm.registration.template.transfer import Registration
from fastfm.report.head_picture import head_picture
from fastfm.report.pages import data_url
from fastfm.report.patient import deviation_colours, patient_page, summary
from fastfm.statistics.decomposition import superimpose

_HEAD_PICTURE = 260  # pixels
_HEAD_IN_REPORT = ("head_circumference_mm", "cephalic_index", "cvai", "flat_side")
_UNREFINED = Verdict(("the reference was refined and this scan was not, which alone raises the score",))


@record
class FailedScan:
    """Stands in a list of results for an input that gave none.

    Attributes
    ----------
    id : str
    error : FastfmError
    status : "failed"
    reason : str

    Examples
    --------
    >>> import fastfm
    >>> (result,) = fastfm.find_landmarks_all({"flat": ([[0, 0, 0], [90, 0, 0], [0, 90, 0]], [[0, 1, 2]])})
    >>> result.status, result.reason
    ('failed', 'no face was found on the surface')
    """

    id: str
    error: FastfmError
    _scan: Scan | None = field(default=None, kw_only=True)

    @property
    def status(self) -> Literal["failed"]:
        return "failed"

    @property
    def reason(self) -> str:
        return str(self.error)


@record
class LandmarkedScan:
    """The landmarks and measurements of one scan.

    Attributes
    ----------
    id : str
    status : {"ok", "review"}
    reason : str
        Why it is `review`.
    landmarks : Landmarks
    measurements : dict
        By the names of their columns, which end in their units; NaN where they cannot be measured.
    head : Head or None
        The vault's section and flat side, if the scan goes all round the head.
    units : {"mm", "cm", "m", "in", "unknown"}
        Of the scan.
    mended : tuple of str
        What reading and cleaning changed.

    Examples
    --------
    >>> import fastfm
    >>> result = fastfm.find_landmarks("data_samples/scans/s0000.ply")
    >>> result.units, 25 < result.measurements["mouth_width_mm"] < 45
    ('mm', True)
    """

    id: str
    verdict: Verdict
    landmarks: Landmarks
    measurements: dict[str, float]
    units: str
    mended: tuple[str, ...]
    head: Head | None = field(default=None, kw_only=True)
    _scan: Scan = field(kw_only=True)
    _origin: Origin | None = field(default=None, kw_only=True)

    @property
    def status(self) -> Status:
        return self.verdict.status

    @property
    def reason(self) -> str:
        return self.verdict.reason

    def write(self, folder: PathLike, *, aligned: bool = False) -> Run:
        """Write what the command would for this scan alone. See `Results.write`."""
        assert self._origin is not None
        return Results([self], self._origin).write(folder, aligned=aligned)

    def _write_mesh(self, path: Path, mesh: Mesh, **options: Any) -> None:
        """One that lies in the scan's frame."""
        write_mesh(path, mesh, ras=self._scan.landmarked.ras, **options)

    def write_files(self, folder: Path, files: Mapping[str, str]) -> Written:
        """Only this scan's own `files`, which are named by their kind."""
        for kind in ("landmarks", "slicer"):
            write_landmarks(folder / files[kind], self.landmarks, ras=self._scan.landmarked.ras)
        cells: Cells = {**self.measurements, "flat_side": self.head.flat_side if self.head else ""}
        written = Written(self.verdict, self.landmarks, {"measurements.csv": cells})
        if self.head is None:
            return written
        picture = data_url(head_picture(self.head, size=_HEAD_PICTURE))
        return replace(written, shown={name: cells[name] for name in _HEAD_IN_REPORT}, head_picture=picture)


@record
class RegisteredScan(LandmarkedScan):
    """A `LandmarkedScan` in the correspondence of a model.

    Attributes
    ----------
    mesh : Mesh
        The model's template, laid on the scan and wound outward, with the scan's `colours` if it has any.
    measured : (n,) bool array
        False where the surface was completed.
    suspect : (n,) bool array
        True where the measured surface may be an object, and the user has not said.
    coefficients : (k,) array
        In standard deviations.
    residual : float
        The root mean square distance, in mm, that the modes leave; NaN if the units are unknown.
    to_model : callable
        Takes points, (m, 3), from the scan's frame and units to the model's. It has a 4 × 4 `matrix`.
    aligned : Mesh
        The registered mesh in the model's frame.
    template : str
        The template's name. Meshes with one name are in one correspondence.
    onto : CarriedMesh or None
        The user's own template on the scan, if one was given.

    Examples
    --------
    >>> import fastfm
    >>> build = fastfm.build_model("data_samples/scans")
    >>> result = build.scans[0]
    >>> build.model.atlas.shape.instance(result.coefficients).shape == result.aligned.vertices.shape
    True
    """

    mesh: Mesh
    measured: BoolArray
    suspect: BoolArray
    coefficients: FloatArray
    residual: float
    to_model: Similarity
    template: str
    onto: CarriedMesh | None = field(default=None, kw_only=True)

    @property
    def aligned(self) -> Mesh:
        return moved(self.mesh, self.to_model)

    def as_input(self) -> RegisteredMesh:
        """The mesh with all that its file says of it, which a study takes as it is."""
        face = self._scan.landmarked
        verdict = self._scan.decision.weigh(self.verdict + face.side_verdict)
        return RegisteredMesh(self.mesh, self.template, self.measured, self.landmarks, self.units, verdict, face.ras)

    def write_files(self, folder: Path, files: Mapping[str, str]) -> Written:
        written, measured = super().write_files(folder, files), {"measured": self.measured, "suspect": self.suspect}
        self._write_mesh(
            folder / files["registered"], self.mesh, properties=measured, comments=self.as_input().comments()
        )
        written.rows["coefficients.csv"] = coefficient_cells(self.coefficients)
        if "aligned" in files:
            write_mesh(
                folder / files["aligned"], self.aligned, properties=measured, comments=[template_comment(self.template)]
            )
            matrix = self.to_model.matrix.tolist()
            written.rows["transforms.csv"] = {f"m{i + 1}{j + 1}": matrix[i][j] for i in range(4) for j in range(4)}
        if onto := self.onto:
            named = [template_comment(onto.template)]
            self._write_mesh(folder / files["onto"], onto.mesh, properties={"measured": onto.measured}, comments=named)
            write_dense_row(folder / files[DENSE_ROWS], self.id, onto.mesh.vertices, onto.measured)
            if onto.points is not None:
                write_landmarks(folder / files["onto_points"], onto.points, ras=self._scan.landmarked.ras)
        return replace(written, residual=self.residual, carried=onto.points if onto else None)


@record
class AssessedScan(RegisteredScan):
    """A `RegisteredScan` held against the norms of its model.

    Attributes
    ----------
    score : float
        How unusual the shape is, as scanned; standard normal in healthy faces. NaN if the model has no norms.
    percentile : float
        How many healthy faces in 100 score lower.
    discounted_percentile : float
        The same without what an expression or an object could explain, which `assessment.doubt` names.
    assessment : Assessment

    Examples
    --------
    >>> import fastfm
    >>> *reference, patient = fastfm.find_scans("data_samples/scans").values()
    >>> fastfm.assess(fastfm.build_model(reference), patient).percentile < 95
    True
    """

    assessment: Assessment  # its `to_face` leads to this scan's own frame
    _norm_section: FloatArray | None = field(default=None, kw_only=True)
    _reference: str = field(default="", kw_only=True)  # the model, as the page names it

    @property
    def score(self) -> float:
        return self.assessment.score

    @property
    def percentile(self) -> float:
        return self.assessment.percentile

    @property
    def discounted_percentile(self) -> float:
        return self.assessment.discounted_percentile

    def write_files(self, folder: Path, files: Mapping[str, str]) -> Written:
        written, found = super().write_files(folder, files), self.assessment
        values = {**found.vertex_values(), "measured": self.measured}
        self._write_mesh(folder / files["deviation"], self.mesh, properties=values, colours=deviation_colours(found))
        file = self._scan.source.name if isinstance(self._scan.source, Path) else "given in memory"
        note = self._scan.decision.note
        page = patient_page(
            self.id,
            found,
            self.aligned.triangles,
            verdict=self.verdict,
            landmarks=self.landmarks,
            made_from={"Scan": file, "Model": self._reference} | ({"Review": note} if note else {}),
            picture=self._scan.picture,
            head=self.head,
            norm_section=self._norm_section,
            shared_viewer=True,
        )
        write_atomically(folder / files["patients"], page.encode())
        written.rows["assessment.csv"] = {**found.row(), "status": self.status, "reason": self.reason}
        return replace(written, shown=summary(found))


ScanResult = TypeVar("ScanResult", bound=LandmarkedScan)


class Results(list[ScanResult | FailedScan]):
    """A list with a result, or a `FailedScan`, for each scan in the order given.

    Examples
    --------
    >>> import fastfm
    >>> fastfm.find_landmarks_all("data_samples/scans")
    Results(12 ok)
    """

    def __init__(
        self, results: Iterable[ScanResult | FailedScan], origin: Origin, model: FaceModel | None = None
    ) -> None:
        super().__init__(results)
        self._origin, self._model = origin, model

    def __repr__(self) -> str:
        return f"Results({tally(result.status for result in self)})"

    def write(self, folder: PathLike, *, aligned: bool = False) -> Run:
        """Write the files, tables and report that the command of the same verb would.

        Parameters
        ----------
        folder : path
            It keeps the commands' rules: all is replaced at once, and nothing that fastfm did not make.
        aligned : bool
            Also write the registered meshes in the model's frame, with their transforms.

        Returns
        -------
        Run

        Examples
        --------
        >>> import fastfm
        >>> run = fastfm.find_landmarks_all("data_samples/scans").write("out")
        >>> (run.folder / "report.html").exists()
        True
        """
        scans = [result._scan for result in self if result._scan]
        outcomes = [result.error if isinstance(result, FailedScan) else result for result in self]
        return write_results(folder, self._origin, scans, outcomes, self._model, aligned=aligned)


def landmarked(_model: object, scan: Scan) -> LandmarkedScan:
    face = scan.landmarked
    landmarks, measurements = face.landmarks.moved(face.to_scan), measure(face.landmarks, metric=face.metric)
    head = face.head.moved(face.to_scan) if face.head else None
    measurements |= head.measurements if head else UNMEASURED
    light = replace(scan, registration=None, colouring=None, surface=None, earlier=None)
    verdict = scan.decision.weigh(face.verdict + face.head_verdict + scan.doubts)
    return LandmarkedScan(scan.id, verdict, landmarks, measurements, face.units, face.mended, head=head, _scan=light)


def registered(model: FaceModel, scan: Scan) -> RegisteredScan:
    return _registered(model, scan, scan.load_registration())


def assessed(
    model: FaceModel, scan: Scan, *, neutral: bool = False, table: PublishedNorms | None = None, reference: str = ""
) -> AssessedScan:
    case, face = scan.load_case(), scan.landmarked
    result = _registered(model, scan, case.registration)
    subject = replace(scan.subject, expression=scan.subject.expression or ("neutral" if neutral else None))
    assessment = (
        assess_case(case, model.norms, subject) if model.norms else assess_without_norms(case, chart_of(model), subject)
    )
    if table:
        assessment = with_published_norms(assessment, table, subject, result.measurements)
    if model.norms and model.settings.refine and not face.refined:
        assessment = replace(assessment, verdict=assessment.verdict + _UNREFINED)
    assessment = replace(assessment, to_face=face.to_scan.after(assessment.to_face))
    fields = with_doubts(result, assessment.verdict + face.side_verdict)
    section = None
    if model.norms and model.atlas.vault and face.head and face.metric:
        section = expected_section(model.norms, model.atlas.template, subject, face.head.level)
    return AssessedScan(**fields, assessment=assessment, _norm_section=section, _reference=reference)


def _registered(model: FaceModel, scan: Scan, registration: Registration) -> RegisteredScan:
    face, vertices = scan.landmarked, registration.vertices
    # A face of unknown units has whatever size landmarking gave it, which must not pass for its own.
    resized = Similarity(np.eye(3), np.zeros(3))
    if not face.metric:
        resized = superimpose(vertices, model.atlas.shape.mean, scale=True)
    colours = scan.colouring.load().colours if scan.colouring else None
    placement = place(model, resized(vertices))
    return RegisteredScan(
        **with_doubts(landmarked(model, scan), registration.verdict),
        mesh=moved(Mesh(vertices, model.atlas.template.triangles, colours), face.to_scan),
        measured=registration.measured,
        suspect=registration.is_suspect,
        coefficients=placement.coefficients,
        residual=placement.residual if face.metric and model.metric else np.nan,
        to_model=placement.transform.after(resized).after(face.to_scan.inverse()),
        template=template_name(model, refined=face.refined),
    )


def with_doubts(result: LandmarkedScan, more: Verdict) -> dict[str, Any]:
    return vars(result) | {"verdict": result._scan.decision.weigh(result.verdict + more)}


def moved(mesh: Mesh, transform: Similarity) -> Mesh:
    """A mesh of its own, still wound outward after a reflection."""
    triangles = mesh.triangles[:, :: 1 if np.linalg.det(transform.rotation) > 0 else -1].copy()
    return Mesh(transform(mesh.vertices), triangles, mesh.colours)
