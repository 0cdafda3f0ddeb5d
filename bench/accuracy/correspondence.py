"""Correspondence against MeshMonk's, for the scans of a build and for new ones registered to its model."""

import shutil
from pathlib import Path

import numpy as np

from bench.cohorts import built, cohort, fastfm, peer
from bench.simulation.score import score
from fastfm.io.tables import read_table

COUNT, NEW = 45, 20
RAW_FOR_PEER = 8  # it takes up to 20 s for each


def against_meshmonk(folder: Path, count: int | None = None) -> dict[str, float]:
    """The share is of the first `count` scans, by default all."""
    out = built(folder)
    ours, theirs = (score("correspondence", folder, of) for of in (out / "registered", peer(folder, count=count)))
    statuses = [row["status"] for row in read_table(out / "scans.csv", ["status"])]
    return {
        "error, mm": ours["mean"],
        "MeshMonk's error, mm": theirs["mean"],
        "error over MeshMonk's": np.mean([ours["per_scan"][name] for name in theirs["per_scan"]]) / theirs["mean"],
        "worst scan, mm": ours["worst"],
        "off the surface, mm": ours["off_surface"],
        "coverage": ours["coverage"],
        "flipped": ours["flipped"],
        "scans missing": ours["missing"],
        "scans to review": statuses.count("review"),
    }


def unrefined(folder: Path) -> dict[str, float]:
    out = built(folder, "--no-refine")
    figures, rows = score("correspondence", folder, out / "registered"), read_table(out / "scans.csv", ["in_model"])
    return {
        "--no-refine: error, mm": figures["mean"],
        "--no-refine: coverage": figures["coverage"],
        "--no-refine: flipped": figures["flipped"],
        "--no-refine: scans missing": figures["missing"],
        "--no-refine: scans left out of the model": sum(row["in_model"] != "true" for row in rows),
    }


def new_over_built(folder: Path, larger: Path) -> float:
    """`larger` begins with the scans of `folder`. All are scored together, so that a shared slide would show."""
    out, scans = built(folder), sorted((larger / "scans").iterdir())
    new = [scan for scan in scans if not (folder / "scans" / scan.name).exists()]
    fastfm("register", out / "model.h5", *new, "-o", larger / "new")
    together = larger / "together"
    shutil.rmtree(together, ignore_errors=True)
    for source in (out, larger / "new"):
        shutil.copytree(source / "registered", together, dirs_exist_ok=True)
    errors, names = score("correspondence", larger, together)["per_scan"], {scan.stem for scan in new}
    return np.mean([errors[n] for n in errors.keys() & names]) / np.mean([errors[n] for n in errors.keys() - names])


def measure(work: Path, seed: int) -> dict[str, float]:
    figures = {}
    for kind in ("infant", "adult"):
        for raw in (False, True):
            folder = cohort(work, kind, COUNT, seed, raw=raw)
            compared = against_meshmonk(folder, RAW_FOR_PEER if raw else None) | unrefined(folder)
            figures |= {f"{'raw ' * raw}{kind}: {name}": value for name, value in compared.items()}
        ratio = new_over_built(cohort(work, kind, COUNT, seed), cohort(work, kind, COUNT + NEW, seed))
        figures[f"{kind}: error of {NEW} registered scans over that of the built ones"] = ratio
    return figures
