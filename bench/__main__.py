"""Measure fastfm, making the inputs as needed: `python -m bench speed` or `python -m bench accuracy`."""

import argparse
import importlib
import json
import os
import pkgutil
import platform
from pathlib import Path

# Before NumPy loads: all CPU times are of one thread.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")


def hardware() -> str:
    import cpuinfo

    processor = cpuinfo.get_cpu_info()["brand_raw"]
    return f"{processor}, {os.cpu_count()} cores, {platform.system()}, Python {platform.python_version()}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("group", choices=["speed", "accuracy"])
    parser.add_argument("topics", nargs="*", help="modules of that folder; by default all")
    parser.add_argument("--work", type=Path, default=Path("out/bench"), help="keeps inputs and figures")
    parser.add_argument("--seed", type=int, default=101)
    args = parser.parse_args()

    args.work.mkdir(parents=True, exist_ok=True)
    print(hardware())
    every = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent / args.group)])]
    for topic in args.topics or every:
        figures = importlib.import_module(f"bench.{args.group}.{topic}").measure(args.work.resolve(), args.seed)
        (args.work / f"{args.group}_{topic}.json").write_text(json.dumps(figures, indent=1, default=float))
        print(f"\n| {topic} | |\n|---|---|")
        print("\n".join(f"| {name} | {value:.4g} |" for name, value in figures.items()), flush=True)


if __name__ == "__main__":
    main()
