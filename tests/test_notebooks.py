"""Graphs, solutions and reports show as pictures or tables, in which users' text stays text."""

import base64
import io
import os
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hexembed as hx
from hexembed.plots.notebook import html_of
from hexmodel.graph.toy_graphs import chain
from hexmodel.text import Table, visible
from validation.report import Finding, Report, Verdict

ROOT = Path(__file__).parents[1]
OUR_TAGS = {"div", "p", "img", "table", "thead", "tbody", "tr", "th", "td"}
MARKUP = '<b title="x">R&amp;D</b> $5$'
DATA = hx.load_animals(n_samples=48)
PROBLEM = hx.Problem(DATA.X, DATA.Y, DATA.graph, loss="smooth_hinge", constraints=hx.TangentConstraints())


class Page(HTMLParser):
    """What a browser would make of some HTML."""

    def __init__(self, html):
        super().__init__()
        self.tags = []
        self.texts = []
        self.images = []
        self.feed(html)
        assert set(self.tags) <= OUR_TAGS

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        if tag == "img":
            self.images.append(dict(attributes))

    def handle_data(self, data):
        self.texts.append(data)


def shown(thing):
    return Page(thing._repr_html_())


@given(st.text("<>&\"'/;#ab$ \x1b", min_size=1))
def test_any_text_is_read_back_as_it_was_written(text):
    page = Page(html_of(None, [text, Table([[text], [text]])]))
    assert page.texts == [visible(text)] * 3


def test_dollar_signs_are_kept_from_being_typeset():
    assert html_of(None, ["$5 to $10"]).startswith('<div class="tex2jax_ignore mathjax_ignore">')


def test_a_small_graph_is_a_picture_and_opens_no_figure():
    figures = plt.get_fignums()
    page = shown(hx.LabelGraph([MARKUP, "b"], implies=[(MARKUP, "b")]))
    (image,) = page.images
    pixels = plt.imread(io.BytesIO(base64.b64decode(image["src"].removeprefix("data:image/png;base64,"))))
    assert pixels.std() > 0.02
    assert pixels.shape[1] == pytest.approx(2 * int(image["width"]), abs=2)
    assert MARKUP in image["alt"]
    assert page.texts[0].startswith("2 labels, 1 implication")
    assert plt.get_fignums() == figures


def test_a_large_graph_is_a_short_table():
    page = shown(chain(500))
    assert not page.images
    assert page.tags.count("tr") == 21
    assert "only the first" in page.texts[-1]


def test_names_that_the_font_lacks_are_written_in_a_table():
    labels = ["動物", "猫", MARKUP]
    graph = hx.LabelGraph(labels, implies=[("猫", "動物")], excludes=[labels[1:]], clauses=[([], ["動物", MARKUP])])
    rows = ["動物", "猫", "'動物'", repr(MARKUP), MARKUP, "'猫'"]
    assert shown(graph).texts[4:] == [*rows, "clause", f"any of: '動物', {MARKUP!r}"]


def test_without_hexembed_a_notebook_falls_back_on_the_printed_tables():
    code = "from validation.report import Report; print(Report((), 'a scope')._repr_html_())"
    run = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True, check=True)
    assert run.stdout == "None\n"


def test_a_solution_shows_its_figures_and_what_it_does_not_promise():
    solution = hx.scalable.solve(hx.Problem(DATA.X, DATA.Y, DATA.graph, loss="smooth_hinge", constraints=None))
    texts = shown(solution).texts
    assert {"optimal", f"{solution.objective:.7g}", f"{solution.lower_bound:.7g}"} < set(texts)
    assert "may break the rules" in texts[-1]


def test_a_solution_counts_its_empty_balls():
    solution = hx.scalable.solve(hx.Problem(DATA.X, DATA.Y, DATA.graph, loss="smooth_hinge"), tol=0.1)
    n_empty = len(hx.verify(solution.model, DATA.graph).empty)
    assert f"The model has {n_empty} empty balls" in " ".join(shown(solution).texts)


def test_a_crfs_solution_may_have_no_bound():
    Y = np.where(np.eye(48, 8, dtype=bool), np.nan, DATA.Y)
    texts = shown(hx.CRFClassifier(DATA.graph).fit(DATA.X, Y).solution_).texts
    assert texts[:3] == ["status", "objective", "stationary"]
    assert texts[-1] == "There is no lower bound."


def test_a_comparison_and_a_certificate_say_what_they_print():
    comparison = hx.compare(PROBLEM)
    for report in comparison, comparison.exact.certificate:
        page = shown(report)
        assert "table" in page.tags
        assert " ".join(page.texts).split() == repr(report).split()


def test_an_evaluation_says_what_it_prints():
    report = hx.metrics.evaluate([[1, 0], [1, 1]], [[1, 0], [0, 1]], hx.LabelGraph([MARKUP, "b"]), by_label=True)
    page = shown(report)
    assert MARKUP in page.texts
    assert " ".join(page.texts).split() == repr(report).split()


def test_a_failed_validation_says_so_first():
    page = shown(Report((Finding("a claim", Verdict.FAILED, detail=MARKUP),), "a scope"))
    assert page.texts[0] == "FAILED: 1 line of 1."
    assert page.texts[-1] == f"a claim\n    {MARKUP}"


def test_a_proof_lists_its_unproved_rules():
    model = hx.ScoreModel([[1.0]], centers=[[1.0], [0.0]], gamma=[4.0, 4.0])
    page = shown(hx.verify(model, hx.LabelGraph([MARKUP, "b"], implies=[(MARKUP, "b")])))
    assert page.texts[0].startswith("not proved")
    assert page.texts[-3:] == [f"{MARKUP!r} implies 'b'", "NO", "-1"]


@pytest.mark.slow
def test_a_real_kernel_shows_each_once(tmp_path):
    from jupyter_client.manager import run_kernel

    setup = """
import hexembed as hx, validation
data = hx.load_animals(n_samples=48)
problem = hx.Problem(data.X, data.Y, data.graph, loss="smooth_hinge", constraints=hx.TangentConstraints())
comparison = hx.compare(problem)
model = comparison.scalable.model
"""
    cells = {
        "data.graph": "img",
        "comparison": "table",
        "comparison.scalable": "table",
        "comparison.scalable.certificate": "table",
        "hx.verify(model, data.graph)": "table",
        "hx.metrics.evaluate(data.Y, model.predict(data.X), data.graph)": "table",
        "validation.check_lemmas()": "table",
    }
    environment = os.environ | {"PYTHONPATH": str(ROOT), "IPYTHONDIR": str(tmp_path)}
    with run_kernel(cwd=tmp_path, env=environment) as kernel:
        assert kernel.execute_interactive(setup, timeout=120)["content"]["status"] == "ok"
        for cell, tag in cells.items():
            messages = []
            kernel.execute_interactive(cell, output_hook=messages.append, timeout=120)
            (output,) = (message for message in messages if message["msg_type"] not in ("status", "execute_input"))
            assert tag in Page(output["content"]["data"]["text/html"]).tags
