"""The rules of docs/architecture.md, checked on the source."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FORBIDDEN = {
    "pipelines": set(),
    "serve": {"pipelines"},
    "newsrec": {"pipelines", "serve", "keygen", "ray"},
    "keygen": {"pipelines", "serve", "newsrec", "ray"},
    "newsbase": {"pipelines", "serve", "newsrec", "keygen", "ray"},
}
FILES = sorted(file for package in FORBIDDEN for file in (ROOT / package).rglob("*.py"))


def imported(file):
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("package", FORBIDDEN)
def test_imports_point_down(package):
    names = {name for file in (ROOT / package).rglob("*.py") for name in imported(file)}
    assert names
    assert {name.split(".")[0] for name in names} & FORBIDDEN[package] == set()


def test_private_names_of_ray_and_torch_are_in_one_file_each():
    private = re.compile(r"(?<![\w.])(ray|torch)(\.\w+)*\.(_[a-zA-Z]|ops\b|v2\b)")
    found = {
        file.name
        for file in FILES
        if private.search("\n".join([file.read_text("utf-8"), *imported(file)]))
    }
    assert found == {"ray_private.py", "torch_private.py"}


def test_the_module_map_names_every_folder():
    page = (ROOT / "docs/architecture.md").read_text("utf-8")
    folders = {file.parent.name for file in FILES}
    assert {name for name in folders if f"{name}/" not in page} == set()
