"""The `fastfm` command."""

import contextlib
import ctypes
import gc
import logging
import os
import sys
from typing import Any

import click

import fastfm
from fastfm.cli.fit_command import fit
from fastfm.cli.model_commands import model
from fastfm.cli.review_command import review
from fastfm.cli.scan_commands import assess, build, landmark, register
from fastfm.cli.status import INTERRUPTED
from fastfm.cli.study_commands import change, compare
from fastfm.cli.terminal import LogHandler, say
from fastfm.cli.train_command import train_landmarker


class _Commands(click.Group):
    """Turns what can go wrong into one line and an exit status."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        log, handler = logging.getLogger("fastfm"), LogHandler()
        log.addHandler(handler)
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit, click.Abort, BrokenPipeError):
            raise  # Click's own to handle
        except fastfm.OptionError as error:
            raise click.UsageError(str(error)) from error
        except (fastfm.FastfmError, OSError) as error:
            raise click.ClickException(str(error)) from error
        except MemoryError as error:
            raise click.ClickException("out of memory") from error
        except Exception as error:
            log.debug("internal error", exc_info=error)
            raise click.ClickException(f"internal error, {error!r} (FASTFM_DEBUG=1 shows the traceback)") from error
        except KeyboardInterrupt:
            resumes = ctx.invoked_subcommand in ("build", "landmark", "register", "assess", "compare", "change")
            say("Interrupted." + " The same command carries on from here." * resumes)
            ctx.exit(INTERRUPTED)
        finally:
            log.removeHandler(handler)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(fastfm.__version__, prog_name="fastfm")
def cli() -> None:
    """Statistical models of faces from raw 3D scans.

    As MODEL, give a file that `build` wrote, or `standard` for the bundled one.

    Exit status: 0 all done, 1 nothing could be done, 2 wrong call, 3 finished but some inputs failed.
    """


for command in (build, landmark, register, assess, compare, change, fit, review, train_landmarker, model):
    cli.add_command(command)


def _keep_freed_memory() -> None:
    """glibc hands a scan's arrays back to the system, and the next scan's then fault in page by page.

    The larger arrays of a cohort should go back at once, or they would raise the peak.
    """
    if sys.platform == "linux":
        with contextlib.suppress(AttributeError):  # another C library
            trim_threshold, mmap_threshold, arenas = -1, -3, -8
            ctypes.CDLL(None).mallopt(arenas, 1)
            ctypes.CDLL(None).mallopt(mmap_threshold, 8 << 20)
            ctypes.CDLL(None).mallopt(trim_threshold, 48 << 20)


def main() -> None:
    """The process is ours alone here, so its global settings are ours to choose."""
    os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"))
    if os.environ.get("FASTFM_DEBUG"):
        logging.getLogger("fastfm").setLevel(logging.DEBUG)
    _keep_freed_memory()
    gc.disable()  # until the imports are done and the work starts
    try:
        cli(prog_name="fastfm")
    finally:
        gc.freeze()  # spares the collections of the interpreter's shutdown
