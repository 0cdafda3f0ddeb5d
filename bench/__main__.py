"""Measure fastfm, making the inputs as needed: `python -m bench speed` or `python -m bench accuracy`."""

import argparse
import importlib
import json
import os
import pkgutil
import platform
from pathlib import Path

from bench.lacking import Lacking

# Before NumPy loads: all CPU times are of one thread.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")


GROUPS = ["speed", "accuracy"]


def hardware() -> str:
    try:
        import cpuinfo

        processor = cpuinfo.get_cpu_info()["brand_raw"]
    except ImportError:
        processor = platform.machine()
    return f"{processor}, {os.cpu_count()} cores, {platform.system()}, Python {platform.python_version()}"


def measured(group: str, topic: str, work: Path, seed: int) -> dict[str, float]:
    try:
        figures = importlib.import_module(f"bench.{group}.{topic}").measure(work, seed)
    except ModuleNotFoundError as error:
        if str(error.name).partition(".")[0] in ("bench", "fastfm"):
            raise
        raise Lacking(f'it needs {error.name}: pip install -e ".[bench]"') from error
    if not figures:
        raise Lacking("its data are not here (see bench/README.md)")
    return figures


def topics_of(group: str) -> list[str]:
    return [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent / group)])]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("group", nargs="?", choices=GROUPS, help="by default both")
    parser.add_argument("topics", nargs="*", help="modules of that folder; by default all")
    parser.add_argument("--work", type=Path, default=Path("out/bench"), help="keeps inputs and figures")
    parser.add_argument("--seed", type=int, default=101)
    args = parser.parse_args()
    if unknown := [topic for topic in args.topics if topic not in topics_of(args.group)]:
        parser.error(f"no topic is named {unknown[0]}; there are {', '.join(topics_of(args.group))}")

    args.work.mkdir(parents=True, exist_ok=True)
    print(hardware())
    for group in [args.group] if args.group else GROUPS:
        for topic in args.topics or topics_of(group):
            try:
                figures = measured(group, topic, args.work.resolve(), args.seed)
            except Lacking as lack:
                print(f"\nSkipped {group} {topic}: {lack}", flush=True)
                continue
            (args.work / f"{group}_{topic}.json").write_text(json.dumps(figures, indent=1, default=float))
            print(f"\n| {topic} | |\n|---|---|")
            print("\n".join(f"| {name} | {value:.4g} |" for name, value in figures.items()), flush=True)


if __name__ == "__main__":
    main()
