"""Where the work of a Python caller runs."""

from numbers import Integral
from typing import Any

from fastfm.cohort.dask_pool import DaskPool
from fastfm.cohort.executor_pool import ExecutorPool, ThreadPool
from fastfm.cohort.mapping import PoolMapper, Progress
from fastfm.core.errors import InputError
from fastfm.core.mapper import Mapper
from fastfm.core.threads import available_cores


def choose_mapper(jobs: object, executor: Any, progress: Progress | None) -> Mapper:
    if executor is None:
        if jobs is not None and not (isinstance(jobs, Integral) and int(jobs) > 0):
            raise InputError(f"jobs must be a whole number from 1 up, or None for one a core, not {jobs!r}")
        return PoolMapper(ThreadPool(available_cores(None if jobs is None else int(jobs))), progress)
    if not hasattr(executor, "submit"):
        raise InputError(f"an executor must be a concurrent.futures one or a Dask client, not {executor!r}")
    return PoolMapper(DaskPool(executor) if hasattr(executor, "scheduler_info") else ExecutorPool(executor), progress)
