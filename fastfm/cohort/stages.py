"""The way of one scan, from its file to its registration, and of many scans side by side."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from fastfm.cohort.mapping import WorkerError
from fastfm.cohort.scans import Scan
from fastfm.cohort.store import Kept, Slot, Store
from fastfm.core.errors import FastfmError, InputError, ScanError
from fastfm.core.mapper import Item, Mapper, Result
from fastfm.correspondence.atlas import register_face
from fastfm.landmarking.prepare import prepare_face
from fastfm.landmarking.units import MILLIMETRES
from fastfm.model.atlas import Atlas
from fastfm.model.face import Face, Registration
from fastfm.model.landmarker import Landmarker
from fastfm.model.landmarks import Landmarks
from fastfm.model.settings import ModelSettings
from fastfm.model.subject import Subject
from fastfm.model.verdict import Verdict
from fastfm.statistics.procrustes import Similarity

UNITS = ("auto", *MILLIMETRES, "unknown")


@dataclass(frozen=True, eq=False)
class Preparation:
    """How scans become faces."""

    landmarker: Landmarker
    units: str = "auto"
    mirrored: bool = False
    refine: bool = True

    def __post_init__(self) -> None:
        if self.units not in UNITS:
            raise InputError(f"units must be one of {', '.join(UNITS)}, not {self.units!r}")


@dataclass(frozen=True, eq=False)
class Prepared:
    face: Face
    fingerprint: str  # of the scan's vertices, whatever file or array they came from
    picture: str


@dataclass(frozen=True, eq=False)
class Outline:
    """A `Face` without its mesh: small enough to hold for every scan of a cohort."""

    landmarks: Landmarks
    to_scan: Similarity
    verdict: Verdict
    mended: tuple[str, ...]
    units: str
    fingerprint: str
    refined: bool

    @property
    def metric(self) -> bool:
        return self.units != "unknown"


@dataclass(frozen=True, eq=False)
class Entry:
    """How far one scan has come."""

    id: str
    subject: Subject
    error: FastfmError | None = None
    picture: str = ""
    outline: Outline | None = None
    face: Face | None = None  # only while it may teach the atlas
    registration: Kept[Registration] | None = None
    doubts: Verdict = field(default_factory=Verdict)  # raised by the comparison with the cohort
    notes: tuple[str, ...] = ()
    in_model: bool = False
    left_out: str = ""  # why it is not in the model


@dataclass(frozen=True, eq=False)
class _Job:
    scan: Scan
    face: Slot
    registration: Slot


class Pipeline:
    """Sends scans through the stages, on the workers of `mapper`, and leaves out what `store` already holds."""

    def __init__(
        self, preparation: Preparation, mapper: Mapper, store: Store, picture: Callable[[Face], str] | None = None
    ) -> None:
        self.preparation, self.store = preparation, store
        self.losses = 0  # items whose failure may not come again
        self._mapper, self._picture = mapper, picture
        self._name = store.name(preparation, picture is None)

    def map(self, function: Callable[[Item], Result], items: Sequence[Item], stage: str) -> list[Result | FastfmError]:
        outcomes = self._mapper(function, items, stage)
        self.losses += sum(isinstance(outcome, WorkerError) for outcome in outcomes)
        return outcomes

    def face_name(self, scan: Scan) -> str:
        return self.store.name(self._name, scan.content, scan.given)

    def landmark(self, scans: Sequence[Scan], *, keep_faces: bool = False) -> list[Entry]:
        work = partial(_landmark, self.preparation, self._picture, keep_faces)
        return self._run(
            work, [_Job(scan, self.store.slot(self.face_name(scan)), Slot()) for scan in scans], "landmarking"
        )

    def register(self, scans: Sequence[Scan], atlas: Atlas, settings: ModelSettings) -> list[Entry]:
        """Landmark and register each scan in one go, so that its face need not travel."""
        if not scans:
            return []
        against = self.store.name(atlas, settings)
        names = map(self.face_name, scans)
        jobs = [
            _Job(scan, self.store.slot(name), self.store.slot(name, against))
            for scan, name in zip(scans, names, strict=True)
        ]
        return self._run(partial(_register, self.preparation, self._picture, atlas, settings), jobs, "registering")

    def deliver(
        self, entries: Sequence[Entry], finish: Callable[[Entry], Result], stage: str
    ) -> list[Result | FastfmError]:
        """`finish` each entry that has not failed."""
        sound = [entry for entry in entries if entry.error is None]
        outcomes = iter(self.map(finish, sound, stage))
        return [entry.error or next(outcomes) for entry in entries]

    def _run(self, work: Callable[[_Job], Entry], jobs: Sequence[_Job], stage: str) -> list[Entry]:
        return [
            Entry(job.scan.id, job.scan.subject, outcome) if isinstance(outcome, FastfmError) else outcome
            for job, outcome in zip(jobs, self.map(work, jobs, stage), strict=True)
        ]


def _landmark(preparation: Preparation, picture: Callable[[Face], str] | None, keep_face: bool, job: _Job) -> Entry:
    prepared = _prepared(preparation, picture, job)
    return replace(_entry(job.scan, prepared, preparation), face=prepared.face if keep_face else None)


def _register(
    preparation: Preparation, picture: Callable[[Face], str] | None, atlas: Atlas, settings: ModelSettings, job: _Job
) -> Entry:
    prepared = _prepared(preparation, picture, job)
    try:
        registration = job.registration.fill(Registration, partial(register_face, prepared.face, atlas, settings))
    except ScanError as error:
        return replace(_entry(job.scan, prepared, preparation), error=ScanError(str(error)))
    return replace(_entry(job.scan, prepared, preparation), registration=job.registration.kept(registration))


def _prepared(how: Preparation, picture: Callable[[Face], str] | None, job: _Job) -> Prepared:
    def compute() -> Prepared:
        mesh = job.scan.read()
        face = prepare_face(
            mesh, how.landmarker, given=job.scan.given, units=how.units, mirrored=how.mirrored, refine=how.refine
        )
        return Prepared(face, hashlib.sha256(mesh.vertices.data).hexdigest(), picture(face) if picture else "")

    return job.face.fill(Prepared, compute)


def _entry(scan: Scan, prepared: Prepared, how: Preparation) -> Entry:
    face = prepared.face
    outline = Outline(
        face.landmarks, face.to_scan, face.verdict, face.mended, face.units, prepared.fingerprint, how.refine
    )
    return Entry(scan.id, scan.subject, picture=prepared.picture, outline=outline)
