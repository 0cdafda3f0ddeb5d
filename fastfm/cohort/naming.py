"""Giving each input file an ID."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from fastfm.core.names import folded

_LONGEST = 235  # bytes of an ID: a file name holds 255, and results add their suffixes


def name_files(files: Sequence[Path]) -> dict[str, Path]:
    """Each file by its ID, in order of ID.

    An ID is the name without the suffix. Where IDs would collide, even on a file system that ignores
    case, the nearest folders that differ go in front (`siteA_baby`), then the suffix behind (`baby_obj`).
    """
    names = {file: _printable(file.stem) for file in files}
    for group in _collisions(names):
        folders = {file: file.parent.parts[:0:-1] for file in group}  # the nearest first
        levels = _telling_levels(set(folders.values()))
        for file, folder in folders.items():
            prefix = [_printable(folder[level]) for level in reversed(levels) if level < len(folder)]
            names[file] = "_".join([*prefix, names[file]])
    for group in _collisions(names):
        if len({file.suffix.lower() for file in group}) > 1:
            names |= {file: f"{names[file]}_{_printable(file.suffix[1:].lower())}" for file in group}
    names = {file: name.encode()[:_LONGEST].decode(errors="ignore") for file, name in names.items()}
    while groups := _collisions(names):
        names |= {file: f"{names[file]}_{number}" for group in groups for number, file in enumerate(group, 1)}
    return dict(sorted((name, file) for file, name in names.items()))


def _collisions(names: dict[Path, str]) -> list[list[Path]]:
    groups = defaultdict(list)
    for file, name in names.items():
        groups[folded(name)].append(file)
    return [sorted(group) for group in groups.values() if len(group) > 1]


def _telling_levels(folders: set[tuple[str, ...]]) -> list[int]:
    """The levels at which `folders` that were alike so far part."""
    distinct = [len({folder[:depth] for folder in folders}) for depth in range(max(map(len, folders)) + 1)]
    return [level for level in range(len(distinct) - 1) if distinct[level + 1] > distinct[level]]


def _printable(name: str) -> str:
    """Bytes that are no text, and control characters, cannot go into tables and pages."""
    return "".join("_" if unicodedata.category(letter) in ("Cc", "Cs") else letter for letter in name)
