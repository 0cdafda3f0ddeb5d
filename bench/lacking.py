"""Data or a peer that this machine lacks. `python -m bench` skips what needs it, and says so."""

from importlib.util import find_spec


class Lacking(SystemExit):
    """Where nobody catches it, its message ends the program."""


def require(*modules: str) -> None:
    if absent := [name for name in modules if find_spec(name) is None]:
        raise Lacking(f'it needs {", ".join(absent)}: pip install -e ".[bench]"')
