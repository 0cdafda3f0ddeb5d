"""The verb `register`."""

from collections.abc import Sequence
from dataclasses import replace

from fastfm.api.calls import Call, ExecutorLike, Units, choose_mapper
from fastfm.api.results import RegisteredScan, Results, registered
from fastfm.api.runs import Run
from fastfm.api.stored import ModelLike, as_model
from fastfm.cranium.craniometry import LEVEL
from fastfm.execution.pools import Progress
from fastfm.io.files import PathLike
from fastfm.morphable.face_model import FaceModel
from fastfm.pipeline.arguments import ForEachScan, Inputs, PointsLike, ScanLike, ScansLike, many_scans, one_scan
from fastfm.pipeline.scans import Scan
from fastfm.pipeline.stages import Pipeline, Preparation


def register(
    model: ModelLike,
    scan: ScanLike,
    *,
    landmarks: PointsLike | None = None,
    units: Units = "auto",
    mirrored: bool | None = None,
    refine: bool = True,
    head_level: float = LEVEL,
    onto: ScanLike | None = None,
    onto_points: PointsLike | None = None,
) -> RegisteredScan:
    """Put one scan in the correspondence of a model.

    Parameters
    ----------
    model : FaceModel, Build or path
    scan, landmarks, units, mirrored, refine, head_level
        As in `find_landmarks`.
    onto : scan, optional
        A template of your own, in any pose and size. It is laid on each scan as well.
    onto_points : mapping or path, optional
        Points that you marked on it, which are carried to each scan.

    Returns
    -------
    RegisteredScan

    Raises
    ------
    InputError, ScanError
        The scan cannot be used, or gave no result.

    Examples
    --------
    >>> import fastfm
    >>> *reference, new = fastfm.find_scans("data_samples/scans").values()
    >>> build = fastfm.build_model(reference)
    >>> result = fastfm.register(build, new)
    >>> result.status, result.mesh.vertices.shape == build.model.atlas.shape.mean.shape
    ('ok', True)
    """
    call = registering(model, one_scan(scan, landmarks, None), units, mirrored, refine)
    result: RegisteredScan = call.cutting_at(head_level).also_onto(onto, onto_points).one()
    return result


def register_all(
    model: ModelLike,
    scans: ScansLike,
    *,
    landmarks: ForEachScan[PointsLike] | None = None,
    landmark_order: Sequence[str] | None = None,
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
) -> Results[RegisteredScan]:
    """Put many scans in the correspondence of a model, and go on past those that fail.

    Parameters
    ----------
    model : FaceModel, Build or path
    scans, landmarks, landmark_order, units, mirrored, refine, head_level, jobs, executor, progress, store
        As in `find_landmarks_all`.
    onto, onto_points
        As in `register`.

    Returns
    -------
    Results
        A `RegisteredScan` or a `FailedScan` for each scan, in their order.

    Examples
    --------
    >>> import fastfm
    >>> *reference, new = fastfm.find_scans("data_samples/scans").values()
    >>> build = fastfm.build_model(reference)
    >>> fastfm.register_all(build, [new])
    Results(1 ok)
    """
    call = registering(model, many_scans(scans, landmarks, landmark_order), units, mirrored, refine)
    return (
        call.cutting_at(head_level)
        .also_onto(onto, onto_points)
        .in_memory(choose_mapper(jobs, executor, progress), store)
    )


def register_to_folder(
    model: ModelLike,
    scans: ScansLike,
    folder: PathLike,
    *,
    landmarks: ForEachScan[PointsLike] | None = None,
    landmark_order: Sequence[str] | None = None,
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
    """Do what `fastfm register` does: stream any number of scans into a folder, and resume where it left off.

    Parameters
    ----------
    model, scans, landmarks, landmark_order, units, mirrored, refine, head_level, jobs, executor, progress
        As in `register_all`.
    folder : path
        For the results and the finished work.
    aligned : bool
        Also write the meshes in the model's frame, with their transforms.
    onto, onto_points
        As in `register`.

    Returns
    -------
    Run

    Examples
    --------
    >>> import fastfm
    >>> *reference, new = fastfm.find_scans("data_samples/scans").values()
    >>> build = fastfm.build_model(reference)
    >>> (fastfm.register_to_folder(build, new, "out").folder / "registered/s0011.ply").exists()
    True
    """
    call = registering(model, many_scans(scans, landmarks, landmark_order), units, mirrored, refine)
    return (
        call.cutting_at(head_level)
        .also_onto(onto, onto_points)
        .to_folder(folder, choose_mapper(jobs, executor, progress), aligned=aligned)
    )


def registering(given: ModelLike, inputs: Inputs, units: str, mirrored: bool | None, refine: bool) -> Call:
    model = as_model(given)
    settings = replace(model.settings, refine=model.settings.refine and refine)

    def work(scans: Sequence[Scan], pipeline: Pipeline) -> tuple[list[Scan], FaceModel]:
        return pipeline.register(scans, model.atlas, settings), model

    preparation = Preparation(model.landmarker, units, mirrored, settings.refine, whole_head=settings.region == "head")
    return Call("register", inputs, preparation, given, {}, work, registered, model)
