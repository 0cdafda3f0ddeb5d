"""What the verbs that take scans share: where their work runs, and how it ends in memory or in a folder."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeAlias

from fastfm.api.results import FailedScan, Results
from fastfm.api.runs import Origin, Run, Work, stream_results
from fastfm.api.stored import paths_among
from fastfm.core.errors import CohortError, FastfmError, InputError
from fastfm.core.mapper import Mapper
from fastfm.core.records import record
from fastfm.core.threads import available_cores, one_thread
from fastfm.execution.cluster import Cluster, DaskPool
from fastfm.execution.executor_pool import ExecutorPool, ThreadPool
from fastfm.execution.pools import PoolMapper, Progress
from fastfm.execution.store import Store
from fastfm.execution.workers import Workers
from fastfm.io.files import PathLike
from fastfm.morphable.face_model import FaceModel
from fastfm.pipeline.arguments import Inputs, PointsLike, ScanLike
from fastfm.pipeline.own_template import OwnTemplate, TiedTemplate, read_own_template, tie_template
from fastfm.pipeline.run_files import Conclusion
from fastfm.pipeline.scans import Scan
from fastfm.pipeline.stages import Pipeline, Preparation
from fastfm.report.thumbnail import thumbnail

Units: TypeAlias = Literal["auto", "mm", "cm", "m", "in", "unknown"]
ExecutorLike: TypeAlias = Workers | Cluster | Executor | Any  # the last is a Dask client


def choose_mapper(jobs: int | None, executor: ExecutorLike, progress: Progress | None) -> Mapper:
    if executor is None:
        return PoolMapper(ThreadPool(available_cores(jobs)), progress)
    if isinstance(executor, Workers | Cluster):
        return PoolMapper(executor, progress)
    if not hasattr(executor, "submit"):
        raise InputError(
            f"an executor must be Workers, a Cluster, a concurrent.futures one or a Dask client, not {executor!r}"
        )
    return PoolMapper(DaskPool(executor) if hasattr(executor, "scheduler_info") else ExecutorPool(executor), progress)


@record
class Call:
    """One verb with its arguments checked."""

    command: str
    inputs: Inputs
    preparation: Preparation
    learned: object  # the model or landmarker, as it was given
    choices: dict[str, Any]  # the verb's other options, for the record
    work: Work
    finish: Callable[[Any, Scan], Any]
    model: FaceModel | None = None
    onto: OwnTemplate | None = None
    conclusion: Conclusion | None = None

    def also_onto(self, mesh: ScanLike | None, points: PointsLike | None) -> "Call":
        return replace(self, onto=read_own_template(mesh, points, self.preparation))

    def cutting_at(self, head_level: float) -> "Call":
        return replace(self, preparation=replace(self.preparation, head_level=head_level))

    def one(self) -> Any:
        """The result of the only scan, or its error raised."""
        (result,) = self.in_memory(choose_mapper(1, None, None), None)
        if isinstance(result, FailedScan):
            raise result.error
        return result

    @one_thread()
    def in_memory(self, mapper: Mapper, store: PathLike | None) -> Results[Any]:
        pipeline = Pipeline(self.preparation, mapper, Store(Path(store).absolute() if store else None), thumbnail)
        scans, model = self.work(self.inputs.scans(), pipeline)
        if isinstance(model, CohortError):
            raise CohortError(
                "; ".join([str(model), *[f"{scan.id}: {scan.error}" for scan in scans if scan.error][:3]])
            )
        origin, outcomes = self._origin(), pipeline.deliver(scans, self._finishing(model), "finishing")
        # A scan that is not `ok` keeps its source and its registration, for its large pictures.
        results = (
            FailedScan(scan.id, outcome, _scan=scan)
            if isinstance(outcome, FastfmError)
            else replace(outcome, _origin=origin, _scan=outcome._scan if outcome.status == "ok" else scan)
            for scan, outcome in zip(scans, outcomes, strict=True)
        )
        return Results(results, origin, model)

    def to_folder(self, folder: PathLike, mapper: Mapper, *, aligned: bool = False) -> Run:
        against = None if paths_among(self.learned) else self.model
        return stream_results(
            folder,
            self._origin(),
            self.inputs,
            self.preparation,
            mapper,
            self.work,
            self._finishing,
            aligned=aligned,
            against=against,
        )

    def _finishing(self, model: FaceModel | None) -> Callable[[Scan], Any]:
        needed = replace(model, norms=None) if model and self.command in ("build", "register") else model
        finish = partial(self.finish, needed)  # it travels to each worker
        if self.onto is None or model is None:
            return finish
        return partial(_with_own_template, finish, tie_template(self.onto, model, refine=self.preparation.refine))

    def _origin(self) -> Origin:
        how = self.preparation
        options: dict[str, Any] = {
            "units": how.units,
            "mirrored": how.mirrored,
            "landmark_order": self.inputs.order,
            "refine": how.refine,
            "head_level": how.head_level,
            "model": next(map(str, paths_among(self.learned)), None),  # or landmarker; `review` opens it
        }
        read = [*self.inputs.tables, *paths_among(self.learned), *(self.onto.files if self.onto else ())]
        options |= self.choices | (self.onto.options if self.onto else {})
        return Origin(self.command, options, read, self.conclusion)


def _with_own_template(finish: Callable[[Scan], Any], own: TiedTemplate, scan: Scan) -> Any:
    return replace(finish(scan), onto=own.carry(scan))
