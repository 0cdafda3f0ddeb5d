"""The way of one scan, from its file to its registration, and of many scans side by side."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from numpy.typing import ArrayLike

from fastfm.core.errors import FastfmError, InputError, ScanError
from fastfm.core.mapper import Item, Mapper, Result
from fastfm.core.records import record
from fastfm.core.verdict import Verdict
from fastfm.cranium.craniometry import LEVEL, LEVELS
from fastfm.execution.pools import WorkerError
from fastfm.execution.store import Slot, Store
from fastfm.geometry.landmark_set import Landmarks
from fastfm.geometry.mesh import Mesh
from fastfm.io.points.given_points import GivenLandmarks
from fastfm.landmarks.face import Face, prepare_face
from fastfm.landmarks.landmarker import Landmarker
from fastfm.landmarks.maturity import age_verdict
from fastfm.landmarks.units import MILLIMETRES
from fastfm.pipeline.scans import Scan
from fastfm.registration.atlas import Atlas, register_face
from fastfm.registration.colour_transfer import Colouring, transfer_colours
from fastfm.registration.landmark_refinement import agreed_landmarks
from fastfm.registration.settings import ModelSettings
from fastfm.registration.template.transfer import Registration

UNITS = ("auto", *MILLIMETRES, "unknown")


@record
class Preparation:
    """How scans become faces."""

    landmarker: Landmarker
    units: str = "auto"
    mirrored: bool | None = None
    refine: bool = True
    head_level: float = LEVEL
    whole_head: bool = False
    search: bool = True  # as in `prepare_face`

    def __post_init__(self) -> None:
        if self.units not in UNITS:
            raise InputError(f"units must be one of {', '.join(UNITS)}, not {self.units!r}")
        if not LEVELS[0] <= self.head_level <= LEVELS[1]:  # 0.3 is meant as a share
            raise InputError(f"head_level is a percentage from {LEVELS[0]} to {LEVELS[1]}, not {self.head_level}")

    def face_of(self, mesh: Mesh, given: GivenLandmarks | None, corrected: Mapping[str, ArrayLike]) -> Face:
        """The `corrected` points lie in the scan's own frame, and win over the `given` ones."""
        prepare = partial(prepare_face, mesh, **vars(self))
        if not corrected:
            return prepare(given=given)
        points, ignored = {}, Verdict()
        try:
            if given:  # perhaps in other units or axes, or under other names
                face = prepare(given=given)
                points = given_points(face.landmarks.moved(face.to_scan))
        except (InputError, ScanError) as error:
            ignored = Verdict((f"only the corrected points were used, not the others given ({error})",))
        merged = GivenLandmarks.of({**points, **corrected})
        face = prepare(given=replace(merged, origin="the corrected points", in_frame=True))
        return replace(face, verdict=face.verdict + ignored)


def given_points(landmarks: Landmarks) -> dict[str, tuple[float, ...]]:
    points = zip(landmarks.labels, landmarks.points.tolist(), landmarks.sources, strict=True)
    return {label: tuple(point) for label, point, source in points if source == "given"}


@record
class _Pictured:
    """A face as the store keeps it: with its cut, in place of its surface."""

    face: Face
    picture: str


_Painter = Callable[[Face], str]
_Job = tuple[Scan, Slot, Slot]  # with the places of its face and its registration


