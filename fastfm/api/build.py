"""The verb `build`."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from functools import partial

import scipy.sparse  # noqa: F401 - every worker needs it, so once before they fork

from fastfm.api.calls import Call, ExecutorLike, Units, choose_mapper
from fastfm.api.results import RegisteredScan, Results, registered
from fastfm.api.runs import Run
from fastfm.api.stored import LandmarkerLike, ModelLike, as_landmarker, as_model, save_model
from fastfm.core.errors import OptionError
from fastfm.core.records import record
from fastfm.cranium.craniometry import LEVEL
from fastfm.execution.pools import Progress
from fastfm.io.files import PathLike
from fastfm.io.subjects import Subject
from fastfm.morphable.face_model import FaceModel
from fastfm.pipeline.arguments import ForEachScan, Inputs, PointsLike, ScanLike, ScansLike, many_scans
from fastfm.pipeline.cohort_build import build_cohort, forced_scans
from fastfm.pipeline.registered_meshes import template_name
from fastfm.pipeline.stages import Preparation
from fastfm.registration.settings import ModelSettings


@record
class Build:
    """A model, and what became of the scans that it was built from. It can stand in for its model.

    Attributes
    ----------
    model : FaceModel
    scans : Results
        A `RegisteredScan` or a `FailedScan` for each scan, in their order.
    left_out : dict
        By ID, why a registered scan is not in the model.

    Examples
    --------
    >>> import fastfm
    >>> build = fastfm.build_model("data_samples/scans", exclude=["s0003"])
    >>> build.left_out
    {'s0003': 'excluded on request'}
    >>> (build.write("out").folder / "model.h5").exists()
    True
    """

    model: FaceModel
    scans: Results[RegisteredScan]
    left_out: dict[str, str]

    def save(self, path: PathLike) -> None:
        """Write the model alone, as `save_model` does."""
        save_model(path, self.model)

    def write(self, folder: PathLike, *, aligned: bool = False) -> Run:
        """Write all that `fastfm build` does. See `Results.write`."""
        return self.scans.write(folder, aligned=aligned)


def build_model(
    scans: ScansLike,
    *,
    landmarks: ForEachScan[PointsLike] | None = None,
    landmark_order: Sequence[str] | None = None,
    landmarker: LandmarkerLike = None,
    subjects: ForEachScan[Subject] | None = None,
    settings: ModelSettings | None = None,
    like: ModelLike | None = None,
    include: Iterable[str] = (),
    exclude: Iterable[str] = (),
    units: Units = "auto",
    mirrored: bool | None = None,
    refine: bool = True,
    head_level: float = LEVEL,
    onto: ScanLike | None = None,
    onto_points: PointsLike | None = None,
    jobs: int | None = None,
    executor: ExecutorLike = None,
    progress: Progress | None = None,
    store: PathLike | None = None,
) -> Build:
    """Build a morphable model and its norms from raw scans, and register each of them.

    Parameters
    ----------
    scans, landmarks, landmark_order, landmarker, units, mirrored, refine, head_level, jobs, executor, progress, store
        As in `find_landmarks_all`.
    subjects : mapping from IDs to Subject, list in the scans' order, or path of a table, optional
        Who is in each scan, with their age and sex.
    settings : ModelSettings, optional
        Its `region` says whether the template covers the face or the whole head.
    like : FaceModel, Build, path or "standard", optional
        Use this model's template and landmarker, and register each scan as it would.
    include, exclude : iterable of str
        IDs that overrule the tests which admit a scan to the model.
    onto, onto_points
        As in `register`.

    Returns
    -------
    Build

    Raises
    ------
    CohortError
        There is no model, for instance with too few usable scans.

    Examples
    --------
    >>> import fastfm
    >>> fastfm.build_model("data_samples/scans").model.people
    12
    """
    inputs = many_scans(scans, landmarks, landmark_order, subjects)
    call = _call(inputs, landmarker, settings, like, include, exclude, units, mirrored, refine)
    results = (
        call.cutting_at(head_level)
        .also_onto(onto, onto_points)
        .in_memory(choose_mapper(jobs, executor, progress), store)
    )
    assert results._model is not None
    return Build(results._model, results, {r.id: r._scan.left_out for r in results if r._scan and r._scan.left_out})


def build_to_folder(
    scans: ScansLike,
    folder: PathLike,
    *,
    landmarks: ForEachScan[PointsLike] | None = None,
    landmark_order: Sequence[str] | None = None,
    landmarker: LandmarkerLike = None,
    subjects: ForEachScan[Subject] | None = None,
    settings: ModelSettings | None = None,
    like: ModelLike | None = None,
    include: Iterable[str] = (),
    exclude: Iterable[str] = (),
    units: Units = "auto",
    mirrored: bool | None = None,
    refine: bool = True,
    head_level: float = LEVEL,
    onto: ScanLike | None = None,
    onto_points: PointsLike | None = None,
    aligned: bool = False,
    jobs: int | None = None,
    executor: ExecutorLike = None,
    progress: Progress | None = None,
) -> Run:
    """Do what `fastfm build` does: stream any number of scans into a folder, and resume where it left off.

    Parameters
    ----------
    scans, landmarks, landmark_order, landmarker, subjects, settings, like, include, exclude, units, mirrored, refine
        As in `build_model`.
    head_level
        As in `find_landmarks`.
    jobs, executor, progress
        As in `find_landmarks_all`.
    folder : path
        For the results and the finished work.
    aligned : bool
        Also write the meshes in the model's frame, with their transforms.
    onto, onto_points
        As in `register`.

    Returns
    -------
    Run
        If there is no model, every scan has failed and the `note` says why.

    Examples
    --------
    >>> import fastfm
    >>> run = fastfm.build_to_folder("data_samples/scans", "out")
    >>> fastfm.load_model(run.folder / "model.h5").scans
    12
    """
    inputs = many_scans(scans, landmarks, landmark_order, subjects)
    call = _call(inputs, landmarker, settings, like, include, exclude, units, mirrored, refine)
    return (
        call.cutting_at(head_level)
        .also_onto(onto, onto_points)
        .to_folder(folder, choose_mapper(jobs, executor, progress), aligned=aligned)
    )


def _call(
    inputs: Inputs,
    landmarker: LandmarkerLike,
    settings: ModelSettings | None,
    like: ModelLike | None,
    include: Iterable[str],
    exclude: Iterable[str],
    units: str,
    mirrored: bool | None,
    refine: bool,
) -> Call:
    settings = settings or ModelSettings()
    settings = replace(settings, refine=settings.refine and refine)
    forced = forced_scans(inputs.sources, _ids(include), _ids(exclude))
    other = None if like is None else as_model(like)
    if other:
        settings = _settings_like(other, settings, landmarker)
    preparation = Preparation(
        as_landmarker(other or landmarker), units, mirrored, settings.refine, whole_head=settings.region == "head"
    )
    work = partial(build_cohort, settings=settings, forced=forced, like=other)
    choices = asdict(settings) | {"forced": forced, "like": other and template_name(other)}
    return Call("build", inputs, preparation, landmarker if like is None else like, choices, work, registered, other)


def _settings_like(other: FaceModel, settings: ModelSettings, landmarker: LandmarkerLike) -> ModelSettings:
    """The other model decides all that bears on the correspondence."""
    names = ("refine", "coverage", "vertices", "completion_weight", "region")
    theirs = {name: getattr(other.settings, name) for name in names}
    asked = [name for name in theirs if getattr(settings, name) not in (theirs[name], getattr(ModelSettings, name))]
    if asked := asked + ["landmarker"] * (landmarker is not None):
        raise OptionError(f"a model that is built like another takes these from it: {', '.join(asked)}")
    return replace(settings, **theirs)


def _ids(ids: Iterable[str]) -> list[str]:
    return [ids] if isinstance(ids, str) else [str(name) for name in ids]
