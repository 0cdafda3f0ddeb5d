"""From scans to a model. A bounded sample teaches the atlas, and all other scans stream past it."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from fastfm.assessment.learning import learn_norms
from fastfm.cohort.modelling import Candidate, build_face_model
from fastfm.cohort.results import case_of, outline_of, registration_of
from fastfm.cohort.scans import Scan
from fastfm.cohort.stages import Entry, Pipeline
from fastfm.cohort.store import Slot
from fastfm.core.errors import CohortError, FastfmError, InputError, ScanError
from fastfm.core.names import listed
from fastfm.core.streamed import Streamed
from fastfm.correspondence.atlas import learn_atlas
from fastfm.model.atlas import Atlas
from fastfm.model.face import Registration
from fastfm.model.face_model import FaceModel
from fastfm.model.settings import ModelSettings
from fastfm.statistics.quality import MINIMUM_PEOPLE

SAMPLE_SIZE = 64
_SEARCHED = 4  # in samples: how far to look for faces that are not in doubt, once enough doubtful ones are at hand


def forced_scans(ids: Collection[str], include: Iterable[str], exclude: Iterable[str]) -> dict[str, bool]:
    """The user's word on which scans go into the model."""
    included, excluded = dict.fromkeys(include, True), dict.fromkeys(exclude, False)
    if unknown := [name for name in included | excluded if name not in ids]:
        raise InputError(f"no scan has the ID {listed(unknown)}; the IDs are {listed(ids)}")
    if both := sorted(included.keys() & excluded.keys()):
        raise InputError(f"{listed(both)} cannot be both included and excluded")
    return included | excluded


def build_cohort(
    scans: Sequence[Scan], pipeline: Pipeline, settings: ModelSettings, forced: Mapping[str, bool]
) -> tuple[list[Entry], FaceModel | CohortError]:
    """What became of each scan, and the model or why there is none.

    Neither the scans' names, nor their order, nor the number of workers changes the model.
    """
    entries: dict[str, Entry] = {}
    model: FaceModel | CohortError
    try:
        sample = _landmark_sample([scan for scan in scans if forced.get(scan.id, True)], pipeline, entries)
        atlas = _learn_atlas(sample, pipeline, settings, entries)
        rest = [s for s in scans if s.id not in entries or not (entries[s.id].error or entries[s.id].registration)]
        entries |= {entry.id: entry for entry in pipeline.register(rest, atlas, settings)}
        model = fit_model(atlas, pipeline, settings, forced, entries)
    except CohortError as error:
        model = error
    return [entries.get(scan.id) or Entry(scan.id, scan.subject) for scan in scans], model


