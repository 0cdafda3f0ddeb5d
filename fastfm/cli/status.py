"""A command's last words and its exit status."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

import click

from fastfm.cli.terminal import say

DONE, NOTHING_DONE, SOME_FAILED, INTERRUPTED = 0, 1, 3, 130  # Click gives 2 for a wrong call

_LISTED = 20


def list_failures(failures: Sequence[tuple[str, str]]) -> None:
    for name, reason in failures[:_LISTED]:
        say(f"{name} failed: {reason}")
    if len(failures) > _LISTED:
        say(f"... and {len(failures) - _LISTED} more.")


def finish(outcomes: Sequence[Sequence[str]], out: Path, note: str = "") -> NoReturn:
    """End the command, given the ID, status and reason of each input."""
    context = click.get_current_context()
    counts = Counter(status for _, status, _ in outcomes)
    failures = [(name, reason) for name, status, reason in outcomes if status == "failed"]
    list_failures(failures)
    if not context.params.get("quiet"):
        tally = f"{counts['ok']} ok, {counts['review']} to review, {counts['failed']} failed."
        say(" ".join(filter(None, [tally, note, f"See {out / 'report.html'}"])))
    context.exit(NOTHING_DONE if len(failures) == len(outcomes) else SOME_FAILED if failures else DONE)
