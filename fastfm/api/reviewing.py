"""Going through the scans of an output folder, and deciding on them. `fastfm review` is a page over this."""

import threading
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastfm.api.finished_run import FinishedRun, ScanFile
from fastfm.api.reviewed_scan import Examined, ReviewedScan
from fastfm.api.runs import Outcome
from fastfm.api.stored import LandmarkerLike, ModelLike
from fastfm.core.errors import InputError
from fastfm.core.names import listed
from fastfm.core.verdict import Verdict
from fastfm.geometry.mesh import lengths
from fastfm.io.files import PathLike
from fastfm.io.points.given_points import rounding_tolerance
from fastfm.io.subjects import STATED_EXPRESSIONS
from fastfm.landmarks.units import MILLIMETRES
from fastfm.pipeline.decisions import Decision, DecisionFiles
from fastfm.report.cohort import doubtful_first
from fastfm.report.viewpoint import likely_front

_HELD = 4  # scans in memory: the one in hand, its neighbours, and one to go back to

_Points = tuple[tuple[str, tuple[float, ...]], ...]  # a decision's, as a key


class Review:
    """An output folder, open for decisions. Each is saved as it is made, and the next run into the folder uses it.

    Attributes
    ----------
    folder : pathlib.Path
    command : str
        The verb that filled it.
    labels : tuple of str
    model : FaceModel or None
    expressions : tuple of str
        Those that may be stated besides "neutral"; none if the command takes no notice of them.

    See Also
    --------
    open_review : Makes one, and has an example.
    """

    def __init__(self, folder: Path, learned: object) -> None:
        self.folder, self._learned, self._files = folder, learned, DecisionFiles(folder)
        self._history: list[tuple[str, Decision]] = []
        self._lock = threading.RLock()
        self._read_folder()

    def __repr__(self) -> str:
        return f"Review({str(self.folder)!r}, {len(self._order)} scans, {len(self.decisions)} decided)"

    @property
    def outcomes(self) -> list[Outcome]:
        """The ID, status and reason of each scan. Those that were doubtful at the opening come first."""
        return [self._outcomes.get(name) or self._outcome_of_run(name) for name in self._order]

    @property
    def decisions(self) -> dict[str, Decision]:
        """By ID, of the scans that have one."""
        return {name: decision for name, decision in self._decisions.copy().items() if decision}

    def warm_up(self) -> None:
        """Register one scan and drop the result, so that the first correction is as quick as the others."""
        name = next((name for name, status, _ in self.outcomes if status in ("ok", "review")), None)
        if name is not None and (scan := self.scan(name)).mesh and scan.landmarks:
            self._run.examine(
                name, self._file(name), Decision(points={self.labels[0]: tuple(scan.landmarks.points[0])})
            )

    def scan(self, id: str) -> ReviewedScan:
        """The scan with its results. They are the last run's, unless a decision changes them."""
        file, decision = self._file(id), self._decision(id)
        examined, note = self._state(id)
        outcome = self._outcomes[id] = Outcome(id, *examined.outcome(decision))
        found = file.surface, examined.landmarks, examined.template
        scan = ReviewedScan(*outcome, note, self._run.rows[id]["file"], decision, *found)
        if examined.landmarks:
            to_face = self._run.to_face(examined.landmarks, examined.units)
            return replace(scan, to_face=to_face, metric=examined.units in MILLIMETRES)
        return replace(scan, to_face=likely_front(scan.mesh)) if scan.mesh else scan

    def move(self, id: str, label: str, point: ArrayLike | None) -> ReviewedScan:
        """Put a landmark at a point of the scan, in its frame and units, and register it again. None undoes that."""
        if label not in self.labels:
            raise InputError(f"there is no landmark {label}, but {listed(self.labels, 30)}")
        with self._lock:
            if point is not None and (trouble := self._file(id).trouble):
                raise InputError(trouble)
            decision = self._decision(id)
            points = {other: place for other, place in decision.points.items() if other != label}
            if point is not None:
                points[label] = _checked(point)
            self._save(id, replace(decision, points=points))
            return self._with_sides_mended(self.scan(id))

    def decide(
        self,
        id: str,
        *,
        choice: str | None = None,
        suspect: str | None = None,
        expression: str | None = None,
    ) -> ReviewedScan:
        """Set the named fields of the scan's `Decision`; "" clears one. To accept is to answer the present doubts."""
        named: dict[str, Any] = {"choice": choice, "suspect": suspect, "expression": expression}
        with self._lock:
            decision = replace(self._decision(id), **{key: new for key, new in named.items() if new is not None})
            if choice == "accept":
                examined = self._state(id)[0]
                if examined.failure:
                    raise InputError(f"{id} has no result to accept: place its points, or exclude it")
                decision = replace(decision, doubts=(self._doubts_of_run(id) + examined.verdict).reason)
            self._save(id, decision if decision.choice == "accept" else replace(decision, doubts=""))
            return self.scan(id)

    def undo(self) -> ReviewedScan | None:
        """Take back the latest change made through this object, and give its scan. None if there is none left."""
        with self._lock:
            if not self._history:
                return None
            name, decision = self._history[-1]
            self._write(name, decision)
            self._history.pop()
            return self.scan(name)

    def _read_folder(self) -> None:
        run = self._run = FinishedRun(self.folder, self._learned)
        self.command, self.model, self.labels = run.command, run.model, run.landmarker.labels
        self.expressions = STATED_EXPRESSIONS if run.command in ("build", "assess") else ()
        self._decisions = self._files.read(run.rows)
        self._at_first = dict(self._decisions)
        self._order = [outcome.id for outcome in doubtful_first(map(self._outcome_of_run, run.rows))]
        self._outcomes: dict[str, Outcome] = {}  # of the scans that have been looked at
        self._read, self._examine = lru_cache(_HELD)(run.read), lru_cache(4 * _HELD)(self._examine_scan)

    def _file(self, name: str) -> ScanFile:
        if self._run.is_replaced:  # the command was run again meanwhile
            with self._lock:
                self._read_folder()
        return self._read(name)

    def _decision(self, name: str) -> Decision:
        sha256 = self._file(name).sha256
        return self._decisions.get(name, Decision()).on_file(sha256)

    def _save(self, name: str, decision: Decision) -> None:
        before = self._decisions.get(name, Decision())
        if (decision := replace(decision, sha256=self._file(name).sha256 or "", outdated=False)) != before:
            self._write(name, decision)
            self._history.append((name, before))

    def _write(self, name: str, decision: Decision) -> None:
        self._files.write(name, decision)
        self._decisions[name] = decision

    def _with_sides_mended(self, scan: ReviewedScan) -> ReviewedScan:
        """Where the stages found left and right mixed up, save each point under the label that they gave it."""
        points, landmarks = scan.decision.points, scan.landmarks
        if landmarks is None:
            return scan
        near, mended = rounding_tolerance(landmarks.points), {}
        for label, point in points.items():
            gaps = dict(zip(landmarks.labels, lengths(landmarks.points - point), strict=True))
            mended[label if gaps.get(label, 0) <= near else min(gaps, key=gaps.__getitem__)] = point
        if mended == points or len(mended) < len(points):
            return scan
        self._write(scan.id, replace(scan.decision, points=mended))
        return self.scan(scan.id)

    def _state(self, name: str) -> tuple[Examined, str]:
        """With the note for `ReviewedScan`."""
        file, decision, row = self._file(name), self._decision(name), self._run.rows[name]
        if file.mesh is None:
            found = replace(self._run.found(name), verdict=self._doubts_of_run(name))
            return found, "" if file.trouble == found.failure else file.trouble
        changed = row.get("corrected") or any(
            each.points or each.suspect or (each.expression and self.command == "assess")
            for each in (decision, self._at_first.get(name, decision))
        )
        if (file.trouble or not changed) and (stored := self._run.stored(name, file.sha256)):
            return replace(stored, verdict=self._doubts_of_run(name)), file.trouble
        examined = self._examine(name, tuple(decision.points.items()), decision.suspect, decision.expression)
        differs = row["status"] in ("review", "failed") and row["reason"] != examined.outcome(decision)[1]
        return examined, f"at the last run: {row['reason']}" * differs

    def _doubts_of_run(self, name: str) -> Verdict:
        """With those that the run left out because they had been accepted."""
        accepted = self._at_first.get(name, Decision()).doubts
        return self._run.found(name).verdict + Verdict(tuple(filter(None, accepted.split("; "))))

    def _outcome_of_run(self, name: str) -> Outcome:
        return Outcome(name, *self._run.found(name).outcome(self._decisions.get(name, Decision())))

    def _examine_scan(self, name: str, points: _Points, suspect: str, expression: str) -> Examined:
        return self._run.examine(name, self._file(name), Decision("", suspect, expression, dict(points)))


