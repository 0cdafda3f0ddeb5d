"""The inputs and builds that several measurements share, made once in the work folder."""

import json
import subprocess
import sys
from pathlib import Path

from bench.lacking import require
from bench.simulation.scans import simulate


def cohort(work: Path, kind: str, count: int, seed: int, raw: bool = False, **options: object) -> Path:
    """The `options` are the simulator's, such as `condition` or `whole_head`."""
    tags = "_raw" * raw + "".join(f"_{name}_{value}" for name, value in options.items() if value)
    folder = work / f"{kind}{tags}_{count}_seed{seed}"
    if not (folder / "truth" / f"s{count - 1:04d}.npz").exists():
        simulate(folder, kind, count, seed, raw=raw, **options)
    return folder


def fastfm(*arguments: object) -> None:
    """Run the command line. Some scans failing is a result, not an error."""
    status = subprocess.run([sys.executable, "-m", "fastfm", *map(str, arguments), "--quiet"]).returncode
    if status not in (0, 3):
        raise SystemExit(f"fastfm {arguments[0]} ended with status {status}")


def built(cohort: Path, *options: str, command: str = "build") -> Path:
    """The output folder of `fastfm build`. fastfm itself keeps what is finished and still valid."""
    out = cohort / "".join([command, *options]).replace("/", "_")
    fastfm(command, cohort / "scans", "-o", out, *options)
    return out


def peer(cohort: Path, name: str = "meshmonk", count: int | None = None) -> Path:
    """The folder of a peer's registrations, which do not change from run to run."""
    out = cohort / name
    if len(list(out.glob("*.ply"))) < (count or len(list((cohort / "scans").iterdir()))):
        peer_seconds(cohort, name, count)
    return out


def peer_seconds(cohort: Path, name: str = "meshmonk", count: int | None = None) -> float:
    """Run a peer on the first `count` scans, and give its CPU seconds a scan."""
    require("meshmonk", "pyacvd", "pyvista", "rtree")
    command = [
        sys.executable,
        "-m",
        "bench.simulation.peers",
        name,
        cohort,
        cohort / name,
        *(["--count", str(count)] if count else []),
    ]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)["cpu_seconds_per_scan"]
