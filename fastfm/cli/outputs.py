"""The files of one scan. A worker writes them, and sends back only what the cohort's tables need."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from fastfm.cohort.results import AssessedScan, LandmarkedScan, RegisteredScan, assessed, landmarked, registered
from fastfm.cohort.stages import Entry
from fastfm.core.arrays import FloatArray
from fastfm.io.files import write_atomically
from fastfm.io.landmark_output import write_landmarks
from fastfm.io.meshes import write_mesh
from fastfm.model.face_model import FaceModel
from fastfm.model.landmarks import Landmarks
from fastfm.model.verdict import Verdict
from fastfm.report.patient import deviation_colours, patient_page, summary
from fastfm.report.viewer import viewer_file

Cells = Mapping[str, float | str | bool | None]


def coefficient_cells(coefficients: FloatArray) -> Cells:
    return {f"mode_{number}": value for number, value in enumerate(coefficients.round(6).tolist(), 1)}


@dataclass(frozen=True, eq=False)
class Written:
    verdict: Verdict
    landmarks: Landmarks
    rows: dict[str, Cells]  # by the name of their table
    residual: float | None
    shown: Cells  # more columns for the report
    page: str


@dataclass(frozen=True)
class Outputs:
    """What a command writes."""

    command: str
    aligned: bool = False
    neutral: bool = False

    def names(self, ids: Iterable[str]) -> Iterator[str]:
        """Every file that the run may write, from the output folder."""
        yield from ("scans.csv", "report.html", "landmarks.csv", "measurements.csv")
        yield from ["coefficients.csv"] * (self.command != "landmark") + ["transforms.csv"] * self.aligned
        yield from ["model.h5"] * (self.command == "build")
        if self.command == "assess":
            yield from ("assessment.csv", self.viewer_name())
        for name in ids:
            yield from self._files(name).values()

    def correctable(self, ids: Iterable[str]) -> set[str]:
        """The files that a user may correct where they are, and give back."""
        return {self._files(name)[kind] for name in ids for kind in ("landmarks", "slicer")}

    @staticmethod
    def viewer_name() -> str:
        return f"patients/{viewer_file().name}"

    def write(self, folder: Path, model: FaceModel | None, entry: Entry) -> Written:
        files = self._files(entry.id)
        scan = self._result(model, entry)
        write_landmarks(folder / files["landmarks"], scan.landmarks)
        write_landmarks(folder / files["slicer"], scan.landmarks)
        rows: dict[str, Cells] = {"measurements.csv": scan.measurements}
        residual, shown = None, {}
        if isinstance(scan, RegisteredScan):
            measured, residual = {"measured": scan.measured}, scan.residual
            write_mesh(folder / files["registered"], scan.mesh, properties=measured)
            rows["coefficients.csv"] = coefficient_cells(scan.coefficients)
            if self.aligned:
                write_mesh(folder / files["aligned"], scan.aligned, properties=measured)
                matrix = scan.to_model.matrix.tolist()
                rows["transforms.csv"] = {f"m{i + 1}{j + 1}": matrix[i][j] for i in range(4) for j in range(4)}
        if isinstance(scan, AssessedScan) and model:
            found = scan.assessment
            values = {**found.vertex_values(), "measured": scan.measured}
            write_mesh(folder / files["deviation"], scan.mesh, properties=values, colours=deviation_colours(found))
            page = patient_page(scan.id, found, model, verdict=scan.verdict, picture=entry.picture, shared_viewer=True)
            write_atomically(folder / files["patients"], page.encode())
            rows["assessment.csv"], shown = (
                {**found.row(), "status": scan.status, "reason": scan.reason},
                summary(found),
            )
        return Written(scan.verdict, scan.landmarks, rows, residual, shown, files.get("patients", ""))

    def discard(self, folder: Path, name: str) -> None:
        """A scan that failed half-way through its files has none."""
        for file in self._files(name).values():
            (folder / file).unlink(missing_ok=True)

    def _result(self, model: FaceModel | None, entry: Entry) -> LandmarkedScan:
        if model is None:
            return landmarked(entry)
        return assessed(model, entry, neutral=self.neutral) if self.command == "assess" else registered(model, entry)

    def _files(self, name: str) -> dict[str, str]:
        suffixes = {"landmarks": "csv", "slicer": "mrk.json"}
        if self.command != "landmark":
            suffixes["registered"] = "ply"
        if self.aligned:
            suffixes["aligned"] = "ply"
        if self.command == "assess":
            suffixes |= {"deviation": "ply", "patients": "html"}
        return {kind: f"{kind}/{name}.{suffix}" for kind, suffix in suffixes.items()}