def open_review(folder: PathLike, *, model: ModelLike | LandmarkerLike = None) -> Review:
    """Open an output folder to look at its scans, correct their points, and accept or exclude them.

    Parameters
    ----------
    folder : path
        Of any verb that takes scans.
    model : FaceModel, Build, Landmarker or path, optional
        The one that the run used, if that has moved or was never a file.

    Returns
    -------
    Review

    Examples
    --------
    >>> import fastfm
    >>> scans = "data_samples/scans/s0000.ply"
    >>> review = fastfm.open_review(fastfm.landmark_to_folder(scans, "out").folder)
    >>> tip = review.scan("s0000").landmarks["prn"]
    >>> review.move("s0000", "prn", tip + [0.5, 0, 0]).landmarks.sources.count("given")
    1
    >>> review.decide("s0000", choice="exclude").status, review.undo().status
    ('excluded', 'ok')
    """
    return Review(Path(folder).absolute(), model)


def _checked(point: ArrayLike) -> tuple[float, ...]:
    """As the file will hold it."""
    try:
        numbers = np.asarray_chkfinite(point, np.float64).reshape(3)
    except (TypeError, ValueError) as error:
        raise InputError(f"a point must be three numbers, not {point!r}") from error
    return tuple(float(f"{number:.10g}") for number in numbers)
