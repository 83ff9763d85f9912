"""Import directions, lazy exports, and what happens when a package's name is taken."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import hexembed

ROOT = Path(__file__).parents[1]
MAY_IMPORT = {
    "hexmodel": set(),
    "exact": {"hexmodel"},
    "scalable": {"hexmodel"},
    "validation": {"hexmodel", "exact", "scalable"},
    "hexembed": {"hexmodel", "exact", "scalable", "validation"},
}


def imported_by(package):
    for path in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


def run(code, folder=ROOT):
    return subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_imports_run_one_way(package):
    assert (set(imported_by(package)) & set(MAY_IMPORT)) - {package} == MAY_IMPORT[package]


@pytest.mark.parametrize(
    ("code", "unloaded"),
    [
        ("import hexembed", {"numpy", "sklearn", "cvxpy", "matplotlib", "numba"}),
        ("from hexembed import LabelGraph, Problem, scalable, verify", {"sklearn", "cvxpy", "matplotlib", "numba"}),
        ("from hexembed import HexClassifier", {"cvxpy", "matplotlib", "numba"}),
    ],
)
def test_heavy_libraries_load_only_when_used(code, unloaded):
    loaded = run(f"{code}; import sys; print(*sys.modules)").stdout.split()
    assert "hexembed" in loaded
    assert not unloaded & set(loaded)


def test_all_is_exactly_what_is_exported():
    assert sorted(hexembed.__all__) == sorted(name for names in hexembed._EXPORTS.values() for name in names)
    assert all(getattr(hexembed, name) is not None for name in hexembed.__all__)
    with pytest.raises(AttributeError, match="no_such_name"):
        hexembed.no_such_name  # noqa: B018


@pytest.mark.parametrize(
    ("script", "name"),
    [("exact", "exact"), ("exact", "compare"), ("validation", "compare"), ("scalable", "HexClassifier")],
)
def test_a_script_that_shadows_our_package_is_named(tmp_path, script, name):
    (tmp_path / f"{script}.py").write_text("")
    error = run(f"from hexembed import {name}", tmp_path).stderr
    assert f"{script}.py. Rename that script" in error
