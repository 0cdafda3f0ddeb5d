"""A landmarker from the user's labelled scans. One that cannot be used is left out, with its reason."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from fastfm.cohort.results import FailedScan
from fastfm.cohort.scans import Scan
from fastfm.core.errors import CohortError, FastfmError, InputError
from fastfm.core.mapper import Mapper
from fastfm.core.streamed import Streamed
from fastfm.io.models import bundled_landmarker
from fastfm.landmarking.prepare import prepare_example
from fastfm.landmarking.training import FEWEST_SCANS, Example, Training, train_landmarker


@dataclass(frozen=True, eq=False)
class TrainedLandmarker(Training):
    failures: tuple[FailedScan, ...]  # the scans that were left out


def teach(
    scans: Sequence[Scan], mapper: Mapper, *, units: str, mirrored: bool, folds: int, seed: int
) -> TrainedLandmarker:
    """The set of labels is the one that most scans have."""
    if units == "unknown":
        raise InputError("a landmarker learns the size of faces, so its scans must be in mm, cm or m")
    example = partial(_example, units, mirrored)
    labelled = mapper(partial(_labels, example), scans, "checking")
    counts = Counter(labels for labels in labelled if isinstance(labels, frozenset))
    usual = max(counts, key=lambda labels: (counts[labels], len(labels), sorted(labels)), default=frozenset())
    used, failures = [], []
    for scan, labels in zip(scans, labelled, strict=True):
        if isinstance(labels, FastfmError):
            failures.append(FailedScan(scan.id, labels))
        elif odd := ", ".join(sorted(labels ^ usual)):
            failures.append(FailedScan(scan.id, InputError(f"its labels differ from most scans' in: {odd}")))
        else:
            used.append(scan)
    if len(used) < FEWEST_SCANS:
        cause = f" ({failures[0].id}: {failures[0].reason})" if failures else ""
        raise CohortError(f"training needs at least {FEWEST_SCANS} labelled scans, not {len(used)}{cause}")
    bundled = bundled_landmarker()
    training = train_landmarker(
        Streamed(example, used),
        folds=folds,
        people=[scan.subject.person or str(scan.content) for scan in used],
        upright=dict(zip(bundled.labels, bundled.mean, strict=True)),
        seed=seed,
        mapper=mapper,
    )
    return TrainedLandmarker(**vars(training), failures=tuple(failures))


def _example(units: str, mirrored: bool, scan: Scan) -> Example:
    mesh = scan.read()
    if scan.given is None:
        raise InputError("it has no landmarks")
    return prepare_example(mesh, scan.given, units=units, mirrored=mirrored)


def _labels(example: "partial[Example]", scan: Scan) -> frozenset[str]:
    return frozenset(example(scan)[1])
