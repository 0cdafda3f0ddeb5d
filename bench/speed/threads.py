"""How much of their work the API's threads do under the interpreter's lock, which bounds the gain from more cores.

py-spy samples one thread from outside, once counting all samples and once only those that hold the lock.
"""

import shutil
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import fastfm
from bench.cohorts import built, cohort
from bench.lacking import Lacking
from bench.timing import call_seconds

VERBS = ("landmark", "register", "assess")
STARTING = ("load_overload", "<module>", "_tools")  # done once in a process


def call(verb: str, folder: Path):
    meshes = [fastfm.read_mesh(path) for path in sorted((folder / "scans").iterdir())]
    if verb == "landmark":
        return partial(fastfm.find_landmarks_all, meshes)
    return partial(getattr(fastfm, f"{verb}_all"), fastfm.load_model(folder / "build/model.h5"), meshes)


def samples(spy: str, verb: str, folder: Path, *options: str) -> int:
    stacks, child = folder / "stacks.txt", [sys.executable, "-m", "bench.speed.threads", verb, folder]
    stacks.unlink(missing_ok=True)
    subprocess.run([spy, "record", "-f", "raw", "-r", "200", "-o", stacks, *options, "--", *child], capture_output=True)
    if not stacks.exists():
        raise Lacking("py-spy may not look into processes here")
    within = (line.partition("attempt (")[2] for line in stacks.read_text().splitlines())  # the work on one scan
    return sum(int(line.split()[-1]) for line in within if line and not any(name in line for name in STARTING))


def measure(work: Path, seed: int) -> dict[str, float]:
    if not (spy := shutil.which("py-spy", path=Path(sys.executable).parent) or shutil.which("py-spy")):
        raise Lacking('it needs py-spy: pip install -e ".[bench]"')
    built(folder := cohort(work, "infant", 45, seed))
    figures = {}
    for verb in VERBS:
        held = samples(spy, verb, folder, "--gil") / samples(spy, verb, folder, "--idle")
        one, two = (call_seconds(partial(call(verb, folder), jobs=jobs), 2, time.perf_counter) for jobs in (1, 2))
        figures |= {f"{verb}: share under the lock": held, f"{verb}: two threads, times faster than one": one / two}
    return figures


if __name__ == "__main__":
    call(sys.argv[1], Path(sys.argv[2]))(jobs=1)
