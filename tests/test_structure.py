"""The shape that cr/README.md describes."""

import ast
import graphlib
import re
from pathlib import Path

from cr.clients.registry import CLIENT_NAMES

ROOT = Path(__file__).parents[1]
LAYERS = [
    "errors", "safe", "cores", "storage", "model", "render", "repair", "clients", "actions", "cli",
    "commands",
]  # fmt: skip
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts): ast.parse(path.read_text())
    for path in (ROOT / "cr").rglob("*.py")
    if path.name != "__init__.py"
}


def imports(tree):
    """Of the product's own modules, wherever in the file they stand."""
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            names = [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
            yield from (name for name in names if name in MODULES)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name in MODULES)


def test_no_import_cycle():
    graph = {name: set(imports(tree)) for name, tree in MODULES.items()}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(MODULES)


def test_imports_run_down_the_layers():
    def layer(name):
        return LAYERS.index(name.split(".")[1])

    edges = [(name, other) for name, tree in MODULES.items() for other in imports(tree)]
    assert [(name, other) for name, other in edges if layer(other) > layer(name)] == []


def words_of_code(tree):
    """Names and strings, but not the prose of docstrings and usage texts."""
    prose = set()
    for node in ast.walk(tree):
        is_usage = isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "USAGE"
        if is_usage or isinstance(node, ast.Expr):
            prose.add(node.value)
        elif node not in prose:
            for _, value in ast.iter_fields(node):
                if isinstance(value, str):
                    yield from re.findall("[A-Z]?[a-z]+|[A-Z]+", value)


def test_no_client_is_named_outside_its_folder():
    named = {
        (name, word)
        for name, tree in MODULES.items()
        if not re.match(r"cr\.clients\.(registry|\w+\.)", name)
        for word in words_of_code(tree)
        if word.lower() in CLIENT_NAMES
    }
    assert named == set()


def test_few_of_the_products_own_modules_are_imported_late():
    functions = (
        node
        for tree in MODULES.values()
        for node in ast.walk(tree)
        if isinstance(node, ast.FunctionDef)
    )
    assert 0 < sum(len(set(imports(function))) for function in functions) <= 70
