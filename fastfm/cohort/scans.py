"""The inputs of a run: each scan with all that the user says about it."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from fastfm.cohort.digests import digest, file_digest
from fastfm.cohort.discovery import find_files
from fastfm.cohort.mapping import WorkerError
from fastfm.cohort.naming import name_files
from fastfm.core.errors import FastfmError, InputError
from fastfm.core.names import listed
from fastfm.geometry.mesh import Mesh
from fastfm.io.landmark_matching import SOUGHT_SUFFIXES, Matched, match_landmarks
from fastfm.io.meshes import MESH_SUFFIXES, read_mesh
from fastfm.model.given import GivenLandmarks
from fastfm.model.subject import Subject

Source = Path | Mesh | FastfmError  # an error: the scan or its landmarks cannot be used

_LISTED = 20

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Scan:
    id: str
    source: Source
    content: str | None  # the source's digest
    modified: int | None  # its file's time stamp
    given: GivenLandmarks | None
    subject: Subject

    def read(self) -> Mesh:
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


def find_scans(paths: Sequence[Path]) -> dict[str, Path]:
    """The scans in any mix of files and folders, by ID."""
    if not (files := find_files(paths, MESH_SUFFIXES)):
        places = listed([str(path) for path in paths])
        raise InputError(f"no scan in {places}: their names must end in {', '.join(MESH_SUFFIXES)}")
    return name_files(files)


def landmark_files(source: Path | None) -> list[Path]:
    return find_files([source], SOUGHT_SUFFIXES) if source else []


def read_given(source: Path | None, scans: Mapping[str, Path], order: Sequence[str] | None = None) -> Matched:
    """The user's points for each scan, from a folder or one table. Those that belong to none are reported."""
    if source is None:
        return Matched({}, ())
    matched = match_landmarks(source, landmark_files(source), scans, order=order)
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
        content = modified = None
        if isinstance(points := given.get(name), FastfmError):
            source, points = points, None
        elif isinstance(source, Path):
            content, modified = _content(source, file_digests[source]), _modified(source)
        elif isinstance(source, Mesh):
            content = digest(source)
        scans.append(Scan(name, source, content, modified, points, subjects.get(name, Subject())))
    return scans


def _content(path: Path, file_digest: str | None) -> str | None:
    """With the suffix, which says how the bytes are read."""
    return file_digest and file_digest + path.suffix.lower()


def _modified(path: Path) -> int | None:
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return None
