"""Landmark a folder of scans on your own executor, with progress, going on past those that fail.

python examples/landmarks_in_your_pool.py data_samples/scans
"""

import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import fastfm


def show_progress(stage: str, done: int, total: int) -> None:
    print(f"\r{stage} {done}/{total}", end="\n" * (done == total), file=sys.stderr)


if __name__ == "__main__":  # the executor needs this guard; fastfm does not
    with ProcessPoolExecutor(2) as executor:
        results = fastfm.find_landmarks_all(sys.argv[1], executor=executor, progress=show_progress)

    for result in results:
        if isinstance(result, fastfm.FailedScan):
            print(f"{result.id}: failed, {result.reason}")
        else:
            width = np.linalg.norm(result.landmarks["ex_l"] - result.landmarks["ex_r"])
            print(f"{result.id}: {result.status}, {width:.1f} {result.units} across the eyes")
