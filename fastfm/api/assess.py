"""The verb `assess`."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from fastfm.api.calls import Call, ExecutorLike, Units, choose_mapper
from fastfm.api.register import registering
from fastfm.api.results import AssessedScan, Results, assessed
from fastfm.api.runs import Run
from fastfm.api.stored import ModelLike, as_model, paths_among
from fastfm.assessment.published_norms import read_published_norms
from fastfm.cranium.craniometry import HEAD_TITLES, LEVEL
from fastfm.execution.pools import Progress
from fastfm.io.files import PathLike
from fastfm.io.subjects import Subject
from fastfm.morphable.face_model import FaceModel, chart_of
from fastfm.pipeline.arguments import ForEachScan, Inputs, PointsLike, ScanLike, ScansLike, many_scans, one_scan


def assess(
    model: ModelLike,
    scan: ScanLike,
    *,
    landmarks: PointsLike | None = None,
    subject: Subject | None = None,
    neutral: bool = False,
    norms: PathLike | None = None,
    units: Units = "auto",
    mirrored: bool | None = None,
    refine: bool = True,
    head_level: float = LEVEL,
    onto: ScanLike | None = None,
    onto_points: PointsLike | None = None,
) -> AssessedScan:
    """Show how one face differs from the norms of a model. It is a research measure, not a diagnosis.

    Parameters
    ----------
    model : FaceModel, Build or path
        One without norms gives asymmetry and measurements, and no percentile.
    scan, landmarks, units, mirrored, refine, head_level
        As in `find_landmarks`.
    subject : Subject, optional
        The patient's age and sex, for a model whose norms follow them, and your word on an expression or a dummy.
    neutral : bool
        The face is known to have no expression, unless its `subject` states one, so none is sought.
    norms : path, optional
        A published table of means and standard deviations, which then gives the z-scores of what it lists.
    onto, onto_points
        As in `register`.

    Returns
    -------
    AssessedScan

    Raises
    ------
    InputError, ScanError
        The scan cannot be used or gave no result.

    Examples
    --------
    >>> import fastfm
    >>> *reference, new = fastfm.find_scans("data_samples/scans").values()
    >>> build = fastfm.build_model(reference)
    >>> result = fastfm.assess(build, new)
    >>> result.status, result.percentile < 95
    ('ok', True)
    """
    call = assessing(model, one_scan(scan, landmarks, subject), neutral, norms, units, mirrored, refine)
    result: AssessedScan = call.cutting_at(head_level).also_onto(onto, onto_points).one()
    return result


def assess_all(
    model: ModelLike,
    scans: ScansLike,
    *,
    landmarks: ForEachScan[PointsLike] | None = None,
    landmark_order: Sequence[str] | None = None,
    subjects: ForEachScan[Subject] | None = None,
    neutral: bool = False,
    norms: PathLike | None = None,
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
) -> Results[AssessedScan]:
    """Assess many faces, and go on past those that fail.

    Parameters
    ----------
    model, neutral, norms
        As in `assess`.
    scans, landmarks, landmark_order, units, mirrored, refine, head_level, jobs, executor, progress, store
        As in `find_landmarks_all`.
    subjects
        As in `build_model`.
    onto, onto_points
        As in `register`.

    Returns
    -------
    Results
        An `AssessedScan` or a `FailedScan` for each scan, in their order.

    Examples
    --------
    >>> import fastfm
    >>> *reference, new = fastfm.find_scans("data_samples/scans").values()
    >>> build = fastfm.build_model(reference)
    >>> run = fastfm.assess_all(build, [new]).write("out")
    >>> (run.folder / "patients/s0011.html").exists()
    True
    """
    call = assessing(
        model, many_scans(scans, landmarks, landmark_order, subjects), neutral, norms, units, mirrored, refine
    )
    return (
        call.cutting_at(head_level)
        .also_onto(onto, onto_points)
        .in_memory(choose_mapper(jobs, executor, progress), store)
    )


def assess_to_folder(
    model: ModelLike,
    scans: ScansLike,
    folder: PathLike,
    *,
    landmarks: ForEachScan[PointsLike] | None = None,
    landmark_order: Sequence[str] | None = None,
    subjects: ForEachScan[Subject] | None = None,
    neutral: bool = False,
    norms: PathLike | None = None,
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
    """Do what `fastfm assess` does: stream any number of scans into a folder, and resume where it left off.

    Parameters
    ----------
    model, scans, landmarks, landmark_order, subjects, neutral, norms, units, mirrored, refine, jobs, executor, progress
        As in `assess_all`.
    head_level
        As in `find_landmarks`.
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
    >>> (fastfm.assess_to_folder(build, new, "out").folder / "assessment.csv").exists()
    True
    """
    call = assessing(
        model, many_scans(scans, landmarks, landmark_order, subjects), neutral, norms, units, mirrored, refine
    )
    return (
        call.cutting_at(head_level)
        .also_onto(onto, onto_points)
        .to_folder(folder, choose_mapper(jobs, executor, progress), aligned=aligned)
    )


def assessing(
    model: ModelLike,
    inputs: Inputs,
    neutral: bool,
    norms: PathLike | None,
    units: str,
    mirrored: bool | None,
    refine: bool,
) -> Call:
    tables = [] if norms is None else [Path(norms).absolute()]
    call = registering(model, replace(inputs, tables=inputs.tables + tables), units, mirrored, refine)
    loaded, table = as_model(call.model), None
    if tables:
        table = read_published_norms(
            tables[0], [*dict.fromkeys([*(m.name for m in chart_of(loaded).measurements), *HEAD_TITLES])]
        )
    finish = partial(assessed, neutral=neutral, table=table, reference=_named(loaded, paths_among(model)))
    return replace(
        call, command="assess", choices={"neutral": neutral, "norms": table and str(tables[0])}, finish=finish
    )


def _named(model: FaceModel, files: Sequence[Path]) -> str:
    """Most models' files have one name, so the folder and a digest of the mean face go with it."""
    fingerprint = hashlib.sha256(model.atlas.shape.mean.astype("<f4").tobytes()).hexdigest()[:8]
    return ", ".join([*(f"{file.parent.name}/{file.name}" for file in files), f"fingerprint {fingerprint}"])
