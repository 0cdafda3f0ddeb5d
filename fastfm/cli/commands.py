"""The commands that take scans and fill a folder. Each imports its work only when it is called."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fastfm.cli.options import (
    EXISTING_FILE,
    Inputs,
    input_options,
    model_argument,
    output_folder_option,
    running_options,
    subjects_option,
)
from fastfm.cli.running import Running
from fastfm.core.errors import InputError
from fastfm.model.settings import ModelSettings

if TYPE_CHECKING:
    from fastfm.cli.outputs import Outputs
    from fastfm.model.landmarker import Landmarker

_DEFAULTS = ModelSettings()

refine_option = click.option("--no-refine", "refine", flag_value=False, default=True, help="The papers' methods alone.")
landmarker_option = click.option(
    "--landmarker",
    "landmarker_file",
    type=EXISTING_FILE,
    help="One made by `train-landmarker`, instead of the bundled one.",
)
aligned_option = click.option(
    "--aligned", is_flag=True, help="Also write the meshes in the model's frame, with their transforms."
)


@click.command(short_help="Build a morphable model from a folder of scans.")
@output_folder_option
@input_options
@landmarker_option
@subjects_option
@click.option("--include", multiple=True, metavar="ID,...", help="Put these scans in the model, even if in doubt.")
@click.option("--exclude", multiple=True, metavar="ID,...", help="Register these scans, but leave them out of it.")
@refine_option
@click.option("--no-mirror", "mirror", flag_value=False, default=True, help="Do not add each face's mirror image.")
@click.option(
    "--scale",
    type=click.Choice(["keep", "remove"]),
    default=_DEFAULTS.scale,
    show_default=True,
    help="Whether size is part of the model.",
)
@click.option(
    "--coverage",
    type=float,
    default=_DEFAULTS.coverage,
    show_default=True,
    metavar="PERCENT",
    help="η: the template holds what this percentage of the faces covers.",
)
@click.option(
    "--vertices",
    type=int,
    default=_DEFAULTS.vertices,
    show_default=True,
    metavar="N",
    help="The template's density: it has at least this many vertices.",
)
@click.option(
    "--completion-weight",
    type=float,
    default=_DEFAULTS.completion_weight,
    show_default=True,
    metavar="WEIGHT",
    help="λ: how strongly a completed part is drawn towards the mean.",
)
@click.option(
    "--max-modes", type=int, default=_DEFAULTS.max_modes, show_default=True, metavar="N", help="Most modes to keep."
)
@aligned_option
@running_options
def build(
    out: Path,
    inputs: Inputs,
    landmarker_file: Path | None,
    subjects: Path | None,
    include: tuple[str, ...],
    exclude: tuple[str, ...],
    aligned: bool,
    running: Running,
    **choices: Any,
) -> None:
    """Landmark and register SCANS, any mix of files and folders, and build a morphable model of them."""
    import scipy.sparse  # noqa: F401 - this process and every worker need it, so once before they fork

    from fastfm.cli.batch import Batch
    from fastfm.cli.outputs import Outputs
    from fastfm.cohort.building import build_cohort, forced_scans
    from fastfm.cohort.scans import find_scans

    files = find_scans(inputs.scans)
    try:
        settings = ModelSettings(**choices)
        forced = forced_scans(files, _ids(include, files), _ids(exclude, files))
    except InputError as error:
        raise click.UsageError(str(error)) from error
    Batch(
        files=files,
        inputs=inputs,
        subjects=subjects,
        learned=landmarker_file,
        landmarker=_landmarker(landmarker_file),
        refine=settings.refine,
        choices=asdict(settings) | {"forced": forced},
        out=out,
        outputs=Outputs("build", aligned),
        running=running,
    ).run(lambda scans, pipeline: build_cohort(scans, pipeline, settings, forced))


@click.command(short_help="Find the landmarks of each scan.")
@output_folder_option
@input_options
@landmarker_option
@refine_option
@running_options
def landmark(out: Path, inputs: Inputs, landmarker_file: Path | None, refine: bool, running: Running) -> None:
    """Find the landmarks of SCANS, any mix of files and folders, and measure each face."""
    from fastfm.cli.batch import Batch
    from fastfm.cli.outputs import Outputs
    from fastfm.cohort.scans import find_scans

    Batch(
        files=find_scans(inputs.scans),
        inputs=inputs,
        learned=landmarker_file,
        landmarker=_landmarker(landmarker_file),
        refine=refine,
        out=out,
        outputs=Outputs("landmark"),
        running=running,
    ).run(lambda scans, pipeline: (pipeline.landmark(scans), None))


@click.command(short_help="Put new scans in a model's correspondence.")
@model_argument
@output_folder_option
@input_options
@refine_option
@aligned_option
@running_options
def register(aligned: bool, **options: Any) -> None:
    """Put SCANS, any mix of files and folders, in the correspondence of MODEL, and give their coefficients."""
    from fastfm.cli.outputs import Outputs

    _register(outputs=Outputs("register", aligned), **options)


@click.command(short_help="Show how each face differs from a model's norm.")
@model_argument
@output_folder_option
@input_options
@subjects_option
@click.option("--neutral", is_flag=True, help="The faces have no expression: score all of each.")
@refine_option
@aligned_option
@running_options
def assess(aligned: bool, neutral: bool, **options: Any) -> None:
    """Show how each of SCANS differs from the norm that MODEL holds. This is a research measure, not a diagnosis."""
    from fastfm.cli.outputs import Outputs

    _register(outputs=Outputs("assess", aligned, neutral), **options)


def _register(model_file: Path, inputs: Inputs, refine: bool, outputs: "Outputs", **options: Any) -> None:
    from fastfm.assessment.assessing import require_norms
    from fastfm.cli.batch import Batch
    from fastfm.cohort.scans import find_scans
    from fastfm.io.models import load_model

    model = load_model(model_file)
    if outputs.command == "assess":
        require_norms(model)
    settings = replace(model.settings, refine=refine and model.settings.refine)
    Batch(
        files=find_scans(inputs.scans),
        inputs=inputs,
        learned=model_file,
        landmarker=model.landmarker,
        refine=settings.refine,
        outputs=outputs,
        **options,
    ).run(lambda scans, pipeline: (pipeline.register(scans, model.atlas, settings), model))


def _landmarker(file: Path | None) -> "Landmarker":
    from fastfm.io.models import bundled_landmarker, load_landmarker

    return load_landmarker(file) if file else bundled_landmarker()


def _ids(texts: tuple[str, ...], known: dict[str, Path]) -> list[str]:
    """Commas part IDs, except within one that a scan has."""
    return [name.strip() for text in texts for name in ([text] if text in known else text.split(","))]
