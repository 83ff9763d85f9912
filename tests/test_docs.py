"""The code in the README, the manual and the docstrings runs, and prints what its comments say."""

import doctest
import importlib
import os
import re
import subprocess
import sys
from pathlib import Path

import matplotlib
import pytest

import hexembed
from tests.extras import marks_for

matplotlib.use("Agg")

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SOURCES = [
    path for package in ("hexmodel", "hexembed", "validation") for path in sorted((ROOT / package).rglob("*.py"))
]


def blocks(page):
    return re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


def marked(page):
    """Each command starts Python afresh, so a page of many is slow."""
    n_commands = sum(language == "sh" for language, _ in blocks(page))
    extras = marks_for("\n".join(code for _, code in blocks(page)))
    return pytest.param(page, id=page.name, marks=[pytest.mark.slow] * (n_commands > 3) + extras)


def with_examples(paths):
    """A module's examples need the extras that they, its imports or its own name speak of."""
    for path in paths:
        text = path.read_text(encoding="utf-8")
        if ">>> " in text:
            code = re.findall(r"^(?:\s*>>> |import |from (?!hex)).*", text, re.MULTILINE)
            yield pytest.param(path, id=path.stem, marks=marks_for("\n".join([module_name(path), *code])))


def module_name(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


@pytest.mark.parametrize("page", [marked(page) for page in PAGES if blocks(page)])
def test_the_code_on_a_page(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    namespace = {"__name__": "__main__"}
    for language, code in blocks(page):
        if language == "sh":
            result = subprocess.run(
                ["bash", "-euo", "pipefail", "-c", code], capture_output=True, text=True, check=False
            )
            assert result.returncode == 0, f"{code}\n{result.stderr}"
            continue
        exec(compile(code, page.name, "exec"), namespace)
        printed = capsys.readouterr().out.splitlines()
        for promised in re.findall(r"^print\(.*\)  # ((?:[\[(\d]|proved).*)$", code, re.MULTILINE):
            assert promised in printed


def prose(page):
    """A page without its code, in which # starts no heading and $ no formula."""
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.MULTILINE | re.DOTALL)


def links(page):
    return re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)", prose(page))


def leads_somewhere(page, target, anchor):
    path = page.parent / target if target else page
    if not (anchor and path.exists()):
        return path.exists()
    headings = re.findall(r"^#+ (.*)", prose(path), re.MULTILINE)
    return anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_lead_somewhere(page):
    assert not [link for link in links(page) if not leads_somewhere(page, *link)]


def test_the_contents_list_every_page():
    listed = {target for target, _ in links(ROOT / "docs" / "README.md")}
    assert {page.name for page in PAGES} - listed <= {"README.md", "index.md"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_formulas_hold_nothing_that_github_takes_for_markdown(page):
    """GitHub reads a line as Markdown before it looks for formulas, so an escaped brace loses its backslash."""
    text = re.sub(r"^\$\$\n.*?^\$\$$|`[^`]*`", "", prose(page), flags=re.MULTILINE | re.DOTALL)
    formulas = re.findall(r"\$([^$]+)\$", text)
    assert not [formula for formula in formulas if re.search(r"\\[^a-zA-Z ]|\*|\n", formula)]


def test_the_api_page_has_every_public_name():
    named = set(re.findall(r"`(\w+)", (ROOT / "docs" / "api.md").read_text(encoding="utf-8")))
    assert set(hexembed.__all__) <= named


@pytest.mark.parametrize("path", list(with_examples(SOURCES)))
def test_the_examples_in_docstrings(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert doctest.testmod(importlib.import_module(module_name(path))).failed == 0
