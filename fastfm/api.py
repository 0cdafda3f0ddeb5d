"""The public verbs, on arrays in memory or on files. They never change what they are given.

A verb for one scan raises a `FastfmError` if there is no result. A verb for many gives a
`FailedScan` in its place, and goes on.
"""

import os
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypedDict, Unpack

from fastfm.assessment.assessing import require_norms
from fastfm.cohort.arguments import ForEachScan, PointsLike, ScanLike, ScansLike, many_scans, one_scan
from fastfm.cohort.building import build_cohort, forced_scans
from fastfm.cohort.choosing import choose_mapper
from fastfm.cohort.mapping import Progress
from fastfm.cohort.results import (
    AssessedScan,
    FailedScan,
    LandmarkedScan,
    RegisteredScan,
    assessed,
    landmarked,
    registered,
)
from fastfm.cohort.scans import Scan
from fastfm.cohort.stages import Entry, Pipeline, Preparation
from fastfm.cohort.store import Store
from fastfm.core.errors import CohortError, FastfmError, InputError
from fastfm.core.mapper import Result
from fastfm.core.threads import one_thread
from fastfm.io.files import PathLike
from fastfm.io.models import bundled_landmarker, load_landmarker, load_model, save_model
from fastfm.model.face_model import FaceModel
from fastfm.model.landmarker import Landmarker
from fastfm.model.settings import ModelSettings
from fastfm.model.subject import Subject
from fastfm.photos import fitting
from fastfm.photos.result import PhotoFit
from fastfm.photos.views import Points

if TYPE_CHECKING:  # training alone needs the slower parts of SciPy
    from fastfm.cohort.teaching import TrainedLandmarker


class ScanOptions(TypedDict, total=False):
    units: Literal["auto", "mm", "cm", "m", "unknown"]  # of the scans; by default told by each face's size
    mirrored: bool  # the scans are mirror images of their subjects
    refine: bool  # false: the papers' methods alone


class BatchOptions(ScanOptions, total=False):
    jobs: int | None  # most threads; by default one a core
    executor: Executor | Any  # the caller's own, or a Dask client, instead of those threads
    progress: Progress | None  # called in the calling thread with the stage, the items done and the items in all
    store: PathLike | None  # a folder that keeps finished work, for later calls and out of memory


@dataclass(frozen=True, eq=False)
class Build:
    """A model, and what became of the scans that it was built from. It can stand in for its model."""

    model: FaceModel
    scans: list[RegisteredScan | FailedScan]  # in the order given
    left_out: dict[str, str]  # by ID, why a registered scan is not in the model

    def save(self, path: PathLike) -> None:
        save_model(path, self.model)


ModelLike = FaceModel | Build | PathLike
LandmarkerLike: TypeAlias = "Landmarker | TrainedLandmarker | PathLike | None"


def find_landmarks(
    scan: ScanLike,
    *,
    landmarks: PointsLike | None = None,
    landmarker: LandmarkerLike = None,
    **options: Unpack[ScanOptions],
) -> LandmarkedScan:
    """The landmarks and measurements of one scan. The `landmarks` given win, and the rest are found."""
    return _only(_landmark([one_scan(scan, landmarks, None)], landmarker, options))


def find_landmarks_all(
    scans: ScansLike,
    *,
    landmarks: ForEachScan[PointsLike] | None = None,
    landmarker: LandmarkerLike = None,
    **options: Unpack[BatchOptions],
) -> list[LandmarkedScan | FailedScan]:
    """`find_landmarks` for each of `scans`, in their order."""
    return _landmark(many_scans(scans, landmarks, None), landmarker, options)


@one_thread()
def build_model(
    scans: ScansLike,
    *,
    landmarks: ForEachScan[PointsLike] | None = None,
    landmarker: LandmarkerLike = None,
    subjects: ForEachScan[Subject] | None = None,
    settings: ModelSettings | None = None,
    include: Iterable[str] = (),
    exclude: Iterable[str] = (),
    **options: Unpack[BatchOptions],
) -> Build:
    """A morphable model of `scans`. The IDs to `include` or `exclude` overrule the tests that admit a scan to it."""
    settings = settings or ModelSettings()
    settings = replace(settings, refine=settings.refine and options.get("refine", True))
    cohort = many_scans(scans, landmarks, subjects)
    forced = forced_scans([scan.id for scan in cohort], _ids(include), _ids(exclude))
    pipeline = _pipeline(_landmarker(landmarker), {**options, "refine": settings.refine})
    entries, model = build_cohort(cohort, pipeline, settings, forced)
    if isinstance(model, CohortError):
        failures = [f"{entry.id}: {entry.error}" for entry in entries if entry.error]
        raise CohortError("; ".join([str(model), *failures[:3]]))
    left_out = {entry.id: entry.left_out for entry in entries if entry.left_out}
    return Build(model, _results(pipeline, entries, partial(registered, model)), left_out)


def register(
    model: ModelLike, scan: ScanLike, *, landmarks: PointsLike | None = None, **options: Unpack[ScanOptions]
) -> RegisteredScan:
    """Put one scan in the correspondence of `model`."""
    return _only(_register(_model(model), [one_scan(scan, landmarks, None)], registered, options))


