"""Work on a Dask cluster, whose workers must have the same fastfm and see the same files."""

import pickle
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from fastfm.cohort.digests import code_digest
from fastfm.cohort.mapping import RunError, WorkerError, attempt, log, overdue
from fastfm.core.errors import FastfmError
from fastfm.core.mapper import Item, Result

_CONNECTING = 10  # seconds
_CRASHED = WorkerError("each Dask worker that took this scan crashed or ran out of memory")


def connect(address: str) -> Any:
    """A client of the scheduler at `address`."""
    try:
        import distributed
    except ImportError as error:
        raise RunError("a scheduler needs Dask: install fastfm3d[cluster]") from error
    try:
        return distributed.Client(address, timeout=_CONNECTING, set_as_default=False)
    except (OSError, ValueError) as error:
        raise RunError(f"no Dask scheduler answers at {address}: {error}") from error


@dataclass(frozen=True)
class DaskPool:
    client: Any  # a distributed.Client
    timeout: float | None = None

    def run(
        self, function: Callable[[Item], Result], items: Sequence[Item]
    ) -> Generator[tuple[int, Result | FastfmError], None, None]:
        if not self.client.nthreads():
            log.warning("The scheduler has no workers yet. Waiting for one.")
        # Pickled, because Dask would take dataclasses apart.
        pickled, suspects = pickle.dumps(function), []
        for index, outcome in self._outcomes(pickled, items):
            if outcome is _CRASHED and len(items) > 1:
                suspects.append(index)
            else:
                yield index, outcome
        for index in suspects:  # Dask blames all that a dying worker held, so each gets a trial of its own
            yield index, dict(self._outcomes(pickled, [items[index]]))[0]

    def _outcomes(self, function: bytes, items: Sequence[object]) -> Iterator[tuple[int, Any]]:
        import dask.config
        import distributed

        # As a task of its own the function travels once a worker and, unlike scattered data, outlives that worker.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
            shared = self.client.submit(bytes, function, pure=False)
            pickled = [pickle.dumps(item) for item in items]
            futures = self.client.map(
                _attempt_in_time, pickled, function=shared, code=code_digest(), timeout=self.timeout, pure=False
            )
        indices = {future.key: index for index, future in enumerate(futures)}
        try:
            finished = distributed.as_completed(futures, loop=self.client.loop, with_results=True, raise_errors=False)
            for future, answer in finished:
                yield indices[future.key], _outcome(future, answer)
        finally:
            for future in [*futures, shared]:
                future.release()


def _outcome(future: Any, answer: Any) -> Any:
    import distributed

    if isinstance(answer, bytes):  # whatever the status is by now: the worker that held it may have died since
        return pickle.loads(answer)
    if future.status != "error":
        return RunError("the Dask scheduler has gone, or cancelled the work")
    if isinstance(error := future.exception(), distributed.KilledWorker):
        return _CRASHED
    return RunError(f"a Dask worker cannot run fastfm: {error}")


def _attempt_in_time(item: bytes, function: bytes, code: str, timeout: float | None) -> bytes:
    """The worker is not ours to kill, so a hanging item is left behind on a thread of its own."""
    if code != code_digest():
        raise RunError("it has another version")
    work, outcomes = (pickle.loads(function), pickle.loads(item)), []
    thread = threading.Thread(target=lambda: outcomes.append(attempt(*work)), daemon=True)
    thread.start()
    thread.join(timeout)
    return pickle.dumps(outcomes[0] if outcomes else overdue(timeout or 0))
