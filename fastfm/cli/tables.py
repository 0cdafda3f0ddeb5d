"""The files that sum up a whole run: its tables and its report."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fastfm.cli.outputs import Outputs, Written
from fastfm.cohort.stages import Entry
from fastfm.core.errors import FastfmError
from fastfm.io.files import write_atomically
from fastfm.io.landmark_output import write_cohort_landmarks
from fastfm.io.tables import write_table
from fastfm.model.face_model import FaceModel
from fastfm.report.cohort import ScanRow, cohort_page
from fastfm.report.viewer import viewer_file

_IN_REPORT = ("in_model", "units", "mended", "notes")


def scan_rows(
    entries: Sequence[Entry], results: Sequence[Written | FastfmError], files: Mapping[str, Path], *, building: bool
) -> list[dict[str, Any]]:
    """The rows of `scans.csv`."""
    rows = []
    for entry, result in zip(entries, results, strict=True):
        row: dict[str, Any] = {"id": entry.id}
        if isinstance(result, FastfmError):
            row |= {"status": "failed", "reason": str(result)}
        else:
            row |= {"status": result.verdict.status, "reason": result.verdict.reason or entry.left_out}
        if building:
            row["in_model"] = entry.in_model
        row["units"] = entry.outline.units if entry.outline else ""
        row["mended"] = "; ".join(entry.outline.mended) if entry.outline else ""
        row["notes"] = "; ".join(entry.notes)
        row["file"] = str(files[entry.id])
        if isinstance(result, Written) and result.residual is not None:
            row["residual_mm"] = round(result.residual, 4)
        rows.append(row)
    return rows


def write_summaries(
    folder: Path,
    outputs: Outputs,
    rows: Sequence[Mapping[str, Any]],
    entries: Sequence[Entry],
    results: Sequence[Written | FastfmError],
    model: FaceModel | None,
) -> None:
    write_table(folder / "scans.csv", rows)
    written = {entry.id: result for entry, result in zip(entries, results, strict=True) if isinstance(result, Written)}
    if written:
        write_cohort_landmarks(folder / "landmarks.csv", [(name, scan.landmarks) for name, scan in written.items()])
        for table, first in next(iter(written.values())).rows.items():
            write_table(folder / table, ({"id": n, **scan.rows[table]} for n, scan in written.items()), ["id", *first])
        if outputs.command == "assess":
            write_atomically(folder / outputs.viewer_name(), viewer_file().read_bytes())
    listing = []
    for row, entry in zip(rows, entries, strict=True):
        scan = written.get(entry.id)
        values = {**(scan.shown if scan else {}), **{column: row[column] for column in _IN_REPORT if column in row}}
        listing.append(
            ScanRow(entry.id, row["status"], row["reason"], entry.picture, values, scan.page if scan else "")
        )
    write_atomically(folder / "report.html", cohort_page(outputs.command, listing, model).encode(errors="replace"))
