"""From scans to a model. The atlas is learned from a bounded sample, and all other scans stream past it."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from fastfm.assessment.expressions import expression_names, stated_expressions
from fastfm.assessment.norms import learn_norms
from fastfm.assessment.reference_screening import Shown, screen_cohort
from fastfm.core.errors import CohortError, FastfmError, OptionError, ScanError
from fastfm.core.mapper import Streamed
from fastfm.core.names import listed
from fastfm.execution.store import InMemory, Slot
from fastfm.morphable.admission import Candidate
from fastfm.morphable.building import build_face_model
from fastfm.morphable.face_model import FaceModel
from fastfm.pipeline.scans import Scan
from fastfm.pipeline.stages import Pipeline, with_registration
from fastfm.registration.atlas import Atlas, learn_atlas
from fastfm.registration.colour_transfer import mean_colours
from fastfm.registration.settings import ModelSettings
from fastfm.registration.template.transfer import Registration
from fastfm.statistics.quality import MINIMUM_PEOPLE

SAMPLE_SIZE = 64
_FEW = 16  # suffice where semilandmarks start the fit, since the atlas then needs only their mean and its amplitudes
_HELD = 128  # scans; so few stay in memory while the model is fitted, which reads each five times
_SEARCHED = 4  # in samples: how far to look for faces that are not in doubt, once enough doubtful ones are at hand


def forced_scans(ids: Collection[str], include: Iterable[str], exclude: Iterable[str]) -> dict[str, bool]:
    """The user's word on which scans go into the model."""
    included, excluded = dict.fromkeys(include, True), dict.fromkeys(exclude, False)
    if unknown := [name for name in included | excluded if name not in ids]:
        raise OptionError(f"no scan has the ID {listed(unknown)}; the IDs are {listed(ids)}")
    if both := sorted(included.keys() & excluded.keys()):
        raise OptionError(f"{listed(both)} cannot be both included and excluded")
    return included | excluded


def build_cohort(
    scans: Sequence[Scan],
    pipeline: Pipeline,
    settings: ModelSettings,
    forced: Mapping[str, bool],
    like: FaceModel | None = None,
) -> tuple[list[Scan], FaceModel | CohortError]:
    """What became of each scan, and the model or why there is none.

    Neither the scans' names, nor their order, nor the number of workers changes the model. With another model to
    be `like`, each scan is registered exactly as that one would register it.
    """
    done: dict[str, Scan] = {}
    model: FaceModel | CohortError
    try:
        if like is None:
            sample = _landmark_sample([scan for scan in scans if forced.get(scan.id, True)], pipeline, done)
        atlas = like.atlas if like else _learn_atlas(sample, pipeline, settings, done)
        rest = [s for s in scans if s.id not in done or not (done[s.id].error or done[s.id].registration)]
        done |= {scan.id: scan for scan in pipeline.register(rest, atlas, like.settings if like else settings)}
        if like:
            atlas = _with_own_coverage(atlas, done.values())
        model = fit_model(atlas, pipeline, settings, forced, done)
        if like and like.personal:  # its prior comes along, which in format 1 has all modes
            model = replace(model, personal=True)
    except CohortError as error:
        model = error
    return [replace(done.get(scan.id, scan), surface=None) for scan in scans], model


