"""Landmarks and correspondence on scans of twelve averages of real adults, if FASTFM_HEADS has `composites.npz`."""

from pathlib import Path

from bench.accuracy.correspondence import COUNT, against_meshmonk
from bench.accuracy.landmarks import scored
from bench.cohorts import built, cohort, fastfm
from bench.simulation.score import score


def measure(work: Path, seed: int) -> dict[str, float]:
    scans = cohort(work, "composites", 12, seed)
    figures = {f"landmarks: {name}": value for name, value in scored(scans, built(scans)).items()}
    figures |= {f"own model: {name}": value for name, value in against_meshmonk(scans).items()}
    for kind in ("infant", "adult"):
        model, out = built(cohort(work, kind, COUNT, seed)) / "model.h5", scans / f"with_{kind}s"
        fastfm("register", model, scans / "scans", "-o", out)
        figures[f"model of simulated {kind}s: error, mm"] = score("correspondence", scans, out / "registered")["mean"]
    return figures
