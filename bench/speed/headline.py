"""The whole `fastfm build` against MeshMonk's non-rigid step alone, and the cost of starting up."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.cohorts import built, cohort, peer_seconds
from bench.lacking import Lacking
from bench.timing import command_seconds, python_seconds

SCANS = 45
PEER_SCANS = 8  # its time hardly varies within a cohort
IMPORTS = "import numba, scipy.sparse"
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


def _starting_up(folder: Path, out: Path) -> dict[str, float]:
    few, model = sorted((folder / "scans").iterdir())[:8], built(folder) / "model.h5"
    with TemporaryDirectory() as empty:
        cold, warm = (afresh(out, "build", *few, environment={"NUMBA_CACHE_DIR": empty}) for _ in range(2))
    rounds = [
        (python_seconds("-c", IMPORTS), afresh(out, "landmark", few[0]), afresh(out, "register", model, few[0]))
        for _ in range(7)
    ]
    imports, landmark, register = map(min, zip(*rounds, strict=True))
    return {
        f"{IMPORTS}: CPU s": imports,
        "landmark of one scan, in those imports": landmark / imports,
        "register of one scan, in those imports": register / imports,
        "compiling in the first build, in those imports": (cold - warm) / imports,
    }


def _plot(figures: dict[str, float], path: Path) -> None:
    import matplotlib.pyplot as plt

    names = [name for name in COHORTS if f"{name}: build, times faster" in figures]
    figure, panel = plt.subplots(figsize=(7, 2.9), layout="constrained")
    for shift, tool, colour in ((-0.2, "MeshMonk, non-rigid step", "#999999"), (0.2, "fastfm, whole build", "#0072b2")):
        seconds = [figures[f"{name}: {tool}, CPU s a scan"] for name in names]
        bars = panel.barh([row + shift for row in range(len(names))], seconds, 0.4, color=colour, label=tool)
        panel.bar_label(bars, fmt="%.2f", padding=3)
    panel.set(yticks=range(len(names)), yticklabels=list(names), xlabel="CPU seconds a scan")
    panel.invert_yaxis()
    panel.spines[["top", "right"]].set_visible(False)
    panel.legend(frameon=False, loc="upper right")
    figure.savefig(path, dpi=110)


def measure(work: Path, seed: int) -> dict[str, float]:
    figures, out = {}, work / "timed"
    for name, (kind, raw) in COHORTS.items():
        try:
            folder = cohort(work, kind, SCANS, seed, raw=raw)
        except Lacking as lack:
            print(f"Skipped the {name} cohort: {lack}")
            continue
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
    return figures | _starting_up(cohort(work, "infant", SCANS, seed), out)