def register_all(
    model: ModelLike,
    scans: ScansLike,
    *,
    landmarks: ForEachScan[PointsLike] | None = None,
    **options: Unpack[BatchOptions],
) -> list[RegisteredScan | FailedScan]:
    """`register` for each of `scans`, in their order."""
    return _register(_model(model), many_scans(scans, landmarks, None), registered, options)


def assess(
    model: ModelLike,
    scan: ScanLike,
    *,
    landmarks: PointsLike | None = None,
    subject: Subject | None = None,
    neutral: bool = False,
    **options: Unpack[ScanOptions],
) -> AssessedScan:
    """How one face differs from the norm of `model`. A `neutral` face has no expression, so all of it is scored."""
    require_norms(model := _model(model))
    return _only(_register(model, [one_scan(scan, landmarks, subject)], partial(assessed, neutral=neutral), options))


def assess_all(
    model: ModelLike,
    scans: ScansLike,
    *,
    landmarks: ForEachScan[PointsLike] | None = None,
    subjects: ForEachScan[Subject] | None = None,
    neutral: bool = False,
    **options: Unpack[BatchOptions],
) -> list[AssessedScan | FailedScan]:
    """`assess` for each of `scans`, in their order."""
    require_norms(model := _model(model))
    return _register(model, many_scans(scans, landmarks, subjects), partial(assessed, neutral=neutral), options)


@one_thread()
def fit_photos(
    model: ModelLike,
    views: Mapping[str, Points],
    *,
    variance: float | None = None,
    distance: fitting.Distance | None = None,
) -> PhotoFit:
    """One shape, and a camera for each of `views`, from the points in a subject's photographs (pixels, y down).

    A `variance` confines the shape to the modes that hold this percentage of the model's. The shape
    has no size unless a `distance` is known, such as `("ex_l", "ex_r", 71.5)`.
    """
    return fitting.fit_photos(_model(model), views, variance=variance, distance=distance)


@one_thread()
def train_landmarker(
    scans: ScansLike,
    landmarks: ForEachScan[PointsLike],
    *,
    subjects: ForEachScan[Subject] | None = None,
    folds: int = 6,
    seed: int = 0,
    units: Literal["auto", "mm", "cm", "m"] = "auto",
    mirrored: bool = False,
    jobs: int | None = None,
    executor: Executor | Any = None,
    progress: Progress | None = None,
) -> "TrainedLandmarker":
    """Learn to find the `landmarks` of `scans`, and measure the error on `folds` folds of left-out people."""
    from fastfm.cohort.teaching import teach

    mapper = choose_mapper(jobs, executor, progress)
    return teach(many_scans(scans, landmarks, subjects), mapper, units=units, mirrored=mirrored, folds=folds, seed=seed)


def _landmark(
    scans: list[Scan], landmarker: LandmarkerLike, options: Mapping[str, Any]
) -> list[LandmarkedScan | FailedScan]:
    pipeline = _pipeline(_landmarker(landmarker), options)
    return _results(pipeline, pipeline.landmark(scans), landmarked)


def _register(
    model: FaceModel, scans: list[Scan], finish: Callable[[FaceModel, Entry], Result], options: Mapping[str, Any]
) -> list[Result | FailedScan]:
    settings = replace(model.settings, refine=model.settings.refine and options.get("refine", True))
    pipeline = _pipeline(model.landmarker, {**options, "refine": settings.refine})
    return _results(pipeline, pipeline.register(scans, model.atlas, settings), partial(finish, model))


def _pipeline(landmarker: Landmarker, options: Mapping[str, Any]) -> Pipeline:
    if unknown := sorted(options.keys() - BatchOptions.__optional_keys__):
        raise TypeError(f"unexpected keyword argument {unknown[0]!r}")
    preparation = Preparation(
        landmarker, **{name: options[name] for name in options.keys() & ScanOptions.__optional_keys__}
    )
    mapper = choose_mapper(options.get("jobs"), options.get("executor"), options.get("progress"))
    return Pipeline(preparation, mapper, Store(Path(options["store"]).absolute() if options.get("store") else None))


def _results(pipeline: Pipeline, entries: list[Entry], finish: Callable[[Entry], Result]) -> list[Result | FailedScan]:
    return [
        FailedScan(entry.id, outcome) if isinstance(outcome, FastfmError) else outcome
        for entry, outcome in zip(entries, pipeline.deliver(entries, finish, "finishing"), strict=True)
    ]


def _only(results: list[Result | FailedScan]) -> Result:
    if isinstance(result := results[0], FailedScan):
        raise result.error
    return result


def _model(model: ModelLike) -> FaceModel:
    if isinstance(model, str | os.PathLike):
        return load_model(model)
    if not isinstance(model, FaceModel | Build):
        raise InputError(f"a model must be a FaceModel, a Build or a path, not {type(model).__name__}")
    return model.model if isinstance(model, Build) else model


def _landmarker(landmarker: LandmarkerLike) -> Landmarker:
    if landmarker is None or isinstance(landmarker, str | os.PathLike):
        return bundled_landmarker() if landmarker is None else load_landmarker(landmarker)
    if not isinstance(held := getattr(landmarker, "landmarker", landmarker), Landmarker):
        raise InputError(f"a landmarker must be a trained one or a path, not {type(landmarker).__name__}")
    return held


def _ids(ids: Iterable[str]) -> list[str]:
    return [ids] if isinstance(ids, str) else [str(name) for name in ids]
