"""`fastfm train-landmarker`."""

from collections.abc import Callable
from pathlib import Path

import click

from fastfm.cli.options import Inputs, input_options, running_options, subjects_option
from fastfm.cli.running import Running
from fastfm.cli.status import DONE, SOME_FAILED, list_failures
from fastfm.cli.terminal import say
from fastfm.core.errors import InputError

_TIMEOUT = 3600  # seconds: an item here may be a whole network


@click.command(
    "train-landmarker",
    short_help="Learn your own set of landmarks from labelled scans.",
    context_settings={"default_map": {"timeout": _TIMEOUT}},
)
@click.option("-o", "--out", required=True, type=click.Path(dir_okay=False, path_type=Path), help="The file to write.")
@input_options
@subjects_option
@click.option("--folds", type=click.IntRange(1), default=6, show_default=True, help="For measuring the error.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="Of the random variations.")
@running_options
def train_landmarker(out: Path, inputs: Inputs, subjects: Path | None, folds: int, seed: int, running: Running) -> None:
    """Learn to find the points of --landmarks on SCANS, and print the error of each on left-out people."""
    if inputs.landmarks is None:
        raise click.UsageError("Missing option '--landmarks': the points to learn.")

    from fastfm.cohort.digests import file_digests
    from fastfm.cohort.scans import find_scans, gather_scans, read_given
    from fastfm.cohort.subjects import read_subjects
    from fastfm.cohort.teaching import teach
    from fastfm.io.models import save_landmarker

    _check_replaceable(out)
    files = find_scans(inputs.scans)
    given = read_given(inputs.landmarks, files, inputs.landmark_order).given
    people = read_subjects(subjects, files) if subjects else {}
    scans = gather_scans(files, file_digests(files.values()), given, people)
    with running.mapper() as mapper:
        trained = teach(scans, mapper, units=inputs.units, mirrored=inputs.mirrored, folds=folds, seed=seed)
    save_landmarker(out, trained.landmarker)

    list_failures([(scan.id, scan.reason) for scan in trained.failures])
    if not running.quiet:
        say(f"{'landmark':<12} error in mm, mean ± standard error", err=False)
        for label, (mean, error) in trained.by_landmark().items():
            say(f"{label:<12} {mean:.2f} ± {error:.2f}", err=False)
        if trained.failed:
            say(f"No face was found on {trained.failed} of {len(trained.errors)} left-out scans.", err=False)
        say(f"Learned from {len(scans) - len(trained.failures)} scans. Use it with --landmarker {out}")
    click.get_current_context().exit(SOME_FAILED if trained.failures else DONE)


def _check_replaceable(path: Path) -> None:
    """Only an earlier landmarker may be written over. A model holds one too, but is more."""
    from fastfm.io.models import load_landmarker, load_model

    def loads(load: Callable[[Path], object]) -> bool:
        try:
            return bool(load(path))
        except InputError:
            return False

    if path.exists() and (not loads(load_landmarker) or loads(load_model)):
        raise InputError(f"{path} exists and is no landmarker: remove it, or choose another -o")
