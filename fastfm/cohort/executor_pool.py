"""Work in the calling process, or on any `concurrent.futures` executor."""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import partial

from fastfm.cohort.mapping import RunError, WorkerError, attempt
from fastfm.core.errors import FastfmError
from fastfm.core.mapper import Item, Result

_SUBMITTED = 512  # items at a time: enough for any machine, without flooding a shared executor


@dataclass(frozen=True)
class ExecutorPool:
    executor: Executor

    def run(
        self, function: Callable[[Item], Result], items: Sequence[Item]
    ) -> Generator[tuple[int, Result | FastfmError], None, None]:
        pending: dict[Future[Result | FastfmError], int] = {}
        submitted = 0
        try:
            while pending or submitted < len(items):
                while submitted < len(items) and len(pending) < _SUBMITTED:
                    pending[self.executor.submit(partial(attempt, function, items[submitted]))] = submitted
                    submitted += 1
                for future in wait(pending, return_when=FIRST_COMPLETED).done:
                    error = future.exception()
                    if isinstance(error, BrokenExecutor):
                        raise error
                    yield (
                        pending.pop(future),
                        WorkerError(f"the worker failed: {error!r}") if error else future.result(),
                    )
        except BrokenExecutor as error:
            raise RunError(f"the executor is broken: {error}") from error
        finally:
            for future in pending:
                future.cancel()


@dataclass(frozen=True)
class ThreadPool:
    """Threads need no start-up, no pickling and no `__main__` guard, and the kernels release the GIL."""

    jobs: int

    def run(
        self, function: Callable[[Item], Result], items: Sequence[Item]
    ) -> Generator[tuple[int, Result | FastfmError], None, None]:
        if min(self.jobs, len(items)) == 1:
            yield from ((index, attempt(function, item)) for index, item in enumerate(items))
        else:
            with ThreadPoolExecutor(self.jobs, "fastfm") as executor:
                yield from ExecutorPool(executor).run(function, items)
