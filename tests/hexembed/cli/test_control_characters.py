"""A control character in a name is shown as an escape, and is kept in data."""

import io
import os
import re
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.image import imread

from hexembed import InputError, LabelGraph, read_graph, write_graph
from hexembed.cli import main
from hexmodel.text import format_table, visible

#: Reset the terminal, ring its bell, and the one-character form of ESC [.
NAME = "\x1bc\x07\x9b"
SHOWN = r"\x1bc\x07\x9b"
CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")

pytestmark = pytest.mark.skipif(os.name != "posix", reason="Windows has no such file names")


@pytest.fixture
def trained(run):
    Path(f"{NAME}.csv").write_text(f"x{NAME},labels\n" + f"0,a{NAME}\n9,b\n" * 3, encoding="utf-8")
    return run("fit --method balls --regularization 0.1", f"{NAME}.csv", "--test", f"{NAME}.csv", "-o", f"{NAME}.model")


def assert_escaped(text):
    assert SHOWN in text
    assert not CONTROL.search(text)


def test_reports_warnings_and_errors(run, trained):
    assert_escaped(trained.stdout)
    Path(f"{NAME}.txt").write_text("pet,cat\npet,Cat\n")
    assert_escaped(run("graph", f"{NAME}.txt").stderr)
    Path(f"{NAME}.txt").write_text(f"{NAME},b\n")
    assert_escaped(run("graph", f"{NAME}.txt", code=2).stderr)
    assert_escaped(run("verify", f"{NAME}.absent", code=2).stderr)
    assert_escaped(run("validate --graph", f"{NAME}.absent", code=2).stderr)
    assert_escaped(run("verify text.model", NAME, code=2).stderr)
    assert_escaped(run("predict text.model", f"{NAME}.csv", code=2).stderr)


def test_errors_in_python():
    for call in (read_graph, lambda path: write_graph(LabelGraph(["a"]), path)):
        with pytest.raises(InputError) as caught:
            call(f"{NAME}/g.hex")
        assert_escaped(str(caught.value))


def test_a_table_stays_aligned():
    assert format_table([["a\x1b", "1"], ["b", "2"]]).splitlines() == [r"a\x1b   1", "b       2"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["balls", "graph"])
def test_pictures(run, trained, kind):
    for suffix in ("svg", "png", "pdf"):
        assert run(f"plot --kind {kind} -o p.{suffix}", f"{NAME}.model").stderr == f"Wrote p.{suffix}\n"
    assert ElementTree.parse("p.svg").getroot().tag.endswith("svg")
    assert SHOWN in Path("p.svg").read_text(encoding="utf-8")
    assert imread("p.png").size
    assert Path("p.pdf").read_bytes().endswith(b"%%EOF\n")


def test_predictions_are_escaped_on_a_terminal_only(run, trained, monkeypatch):
    arguments = ["predict", f"{NAME}.model", f"{NAME}.csv", "--keep", "x*", "--probabilities"]
    piped = run("", *arguments).stdout
    run("", *arguments, "-o", "p.csv")
    assert f"1,0,a{NAME}," in piped
    assert Path("p.csv").read_text(encoding="utf-8") == piped

    class Terminal(io.BytesIO):
        def isatty(self):
            return True

    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", stdout := io.TextIOWrapper(Terminal()))
        main(arguments, standalone_mode=False)
    assert stdout.buffer.getvalue().decode() == piped.replace(NAME, SHOWN)


@given(st.text(st.characters(codec=None) | st.sampled_from("\0\x1b\x7f\x85\udc80\uffff")))
def test_visible_text_is_valid_xml_and_ordinary_text_is_unchanged(text):
    element = ElementTree.Element("name")
    element.text = visible(text)
    assert (ElementTree.fromstring(ElementTree.tostring(element)).text or "") == visible(text)
    assert not CONTROL.search(visible(text))
    assert visible(text) == text or not text.isprintable()
