"""Train the landmarker that ships with fastfm, on simulated scans alone.

    FASTFM_HEADS=FOLDER python -m bench.train_landmarker WORK fastfm/model/landmarker.h5

FOLDER holds adult.npz. The scans are kept in WORK (2 GB), so a second run only trains.
"""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench.simulation.heads import population
from bench.simulation.variety import marks_of, varied_scan
from fastfm.core.threads import one_thread
from fastfm.geometry.mesh import Mesh
from fastfm.io.models import save_landmarker
from fastfm.landmarking.training import Example, train_landmarker


@dataclass(frozen=True)
class VariedScans(Sequence):
    work: Path
    size: int

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, seed: int) -> Example:
        path = self.work / f"{range(self.size)[seed]:04d}.npz"
        if not path.exists():
            mesh, marks = varied_scan(seed)
            np.savez(path, mesh.vertices.astype(np.float32), mesh.triangles, list(marks.values()))
        vertices, triangles, points = np.load(path).values()
        return Mesh(vertices, triangles), dict(zip(population("infant").landmarks, points, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("out", type=Path)
    args = parser.parse_args()

    args.work.mkdir(parents=True, exist_ok=True)
    heads = population("infant"), population("adult")
    upright = dict(zip(heads[0].landmarks, sum(marks_of(head, head.mean) for head in heads) / 2, strict=True))
    with one_thread():
        training = train_landmarker(VariedScans(args.work, 2000), folds=1, upright=upright, effort=0.6)
    save_landmarker(args.out, training.landmarker)
    print(f"held out: {len(training.errors)} scans, {training.failed} failed, {np.nanmean(training.errors):.2f} mm")


if __name__ == "__main__":
    main()