class Pipeline:
    """Sends scans through the stages, on the workers of `mapper`, and leaves out what `store` already holds."""

    def __init__(self, preparation: Preparation, mapper: Mapper, store: Store, picture: _Painter) -> None:
        self.preparation, self.store = preparation, store
        self.losses = 0  # items whose failure may not come again
        self._mapper, self._picture = mapper, picture
        self._name = store.name(preparation)

    def map(self, function: Callable[[Item], Result], items: Sequence[Item], stage: str) -> list[Result | FastfmError]:
        outcomes = self._mapper(function, items, stage)
        self.losses += sum(isinstance(outcome, WorkerError) for outcome in outcomes)
        return outcomes

    def face_name(self, scan: Scan) -> str:
        return self.store.name(self._name, scan.content, scan.given, scan.decision.points)

    def landmark(self, scans: Sequence[Scan], *, keep_surfaces: bool = False) -> list[Scan]:
        jobs = [(scan, self.store.slot(self.face_name(scan)), Slot()) for scan in scans]
        return self._run(partial(_landmark, self.preparation, self._picture, keep_surfaces), jobs, "landmarking")

    def register(
        self, scans: Sequence[Scan], atlas: Atlas, settings: ModelSettings, *, keep_surfaces: bool = False
    ) -> list[Scan]:
        """Landmark and register each scan in one go, so that its surface need not travel."""
        if not scans:
            return []
        against = self.store.name(atlas, settings)
        names = map(self.face_name, scans)
        jobs = [
            (scan, self.store.slot(name), self.store.slot(name, against))
            for scan, name in zip(scans, names, strict=True)
        ]
        work = partial(_register, self.preparation, self._picture, atlas, settings, keep_surfaces)
        return self._run(work, jobs, "registering")

    def deliver(
        self, scans: Sequence[Scan], finish: Callable[[Scan], Result], stage: str
    ) -> list[Result | FastfmError]:
        """`finish` each scan that has not failed."""
        outcomes = iter(self.map(finish, [scan.without_source() for scan in scans if scan.error is None], stage))
        return [scan.error or next(outcomes) for scan in scans]

    def _run(self, work: Callable[[_Job], Scan], jobs: Sequence[_Job], stage: str) -> list[Scan]:
        return [
            replace(scan, error=outcome) if isinstance(outcome, FastfmError) else replace(outcome, source=scan.source)
            for (scan, _, _), outcome in zip(jobs, self.map(work, jobs, stage), strict=True)
        ]


def _find_face(how: Preparation, picture: _Painter, keep_surface: bool, job: _Job) -> tuple[Scan, Callable[[], Mesh]]:
    """With a function that gives the face's surface, which a scan whose work is all stored does not need."""
    scan, slot, _ = job
    if scan.error:
        raise scan.error
    at_hand: list[Mesh] = []

    def compute() -> _Pictured:
        face = how.face_of(scan.read(), scan.given, scan.decision.points)
        at_hand.append(face.mesh)
        return _Pictured(replace(face.without_surface(), cut=face.cut), picture(face))

    def surface() -> Mesh:
        if not at_hand:
            at_hand.append(_cut_again(how, found.face, scan))
        return at_hand[0]

    found = slot.fill(_Pictured, compute)
    face, kept = found.face.without_surface(), None
    if face.metric:
        face = replace(face, verdict=face.verdict + age_verdict(face.landmarks, scan.subject.age_months))
    if keep_surface:
        slot = slot.beside("surface")
        at_hand.append(slot.fill(Mesh, surface))
        kept = slot.kept(at_hand[0])
    return replace(scan.without_source(), face=face, picture=found.picture, surface=kept), surface


def _cut_again(how: Preparation, face: Face, scan: Scan) -> Mesh:
    if surface := face.surface_of(mesh := scan.read()):
        return surface
    anew = how.face_of(mesh, scan.given, scan.decision.points)
    return Mesh(face.to_scan.inverse()(anew.to_scan(anew.mesh.vertices)), anew.mesh.triangles, anew.mesh.colours)


def _landmark(how: Preparation, picture: _Painter, keep_surface: bool, job: _Job) -> Scan:
    return _find_face(how, picture, keep_surface, job)[0]


def _register(
    how: Preparation, picture: _Painter, atlas: Atlas, settings: ModelSettings, keep_surface: bool, job: _Job
) -> Scan:
    (scan, surface), slot = _find_face(how, picture, keep_surface, job), job[2]
    try:
        laid = slot.fill(Registration, lambda: register_face(replace(scan.landmarked, mesh=surface()), atlas, settings))
        return with_registration(scan, surface, laid, slot, atlas, settings)
    except ScanError as error:
        return replace(scan, error=ScanError(str(error)))


def with_registration(
    scan: Scan,
    surface: Callable[[], Mesh],
    registration: Registration,
    slot: Slot,
    atlas: Atlas,
    settings: ModelSettings,
) -> Scan:
    """The `registration` has been put in the `slot`."""
    scan, face = replace(scan, registration=slot.kept(registration)), scan.landmarked
    if settings.refine and scan.given is None:  # a file of earlier results must come back as it went in
        scan = replace(scan, face=replace(face, landmarks=agreed_landmarks(face.landmarks, registration, atlas)))
    if not face.coloured:
        return scan
    slot = slot.beside("colours")
    return replace(scan, colouring=slot.kept(slot.fill(Colouring, lambda: transfer_colours(surface(), registration))))
