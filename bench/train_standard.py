"""Build the models that ship with fastfm, from simulated infants, adults and the ages between.

    FASTFM_HEADS=FOLDER python -m bench.train_standard WORK fastfm/morphable/standard.h5
    FASTFM_HEADS=FOLDER python -m bench.train_standard WORK fastfm/morphable/standard-head.h5 --region head

FOLDER holds adult.npz. The scans are kept in WORK (200 MB each), so a second run only builds. A file refers to the
bundled landmarker, so it must be built again whenever that gains or loses a point. That gives it a new template,
whose identity docs/templates.md states.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

import fastfm
from bench.simulation.heads import population
from bench.simulation.scans import draw_head, scan, write_ply
from bench.training.anatomy import ageing
from fastfm.io.files import write_atomically
from fastfm.morphable.file.model_files import model_bytes

SCANS, MODES = {"face": 120, "head": 72}, {"face": 24, "head": 12}


def simulated_scan(work: Path, index: int, whole_head: bool) -> Path:
    """A neutral face. A third are infants, a third adults, and a third lie on the way from one to the other."""
    path = work / f"standard{'_head' * whole_head}{index:03d}.ply"
    if not path.exists():
        rng, kind = np.random.default_rng([2028, index]), ("infant", "adult")[index % 2]
        heads = population(kind)
        head = draw_head(heads, rng, raw=False) + (index % 3 == 0) * rng.uniform(0.1, 0.6) * ageing(kind)
        write_ply(path, *scan(heads, heads.surface(head), rng, raw=False, spacing=1.4, whole=whole_head))
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--region", choices=SCANS, default="face")
    args = parser.parse_args()

    args.work.mkdir(parents=True, exist_ok=True)
    scans = [simulated_scan(args.work, index, args.region == "head") for index in range(SCANS[args.region])]
    settings = fastfm.ModelSettings(max_modes=MODES[args.region], region=args.region)
    build = fastfm.build_model(scans, settings=settings, include=[path.stem for path in scans], units="mm", jobs=1)
    write_atomically(args.out, model_bytes(replace(build.model, norms=None), bundled=True))
    print(
        build.scans, f"{args.out.stat().st_size / 1e6:.1f} MB, template {fastfm.describe_model(args.out)['template']}"
    )


if __name__ == "__main__":
    main()
