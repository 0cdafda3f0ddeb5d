"""A folder of results that one run at a time replaces as a whole.

Results are written to a staging folder and moved into place at the end, so a run that is killed, fills
the disk or cannot replace a file leaves the earlier results as they were.
Nothing that fastfm cannot make again is ever written over or removed.
"""

import itertools
import logging
import os
import shutil
import tempfile
from collections.abc import Collection, Iterable, Mapping
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import filelock

import fastfm
from fastfm.core.mapper import Mapper
from fastfm.core.names import listed
from fastfm.execution.digests import code_digest, file_digests
from fastfm.execution.pools import RunError
from fastfm.execution.provenance import EDITED, PROVENANCE, WORK, journal_path, own_files, read_provenance, write_record
from fastfm.execution.transaction import Transaction
from fastfm.io.files import writing

# A command may take over the folder of one whose results it writes too.
_SUCCEEDS = {
    "build": {"landmark"},
    "register": {"landmark"},
    "assess": {"landmark", "register"},
    "compare": {"landmark", "register"},
}
_JOURNAL = ".journal"  # while it is staged
_FAILED = "failed"  # in the folder of work

log = logging.getLogger(__name__)


class OutputFolder:
    def __init__(self, root: Path, command: str, inputs: Iterable[Path], mapper: Mapper | None = None) -> None:
        self.root, self.command, self.inputs = root.absolute(), command, [path.absolute() for path in inputs]
        self.work, self._mapper = self.root / WORK, mapper

    def __enter__(self) -> Self:
        with writing(self.root), ExitStack() as held:
            self.work.mkdir(parents=True, exist_ok=True)
            held.enter_context(self._lock())
            self._earlier, self._own = read_provenance(self.root), own_files(self.root)
            self._check_owner()
            for abandoned in [*self.work.glob("staging-*"), self.work / _FAILED]:
                shutil.rmtree(abandoned, ignore_errors=True)
            # A name of its own, since a cluster's workers can outlive the run that they wrote for.
            self.staging = Path(tempfile.mkdtemp(prefix="staging-", dir=self.work))
            self.staging.chmod(self.work.stat().st_mode)
            held.callback(shutil.rmtree, self.staging, ignore_errors=True)
            self._held = held.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._held.close()

    @cached_property
    def input_digests(self) -> dict[Path, str | None]:
        return file_digests(self.inputs, self._mapper)

    def reserve(self, names: Iterable[str], *, may_stay: Collection[str] = ()) -> None:
        """Refuse if a result would land on a file of the user's. An earlier result that is now an input `may_stay`."""
        for name in names:
            path = self.root / name
            if not os.path.lexists(path):
                continue
            if self._is_input(path) and not (name in may_stay and name in self._own):
                raise RunError(f"a result would replace the input {path}: copy it elsewhere, or choose another -o")
            if name not in self._own or path.is_dir():
                raise RunError(f"a result would replace {path}, which fastfm did not make: choose another -o")

    def earlier_summary(self, key: str) -> Any:
        """The `summary` of the last run if it had this `key` and its results are untouched, else None."""
        if self._earlier.get("key") != key or journal_path(self.root).exists():
            return None
        paths = {self.root / name: digests for name, digests in self._own.items()}
        found = file_digests((path for path in paths if not self._is_input(path)), self._mapper)
        return self._earlier["summary"] if all(digest in paths[path] for path, digest in found.items()) else None

    def publish(self, options: Mapping[str, Any], *, key: str | None = None, summary: Any = None) -> None:
        """Move all that is staged into place, and take away the earlier results that it does not replace."""
        with writing(self.root):
            staged = file_digests(sorted(path for path in self.staging.rglob("*") if path.is_file()), self._mapper)
            outputs = {path.relative_to(self.staging).as_posix(): digest for path, digest in staged.items()}
            self.reserve(outputs, may_stay=outputs)
            staying = {name: digests[-1] for name, digests in self._own.items() if self._is_input(self.root / name)}
            record = {
                "version": fastfm.__version__,
                "code": code_digest(),
                "command": self.command,
                "options": dict(options),
                "inputs": {str(path): digest for path, digest in self.input_digests.items()},
                "outputs": outputs | staying,
                "key": key,
                "summary": summary,
            }
            write_record(self.staging / PROVENANCE, record)
            either = self._own | {name: [*self._own.get(name, []), digest] for name, digest in outputs.items()}
            write_record(self.staging / _JOURNAL, {"outputs": either})
            with Transaction(self.work) as change:
                change.put(self.staging / _JOURNAL, journal_path(self.root))
                unchanged, edited = self._clear(change, self._own.keys() - staying.keys(), outputs)
                for name in [*sorted(outputs.keys() - staying.keys() - unchanged), PROVENANCE]:
                    change.put(self.staging / name, self.root / name)
            journal_path(self.root).unlink()
        for path, aside in edited.items():
            log.warning("%s was changed after fastfm wrote it. Your version is now %s.", path, aside)
        if kept := sorted(staying.keys() & outputs.keys()):
            log.warning("These results are also inputs, so they were left as they are: %s.", listed(kept, 2))

    def set_aside(self) -> Path | None:
        """For a run that gave nothing, perhaps by a wrong option, and must not cost the earlier results.

        If there are any, its staged tables and report go into the folder that is returned. If not, publish them.
        """
        if all((self.staging / name).exists() or not (self.root / name).exists() for name in self._own):
            return None
        with writing(self.root):
            return self.staging.rename(self.work / _FAILED)

    def _clear(
        self, change: Transaction, earlier: Collection[str], outputs: Mapping[str, str | None]
    ) -> tuple[set[str], dict[Path, Path]]:
        """Remove stale results. Gives those that already are as they should be, and where edited ones were saved."""
        found = file_digests((self.root / name for name in earlier), self._mapper)
        folders = (self.root / f"{EDITED}{number}" for number in itertools.count(1))
        aside = next(folder for folder in folders if not folder.exists())
        unchanged, edited = set(), dict[Path, Path]()
        for name in sorted(earlier):
            path = self.root / name
            if not path.is_file():
                continue
            if found[path] is None:
                raise RunError(f"cannot read the earlier {path}. If another program has it open, close that")
            if found[path] == outputs.get(name):
                unchanged.add(name)
                continue
            if found[path] not in self._own[name]:
                change.copy(path, edited.setdefault(path, aside / name))
            if name not in outputs:
                change.put(None, path)
        return unchanged, edited

    def _lock(self) -> Any:
        lock = filelock.FileLock(self.work / "lock")
        try:
            return lock.acquire(timeout=1)
        except filelock.Timeout:
            log.warning("Waiting for another run to finish in %s.", self.root)
            return lock.acquire()

    def _check_owner(self) -> None:
        if not self._earlier:
            self.reserve([PROVENANCE])
        elif self._earlier["command"] not in {self.command, *_SUCCEEDS.get(self.command, ())}:
            raise RunError(
                f"{self.root} holds the results of `fastfm {self._earlier['command']}`, "
                f"which `fastfm {self.command}` would remove: choose another -o"
            )

    def _is_input(self, path: Path) -> bool:
        return _identity(path) in self._input_identities

    @cached_property
    def _input_identities(self) -> set[tuple[int, int] | None]:
        return {_identity(path) for path in self.inputs} - {None}


def _identity(path: Path) -> tuple[int, int] | None:
    """The same for every name of one file, through links and on file systems that ignore case."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
