"""What a command shows while it works. All of it goes to standard error, and none of it needs a thread."""

import logging
import mmap
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import click

_REDRAW = 0.1  # seconds
_LOG_LINE = 30.0  # seconds between lines where the output is no terminal
_CLEAR_LINE = "\r\x1b[K"


def say(message: str, *, err: bool = True) -> None:
    """Names come from users' files, so control characters are kept from the terminal."""
    click.echo("".join(letter if letter.isprintable() or letter == "\n" else " " for letter in message), err=err)


class LogHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(self.format(record))


@contextmanager
def announce_compiling() -> Iterator[None]:
    """Say so, once, as soon as this process or a worker forked from it compiles a kernel."""
    from numba.core import event

    said = mmap.mmap(-1, 1)  # shared with the workers

    class Announcer(event.Listener):  # type: ignore[misc]
        def on_start(self, _: Any) -> None:
            if not said[0]:
                said[0] = 1
                notice = "First run: compiling the kernels, which takes up to a minute. Later runs start at once.\n"
                os.write(2, (_CLEAR_LINE * os.isatty(2) + notice).encode())

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
        yield


@contextmanager
def progress_display() -> Iterator[Callable[[str, int, int], None]]:
    """Bars on a terminal; in a log, a line at the end of each stage and now and then in a long one."""
    shown = time.monotonic()

    def due(interval: float) -> bool:
        nonlocal shown
        if late := time.monotonic() - shown > interval:
            shown = time.monotonic()
        return late

    def line(stage: str, done: int, total: int) -> None:
        if due(_LOG_LINE) or done == total:
            say(f"{stage}: {done}/{total}")

    if not sys.stderr.isatty():
        yield line
        return

    from rich import progress
    from rich.console import Console

    columns = ("{task.description}", progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeElapsedColumn())
    with progress.Progress(*columns, console=Console(stderr=True), auto_refresh=False, redirect_stdout=False) as bars:

        def bar(stage: str, done: int, total: int) -> None:
            bars.update(bars.task_ids[-1] if done else bars.add_task(stage, total=total), completed=done)
            if due(_REDRAW) or done == total:
                bars.refresh()

        yield bar
