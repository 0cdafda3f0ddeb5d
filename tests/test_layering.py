import ast
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "fastfm"
LAYERS = [
    *("__main__", "cli", "api", "report", "cohort", "rendering", "assessment", "photos", "correspondence"),
    *("landmarking", "deformation", "io", "model", "statistics", "geometry", "core", "__init__"),
]


def layer_of(path):
    return path.relative_to(PACKAGE).parts[0].removesuffix(".py")


def imported(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_every_folder_has_its_place():
    assert {layer_of(path) for path in PACKAGE.rglob("*.py")} == set(LAYERS)


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_only_down(layer):
    allowed = LAYERS[LAYERS.index(layer) :]
    upward = [
        f"{path.relative_to(PACKAGE)} imports {name}"
        for path in PACKAGE.rglob("*.py")
        if layer_of(path) == layer
        for name in imported(path)
        if name.startswith("fastfm.") and name.split(".")[1] not in allowed
    ]
    assert not upward
