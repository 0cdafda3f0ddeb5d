"""The inputs of a run: each scan with all that the user says about it."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import field, replace
from pathlib import Path

from fastfm.assessment.case import Case
from fastfm.core.arrays import BoolArray
from fastfm.core.errors import ExcludedError, FastfmError, InputError
from fastfm.core.records import record
from fastfm.core.verdict import Verdict
from fastfm.execution.digests import digest, file_digest
from fastfm.execution.pools import WorkerError
from fastfm.execution.store import Kept
from fastfm.geometry.mesh import Mesh
from fastfm.io.meshes.mesh_files import companion_files, read_mesh
from fastfm.io.points.given_points import GivenLandmarks
from fastfm.io.points.matching import SOUGHT_SUFFIXES, Matched, match_landmarks
from fastfm.io.subjects import Subject
from fastfm.landmarks.face import Face
from fastfm.pipeline.decisions import Decision
from fastfm.pipeline.discovery import find_files
from fastfm.registration.colour_transfer import Colouring
from fastfm.registration.template.transfer import Registration

Source = Path | Mesh | FastfmError  # an error: the scan cannot be used

EARLIER = " (before)"  # ends the ID of the earlier scan of a pair

_LISTED = 20

log = logging.getLogger(__name__)


@record
class Scan:
    """One input on its way through a run. Each stage returns it with more filled in."""

    id: str
    source: Source
    content: str | None  # the source's digest
    modified: int | None  # its file's time stamp
    given: GivenLandmarks | None
    subject: Subject
    error: FastfmError | None = None
    face: Face | None = None  # without its surface
    picture: str = ""  # of the face, as a data URL
    registration: Kept[Registration] | None = None
    colouring: Kept[Colouring] | None = None  # of the registration, if the scan has colours
    surface: Kept[Mesh] | None = None  # the face's, if a later step asked for it
    earlier: "Scan | None" = None  # the visit that this one is held against
    doubts: Verdict = field(default_factory=Verdict)  # raised by the comparison with the cohort
    notes: tuple[str, ...] = ()
    in_model: bool = False
    left_out: str = ""  # why it is not in the model
    expression: str = ""  # as stated, or as the comparison with the cohort found it
    decision: Decision = field(default_factory=Decision)

    @property
    def sha256(self) -> str | None:
        """Of the source alone."""
        return self.content and self.content.partition(".")[0]

    def decided(self, decision: Decision) -> "Scan":
        decision = decision.on_file(self.sha256)
        error = ExcludedError(decision.note) if decision.choice == "exclude" else self.error
        return replace(self, decision=decision, subject=decision.about(self.subject), error=error)

    @property
    def landmarked(self) -> Face:
        assert self.face is not None, "the scan has no landmarks yet"
        return self.face

    def load_registration(self) -> Registration:
        return self.load_case().registration

    def load_surface(self) -> Mesh:
        assert self.surface is not None, "the scan's surface was not kept"
        return self.surface.load()

    def load_object(self) -> BoolArray | None:
        """The template's vertices that the user has said are under an object."""
        return self.registration.load().is_suspect if self.registration and self.subject.occluded else None

    def load_case(self) -> Case:
        assert self.registration is not None, "the scan is not registered yet"
        face = self.landmarked
        return Case(self.registration.load(), face.landmarks, face.metric, face.head).decided(self.subject.occluded)

    def without_source(self) -> "Scan":
        """For the way to or from a worker that does not need a mesh in memory."""
        return replace(self, source=InputError("the mesh stayed behind")) if isinstance(self.source, Mesh) else self

    def read(self) -> Mesh:
        if self.error:
            raise self.error
        if isinstance(self.source, FastfmError):
            raise self.source
        if isinstance(self.source, Mesh):
            return self.source
        mesh = read_mesh(self.source)
        # A result stored under the digest of other content would be handed out for ever after.
        untouched = self.content is not None and _modified(self.source) == self.modified
        if not untouched and _content(self.source, file_digest(self.source)) != self.content:
            raise WorkerError(f"{self.source.name} changed during the run")
        return mesh


def landmark_files(source: Path | None) -> list[Path]:
    return find_files([source], SOUGHT_SUFFIXES) if source else []


def read_given(source: Path | None, scans: Mapping[str, Path], order: Sequence[str] | None = None) -> Matched:
    """The user's points for each scan, from a folder or one table. Those that belong to none are reported."""
    if source is None:
        return Matched({}, ())
    matched = match_landmarks(source, find_files([source], [""]), scans, order=order)
    for sentence in matched.unmatched[:_LISTED]:
        log.warning("%s", sentence)
    if len(matched.unmatched) > _LISTED:
        log.warning("... and %d more.", len(matched.unmatched) - _LISTED)
    return matched


def gather_scans(
    sources: Mapping[str, Source],
    file_digests: Mapping[Path, str | None],
    given: Mapping[str, GivenLandmarks | FastfmError],
    subjects: Mapping[str, Subject],
) -> list[Scan]:
    scans = []
    for name, source in sources.items():
        content = modified = error = None
        if isinstance(points := given.get(name), FastfmError):
            error, points = points, None
        if isinstance(source, Path):
            content, modified = _content(source, file_digests[source]), _modified(source)
        elif isinstance(source, Mesh):
            content = digest(source)
        scans.append(Scan(name, source, content, modified, points, subjects.get(name, Subject()), error))
    return scans


def _content(path: Path, own: str | None) -> str | None:
    """With the suffix, which says how the bytes are read, and with the textures and buffers that they name."""
    return own and own + path.suffix.lower() + "".join(str(file_digest(file)) for file in companion_files(path))


def _modified(path: Path) -> int | None:
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return None
