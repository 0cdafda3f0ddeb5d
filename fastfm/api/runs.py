"""Filling an output folder: from results in memory, or as the scans stream through the workers."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from fastfm.api.picturing import picture_scans
from fastfm.core.errors import CohortError, FastfmError, ScanError
from fastfm.core.mapper import Mapper, map_serially
from fastfm.core.records import record
from fastfm.core.threads import one_thread
from fastfm.execution.digests import code_digest, digest, file_digests
from fastfm.execution.output_folder import OutputFolder
from fastfm.execution.store import Store
from fastfm.io.files import PathLike, write_atomically
from fastfm.morphable.face_model import FaceModel
from fastfm.morphable.file.model_files import model_bytes
from fastfm.pipeline.arguments import Inputs
from fastfm.pipeline.decisions import DecisionFiles
from fastfm.pipeline.discovery import check_file_names
from fastfm.pipeline.run_files import Cells, Conclusion, RunFiles, Written, write_earlier_table, write_tables
from fastfm.pipeline.scans import Scan
from fastfm.pipeline.stages import Pipeline, Preparation
from fastfm.report.cohort import ScanRow, cohort_page
from fastfm.report.thumbnail import thumbnail
from fastfm.report.viewer import viewer_file

_IN_REPORT = ("in_model", "expression", "units", "mended", "notes", "corrected")

log = logging.getLogger(__name__)


class Outcome(NamedTuple):
    id: str
    status: str
    reason: str


@record
class Run:
    """What became of each input of an output folder.

    Attributes
    ----------
    folder : pathlib.Path
    outcomes : list of (id, status, reason)
        Named tuples, in the order of the inputs.
    note : str
        A sentence on the whole, if there is something to say.
    report : pathlib.Path
        The run's page. If it gave nothing and the folder keeps earlier results, this is not among them.

    Examples
    --------
    >>> import fastfm
    >>> run = fastfm.find_landmarks("data_samples/scans/s0000.ply").write("out")
    >>> run.outcomes, run.counts["failed"]
    ([Outcome(id='s0000', status='ok', reason='')], 0)
    """

    folder: Path
    outcomes: list[Outcome]
    note: str = ""
    _aside: Path | None = field(default=None, kw_only=True)

    @property
    def report(self) -> Path:
        return (self._aside or self.folder) / "report.html"

    @property
    def counts(self) -> Counter[str]:
        """How many inputs have each status."""
        return Counter(outcome.status for outcome in self.outcomes)


class Writable(Protocol):
    def write_files(self, folder: Path, files: Mapping[str, str]) -> Written: ...


@dataclass(frozen=True)
class Origin:
    """The call that made some results, for `provenance.json`."""

    command: str
    options: Mapping[str, Any]
    read: Sequence[Path]  # besides the scans
    conclusion: Conclusion | None = None

    def files(self, aligned: bool) -> RunFiles:
        onto, points = (bool(self.options.get(name)) for name in ("onto", "onto_points"))
        return RunFiles(self.command, aligned and self.command != "landmark", onto, points)


Work = Callable[[Sequence[Scan], Pipeline], tuple[list[Scan], FaceModel | CohortError | None]]
Finishing = Callable[[Any], Callable[[Scan], Writable]]  # from the model, if the verb has one


def write_results(
    folder: PathLike,
    origin: Origin,
    scans: Sequence[Scan],
    results: Sequence[Writable | FastfmError],
    model: FaceModel | None,
    *,
    aligned: bool,
) -> Run:
    files = origin.files(aligned)
    digests = {s.source: s.sha256 for s in scans if isinstance(s.source, Path)}
    with _reserved(folder, files, origin, [scan.id for scan in scans], [*digests, *origin.read]) as out, one_thread():
        out.input_digests = digests | file_digests(origin.read)  # as the scans were when they were read
        written = [
            result if isinstance(result, FastfmError) else result.write_files(out.staging, files.of_scan(scan.id))
            for scan, result in zip(scans, results, strict=True)
        ]
        run = _sum_up(out, files, scans, written, model, map_serially, origin.conclusion)
        if DecisionFiles(out.root).paths:
            log.warning(
                "The decisions in %s count only for the commands and the functions that end in _to_folder.", folder
            )
        return publish(out, run, {**origin.options, "aligned": files.aligned})


def publish(out: OutputFolder, run: Run, options: Mapping[str, Any], **record: Any) -> Run:
    """A run that gave nothing, perhaps by a wrong option, leaves earlier results as they are."""
    if not run.counts["ok"] + run.counts["review"] and (aside := out.set_aside()):
        return replace(run, note=f"{run.note} The earlier results were left as they are.".strip(), _aside=aside)
    out.publish(options, **record)
    return run


@one_thread()
def stream_results(
    folder: PathLike,
    origin: Origin,
    inputs: Inputs,
    preparation: Preparation,
    mapper: Mapper,
    work: Work,
    finishing: Finishing,
    *,
    aligned: bool = False,
    against: FaceModel | None = None,
) -> Run:
    """Do only the `work` that the folder's store lacks. `against` is the model, unless it is among the files read."""
    files, options = origin.files(aligned), {**origin.options, "aligned": aligned}
    reviewed = DecisionFiles(Path(folder))
    read = [*inputs.paths, *origin.read, *reviewed.paths]
    with _reserved(folder, files, origin, list(inputs.sources), read, mapper) as out:
        scans = inputs.scans(out.input_digests, reviewed.read(inputs.ids))
        named = [(str(path), content) for path, content in out.input_digests.items()]
        visits = [*scans, *(scan.earlier for scan in scans if scan.earlier)]
        stated = [(scan.id, scan.content, scan.given, scan.subject, scan.decision, str(scan.error)) for scan in visits]
        key = digest(code_digest(), files, preparation, against, options, named, stated)
        if summary := out.earlier_summary(key):
            note = f"Nothing has changed since the last run. {summary['note']}".strip()
            return Run(Path(folder), [Outcome(*outcome) for outcome in summary["scans"]], note)

        pipeline = Pipeline(preparation, mapper, Store(out.work / "store"), thumbnail)
        scans, model = work(scans, pipeline)
        if isinstance(model, CohortError):
            scans = [replace(scan, error=scan.error or ScanError(f"no model: {model}")) for scan in scans]
            run = replace(
                _sum_up(out, files, scans, [s.error for s in scans if s.error], None, mapper, None),
                note=f"No model: {model}.",
            )
        else:
            written = pipeline.deliver(scans, partial(_write_scan, out.staging, files, finishing(model)), "writing")
            run = _sum_up(out, files, scans, written, model, mapper, origin.conclusion)
        done = run.counts["ok"] + run.counts["review"] > 0
        summary = {"scans": run.outcomes, "note": run.note, "unmatched_landmarks": inputs.unmatched}
        if origin.command == "assess":  # `review` assesses a corrected scan again
            summary["subjects"] = {
                name: vars(one) | {"person": None, "columns": {}} for name, one in inputs.subjects.items()
            }
        run = publish(out, run, options, key=key if done and not pipeline.losses else None, summary=summary)
        if done:
            pipeline.store.prune()
    return replace(run, folder=Path(folder))


