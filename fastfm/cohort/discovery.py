"""Finding the input files in any mix of files and folders."""

from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from fastfm.cohort.provenance import EDITED, own_files
from fastfm.core.errors import InputError


def find_files(paths: Iterable[Path], suffixes: Collection[str]) -> list[Path]:
    """Every file named, and those with one of the lower-case `suffixes` at any depth of the folders named.

    Hidden files, and the results that fastfm has put in a folder, are not looked for. The paths are
    absolute and sorted, and a file that is reached twice under one name comes once.
    """
    found: dict[tuple[Path, str], Path] = {}
    real_folders: dict[Path, Path] = {}
    for path in sorted(map(_absolute, paths)):
        for file in _walk(path, tuple(suffixes), set(), set()) if path.is_dir() else [path]:
            if file.parent not in real_folders:
                real_folders[file.parent] = file.parent.resolve()
            found.setdefault((real_folders[file.parent], file.name), file)
    return sorted(found.values())


def _absolute(path: Path) -> Path:
    """Without `..`, but under its own name even if it is a link."""
    if ".." not in path.parts:
        return path.absolute()
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def _walk(folder: Path, suffixes: tuple[str, ...], results: set[Path], above: set[Path]) -> Iterator[Path]:
    if (real := folder.resolve()) in above:
        return  # a link that leads in a circle
    own = own_files(folder)
    results = results | {folder / name for name in own} if own else results
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        raise InputError(f"cannot look into {folder}: {error.strerror}") from error
    for path in entries:
        if path.name.startswith((".", "~$")) or path in results or (own and path.name.startswith(EDITED)):
            continue
        if path.is_dir():
            yield from _walk(path, suffixes, results, above | {real})
        elif path.name.lower().endswith(suffixes):
            yield path
