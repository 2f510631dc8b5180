"""Each package imports only from its own layer and earlier ones."""

import ast
from pathlib import Path

import cfduck

PACKAGE_DIRECTORY = Path(cfduck.__file__).parent
LAYERS = [
    ["errors", "options", "keys"],
    ["storage"],
    ["query"],
    ["load"],
    ["model"],
    ["merchandising"],
    ["recommender"],
    ["serve", "cli", "report", "spark", "__init__", "__main__"],
]
LAYER_INDEXES = {name: index for index, names in enumerate(LAYERS) for name in names}


def find_imported_packages(path):
    """Yield the top-level name in cfduck of each import. Names that __init__.py exports count as __init__."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), f"{path} has a relative import"
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                root, package, *_ = f"{prefix}{alias.name}.".split(".")
                if root == "cfduck":
                    yield package if package in LAYER_INDEXES else "__init__"


def test_no_package_imports_a_later_layer():
    imports = {
        (path.relative_to(PACKAGE_DIRECTORY), package)
        for path in PACKAGE_DIRECTORY.rglob("*.py")
        for package in find_imported_packages(path)
    }
    assert (Path("recommender/api.py"), "storage") in imports
    assert not {
        (path, package)
        for path, package in imports
        if LAYER_INDEXES[package] > LAYER_INDEXES[path.parts[0].removesuffix(".py")]
    }