def _landmark_sample(scans: Sequence[Scan], pipeline: Pipeline, done: dict[str, Scan]) -> list[Scan]:
    """Landmark scans until the sample is full, and give it in the order of its fingerprints.

    Digests are a random order that a new scan seldom upsets, so a large cohort keeps its atlas as it grows.
    """
    scans_of_person: Counter[str | None] = Counter()

    def repeats(scan: Scan) -> int:
        scans_of_person[scan.subject.person or scan.content] += 1
        return scans_of_person[scan.subject.person or scan.content]

    queue = sorted(sorted(scans, key=lambda scan: (scan.content or "", scan.id)), key=repeats)
    how = pipeline.preparation
    size = min(SAMPLE_SIZE, _FEW) if how.refine and how.landmarker.network and not how.whole_head else SAMPLE_SIZE
    trusted: list[Scan] = []
    doubted: list[Scan] = []
    while queue and len(trusted) < size and len(trusted + doubted) < _SEARCHED * size:
        count = max(size - len(trusted), size // 4)
        wave, queue = queue[:count], queue[count:]
        for scan, result in zip(wave, pipeline.landmark(wave, keep_surfaces=True), strict=True):
            done[scan.id] = result
            if result.face and (result.face.head or not how.whole_head):
                (doubted if result.face.verdict.doubts else trusted).append(scan)
    sample = (trusted + doubted)[:size]
    if how.whole_head and len(sample) < MINIMUM_PEOPLE:
        raise CohortError(
            f"a model of the head needs scans that go all round the heads of at least {MINIMUM_PEOPLE} people, "
            f"not {len(sample)}"
        )
    _require_enough(sample)
    return sorted(sample, key=lambda scan: done[scan.id].landmarked.fingerprint)


def _require_enough(sample: Sequence[Scan]) -> None:
    if len(sample) < MINIMUM_PEOPLE:
        raise CohortError(f"a model needs usable scans of at least {MINIMUM_PEOPLE} people, not {len(sample)}")


def _learn_atlas(sample: Sequence[Scan], pipeline: Pipeline, settings: ModelSettings, done: dict[str, Scan]) -> Atlas:
    names = [pipeline.face_name(scan) for scan in sample]
    inputs = pipeline.store.name(names, settings)
    atlas_slot = pipeline.store.slot(inputs)
    slots = [pipeline.store.slot(inputs, index) for index in range(len(sample))]
    atlas = atlas_slot.find(Atlas)
    outcomes: Sequence[Registration | FastfmError | None] = [slot.find(Registration) for slot in slots]
    if not isinstance(atlas, Atlas) or None in outcomes:
        losses = pipeline.losses
        faces, surfaces = (
            [done[s.id].landmarked for s in sample],
            [kept for s in sample if (kept := done[s.id].surface)],
        )
        atlas, outcomes = learn_atlas(faces, settings, pipeline.map, surfaces)
        if pipeline.losses > losses:
            slots = [Slot()] * len(sample)  # a rerun must not take this for what an undisturbed run would learn
        else:
            for slot, learned in zip(slots, outcomes, strict=True):
                slot.put(ScanError(str(learned)) if isinstance(learned, FastfmError) else learned)
            atlas_slot.put(atlas)
    for scan, slot, outcome in zip(sample, slots, outcomes, strict=True):
        scan = done[scan.id]
        if isinstance(outcome, Registration):
            done[scan.id] = with_registration(scan, scan.load_surface, outcome, slot, atlas, settings)
        else:
            done[scan.id] = replace(scan, error=outcome)
    return atlas


def _with_own_coverage(atlas: Atlas, scans: Iterable[Scan]) -> Atlas:
    sample = sorted((scan for scan in scans if scan.registration), key=lambda scan: scan.landmarked.fingerprint)
    _require_enough(sample)
    measured = np.array([scan.load_registration().measured for scan in sample[:SAMPLE_SIZE]])
    return replace(atlas, template=atlas.template.covered_by(measured))


def fit_model(
    atlas: Atlas, pipeline: Pipeline, settings: ModelSettings, forced: Mapping[str, bool], done: dict[str, Scan]
) -> FaceModel:
    """The model and its norms, from the registered `done`, each of which learns whether it is in."""
    registered = sorted((e for e in done.values() if e.registration), key=lambda e: (e.landmarked.fingerprint, e.id))
    registered, stored = as_people(registered), {scan.id: scan.registration for scan in registered}
    if len(registered) <= _HELD:
        registered = [replace(s, registration=InMemory(s.registration.load())) for s in registered if s.registration]
    candidates = [_candidate(scan, forced.get(scan.id)) for scan in registered]
    # One scan of no usual unit is in doubt and stays out, so it must not cost the model its millimetres.
    eligible = [
        s
        for s, one in zip(registered, candidates, strict=True)
        if one.forced or not (one.forced is False or one.verdict.doubts)
    ]

    def screening(members: Sequence[int]) -> list[Shown]:
        scans = [registered[index] for index in members]
        return screen_cohort(Streamed(Scan.load_case, scans), [scan.subject for scan in scans], atlas, pipeline.map)

    modelled = build_face_model(
        atlas,
        Streamed(Scan.load_registration, registered),
        candidates,
        pipeline.preparation.landmarker,
        settings,
        metric=all(scan.landmarked.metric for scan in eligible),
        screening=screening,
        mapper=pipeline.map,
    )
    for scan, member in zip(registered, modelled.memberships, strict=True):
        expression = "; ".join(expression_names(member.expressions))
        done[scan.id] = replace(
            scan, in_model=member.in_model, left_out=member.reason, doubts=member.verdict, expression=expression
        )
    members = [done[scan.id] for scan in registered if done[scan.id].in_model]
    subjects = [replace(scan.subject, expression=scan.expression or None) for scan in members]
    norms = learn_norms(Streamed(Scan.load_case, members), subjects, modelled.model.atlas, mapper=pipeline.map)
    one_each = list({scan.subject.person: scan.colouring for scan in members if scan.colouring}.values())
    colours = mean_colours((kept.load() for kept in one_each), atlas.template.mirror)
    done |= {name: replace(done[name], registration=kept) for name, kept in stored.items()}
    return replace(modelled.model, norms=norms, colours=colours)


def _candidate(scan: Scan, forced: bool | None) -> Candidate:
    subject, verdict = scan.subject, scan.landmarked.verdict
    stated = stated_expressions(subject)
    return Candidate(str(subject.person), verdict, forced, subject.age_months, stated, scan.decision.weigh)


def as_people(done: Sequence[Scan]) -> list[Scan]:
    """Give every scan a person. Copies of one scan show one person, or leaving one out would leave its twin in."""
    copies: dict[str, list[Scan]] = {}
    for scan in done:
        copies.setdefault(scan.landmarked.fingerprint, []).append(scan)
    named = []
    for scan in done:
        first, *_ = group = copies[fingerprint := scan.landmarked.fingerprint]
        person = scan.subject.person or next((e.subject.person for e in group if e.subject.person), fingerprint)
        notes = () if scan is first else (f"the same scan as {first.id}",)
        named.append(replace(scan, subject=replace(scan.subject, person=person), notes=notes))
    return named
