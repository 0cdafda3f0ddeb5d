"""A comparison from end to end: who takes part, what is found, and each group's mean face."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fastfm.assessment.chart import Chart
from fastfm.core.arrays import FloatArray, IntArray
from fastfm.core.errors import CohortError
from fastfm.core.names import folded, listed
from fastfm.core.records import record
from fastfm.io.subjects import Subject
from fastfm.studies.design import Design, Question, cell_of, make_design, table_columns
from fastfm.studies.effects import Effects, Specimen, align_cohort, find_effects, quantity_titles

_SHOWN_CENTILES = {"low": 10, "high": 90}  # of a number, at which its faces are drawn


@dataclass(frozen=True)
class Participant:
    """A row of `people.csv`, for one scan."""

    id: str
    status: str
    reason: str  # why it is in doubt, or takes no part
    subject: str = ""
    group: str = ""  # or the tested number
    in_study: bool = False
    size: float = np.nan
    probability: float = np.nan


@record
class Entrant:
    participant: Participant
    subject: Subject  # with a person, if there is a specimen
    specimen: Specimen | None


@record
class StudyPlan:
    question: Question
    chart: Chart
    triangles: IntArray
    scale: bool  # size is removed
    permutations: int
    seed: int


@record
class GroupFace:
    """The mean face of a group, or the face at one value of a number, with the adjusted columns held equal."""

    name: str
    title: str
    values: FloatArray  # (d,), of the tested term's columns
    vertices: FloatArray  # (n, 3)


@record
class Study:
    question: Question
    design: Design
    effects: Effects
    faces: tuple[GroupFace, ...]  # the reference first
    participants: tuple[Participant, ...]
    titles: dict[str, str]  # of the measurements, by name
    permutations: int
    scaled: bool
    notes: tuple[str, ...]
    noun: str = "face"  # or head

    @property
    def effect(self) -> FloatArray:
        """Along the normals, shape (n,). Among more than two groups, from the deepest to the most prominent."""
        rises = self.effects.rises
        return np.asarray(rises[0] if len(rises) == 1 else np.ptp(np.vstack([0 * rises[0], rises]), axis=0))

    def counts(self) -> dict[str, Counter[str]]:
        """By group: its people, its scans in the study, how many of those are in doubt, and its other scans."""
        levels, counts = self.design.tested.levels, dict[str, list[Participant]]()
        spelt = {folded(level): level for level in levels}
        for row in self.participants:
            counts.setdefault(spelt.get(folded(row.group), row.group or "unknown") if levels else "all", []).append(row)
        return {
            group: Counter(
                people=len({row.subject or row.id for row in rows if row.in_study}),
                scans=sum(row.in_study for row in rows),
                doubted=sum(row.in_study and row.status == "review" for row in rows),
                absent=sum(not row.in_study for row in rows),
            )
            for group, rows in sorted(counts.items(), key=lambda item: (*levels, item[0]).index(item[0]))
        }


def expected_design(question: Question, subjects: dict[str, Subject]) -> Design:
    """The design, should every scan give a result. It refuses a question before any work is done."""
    needed = table_columns(question, list(subjects.values()))
    known = [replace(s, person=s.person or f"scan {name}") for name, s in subjects.items() if not _lacking(s, needed)]
    if not known:
        raise CohortError(f"no scan has values for all of {listed(needed)}")
    return make_design(question, known, np.random.default_rng(0).normal(100, 5, len(known)))


def run_study(entrants: Sequence[Entrant], plan: StudyPlan) -> Study:
    """A scan stays out only for want of a result, of a value in the table or of units: never for being in doubt."""
    question, chart, scale, permutations = plan.question, plan.chart, plan.scale, plan.permutations
    needed, notes = table_columns(question, [entrant.subject for entrant in entrants]), []
    if not scale and not any(entrant.specimen and entrant.specimen.metric for entrant in entrants):
        scale, notes = True, ["the scans' units are unknown, so size is removed and lengths are an average face's"]
    rows = {e.participant.id: replace(e.participant, group=cell_of(e.subject, question.test) or "") for e in entrants}
    members: list[tuple[str, Subject, Specimen]] = []
    for entrant, row in zip(entrants, list(rows.values()), strict=True):
        if entrant.specimen is None:
            continue
        if lacking := _lacking(entrant.subject, needed):
            rows[row.id] = replace(row, reason=f"it has no value for {listed(lacking)}")
        elif not (entrant.specimen.metric or (scale and len(needed) == len(question.names))):
            rows[row.id] = replace(row, reason="its units are unknown, and with them its size")
        else:
            members.append((row.id, entrant.subject, entrant.specimen))
    if not members:
        first = next(row for row in rows.values() if row.reason)
        raise CohortError(f"no scan can be compared; for one, {first.id}: {first.reason}")
    if absent := len(rows) - len(members):
        notes.append(f"{absent} of the {len(rows)} scans could take no part")
    unnamed = [subject.person for name, subject, _ in members if not rows[name].subject]
    if copies := len(unnamed) - len(set(unnamed)):
        notes.append(f"{copies} of the scans are copies of others, and count as the same people")

    specimens = [specimen for _, _, specimen in members]
    cohort = align_cohort(specimens, chart, plan.triangles, scale=scale)
    design = make_design(question, [subject for _, subject, _ in members], cohort.sizes)
    effects = find_effects(cohort, specimens, design, chart, permutations=permutations, seed=plan.seed)
    for number, (name, _, specimen) in enumerate(members):
        found = effects.classification
        rows[name] = replace(
            rows[name],
            group=design.groups[number] if design.tested.levels else rows[name].group,
            in_study=True,
            size=float(cohort.sizes[number]) if specimen.metric else np.nan,
            probability=float(1 + np.tanh(found.log_odds[design.people[number]] / 2)) / 2 if found else np.nan,
        )
    faces, titles, remarks = _faces(design, effects), quantity_titles(chart), (*design.notes, *notes)
    return Study(
        question, design, effects, faces, tuple(rows.values()), titles, permutations, scale, remarks, chart.noun
    )


def face_names(design: Design) -> tuple[str, ...]:
    return design.tested.levels or tuple(_SHOWN_CENTILES)


def _lacking(subject: Subject, needed: Sequence[str]) -> list[str]:
    return [name for name in needed if cell_of(subject, name) is None]


def _faces(design: Design, effects: Effects) -> tuple[GroupFace, ...]:
    term = design.tested
    if term.levels:
        values, titles = np.eye(len(term.levels))[:, 1:], term.levels
    else:
        values = np.percentile(term.columns, list(_SHOWN_CENTILES.values()), axis=0)
        titles = tuple(f"{term.name} = {value:.4g}" for value in values[:, 0])
    moves = np.tensordot(values - term.columns.mean(0), np.nan_to_num(effects.displacements), 1)
    return tuple(map(GroupFace, face_names(design), titles, values, effects.mean.vertices + moves))
