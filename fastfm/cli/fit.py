"""`fastfm fit`: a 3D face for each subject from the landmarks of photographs."""

from pathlib import Path

import click

from fastfm.cli.options import (
    EXISTING,
    EXISTING_FILE,
    FiniteRange,
    model_argument,
    output_folder_option,
    running_options,
)
from fastfm.cli.running import Running
from fastfm.cli.status import finish


@click.command(short_help="Fit a model to the landmarks of photographs.")
@model_argument
@click.argument("photos", nargs=-1, required=True, type=EXISTING)
@output_folder_option
@click.option(
    "--variance",
    type=FiniteRange(1, 100, min_open=True),
    metavar="PERCENT",
    help="Use nothing but the modes that hold this share of the variance.  [default: all, and local detail]",
)
@click.option("--no-refine", is_flag=True, help="The paper's fit: the same as --variance 95.")
@click.option(
    "--distance",
    type=(str, str, FiniteRange(0, min_open=True)),
    metavar="FROM TO MM",
    help="A known distance between two landmarks of the one subject, which sets its size.",
)
@click.option("--distances", type=EXISTING_FILE, metavar="FILE", help="The same for many: a table of id, from, to, mm.")
@running_options
def fit(
    model_file: Path,
    photos: tuple[Path, ...],
    out: Path,
    variance: float | None,
    no_refine: bool,
    distance: tuple[str, str, float] | None,
    distances: Path | None,
    running: Running,
) -> None:
    """Fit MODEL to each subject's points in PHOTOS: files named ID_VIEW.csv or ID_VIEW.pts, or folders of them.

    A table has the columns label, x, y in pixels, with y down. A .pts file has a detector's 68 points.
    Photographs do not show size, so a face has the model's typical size unless a distance is known.
    """
    from functools import partial

    from fastfm.cli.fit_outputs import SUMMARIES, fit_and_write, write_summaries
    from fastfm.cli.photo_sets import find_photo_sets, with_distances
    from fastfm.cohort.output_folder import OutputFolder
    from fastfm.io.models import load_model

    if distance and distances:
        raise click.UsageError("--distance and --distances exclude each other.")
    variance = variance or (95.0 if no_refine else None)
    subjects = find_photo_sets(photos, other_than=distances)
    if distance and len(subjects) > 1:
        raise click.UsageError(f"--distance sizes one subject, but there are {len(subjects)}: use --distances.")
    subjects = with_distances(subjects, distances or distance)
    model = load_model(model_file)
    inputs = [model_file, *filter(None, [distances]), *(path for subject in subjects for path in subject.files)]
    with OutputFolder(out, "fit", inputs) as folder:
        folder.reserve([*SUMMARIES, *(subject.id + suffix for subject in subjects for suffix in (".ply", ".csv"))])
        with running.mapper() as mapper:
            results = mapper(partial(fit_and_write, model, variance, folder.staging), subjects, "Fitting")
        rows = write_summaries(folder.staging, subjects, results)
        folder.publish({"variance": variance, "distance": distance})
    unsized = any(row.status != "failed" and not subject.distance for row, subject in zip(rows, subjects, strict=True))
    note = "Photographs show no size: it is the model's where no distance was given." if unsized else ""
    finish([(row.id, row.status, row.reason) for row in rows], out, note)
