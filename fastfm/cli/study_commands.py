"""The commands that answer a study's question."""

from pathlib import Path
from typing import Any

import click

import fastfm
from fastfm.cli.options import (
    EXISTING,
    EXISTING_FILE,
    FiniteRange,
    ScanArguments,
    comma_separated,
    head_level_option,
    input_options,
    model_argument,
    onto_options,
    output_folder_option,
    reading_options,
    refine_option,
    running_options,
)
from fastfm.cli.running import Running
from fastfm.cli.status import finish


@click.command(short_help="Find the effect of a group or a number on the face.")
@model_argument
@output_folder_option
@click.option(
    "--subjects",
    required=True,
    type=EXISTING_FILE,
    help="A table with id, the columns named below, and subject if there are repeat scans.",
)
@click.option("--test", required=True, metavar="COLUMN", help="Two or more groups, or a number.")
@click.option(
    "--adjust",
    multiple=True,
    metavar="COLUMN,...",
    callback=comma_separated,
    help="Hold these equal. `size` needs no column.",
)
@click.option("--reference", metavar="GROUP", help="Hold the others against it.  [default: control, or the first]")
@click.option(
    "--scale",
    type=click.Choice(["keep", "remove"]),
    default="keep",
    show_default=True,
    help="Compare the faces as large as they are, or all at one size.",
)
@click.option("--permutations", type=int, default=999, show_default=True, metavar="N", help="The least p is 1/(N+1).")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="Of the permutations and folds.")
@input_options
@refine_option
@head_level_option
@onto_options
@running_options
def compare(model_file: Path, out: Path, inputs: ScanArguments, running: Running, **options: Any) -> None:
    """Test and map the effect of a column of the subjects' table on SCANS, in the correspondence of MODEL.

    SCANS may also be meshes that were registered to MODEL's template. They are taken as they are.
    """
    files = fastfm.find_scans(*inputs.scans)
    finish(running(fastfm.compare_to_folder, model_file, files, out, **inputs.options, **options))


@click.command(short_help="Measure what changed between two visits.")
@model_argument
@click.argument("before", type=EXISTING)
@click.argument("after", type=EXISTING)
@output_folder_option
@click.option(
    "--stable",
    multiple=True,
    metavar="PART,...",
    callback=comma_separated,
    help="Superimpose on these regions (forehead, cheeks_l) or around these landmarks.  [default: find the skin]",
)
@click.option(
    "--noise",
    type=FiniteRange(0, min_open=True),
    metavar="MM",
    help="The standard deviation between your repeat scans.  [default: that of the stable skin]",
)
@click.option("--landmarks-before", type=EXISTING, metavar="DIR", help="Your own points on the earlier scans.")
@click.option("--landmarks-after", type=EXISTING, metavar="DIR", help="Your own points on the later scans.")
@reading_options
@refine_option
@head_level_option
@running_options
def change(model_file: Path, before: Path, after: Path, out: Path, running: Running, **options: Any) -> None:
    """Measure the change from BEFORE to AFTER: two scans of one person, or two folders whose scans match by ID."""
    finish(running(fastfm.change_to_folder, model_file, before, after, out, **options))
