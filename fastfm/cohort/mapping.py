"""Per-scan work on a pool of workers, where a failure costs only its own scan."""

import logging
import traceback
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from fastfm.core.errors import FastfmError
from fastfm.core.mapper import Item, Result
from fastfm.core.threads import one_thread
from fastfm.io.files import WriteError

Progress = Callable[[str, int, int], None]  # stage, items done, items in all

log = logging.getLogger(__name__)


class WorkerError(FastfmError):
    """The work was lost, and the scan may not be to blame. Such a failure is never stored."""


class RunError(FastfmError):
    """No scan can go on: the output folder cannot be used, or the workers cannot be reached."""


class Pool(Protocol):
    def run(
        self, function: Callable[[Item], Result], items: Sequence[Item]
    ) -> Generator[tuple[int, Result | FastfmError], None, None]:
        """Each item's index with the outcome of `attempt`, as they finish."""


def attempt(function: Callable[[Item], Result], item: Item) -> Result | FastfmError:
    """The result, or an error without the traceback that would keep the scan's arrays alive."""
    try:
        with one_thread():
            return function(item)
    except FastfmError as error:
        return type(error)(str(error))
    except MemoryError:
        return WorkerError("the worker ran out of memory")
    except Exception as error:
        return internal_error(error)


def internal_error(error: Exception) -> WorkerError:
    """One line that is enough for a bug report. The traceback goes to the debug log."""
    log.debug("internal error", exc_info=error)
    frames = traceback.extract_tb(error.__traceback__)
    place = [frame for frame in frames if Path(__file__).parents[1] in Path(frame.filename).parents][-1]
    return WorkerError(f"internal error at {Path(place.filename).name}:{place.lineno}, {type(error).__name__}: {error}")


def overdue(timeout: float) -> WorkerError:
    return WorkerError(f"the worker gave no answer within {timeout:g} s (see --timeout)")


@dataclass
class PoolMapper:
    """A `Mapper` that reports its progress."""

    pool: Pool
    progress: Progress | None = None

    def __call__(
        self, function: Callable[[Item], Result], items: Sequence[Item], stage: str
    ) -> list[Result | FastfmError]:
        if not len(items):
            return []
        report = self.progress or (lambda *_: None)
        report(stage, 0, len(items))
        outcomes: dict[int, Result | FastfmError] = {}
        with closing(self.pool.run(function, items)) as finished:
            for index, outcome in finished:
                if isinstance(outcome, RunError | WriteError):
                    raise outcome
                outcomes[index] = outcome
                report(stage, len(outcomes), len(items))
        return [outcomes[index] for index in range(len(items))]
