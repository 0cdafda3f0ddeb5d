"""The models that ship with fastfm. Nothing heavy is imported, so that the command can check a name at once."""

import os
from pathlib import Path

BUNDLED_MODELS = ("standard", "standard-head")


def stored_file(name: str | os.PathLike[str]) -> Path:
    """The path that is given, or the bundled model of that name unless a file of the user's has it."""
    if os.fspath(name) in BUNDLED_MODELS and not Path(name).is_file():
        return Path(__file__).parents[1] / "morphable" / f"{os.fspath(name)}.h5"
    return Path(name)
