"""Arguments and options that several commands share. Nothing heavy is imported, so that `--help` is quick."""

import functools
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from fastfm.cli.running import Running

Command = Callable[..., None]

EXISTING = click.Path(exists=True, readable=False, path_type=Path)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


class FiniteRange(click.FloatRange):
    """Click's own range lets `nan` through."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not math.isfinite(number := super().convert(value, param, ctx)):
            self.fail(f"{value} is not a finite number.", param, ctx)
        return number


model_argument = click.argument("model_file", metavar="MODEL", type=EXISTING_FILE)
scans_argument = click.argument("scans", nargs=-1, required=True, type=EXISTING)
output_folder_option = click.option(
    "-o", "--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="Folder for the results."
)
quiet_option = click.option("-q", "--quiet", is_flag=True, help="Print nothing but failures and errors.")


def stacked(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """Several decorators as one, in the order in which they would be written."""
    return lambda command: functools.reduce(lambda inner, decorator: decorator(inner), reversed(decorators), command)


def running_options(command: Command) -> Command:
    """Gives `command` the one parameter `running`."""

    @functools.wraps(command)
    def gathered(jobs: int | None, scheduler: str | None, timeout: float, quiet: bool, **others: Any) -> None:
        if jobs and scheduler:
            raise click.UsageError("--jobs and --scheduler exclude each other: the cluster's workers do the work.")
        command(running=Running(jobs, scheduler, timeout, quiet), **others)

    return stacked(
        click.option(
            "-j", "--jobs", type=click.IntRange(1), metavar="N", help="Most worker processes.  [default: one a core]"
        ),
        click.option(
            "--scheduler", metavar="ADDRESS", help="Work on this Dask cluster, which must see the same files."
        ),
        click.option(
            "--timeout",
            type=FiniteRange(0, 1e6, min_open=True),
            default=Running.timeout,
            show_default=True,
            metavar="SECONDS",
            help="Give up a scan whose worker is silent for this long.",
        ),
        quiet_option,
    )(gathered)