@contextmanager
def _reserved(
    folder: PathLike,
    files: RunFiles,
    origin: Origin,
    ids: Sequence[str],
    read: Sequence[Path],
    mapper: Mapper | None = None,
) -> Iterator[OutputFolder]:
    check_file_names(ids)
    with OutputFolder(Path(folder), files.command, read, mapper) as out:
        out.reserve(files.names(ids), may_stay=files.correctable(ids))
        out.reserve(["scans.html", *origin.conclusion.names] if origin.conclusion else ())
        yield out


def _write_scan(folder: Path, files: RunFiles, finish: Callable[[Scan], Writable], scan: Scan) -> Written:
    return finish(scan).write_files(folder, files.of_scan(scan.id))


def _sum_up(
    out: OutputFolder,
    files: RunFiles,
    scans: Sequence[Scan],
    results: Sequence[Written | FastfmError],
    model: FaceModel | None,
    mapper: Mapper,
    conclusion: Conclusion | None,
) -> Run:
    """Write the files that stand for the whole run."""
    note, rows = "", write_tables(out.staging, files, scans, results)
    if model and files.command == "build":
        write_atomically(out.staging / "model.h5", model_bytes(model))
        note = f"The model has {model.scans} scans and {len(model.atlas.shape.variances)} modes"
        note += "." if model.norms else ", but too few people for the norms that give `assess` its percentiles."
    if {face.metric for scan in scans if (face := scan.face)} == {True, False}:
        log.warning(
            "Some faces have no usual unit. If no scan was scaled, the others' sizes are chance: --units unknown."
        )
    earlier = write_earlier_table(out.staging, scans, results)
    doubtful = [s for s, row in (*zip(scans, rows, strict=True), *earlier) if row["status"] in ("review", "failed")]
    listing, views = [], picture_scans(out.staging, doubtful, model, mapper)
    for row, scan, result in zip(rows, scans, results, strict=True):
        shown, page = (
            (result.shown, files.of_scan(scan.id).get("patients", "")) if isinstance(result, Written) else ({}, "")
        )
        from_above = result.head_picture if isinstance(result, Written) else ""
        listing.append(replace(_listed(scan, row, views, shown, page), head_picture=from_above))
    listing += [_listed(scan, row, views, {}, "") for scan, row in earlier]
    if any(row.link for row in listing):
        write_atomically(out.staging / "patients" / viewer_file().name, viewer_file().read_bytes())
    report = cohort_page(files.command, listing, model)
    write_atomically(out.staging / ("scans.html" if conclusion else "report.html"), report)
    if conclusion:
        note = conclusion.write(out.staging, scans, results)
    return Run(out.root, [Outcome(row["id"], row["status"], row["reason"]) for row in rows], note)


def _listed(
    scan: Scan, row: Mapping[str, Any], views: Mapping[str, Mapping[str, str]], shown: Cells, page: str
) -> ScanRow:
    values = {**shown, **{column: row[column] for column in _IN_REPORT if column in row}}
    return ScanRow(
        scan.id, row["status"], row["reason"], scan.picture, values, page, row["file"], views.get(scan.id, {})
    )
