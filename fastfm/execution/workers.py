"""Worker processes that may crash, hang or run out of memory."""

import multiprocessing
import os
import signal
import sys
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any, Self

from fastfm.core.errors import FastfmError
from fastfm.core.mapper import Item, Result
from fastfm.core.threads import available_cores
from fastfm.execution.inheritance import ByReference, inherit, records_in
from fastfm.execution.pools import Shipment, WorkerError, attempt, overdue, received

START = "fork" if sys.platform == "linux" else "spawn"  # the system libraries of macOS do not survive a fork

_TICK = 0.5  # seconds between looks at the clock
_BATCH, _LARGEST = 0.5, 64  # seconds and items that a worker is given at once; a message costs a millisecond

_position: list[Any] = []  # in a worker, its own


class Workers:
    """Processes for the `executor` of any verb, in which a crash or a hang costs one scan and not the program.

    They start as work calls for them, and end with the `with` block. A scan whose worker dies is
    tried once more. Except on Linux, the calling script needs an `if __name__ == "__main__"` guard.

    Parameters
    ----------
    jobs : int, optional
        The most processes. By default, and at most, one a core.
    timeout : float
        Seconds after which a silent worker is ended, and its scan fails.

    Examples
    --------
    >>> import fastfm
    >>> with fastfm.Workers(2, timeout=300) as workers:
    ...     results = fastfm.find_landmarks_all("data_samples/scans", executor=workers)
    >>> results
    Results(12 ok)
    """

    def __init__(self, jobs: int | None = None, *, timeout: float = 120.0) -> None:
        self._jobs, self._timeout = available_cores(jobs), timeout
        self._idle: list[_Worker] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        _end(self._idle)
        self._idle = []

    def run(
        self, function: Callable[[Item], Result], items: Sequence[Item]
    ) -> Generator[tuple[int, Result | FastfmError], None, None]:
        """Each item's index with its result or error, as they finish."""
        token, waiting, retried = uuid.uuid4().hex, deque(range(len(items))), set()
        busy: dict[_Worker, list[int]] = {}
        size = 1
        if records_in(function) and START == "fork":  # forking again is cheaper than sending a model
            _end([worker for worker in self._idle if not worker.inherited_records])
            self._idle = [worker for worker in self._idle if worker.inherited_records]
        try:
            while waiting or busy:
                while waiting and len(busy) < self._jobs:
                    worker = self._idle.pop() if self._idle else _Worker(token, function)
                    # Towards the end the batches shrink, so that all workers finish together.
                    count = max(min(size, len(waiting) // (2 * self._jobs - 1)), 1)
                    busy[worker] = [waiting.popleft() for _ in range(count)]
                    worker.give(token, function, [items[index] for index in busy[worker]])
                for worker in self._ending(list(busy)):
                    batch, answered = busy.pop(worker), worker.future.done()
                    error = worker.future.exception() if answered else None
                    if answered and error is None:
                        self._idle.append(worker)
                        size = min(int(_BATCH * len(batch) / (time.monotonic() - worker.given + 1e-9)), _LARGEST)
                        yield from zip(batch, worker.future.result(), strict=True)
                        continue
                    _end([worker], patience=5 if error else 0)  # pebble may have started another in its place
                    culprit = batch.pop(worker.position.value)
                    waiting.extendleft(reversed(batch))
                    if error is None or culprit in retried:
                        yield culprit, overdue(self._timeout) if error is None else _died(error)
                    else:
                        retried.add(culprit)
                        waiting.appendleft(culprit)
        finally:
            _end(list(busy))

    def _ending(self, workers: Sequence["_Worker"]) -> list["_Worker"]:
        """Those that have answered, died or run out of time, after a short wait."""
        start = time.monotonic()
        wait([worker.future for worker in workers], _TICK, FIRST_COMPLETED)
        waited = min(time.monotonic() - start, _TICK)  # a suspended run has no hanging worker
        for worker in workers:
            worker.watch(waited)
        return [worker for worker in workers if worker.future.done() or worker.waited > self._timeout]


class _Worker:
    """A pool of one. The workers of a larger pool share a pipe, which one that is killed can leave locked."""

    def __init__(self, token: str, function: Callable[[Any], Any]) -> None:
        import pebble

        context: Any = multiprocessing.get_context(START)
        others = set(multiprocessing.active_children())
        inherited = (token, function) if START == "fork" else ("", None)  # a fork gets it without a copy
        self.inherited_records = records_in(inherited[1])
        self.position = context.RawValue("i")  # of the item at hand, in its batch
        self.pool = pebble.ProcessPool(1, initializer=_start, initargs=(*inherited, self.position), context=context)
        self.processes = set(multiprocessing.active_children()) - others if self.pool.active else set()
        self.future: Future[Any] = Future()
        self.given, self.waited, self._seen, self._token = 0.0, 0.0, 0, inherited[0]

    def give(self, token: str, function: Callable[[Any], Any], batch: Sequence[object]) -> None:
        whole = token != self._token
        shipment = Shipment(token, ByReference(function, self.inherited_records) if whole else function, whole)
        self.given, self.waited, self._seen, self._token, self.position.value = time.monotonic(), 0.0, 0, token, 0
        try:
            self.future = self.pool.schedule(_attempt, (shipment, batch))
        except RuntimeError as error:  # it died while idle
            self.future = Future()
            self.future.set_exception(error)

    def watch(self, waited: float) -> None:
        """Count the time for the item at hand."""
        position = self.position.value
        self.waited, self._seen = self.waited + waited if position == self._seen else 0.0, position
        # Pebble never answers for a worker that died just as it was sent more than a pipe holds.
        codes = [process.exitcode for process in self.processes if process.exitcode is not None]
        if codes and not self.future.done():
            import pebble

            self.future = Future()
            self.future.set_exception(pebble.ProcessExpired("the worker died", code=codes[0]))  # type: ignore[no-untyped-call]


def _end(workers: Sequence[_Worker], patience: float = 0) -> None:
    for worker in workers:
        worker.pool.stop()  # type: ignore[no-untyped-call]
    for worker in workers:
        for process in worker.processes:
            process.kill()
            process.join()
        # Its threads may be stuck in a message that was cut short, so the wait for them is bounded.
        (closing := threading.Thread(target=worker.pool.join, daemon=True)).start()
        closing.join(patience)


def _died(error: BaseException) -> WorkerError:
    code = getattr(error, "exitcode", None)
    if code == -9:
        return WorkerError("the worker was killed twice, most likely for want of memory (try fewer --jobs)")
    cause = error if code is None else signal.strsignal(-code) if code < 0 else f"exit status {code}"
    return WorkerError(f"the worker crashed twice ({cause})")


def _attempt(shipment: Shipment, batch: Sequence[object]) -> list[object]:
    assert shipment.function, "the worker was replaced"
    outcomes = []
    for position, item in enumerate(batch):
        _position[0].value = position
        outcomes.append(attempt(shipment.function, item))
    return outcomes


def _start(token: str, function: Callable[[Any], Any] | None, position: Any) -> None:
    received(token, function)
    inherit(function)
    _position[:] = [position]
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # Python's handlers wait for a kernel to return
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