def _landmark_sample(scans: Sequence[Scan], pipeline: Pipeline, entries: dict[str, Entry]) -> list[Scan]:
    """Landmark scans until the sample is full, and give it in the order of its fingerprints.

    Digests are a random order that a new scan seldom upsets, so a large cohort keeps its atlas as it grows.
    """
    scans_of_person: Counter[str | None] = Counter()

    def repeats(scan: Scan) -> int:
        scans_of_person[scan.subject.person or scan.content] += 1
        return scans_of_person[scan.subject.person or scan.content]

    queue = sorted(sorted(scans, key=lambda scan: (scan.content or "", scan.id)), key=repeats)
    trusted: list[Scan] = []
    doubted: list[Scan] = []
    while queue and len(trusted) < SAMPLE_SIZE and len(trusted + doubted) < _SEARCHED * SAMPLE_SIZE:
        count = max(SAMPLE_SIZE - len(trusted), SAMPLE_SIZE // 4)
        wave, queue = queue[:count], queue[count:]
        for scan, entry in zip(wave, pipeline.landmark(wave, keep_faces=True), strict=True):
            entries[scan.id] = entry
            if entry.outline:
                (doubted if entry.outline.verdict.doubts else trusted).append(scan)
        for scan in (trusted + doubted)[SAMPLE_SIZE:]:
            entries[scan.id] = replace(entries[scan.id], face=None)
    sample = (trusted + doubted)[:SAMPLE_SIZE]
    if len(sample) < MINIMUM_PEOPLE:
        raise CohortError(f"a model needs usable scans of at least {MINIMUM_PEOPLE} people, not {len(sample)}")
    return sorted(sample, key=lambda scan: outline_of(entries[scan.id]).fingerprint)


def _learn_atlas(
    sample: Sequence[Scan], pipeline: Pipeline, settings: ModelSettings, entries: dict[str, Entry]
) -> Atlas:
    names = [pipeline.face_name(scan) for scan in sample]
    lesson = pipeline.store.name(names, settings)
    atlas_slot = pipeline.store.slot(lesson)
    slots = [pipeline.store.slot(lesson, index) for index in range(len(sample))]
    atlas = atlas_slot.find(Atlas)
    outcomes: Sequence[Registration | FastfmError | None] = [slot.find(Registration) for slot in slots]
    if not isinstance(atlas, Atlas) or None in outcomes:
        losses = pipeline.losses
        faces = [face for scan in sample if (face := entries[scan.id].face)]
        atlas, outcomes = learn_atlas(faces, settings, pipeline.map)
        if pipeline.losses > losses:
            slots = [Slot()] * len(sample)  # a rerun must not take this for what an undisturbed run would learn
        else:
            for slot, learned in zip(slots, outcomes, strict=True):
                slot.put(ScanError(str(learned)) if isinstance(learned, FastfmError) else learned)
            atlas_slot.put(atlas)
    for scan, slot, outcome in zip(sample, slots, outcomes, strict=True):
        entry = replace(entries[scan.id], face=None)
        if isinstance(outcome, Registration):
            entries[scan.id] = replace(entry, registration=slot.kept(outcome))
        else:
            entries[scan.id] = replace(entry, error=outcome)
    return atlas


def fit_model(
    atlas: Atlas, pipeline: Pipeline, settings: ModelSettings, forced: Mapping[str, bool], entries: dict[str, Entry]
) -> FaceModel:
    """The model and its norms, from the registered `entries`, each of which learns whether it is in."""
    registered = sorted(
        (e for e in entries.values() if e.registration), key=lambda e: (outline_of(e).fingerprint, e.id)
    )
    registered = _as_people(registered)
    candidates = [Candidate(str(e.subject.person), outline_of(e).verdict, forced.get(e.id)) for e in registered]
    modelled = build_face_model(
        atlas,
        Streamed(registration_of, registered),
        candidates,
        pipeline.preparation.landmarker,
        settings,
        metric=all(outline_of(entry).metric for entry in registered),
        mapper=pipeline.map,
    )
    for entry, member in zip(registered, modelled.memberships, strict=True):
        entries[entry.id] = replace(entry, in_model=member.in_model, left_out=member.reason, doubts=member.verdict)
    members = [entry for entry in registered if entries[entry.id].in_model]
    subjects = [entry.subject for entry in members]
    norms = learn_norms(Streamed(case_of, members), subjects, modelled.model.atlas, mapper=pipeline.map)
    return replace(modelled.model, norms=norms)


def _as_people(entries: Sequence[Entry]) -> list[Entry]:
    """Give every scan a person. Copies of one scan show one person, or leaving one out would leave its twin in."""
    copies: dict[str, list[Entry]] = {}
    for entry in entries:
        copies.setdefault(outline_of(entry).fingerprint, []).append(entry)
    named = []
    for entry in entries:
        first, *_ = group = copies[fingerprint := outline_of(entry).fingerprint]
        person = entry.subject.person or next((e.subject.person for e in group if e.subject.person), fingerprint)
        notes = () if entry is first else (f"the same scan as {first.id}",)
        named.append(replace(entry, subject=replace(entry.subject, person=person), notes=notes))
    return named
