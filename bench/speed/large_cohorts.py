"""How `fastfm build` grows with the cohort and with the cores. Times are by the clock, so run it on an idle machine.

Simulating a scan takes far longer than registering it. So the large cohorts are copies of 45
simulated infants, each copy smoothly warped by about a millimetre and rigidly moved.
"""

import resource
import shutil
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
from scipy.spatial.transform import Rotation

import fastfm
from bench.cohorts import cohort
from fastfm.execution.pools import PoolMapper
from fastfm.execution.store import Kept, Store
from fastfm.morphable.file.model_files import bundled_landmarker
from fastfm.pipeline.arguments import many_scans
from fastfm.pipeline.cohort_build import build_cohort, fit_model
from fastfm.pipeline.stages import Pipeline, Preparation
from fastfm.registration.template.transfer import Registration
from fastfm.report.cohort import ScanRow, cohort_page
from fastfm.report.thumbnail import thumbnail

ORIGINALS = 45


def warped(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    waves = points.astype(np.float32) @ rng.normal(0, 0.02, (3, 4)).astype(np.float32)
    return points + np.sin(waves + rng.uniform(0, 7, 4).astype(np.float32)) @ rng.normal(0, 0.4, (4, 3))


def copies(originals: Path, folder: Path, count: int) -> list[Path]:
    sources, files = sorted(originals.iterdir()), [folder / f"c{index:05d}.ply" for index in range(count)]
    for index, file in enumerate(files):
        if not file.exists():
            mesh, rng = fastfm.read_mesh(sources[index % len(sources)]), np.random.default_rng(index)
            moved = Rotation.random(None, rng).apply(warped(mesh.vertices, rng)) + rng.normal(0, 100, 3)
            fastfm.write_mesh(file, fastfm.Mesh(moved, mesh.triangles))
    return files


class Timed(NamedTuple):
    seconds: float
    gigabytes: float  # the peak of the resident memory summed over all processes, which counts shared pages in each
    main_share: float  # of all CPU time, that of the main process with all its threads


def timed_build(files: list[Path], out: Path, jobs: int) -> Timed:
    start, peak, before = time.perf_counter(), 0, resource.getrusage(resource.RUSAGE_CHILDREN)
    run = psutil.Popen([sys.executable, "-m", "fastfm", "build", *files, "-o", out, "-q", "--jobs", str(jobs)])
    run.cpu_affinity(run.cpu_affinity()[:jobs])  # or the threads that hash files would use every core
    while run.status() != psutil.STATUS_ZOMBIE:  # which can still be asked for its times
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(process.memory_info().rss for process in [run, *run.children()]))
        time.sleep(0.1)
    seconds, own = time.perf_counter() - start, run.cpu_times()
    if run.wait() not in (0, 3):
        raise SystemExit("fastfm build failed")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return Timed(seconds, peak / 1e9, (own.user + own.system) / (sum(after[:2]) - sum(before[:2])))


def whole_builds(originals: Path, work: Path, count: int) -> dict[str, float]:
    files, out, tenth = (
        copies(originals, work / f"copies_of_{originals.parent.name}", count),
        work / "timed",
        count // 10,
    )

    def afresh(scans: int, jobs: int) -> Timed:
        shutil.rmtree(out, ignore_errors=True)
        return timed_build(files[:scans], out, jobs)

    afresh(4, 1)  # compiles
    (small, *_), (one_core, *_), (large, memory, main) = afresh(tenth, 2), afresh(count, 1), afresh(count, 2)
    return {
        f"build of {count:,} scans on two cores, s": large,
        f"the same, in builds of {tenth:,}": large / small,
        "the same, GB over all processes": memory,
        "the same, share of the CPU time that is not on the workers": main,
        "the same, scans in the model": fastfm.load_model(out / "model.h5").scans,
        "two cores, times faster than one": one_core / large,
        "rerun with nothing changed, as a share": timed_build(files, out, 2)[0] / large,
    }


@dataclass(frozen=True)
class WarpedCopy:
    original: Kept[Registration]
    seed: int

    def load(self) -> Registration:
        registration = self.original.load()
        return replace(registration, vertices=warped(registration.vertices, np.random.default_rng(self.seed)))


def cohort_wide(originals: Path, work: Path, count: int) -> dict[str, float]:
    """Rejection, PCA, quality, norms and the report, on registered faces that are read from the store."""
    settings = fastfm.ModelSettings()
    with fastfm.Workers(2, timeout=600) as pool:
        pipeline = Pipeline(Preparation(bundled_landmarker()), PoolMapper(pool), Store(work / "store"), thumbnail)
        real, model = build_cohort(many_scans(originals, None, None).scans(), pipeline, settings, {})
        real, entries = [entry for entry in real if entry.registration], {}
        for index in range(count):
            entry, name = real[index % len(real)], f"c{index:05d}"
            face, copy = replace(entry.face, fingerprint=name), WarpedCopy(entry.registration, index)
            entries[name] = replace(entry, id=name, subject=fastfm.Subject(), face=face, registration=copy)
        start = time.perf_counter()
        model = fit_model(model.atlas, pipeline, settings, {}, entries)
        cohort_page("build", [ScanRow(entry.id, "ok", "", entry.picture) for entry in entries.values()], model)
        seconds = time.perf_counter() - start
    own, worker = (resource.getrusage(who).ru_maxrss / 1e6 for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return {
        f"cohort-wide stages on {count:,} registered faces, s": seconds,
        "those stages, GB over all processes at most": own + 2 * worker,
    }


def measure(work: Path, seed: int, count: int = 1000) -> dict[str, float]:
    originals = cohort(work, "infant", ORIGINALS, seed) / "scans"
    figures = whole_builds(originals, work, count)
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        return figures | fresh.submit(cohort_wide, originals, work, 10 * count).result()
