"""The inputs and builds that several measurements share, made once in the work folder."""

import subprocess
import sys
from pathlib import Path

from bench.simulation.scans import simulate


def cohort(work: Path, kind: str, count: int, seed: int, raw: bool = False, bump: float = 0) -> Path:
    folder = work / f"{kind}{'_raw' * raw}{f'_bump{bump:g}' * bool(bump)}_{count}_seed{seed}"
    if not (folder / "truth" / f"s{count - 1:04d}.npz").exists():
        simulate(folder, kind, count, seed, raw=raw, bump=bump)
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
