"""The table that says whose face each scan shows, and their age and sex."""

import logging
from collections.abc import Collection, Mapping
from pathlib import Path

from fastfm.core.errors import InputError
from fastfm.core.names import folded, listed, loose, match_names
from fastfm.io.meshes import MESH_SUFFIXES
from fastfm.io.tables import parse_number, read_table
from fastfm.model.subject import Subject

_COLUMNS = ("subject", "age_months", "sex")
_UNKNOWN = {"", "na", "n/a", "#n/a", "nan", "unknown", "?", "-"}

log = logging.getLogger(__name__)


def read_subjects(path: Path, ids: Collection[str]) -> dict[str, Subject]:
    """The subject of each of `ids` that has a row. The table may also list scans that are not in this run."""
    rows = read_table(path, ["id"])
    try:
        _check_columns(rows[0].keys() if rows else ())
        table: dict[str, Subject] = {}
        for row in rows:
            if table.setdefault(row["id"], subject := _subject(row)) != subject:
                raise InputError(f"two rows for {row['id']} disagree")
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from error

    subjects = {name: table[row] for name, row in match_names(ids, table, _loose_id).items()}
    if not subjects:
        raise InputError(f"{path.name}: its ids ({listed(table)}) match none of the scans' ({listed(ids)})")
    if missing := [name for name in ids if name not in subjects]:
        log.warning("%s has no row for %s: each counts as a person of unknown age and sex.", path.name, listed(missing))
    return subjects


def _check_columns(columns: Collection[str]) -> None:
    if "age_months" not in columns and (ages := [name for name in columns if name.partition("_")[0] == "age"]):
        raise InputError(f"ages must be in months, in a column named age_months, not {ages[0]}")
    if not {*_COLUMNS, "gender"} & set(columns):
        raise InputError(f"it needs rows with an id and at least one of {', '.join(_COLUMNS)}")


def _subject(row: Mapping[str, str]) -> Subject:
    person, age, sex = (
        "" if cell.lower() in _UNKNOWN else cell
        for cell in (row.get("subject", ""), row.get("age_months", ""), row.get("sex", row.get("gender", "")))
    )
    try:
        return Subject(person or None, parse_number(age), sex or None)
    except InputError as error:
        raise InputError(f"in the row of {row['id']}, {error}") from error


def _loose_id(name: str) -> str:
    """People also give the file's suffix."""
    stem, dot, suffix = folded(name).rpartition(".")
    return loose(stem if dot + suffix in MESH_SUFFIXES else name)
