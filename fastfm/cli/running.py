"""Where a command's work runs."""

import gc
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass

from fastfm.cli.terminal import announce_compiling, progress_display
from fastfm.core.mapper import Mapper


@dataclass(frozen=True)
class Running:
    jobs: int | None = None
    scheduler: str | None = None
    timeout: float = 120.0
    quiet: bool = False

    @contextmanager
    def mapper(self) -> Iterator[Mapper]:
        """Enter this after the command's imports: the workers are forked, and inherit them."""
        from fastfm.cohort.dask_pool import DaskPool, connect
        from fastfm.cohort.mapping import Pool, PoolMapper
        from fastfm.cohort.process_pool import ProcessPool
        from fastfm.core.threads import available_cores

        gc.freeze()  # a collection would go through all of Numba's objects, and copy their pages in each worker
        gc.enable()
        with ExitStack() as stack:
            pool: Pool
            if self.scheduler:
                pool = DaskPool(stack.enter_context(closing(connect(self.scheduler))), self.timeout)
            else:
                pool = stack.enter_context(closing(ProcessPool(available_cores(self.jobs), self.timeout)))
            if self.quiet:
                yield PoolMapper(pool)
            else:
                stack.enter_context(announce_compiling())
                yield PoolMapper(pool, stack.enter_context(progress_display()))
