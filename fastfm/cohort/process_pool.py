"""Worker processes that may crash, hang or run out of memory.

The usual executors share one queue among their workers, so one death breaks the pool and does not
say which item was to blame. Here each worker has a socket of its own and one item at a time. The
parent needs no thread, which makes it safe to fork, and a forked worker starts with Numba loaded.
"""

import contextlib
import multiprocessing
import os
import pickle
import signal
import socket
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Sequence
from multiprocessing.connection import wait
from typing import Any, cast

from fastfm.cohort.mapping import WorkerError, attempt, overdue
from fastfm.core.errors import FastfmError
from fastfm.core.mapper import Item, Result

START = "fork" if sys.platform == "linux" else "spawn"  # the system libraries of macOS do not survive a fork

_TICK = 0.5  # seconds between looks at the clock
_LOST = (OSError, EOFError, pickle.UnpicklingError)


class ProcessPool:
    """Starts up to `jobs` workers as items call for them. An item whose worker dies is tried once more."""

    def __init__(self, jobs: int, timeout: float) -> None:
        self._jobs, self._timeout = jobs, timeout
        self._idle: list[_Worker] = []

    def close(self) -> None:
        while self._idle:
            self._idle.pop().end()

    def run(
        self, function: Callable[[Item], Result], items: Sequence[Item]
    ) -> Generator[tuple[int, Result | FastfmError], None, None]:
        waiting, retried = deque(range(len(items))), set()
        busy: dict[_Worker, int] = {}
        try:
            while waiting or busy:
                while waiting and len(busy) < self._jobs:
                    worker = self._idle.pop() if self._idle else _Worker(self._timeout)
                    busy[worker] = waiting.popleft()
                    worker.give(function, items[busy[worker]])
                start = time.monotonic()
                ready = wait([worker.socket for worker in busy], _TICK)
                waited = min(time.monotonic() - start, _TICK)  # a suspended run has no hanging worker
                for worker, index in list(busy.items()):
                    worker.waited += waited
                    if worker.socket not in ready and worker.waited < self._timeout:
                        continue
                    try:
                        outcome = worker.take()
                        self._idle.append(worker)
                    except TimeoutError:
                        worker.end()
                        outcome = overdue(self._timeout)
                    except _LOST:
                        outcome = _died(worker.end())
                        if index not in retried:
                            retried.add(index)
                            waiting.appendleft(busy.pop(worker))
                            continue
                    yield busy.pop(worker), outcome
        finally:
            for worker in busy:
                worker.end()


class _Worker:
    def __init__(self, timeout: float) -> None:
        self.socket, theirs = socket.socketpair()
        context: Any = multiprocessing.get_context(START)
        self._process = context.Process(target=_serve, args=(theirs,), daemon=True)
        with theirs:
            self._process.start()
        self.socket.settimeout(timeout)
        self._timeout = timeout
        self._stream = self.socket.makefile("rwb")
        self._function: object = None
        self.waited = 0.0

    def give(self, function: object, item: object) -> None:
        """Send `item`, and `function`, which may hold a whole model, only if it is new to this worker."""
        self.waited = 0.0
        try:
            _send(self._stream, (None if function is self._function else function, item))
        except TimeoutError:
            self.waited = self._timeout
        except OSError:
            pass  # it has died, as `take` will find
        self._function = function

    def take(self) -> Any:
        if not wait([self.socket], 0):
            raise TimeoutError
        return pickle.load(self._stream)

    def end(self) -> int:
        """Kill the process, and give its exit code: that of an earlier death, if there was one."""
        self._process.kill()
        self._process.join()
        with contextlib.suppress(OSError):
            self._stream.close()
        self.socket.close()
        return int(self._process.exitcode)


def _died(exit_code: int) -> WorkerError:
    if exit_code == -9:
        return WorkerError("the worker was killed twice, most likely for want of memory (try fewer --jobs)")
    cause = signal.strsignal(-exit_code) if exit_code < 0 else f"exit status {exit_code}"
    return WorkerError(f"the worker crashed twice ({cause})")


def _send(stream: Any, message: object) -> None:
    pickle.dump(message, stream, protocol=5)  # arrays go straight into the socket
    stream.flush()


def _serve(connection: socket.socket) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    stream, function = connection.makefile("rwb"), None
    with contextlib.suppress(*_LOST):
        while True:
            new_function, item = pickle.load(stream)
            function = new_function or function
            _send(stream, attempt(cast(Callable[[Any], Any], function), item))


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
