"""Comparing the names that users give to scans and people, and listing them."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection


def folded(name: str) -> str:
    """The same for two names that some file system, or a person, takes for one."""
    return unicodedata.normalize("NFC", name).casefold()


def loose(name: str) -> str:
    """Also the same once a spreadsheet has dropped a number's leading zeros."""
    name = folded(unicodedata.normalize("NFKC", name))
    return (name.lstrip("0") or "0") if name.isdecimal() else name


def match_names(ids: Collection[str], names: Collection[str], key: Callable[[str], str] = loose) -> dict[str, str]:
    """The one of `names` that stands for each ID. A loose spelling counts only where one of each has it."""
    loose_ids, loose_names = _alone(ids, key), _alone(names, key)
    matched = {name: loose_names[spelling] for spelling, name in loose_ids.items() if spelling in loose_names}
    return matched | {name: name for name in ids if name in names}


def listed(names: Collection[str], most: int = 5) -> str:
    """For a message."""
    return ", ".join(list(names)[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def _alone(names: Collection[str], key: Callable[[str], str]) -> dict[str, str]:
    groups = defaultdict(list)
    for name in names:
        groups[key(name)].append(name)
    return {spelling: group[0] for spelling, group in groups.items() if len(group) == 1}
