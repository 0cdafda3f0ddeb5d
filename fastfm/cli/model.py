"""`fastfm model`: facts, meshes and quality curves of a finished model."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fastfm.cli.options import model_argument, quiet_option
from fastfm.cli.terminal import say

if TYPE_CHECKING:
    from fastfm.geometry.mesh import Mesh

_MOST_SAMPLES = 100_000


@click.group(short_help="Facts, meshes and quality curves of a model.")
def model() -> None:
    """Facts, meshes and quality curves of a model. Meshes are in the model's frame."""


@model.command()
@model_argument
@click.option("--json", "as_json", is_flag=True, help="For programs.")
def info(model_file: Path, as_json: bool) -> None:
    """Print what MODEL holds and how it was built."""
    from fastfm.io.models import load_model

    loaded = load_model(model_file)
    shape, template = loaded.atlas.shape, loaded.atlas.template
    settings = asdict(loaded.settings)
    facts: dict[str, Any] = {
        "scans": loaded.scans,
        "people": loaded.people,
        "vertices": len(shape.mean),
        "triangles": len(template.triangles),
        "modes": len(shape.variances),
        "modes_for_95_percent": shape.modes_for(0.95),
        "units": "mm" if loaded.metric else "unknown",
        "landmarks": list(template.labels),
        "norms": loaded.norms is not None,
        "least_vertices": settings.pop("vertices"),
        **settings,
    }
    if as_json:
        click.echo(json.dumps(facts, indent=1))
        return
    for name, value in facts.items():
        text = (
            " ".join(value) if isinstance(value, list) else ("no", "yes")[value] if isinstance(value, bool) else value
        )
        say(f"{name.replace('_', ' '):<22}{text}", err=False)


@model.command()
@model_argument
@click.option("-o", "--out", required=True, type=click.Path(dir_okay=False, path_type=Path), help="A .ply file.")
@quiet_option
def mean(model_file: Path, out: Path, quiet: bool) -> None:
    """Write the mean face of MODEL."""
    from fastfm.geometry.mesh import Mesh
    from fastfm.io.models import load_model

    atlas = load_model(model_file).atlas
    _write_new_mesh(out, Mesh(atlas.shape.mean, atlas.template.triangles))
    if not quiet:
        say(f"Wrote {out}")


@model.command()
@model_argument
@click.option(
    "-o", "--out", required=True, type=click.Path(path_type=Path), help="A folder, or for one face a .ply file."
)
@click.option("-n", "--count", type=click.IntRange(1, _MOST_SAMPLES), help="Faces.  [default: 10, or 1 in a file]")
@click.option("--modes", type=click.IntRange(1), help="Vary only this many leading modes.  [default: all]")
@click.option(
    "--seed", type=click.IntRange(0), default=0, show_default=True, help="The same seed gives the same faces."
)
@quiet_option
def sample(model_file: Path, out: Path, count: int | None, modes: int | None, seed: int, quiet: bool) -> None:
    """Write random faces of MODEL, with their coefficients."""
    import numpy as np

    from fastfm.cli.outputs import coefficient_cells
    from fastfm.cohort.output_folder import OutputFolder
    from fastfm.geometry.mesh import Mesh
    from fastfm.io.meshes import MESH_SUFFIXES, write_mesh
    from fastfm.io.models import load_model
    from fastfm.io.tables import write_table

    atlas = load_model(model_file).atlas
    one_file = out.suffix.lower() in MESH_SUFFIXES
    if one_file and (count or 1) > 1:
        raise click.UsageError(f"{count} faces need a folder, not the file {out}.")
    count = count or (1 if one_file else 10)
    drawn = np.random.default_rng(seed).standard_normal((count, len(atlas.shape.variances[:modes])))
    meshes = (Mesh(atlas.shape.standard(coefficients), atlas.template.triangles) for coefficients in drawn)
    if one_file:
        _write_new_mesh(out, next(meshes))
    else:
        ids = [f"sample_{number:0{len(str(count))}}" for number in range(1, count + 1)]
        with OutputFolder(out, "model sample", [model_file]) as folder:
            folder.reserve(["coefficients.csv", *(f"{name}.ply" for name in ids)])
            for name, mesh in zip(ids, meshes, strict=True):
                write_mesh(folder.staging / f"{name}.ply", mesh)
            rows = ({"id": name, **coefficient_cells(row)} for name, row in zip(ids, drawn, strict=True))
            write_table(folder.staging / "coefficients.csv", rows)
            folder.publish({"count": count, "modes": modes, "seed": seed})
    if not quiet:
        say(f"Wrote {out}")


@model.command()
@model_argument
@click.option(
    "-o", "--out", type=click.Path(file_okay=False, path_type=Path), help="Folder for quality.csv and quality.png."
)
@quiet_option
def evaluate(model_file: Path, out: Path | None, quiet: bool) -> None:
    """Print the compactness, generalisation and specificity of MODEL, and with -o plot them."""
    from fastfm.cohort.output_folder import OutputFolder
    from fastfm.io.files import write_atomically
    from fastfm.io.models import load_model
    from fastfm.io.tables import write_table
    from fastfm.report.quality import quality_plot, quality_rows

    loaded = load_model(model_file)
    rows = quality_rows(loaded.quality)
    if not (quiet and out):
        click.echo("  ".join(rows[0]))
        for row in rows:
            click.echo("  ".join(f"{value:{len(column)}.{3 * (column != 'modes')}f}" for column, value in row.items()))
    if out:
        with OutputFolder(out, "model evaluate", [model_file]) as folder:
            write_table(folder.staging / "quality.csv", rows)
            plot = quality_plot({model_file.name: loaded.quality}, metric=loaded.metric)
            write_atomically(folder.staging / "quality.png", plot)
            folder.publish({})


def _write_new_mesh(path: Path, mesh: "Mesh") -> None:
    """A lone file has no record of who made it, so only its own content may be there already."""
    from fastfm.io.files import write_atomically
    from fastfm.io.formats.ply import ply_bytes

    if path.suffix.lower() != ".ply":
        raise click.UsageError(f"Meshes are written as PLY, so the name {path} must end in .ply.")
    content = ply_bytes(mesh, {})
    if path.exists() and not (path.is_file() and path.read_bytes() == content):
        raise click.ClickException(f"{path} exists and holds something else: remove it, or choose another -o")
    write_atomically(path, content)
