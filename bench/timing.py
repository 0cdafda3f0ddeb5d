"""CPU seconds of a call, or of a command with all its processes."""

import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Mapping


def call_seconds(
    function: Callable[[], object], repeats: int = 3, clock: Callable[[], float] = time.process_time
) -> float:
    """The least of `repeats` calls."""

    def once() -> float:
        start = clock()
        function()
        return clock() - start

    return min(once() for _ in range(repeats))


def python_seconds(*arguments: object, environment: Mapping[str, str] | None = None) -> float:
    """Of `python ARGUMENTS`, on one core where the system can hold it to one."""

    def one_core() -> None:
        if hasattr(os, "sched_setaffinity"):
            os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])

    command, before = [sys.executable, *map(str, arguments)], resource.getrusage(resource.RUSAGE_CHILDREN)
    # Without stored bytecode, each start would compile the Python sources anew.
    variables = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", **(environment or {})}
    done = subprocess.run(command, env=variables, preexec_fn=one_core, capture_output=True)
    if done.returncode not in (0, 3):
        raise SystemExit(f"{' '.join(command)} failed:\n{done.stderr.decode()}")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def command_seconds(*arguments: object, environment: Mapping[str, str] | None = None) -> float:
    """Of `fastfm ARGUMENTS`."""
    return python_seconds("-m", "fastfm", *arguments, environment=environment)
