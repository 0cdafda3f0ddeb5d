"""Work on a Dask cluster, whose workers must have the same fastfm and see the same files."""

import pickle
import threading
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from typing import Any

from fastfm.cohort.digests import code_digest
from fastfm.cohort.mapping import RunError, WorkerError, attempt, log, overdue
from fastfm.core.errors import FastfmError
from fastfm.core.mapper import Item, Result

_CONNECTING = 10  # seconds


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
        import dask.config
        import distributed

        if not self.client.nthreads():
            log.warning("The scheduler has no workers yet. Waiting for one.")
        # Pickled, because Dask would take dataclasses apart. The function is a task of its own, so that it
        # travels once a worker and, unlike scattered data, outlives the worker that holds it.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
            shared = self.client.submit(bytes, pickle.dumps(function), pure=False)
            pickled = [pickle.dumps(item) for item in items]
            futures = self.client.map(
                _attempt_in_time, pickled, function=shared, code=code_digest(), timeout=self.timeout, pure=False
            )
        indices = {future.key: index for index, future in enumerate(futures)}
        try:
            for batch in distributed.as_completed(futures, with_results=True, raise_errors=False).batches():
                for future, answer in batch:
                    yield indices[future.key], _outcome(future, answer)
        finally:
            for future in [*futures, shared]:
                future.release()


def _outcome(future: Any, answer: Any) -> Any:
    import distributed

    if future.status == "finished":
        return pickle.loads(answer)
    if future.status != "error":
        return RunError("the Dask scheduler has gone, or cancelled the work")
    if isinstance(error := future.exception(), distributed.KilledWorker):
        return WorkerError("each Dask worker that took this scan crashed or ran out of memory")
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
