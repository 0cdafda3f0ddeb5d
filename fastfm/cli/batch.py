"""One run of a command over scans, from its arguments to its exit status."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NoReturn

from fastfm.cli.options import Inputs
from fastfm.cli.outputs import Outputs
from fastfm.cli.running import Running
from fastfm.cli.status import finish
from fastfm.cli.tables import scan_rows, write_summaries
from fastfm.cohort.digests import code_digest, digest
from fastfm.cohort.output_folder import OutputFolder
from fastfm.cohort.scans import Scan, gather_scans, landmark_files, read_given
from fastfm.cohort.stages import Entry, Pipeline, Preparation
from fastfm.cohort.store import Store
from fastfm.cohort.subjects import read_subjects
from fastfm.core.errors import CohortError, FastfmError, ScanError
from fastfm.io.models import save_model
from fastfm.model.face_model import FaceModel
from fastfm.model.landmarker import Landmarker
from fastfm.report.thumbnail import thumbnail

Work = Callable[[Sequence[Scan], Pipeline], tuple[list[Entry], FaceModel | CohortError | None]]


@dataclass(frozen=True, eq=False, kw_only=True)
class Batch:
    files: Mapping[str, Path]  # the scans, by ID
    inputs: Inputs
    subjects: Path | None = None
    learned: Path | None  # the file of the model or the landmarker
    landmarker: Landmarker
    refine: bool
    choices: Mapping[str, Any] = field(default_factory=dict)  # the command's other options, for the record
    out: Path
    outputs: Outputs
    running: Running

    def run(self, work: Work) -> NoReturn:
        inputs, outputs = self.inputs, self.outputs
        matched = read_given(inputs.landmarks, self.files, inputs.landmark_order)
        subjects = read_subjects(self.subjects, self.files) if self.subjects else {}
        read = [*self.files.values(), *landmark_files(inputs.landmarks), *filter(None, (self.subjects, self.learned))]
        options = {"units": inputs.units, "mirrored": inputs.mirrored, "landmark_order": inputs.landmark_order}
        options |= {"refine": self.refine, **asdict(outputs), **self.choices}
        with OutputFolder(self.out, outputs.command, read) as folder:
            folder.reserve(outputs.names(self.files), may_stay=outputs.correctable(self.files))
            named = [(str(path), content) for path, content in folder.input_digests.items()]
            # A file that could not be read for want of the extra is worth another try once that is installed.
            key = digest(code_digest(), self.landmarker, options, named, find_spec("vtkmodules") is None)
            if summary := folder.earlier_summary(key):
                finish(summary["scans"], self.out, f"Nothing has changed since the last run. {summary['note']}".strip())

            store = Store(folder.work / "store")
            with self.running.mapper() as mapper:
                preparation = Preparation(self.landmarker, inputs.units, inputs.mirrored, self.refine)
                pipeline = Pipeline(preparation, mapper, store, thumbnail)
                entries, model = work(gather_scans(self.files, folder.input_digests, matched.given, subjects), pipeline)
                summary = self._write(folder.staging, pipeline, entries, model)
            summary["unmatched_landmarks"] = matched.unmatched
            done = any(status != "failed" for _, status, _ in summary["scans"])
            folder.publish(options, key=key if done and not pipeline.losses else None, summary=summary)
            if done:  # a run that did nothing, perhaps by a wrong option, spares the work of the last
                store.prune()
        finish(summary["scans"], self.out, summary["note"])

    def _write(
        self, folder: Path, pipeline: Pipeline, entries: Sequence[Entry], model: FaceModel | CohortError | None
    ) -> dict[str, Any]:
        building, note = self.outputs.command == "build", ""
        if isinstance(model, CohortError):
            error = ScanError(f"no model: {model}")
            entries, note, model = [replace(e, error=e.error or error) for e in entries], f"No model: {model}.", None
        elif model and building:
            save_model(folder / "model.h5", model)
            note = f"The model has {model.scans} scans and {len(model.atlas.shape.variances)} modes"
            note += "." if model.norms else ", but too few people for the norms that `assess` needs."
        results = pipeline.deliver(entries, partial(self.outputs.write, folder, model), "writing")
        for entry, result in zip(entries, results, strict=True):
            if isinstance(result, FastfmError):
                self.outputs.discard(folder, entry.id)
        rows = scan_rows(entries, results, self.files, building=building)
        write_summaries(folder, self.outputs, rows, entries, results, model)
        return {"scans": [[row["id"], row["status"], row["reason"]] for row in rows], "note": note}
