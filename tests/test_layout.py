"""Import directions, private names, warning filters, lazy exports, and what happens when a package's name is taken."""

import ast
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import networkx as nx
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
#: The libraries whose version has an upper limit.
CAPPED = re.findall(r'"([\w-]+)>=[\d.]+,<', (ROOT / "pyproject.toml").read_text())
WARNING_FILTERS = {"catch_warnings", "filterwarnings", "simplefilter", "resetwarnings"}
COMMAND_LINE = Path("hexembed/cli")


def parsed(text):
    """All the nodes of a module's syntax tree."""
    return list(ast.walk(ast.parse(text)))


@pytest.fixture(scope="module")
def source():
    """The nodes of each module, by its path from the root."""
    paths = sorted(path for package in MAY_IMPORT for path in (ROOT / package).rglob("*.py"))
    return {path.relative_to(ROOT): parsed(path.read_text(encoding="utf-8")) for path in paths}


def imported_by(modules):
    yield from (alias.name.partition(".")[0] for _, node in nodes(modules, ast.Import) for alias in node.names)
    yield from (node.module.partition(".")[0] for _, node in nodes(modules, ast.ImportFrom) if not node.level)


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def nodes(modules, kind):
    return [(path, node) for path, module in modules.items() for node in module if isinstance(node, kind)]


def is_on_self(attribute):
    return ast.unparse(attribute.value) in ("self", "cls", "super()")


def private_imports(modules):
    """Yield each import of a private name or module from another folder, or from a library whose version is free."""
    for path, node in nodes(modules, ast.Import | ast.ImportFrom):
        start = path.parents[node.level - 1] if getattr(node, "level", 0) else Path()
        module = start.joinpath(*(getattr(node, "module", None) or "").split("."))
        for alias in node.names:
            imported = module.joinpath(*alias.name.split("."))
            folder = module.parent if module.parent / f"{module.name}.py" in modules else imported.parent
            if any(map(is_private, imported.parts)) and folder != path.parent and imported.parts[0] not in CAPPED:
                yield f"{path}:{node.lineno} {alias.name}"


def private_attributes(modules):
    """Yield each use of another object's private attribute, unless the folder that uses it also defines it."""
    defined = defaultdict(set)
    for path, node in nodes(modules, ast.FunctionDef | ast.ClassDef):
        defined[path.parent].add(node.name)
    for path, node in nodes(modules, ast.Name):
        if isinstance(node.ctx, ast.Store):
            defined[path.parent].add(node.id)
    attributes = [(path, node) for path, node in nodes(modules, ast.Attribute) if is_private(node.attr)]
    for path, node in attributes:
        if isinstance(node.ctx, ast.Store) and is_on_self(node):
            defined[path.parent].add(node.attr)
    ours = set().union(*defined.values())
    for path, node in attributes:
        if not is_on_self(node) and node.attr in ours - defined[path.parent]:
            yield f"{path}:{node.lineno} {node.attr}"


def warning_filters(modules):
    """Yield each use, outside the command line, of what changes the warning filters of the whole process."""
    for path, node in nodes(modules, ast.Attribute | ast.alias):
        name = node.attr if isinstance(node, ast.Attribute) else node.name
        if name in WARNING_FILTERS and not path.is_relative_to(COMMAND_LINE):
            yield f"{path}:{node.lineno} {name}"


def run(code, folder=ROOT):
    return subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_imports_run_one_way(source, package):
    own = {path: module for path, module in source.items() if path.is_relative_to(package)}
    assert (set(imported_by(own)) & set(MAY_IMPORT)) - {package} == MAY_IMPORT[package]


@pytest.mark.parametrize("breaches", [private_imports, private_attributes, warning_filters])
def test_the_source_keeps_the_rule(source, breaches):
    assert list(breaches(source)) == []


@pytest.mark.parametrize(
    ("breaches", "code"),
    [
        (private_imports, "from hexembed.cli.owner import _helper"),
        (private_imports, "from hexembed.cli import _helper"),
        (private_imports, "import hexembed.cli._module"),
        (private_attributes, "thing._field"),
        (private_attributes, "thing._field = 1"),
        (private_attributes, "self.thing._helper()"),
        (warning_filters, "warnings.simplefilter('ignore')"),
        (warning_filters, "from warnings import catch_warnings"),
    ],
)
def test_a_breach_of_the_rule_is_found(breaches, code):
    owner = {COMMAND_LINE / "owner.py": parsed("def _helper(self): self._field = 0")}
    assert not list(breaches(owner | {COMMAND_LINE / "user.py": parsed(code)}))
    assert len(list(breaches(owner | {Path("hexembed/io/user.py"): parsed(code)}))) == 1


def test_heavy_libraries_load_only_when_used():
    still_unloaded = {
        "import hexembed": {"numpy", "sklearn", "cvxpy", "matplotlib", "numba"},
        "from hexembed import LabelGraph, Problem, scalable, verify": {"sklearn", "cvxpy", "matplotlib", "numba"},
        "from hexembed import HexClassifier": {"cvxpy", "matplotlib", "numba"},
    }
    printed = run("\n".join(f"{step}; import sys; print(*sys.modules)" for step in still_unloaded)).stdout
    for loaded, unloaded in zip(map(str.split, printed.splitlines()), still_unloaded.values(), strict=True):
        assert "hexembed" in loaded
        assert not unloaded & set(loaded)


def test_all_is_exactly_what_is_exported(source):
    typed = {alias.asname for path, alias in nodes(source, ast.alias) if path == Path("hexembed/__init__.py")}
    assert set(hexembed.__all__) == typed - {None}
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


def circles(modules):
    """Yield each set of modules or folders, within one folder, that import each other. Imports in functions count."""
    within = defaultdict(nx.DiGraph)
    for path, node in nodes(modules, ast.ImportFrom):
        importer = path.with_suffix("").parts
        for alias in node.names:
            imported = (*node.module.split("."), alias.name)
            for depth, (own, other) in enumerate(zip(importer, imported, strict=False)):
                if own != other:
                    within[importer[:depth]].add_edge(own, other)
                    break
    for folder, imports in within.items():
        yield from ((folder, sorted(part)) for part in nx.strongly_connected_components(imports) if len(part) > 1)


def test_no_folder_has_an_import_circle(source):
    assert list(circles(source)) == []


def test_a_circle_through_a_subfolder_and_a_function_is_found():
    modules = {
        Path("top/a.py"): parsed("from top.b.inner import name"),
        Path("top/b/other.py"): parsed("def late():\n    from top import a"),
    }
    assert list(circles(modules)) == [(("top",), ["a", "b"])]
