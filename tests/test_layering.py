import ast
from collections import Counter
from pathlib import Path

import pytest

import fastfm

PACKAGE = Path(__file__).parents[1] / "fastfm"
LAYERS = [
    *("__main__", "cli", "review", "api", "report", "pipeline", "studies", "photos", "morphable", "assessment"),
    *("registration", "landmarks", "cranium", "execution", "io", "statistics", "geometry", "core", "__init__"),
]
FRONT_ENDS = ("cli", "review")
SOURCES = {path: ast.parse(path.read_text(encoding="utf-8")) for path in PACKAGE.rglob("*.py")}


def layer_of(path):
    return path.relative_to(PACKAGE).parts[0].removesuffix(".py")


def used(path):
    """The dotted names that a file imports, or reaches through the package."""
    for node in ast.walk(SOURCES[path]):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "fastfm":
            yield f"fastfm.{node.attr}"


def test_every_folder_has_its_place():
    assert {layer_of(path) for path in SOURCES} <= set(LAYERS)


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_only_down_and_front_ends_use_only_public_names(layer):
    allowed = {"__version__", *((layer, *fastfm.__all__) if layer in FRONT_ENDS else LAYERS[LAYERS.index(layer) :])}
    forbidden = [
        f"{path.relative_to(PACKAGE)} uses {name}"
        for path in SOURCES
        if layer_of(path) == layer
        for name in used(path)
        if name.startswith("fastfm.") and name.split(".")[1] not in allowed
    ]
    assert not forbidden


def test_no_name_of_a_file_or_class_means_two_things():
    files = [path.name for path in SOURCES if path.name != "__init__.py"]
    classes = [node.name for tree in SOURCES.values() for node in tree.body if isinstance(node, ast.ClassDef)]
    assert [name for name, count in Counter(files + classes).items() if count > 1] == []


def test_compiled_code_calls_no_kernel():
    def decorated(tree, *names):
        functions = (node for node in tree.body if isinstance(node, ast.FunctionDef))
        return [node for node in functions if any(getattr(mark, "id", "") in names for mark in node.decorator_list)]

    public = {node.name for tree in SOURCES.values() for node in decorated(tree, "kernel") if node.name[0] != "_"}
    for path, tree in SOURCES.items():
        named = {getattr(node, "id", "") for one in decorated(tree, "kernel", "subroutine") for node in ast.walk(one)}
        assert not named & (public | {node.name for node in decorated(tree, "kernel")}), path
