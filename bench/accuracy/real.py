"""Landmarks and a build on real scans, which are not distributed with fastfm.

FASTFM_REAL names a folder of data sets, each with `scans/` and `landmarks/ID.csv`.
"""

import os
from pathlib import Path

from bench.accuracy.landmarks import scored, within_regions
from bench.cohorts import fastfm
from bench.simulation.score import score
from fastfm.io.tables import read_table

BUILDABLE = 10  # scans


def measure(work: Path, seed: int) -> dict[str, float]:
    figures = {}
    for folder in sorted(Path(os.environ["FASTFM_REAL"]).glob("*/landmarks")) if "FASTFM_REAL" in os.environ else ():
        data, out = folder.parent, work / "real" / folder.parent.name
        fastfm("landmark", data / "scans", "-o", out / "landmark")
        rows = scored(data, out / "landmark") | within_regions(data, out / "landmark")
        if unbiased := score("landmarks", data, out / "landmark" / "landmarks").get("unbiased"):
            rows["without each label's habitual offset, mm"] = unbiased
        for options in ((), ("--no-refine",)) if len(list(folder.iterdir())) >= BUILDABLE else ():
            name = " ".join(["build", *options])
            fastfm("build", data / "scans", "-o", out / name, *options)
            scans = read_table(out / name / "scans.csv", ["status", "in_model"])
            rows[f"{name}: registered"] = sum(scan["status"] != "failed" for scan in scans)
            rows[f"{name}: in the model"] = sum(scan["in_model"] == "true" for scan in scans)
        figures |= {f"{data.name}: {name}": value for name, value in rows.items()}
    return figures
