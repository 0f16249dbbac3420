"""Each part imports only from the parts above it, at the top of a file or inside a function."""

import ast
from pathlib import Path

import pytest

import graphknn

ROOT = Path(graphknn.__file__).parent
LAYERS = ["runtime", "graph", "space", "search", "smoothing", "masking", "learning", "analysis", "estimators"]
LAYERS += ["distributed", "files", "cli", "__main__"]
MODULES = sorted(path.relative_to(ROOT) for path in ROOT.rglob("*.py") if path != ROOT / "__init__.py")


def imported(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "imports are absolute"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("module", MODULES, ids=str)
def test_imports_follow_the_layers(module):
    own = LAYERS.index(Path(module.parts[0]).stem)
    for name in imported(ROOT / module):
        package, part, *_ = [*name.split("."), ""]
        if package == "graphknn":  # the package's front door leads everywhere, so only the command line may use it
            assert LAYERS.index(part if part in LAYERS else "cli") <= own, name


def test_every_public_name_loads():
    assert all(getattr(graphknn, name).__doc__ for name in graphknn.__all__)
