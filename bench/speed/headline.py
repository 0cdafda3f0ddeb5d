"""The whole `fastfm build` against MeshMonk's non-rigid step alone, and the cost of starting up."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.cohorts import cohort, peer_seconds
from bench.timing import command_seconds, python_seconds

SCANS = 45
PEER_SCANS = 8  # its time hardly varies within a cohort
COHORTS = {
    "infant": ("infant", False),
    "adult": ("adult", False),
    "infant raw": ("infant", True),
    "adult raw": ("adult", True),
}


def afresh(out: Path, *arguments: object, **options) -> float:
    """With no finished work to reuse."""
    shutil.rmtree(out, ignore_errors=True)
    return command_seconds(*arguments, "-o", out, **options)


def _starting_up(scans: Path, out: Path) -> dict[str, float]:
    imports = min(python_seconds("-c", "import numba, scipy.sparse, trimesh") for _ in range(5))
    few = sorted(scans.iterdir())[:8]
    with TemporaryDirectory() as empty:
        cold, warm = (afresh(out, "build", *few, environment={"NUMBA_CACHE_DIR": empty}) for _ in range(2))
    return {
        "import numba, scipy.sparse, trimesh: CPU s": imports,
        "warm landmark of one scan, in those imports": min(afresh(out, "landmark", few[0]) for _ in range(5)) / imports,
        "compiling in the first build, in those imports": (cold - warm) / imports,
    }


def _plot(figures: dict[str, float], path: Path) -> None:
    import matplotlib.pyplot as plt

    figure, panel = plt.subplots(figsize=(7, 2.9), layout="constrained")
    for shift, tool, colour in ((-0.2, "MeshMonk, non-rigid step", "#999999"), (0.2, "fastfm, whole build", "#0072b2")):
        seconds = [figures[f"{name}: {tool}, CPU s a scan"] for name in COHORTS]
        bars = panel.barh([row + shift for row in range(len(COHORTS))], seconds, 0.4, color=colour, label=tool)
        panel.bar_label(bars, fmt="%.2f", padding=3)
    panel.set(yticks=range(len(COHORTS)), yticklabels=list(COHORTS), xlabel="CPU seconds a scan")
    panel.invert_yaxis()
    panel.spines[["top", "right"]].set_visible(False)
    panel.legend(frameon=False, loc="upper right")
    figure.savefig(path, dpi=110)


def measure(work: Path, seed: int) -> dict[str, float]:
    figures, out = {}, work / "timed"
    for name, (kind, raw) in COHORTS.items():
        folder = cohort(work, kind, SCANS, seed, raw=raw)
        if not figures:
            afresh(out, "build", folder / "scans")  # compiles
        peer = peer_seconds(folder, count=PEER_SCANS)
        ours, landmarks = (afresh(out, command, folder / "scans") / SCANS for command in ("build", "landmark"))
        figures |= {
            f"{name}: MeshMonk, non-rigid step, CPU s a scan": peer,
            f"{name}: fastfm, whole build, CPU s a scan": ours,
            f"{name}: build, times faster": peer / ours,
            f"{name}: landmark, times faster": peer / landmarks,
        }
    _plot(figures, work / "speed.png")
    return figures | _starting_up(cohort(work, "infant", SCANS, seed) / "scans", out)
