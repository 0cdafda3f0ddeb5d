"""The commands that take scans and fill a folder."""

from pathlib import Path
from typing import Any

import click

import fastfm
from fastfm.cli.options import (
    EXISTING_FILE,
    MODEL,
    ScanArguments,
    head_level_option,
    input_options,
    model_argument,
    onto_options,
    output_folder_option,
    refine_option,
    running_options,
    subjects_option,
)
from fastfm.cli.running import Running
from fastfm.cli.status import finish

_DEFAULTS = fastfm.ModelSettings()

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
@click.option("--like", type=MODEL, metavar="MODEL", help="Use this model's template, so that the two correspond.")
@click.option(
    "--region",
    type=click.Choice(["face", "head"]),
    default=_DEFAULTS.region,
    show_default=True,
    help="What the template covers: the face, or the face and the cranial vault.",
)
@subjects_option
@click.option("--include", multiple=True, metavar="ID,...", help="Put these scans in the model, even if in doubt.")
@click.option("--exclude", multiple=True, metavar="ID,...", help="Register these scans, but leave them out of it.")
@refine_option
@head_level_option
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
@click.option("--all-modes", is_flag=True, help="Keep the full PCA. The model file is then personal data.")
@aligned_option
@onto_options
@running_options
def build(
    out: Path,
    inputs: ScanArguments,
    landmarker_file: Path | None,
    subjects: Path | None,
    include: tuple[str, ...],
    exclude: tuple[str, ...],
    like: Path | None,
    aligned: bool,
    onto: Path | None,
    onto_points: Path | None,
    head_level: float,
    running: Running,
    **choices: Any,
) -> None:
    """Landmark and register SCANS, any mix of files and folders, and build a morphable model of them."""
    settings, files = fastfm.ModelSettings(**choices), fastfm.find_scans(*inputs.scans)
    forced = {"include": _ids(include, files), "exclude": _ids(exclude, files)}
    options = {"landmarker": landmarker_file, "subjects": subjects, "settings": settings, "aligned": aligned}
    options |= {"like": like, "onto": onto, "onto_points": onto_points}
    finish(running(fastfm.build_to_folder, files, out, head_level=head_level, **inputs.options, **options, **forced))


@click.command(short_help="Find the landmarks of each scan.")
@output_folder_option
@input_options
@landmarker_option
@refine_option
@head_level_option
@running_options
def landmark(out: Path, inputs: ScanArguments, landmarker_file: Path | None, running: Running, **options: Any) -> None:
    """Find the landmarks of SCANS, any mix of files and folders, and measure each face."""
    files = fastfm.find_scans(*inputs.scans)
    finish(running(fastfm.landmark_to_folder, files, out, landmarker=landmarker_file, **inputs.options, **options))


@click.command(short_help="Put new scans in a model's correspondence.")
@model_argument
@output_folder_option
@input_options
@refine_option
@head_level_option
@aligned_option
@onto_options
@running_options
def register(model_file: Path, out: Path, inputs: ScanArguments, running: Running, **options: Any) -> None:
    """Put SCANS, any mix of files and folders, in the correspondence of MODEL, and give their coefficients."""
    finish(
        running(
            fastfm.register_to_folder, model_file, fastfm.find_scans(*inputs.scans), out, **inputs.options, **options
        )
    )


@click.command(short_help="Show how each face differs from a model's norm.")
@model_argument
@output_folder_option
@input_options
@subjects_option
@click.option("--neutral", is_flag=True, help="The faces have no expression, so seek none.")
@click.option("--norms", type=EXISTING_FILE, metavar="TABLE", help="Published means and deviations of measurements.")
@refine_option
@head_level_option
@aligned_option
@onto_options
@running_options
def assess(model_file: Path, out: Path, inputs: ScanArguments, running: Running, **options: Any) -> None:
    """Show how each of SCANS differs from the norm that MODEL holds. This is a research measure, not a diagnosis."""
    finish(
        running(fastfm.assess_to_folder, model_file, fastfm.find_scans(*inputs.scans), out, **inputs.options, **options)
    )


def _ids(texts: tuple[str, ...], known: dict[str, Path]) -> list[str]:
    """Commas part IDs, except within one that a scan has."""
    return [name.strip() for text in texts for name in ([text] if text in known else text.split(","))]
