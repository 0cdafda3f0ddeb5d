"""The verb `compare`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, field, replace
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Literal

from fastfm.api.calls import Call, ExecutorLike, Units, choose_mapper
from fastfm.api.compare_files import study_file_names, write_study
from fastfm.api.results import FailedScan, RegisteredScan, Results, registered, with_doubts
from fastfm.api.runs import Run
from fastfm.api.stored import ModelLike
from fastfm.api.study_inputs import StudyScans, study_inputs, studying
from fastfm.assessment.chart import Chart
from fastfm.core.arrays import FloatArray
from fastfm.core.errors import FastfmError, OptionError
from fastfm.core.records import record
from fastfm.core.threads import one_thread
from fastfm.core.verdict import Verdict
from fastfm.cranium.craniometry import LEVEL
from fastfm.execution.pools import Progress
from fastfm.geometry.mesh import Mesh
from fastfm.io.files import PathLike
from fastfm.io.subjects import Subject
from fastfm.morphable.face_model import FaceModel, chart_of
from fastfm.pipeline.arguments import ForEachScan, Inputs, PointsLike, ScanLike
from fastfm.pipeline.cohort_build import as_people
from fastfm.pipeline.run_files import Conclusion, Written, status_of
from fastfm.pipeline.scans import Scan
from fastfm.studies.design import Question
from fastfm.studies.effects import Classification, QuantityEffect, Specimen, TermEffect, specimen_of
from fastfm.studies.groups import Entrant, Participant, Study, StudyPlan, expected_design, face_names, run_study
from fastfm.studies.parts import WHOLE

_PERMUTATIONS = 19, 1_000_000

_Outcome = tuple[Verdict, Specimen] | FastfmError


@record
class _ComparedScan(RegisteredScan):
    specimen: Specimen

    def write_files(self, folder: Path, files: Mapping[str, str]) -> Written:
        return replace(super().write_files(folder, files), finding=self.specimen)


@record
class GroupComparison:
    """The effect of one column on the face. Rows have the columns of their files as attributes.

    Attributes
    ----------
    share, p : float
        Of the tested column on the whole face.
    mean : Mesh
        The mean of the faces, in the model's frame.
    effect, vertex_p : (n,) array
        In millimetres along its normals, and the family-wise p; NaN where too few scans were measured.
    effects, regions : dict
        The rows of `effects.csv` by term, and of `regions.csv` by region.
    differences, people : tuple
        The rows of `differences.csv` and of `people.csv`.
    means : dict
        Each group's mean face, the reference first; for a number, the faces `low` and `high`.
    classification
        For two groups, it has the cross-validated `auc`, from `low` to `high`. Otherwise None.
    notes : tuple of str
    scans : Results
        A `RegisteredScan` or a `FailedScan` for each scan.

    See Also
    --------
    compare : Makes one, and has an example.
    """

    share: float
    p: float
    mean: Mesh
    effect: FloatArray
    vertex_p: FloatArray
    effects: dict[str, TermEffect]
    regions: dict[str, TermEffect]
    differences: tuple[QuantityEffect, ...]
    people: tuple[Participant, ...]
    means: dict[str, Mesh]
    classification: Classification | None
    notes: tuple[str, ...]
    scans: Results[RegisteredScan]
    _whole: Results[RegisteredScan] = field(kw_only=True)  # the same, which write the study too

    def write(self, folder: PathLike) -> Run:
        """Write all that `fastfm compare` does. See `Results.write`."""
        return self._whole.write(folder)


def compare(
    model: ModelLike,
    scans: StudyScans,
    subjects: ForEachScan[Subject],
    test: str,
    *,
    adjust: str | Iterable[str] = (),
    reference: str | None = None,
    scale: Literal["keep", "remove"] = "keep",
    permutations: int = 999,
    seed: int = 0,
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
) -> GroupComparison:
    """Find the effect of a group or a number on the face, with permutation tests of whole people.

    Parameters
    ----------
    model : FaceModel, Build, path or "standard"
        It gives only the correspondence and the regions. With a model of the head, the vault and its
        measurements are compared too.
    scans
        As in `find_landmarks_all`. Results of `register`, and its meshes' files, are taken as they are.
    subjects : mapping from IDs to Subject, list in the scans' order, or path of a table
    test : str
        A column of the subjects: two or more groups, or a number.
    adjust : str or iterable of str
        Other columns to hold equal. Here or as the `test`, "size" needs no column.
    reference : str, optional
        The group that the others are held against. By default one with a name like "control", or else the first.
    scale : {"keep", "remove"}
        Whether faces are compared as large as they are, or all at one size.
    permutations, seed : int
    landmarks, landmark_order, units, mirrored, refine, head_level, jobs, executor, progress, store
        As in `find_landmarks_all`.
    onto, onto_points
        As in `register`.

    Returns
    -------
    GroupComparison

    Raises
    ------
    InputError, CohortError
        The effect cannot be estimated, or a mesh is registered to another template.

    Examples
    --------
    >>> import fastfm
    >>> build = fastfm.build_model("data_samples/scans")
    >>> subjects = [fastfm.Subject(columns={"group": name}) for name in ["control", "case"] * 6]
    >>> result = fastfm.compare(build, build.scans, subjects, "group", adjust="size")
    >>> result.p > 0.05, list(result.means)
    (True, ['control', 'case'])
    """
    question = _question(test, adjust, reference)
    inputs = study_inputs(scans, landmarks, landmark_order, subjects, question.names)
    call, plan = _call(model, inputs, question, scale, permutations, seed, units, mirrored, refine)
    call = call.cutting_at(head_level).also_onto(onto, onto_points)
    results = call.in_memory(choose_mapper(jobs, executor, progress), store)
    outcomes = [r.error if isinstance(r, FailedScan) else (r.verdict, r.specimen) for r in results]
    with one_thread():
        study = _study(plan, [result._scan for result in results if result._scan], outcomes)

    assert call.conclusion is not None
    whole = replace(results._origin, conclusion=replace(call.conclusion, write=partial(_write_known, study)))
    alone = replace(whole, command="register", conclusion=None)
    each = [result if isinstance(result, FailedScan) else replace(result, _origin=alone) for result in results]
    effects = study.effects
    return GroupComparison(
        share=effects.tests[0].share,
        p=effects.tests[0].p,
        mean=Mesh(effects.mean.vertices, effects.mean.triangles.copy()),
        effect=study.effect,
        vertex_p=effects.p,
        effects={row.term: row for row in effects.tests if row.region == WHOLE},
        regions={row.region: row for row in effects.tests if row.term == test},
        differences=effects.quantities,
        people=study.participants,
        means={face.name: Mesh(face.vertices, effects.mean.triangles.copy()) for face in study.faces},
        classification=effects.classification,
        notes=study.notes,
        scans=Results(each, alone, call.model),
        _whole=Results(each, whole, call.model),
    )


def compare_to_folder(
    model: ModelLike,
    scans: StudyScans,
    folder: PathLike,
    subjects: ForEachScan[Subject],
    test: str,
    *,
    adjust: str | Iterable[str] = (),
    reference: str | None = None,
    scale: Literal["keep", "remove"] = "keep",
    permutations: int = 999,
    seed: int = 0,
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
) -> Run:
    """Do what `fastfm compare` does: register the scans into a folder, unless it has them, and compare them.

    Parameters
    ----------
    model, scans, subjects, test, adjust, reference, scale, permutations, seed
        As in `compare`.
    landmarks, landmark_order, units, mirrored, refine, head_level, onto, onto_points, jobs, executor, progress
        Likewise.
    folder : path
        For the results and the finished work.

    Returns
    -------
    Run
        Its `note` gives the share of the variance and p.

    Examples
    --------
    >>> import fastfm
    >>> build = fastfm.build_model("data_samples/scans")
    >>> subjects = [fastfm.Subject(age_months=age) for age in range(12)]
    >>> run = fastfm.compare_to_folder(build, build.scans, "out", subjects, "age_months", permutations=99)
    >>> (run.folder / "effect/age_months.ply").exists()
    True
    """
    question = _question(test, adjust, reference)
    inputs = study_inputs(scans, landmarks, landmark_order, subjects, question.names)
    call, _ = _call(model, inputs, question, scale, permutations, seed, units, mirrored, refine)
    call = call.cutting_at(head_level).also_onto(onto, onto_points)
    return call.to_folder(folder, choose_mapper(jobs, executor, progress))


def _question(test: str, adjust: str | Iterable[str], reference: object) -> Question:
    names = (adjust,) if isinstance(adjust, str) else tuple(adjust)
    return Question(test, names, None if reference is None else str(reference))


def _call(
    model: ModelLike, inputs: Inputs, question: Question, scale: str, permutations: int, seed: int, units: str,
    mirrored: bool | None, refine: bool,
) -> tuple[Call, StudyPlan]:  # fmt: skip
    if scale not in ("keep", "remove"):
        raise OptionError(f"scale must be 'keep' or 'remove', not {scale!r}")
    if not (isinstance(permutations, Integral) and _PERMUTATIONS[0] <= permutations <= _PERMUTATIONS[1]):
        raise OptionError("permutations must be a whole number from {} to {:,}".format(*_PERMUTATIONS))
    if not (isinstance(seed, Integral) and seed >= 0):
        raise OptionError(f"the seed must be a whole number from 0, not {seed!r}")
    design = expected_design(question, {name: inputs.subjects.get(name, Subject()) for name in inputs.sources})
    call, loaded = studying("compare", model, inputs, units, mirrored, refine)
    chart = chart_of(loaded)
    plan = StudyPlan(question, chart, loaded.atlas.template.triangles, scale == "remove", permutations, seed)
    return replace(
        call,
        choices=asdict(question) | {"scale": scale, "permutations": permutations, "seed": seed},
        finish=partial(_compared, chart),
        conclusion=Conclusion(list(study_file_names(question.test, face_names(design))), partial(_conclude, plan)),
    ), plan


def _compared(chart: Chart, model: FaceModel, scan: Scan) -> _ComparedScan:
    fields = with_doubts(registered(model, scan), scan.landmarked.side_verdict)
    return _ComparedScan(**fields, specimen=specimen_of(scan.load_case(), chart))


def _study(plan: StudyPlan, scans: Sequence[Scan], outcomes: Sequence[_Outcome]) -> Study:
    people = {scan.id: scan.subject for scan in as_people([scan for scan in scans if scan.face])}
    entrants = []
    for scan, outcome in zip(scans, outcomes, strict=True):
        name, subject = scan.subject.person or "", people.get(scan.id, scan.subject)
        if isinstance(outcome, FastfmError):
            entrants.append(Entrant(Participant(scan.id, status_of(outcome), str(outcome), name), subject, None))
        else:
            verdict, specimen = outcome
            entrants.append(Entrant(Participant(scan.id, verdict.status, verdict.reason, name), subject, specimen))
    return run_study(entrants, plan)


def _conclude(plan: StudyPlan, folder: Path, scans: Sequence[Scan], results: Sequence[Written | FastfmError]) -> str:
    outcomes: list[_Outcome] = [r if isinstance(r, FastfmError) else (r.verdict, r.finding) for r in results]
    return write_study(folder, _study(plan, scans, outcomes))


def _write_known(study: Study, folder: Path, *_: object) -> str:
    return write_study(folder, study)
