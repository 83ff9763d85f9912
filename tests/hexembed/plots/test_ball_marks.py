"""The rings of the margin, and the crosses on wrong rows."""

import matplotlib.pyplot as plt
import numpy as np
import pytest

from hexembed import InputError, LabelGraph, Margins, ScoreModel, plot_balls

GRAPH = LabelGraph(["parent", "child", "faint"], implies=[("child", "parent")])
MODEL = ScoreModel(np.eye(2), [[0, 0], [1, 0], [5, 0]], [10, 0.5, -0.75])
#: In the child, in the parent alone, and in neither.
X = np.array([[1, 0], [-2, 0], [0, 4]])


@pytest.fixture(autouse=True)
def no_windows():
    plt.switch_backend("Agg")
    yield
    plt.close("all")


def squared_radii(ax, name):
    return [circle.radius**2 for circle in ax.patches if circle.get_gid() == name]


def crosses(ax):
    return next(marks for marks in ax.collections if marks.get_label().startswith("wrong")).get_offsets().tolist()


def test_rings_lie_where_the_score_is_the_margin_if_it_gets_there():
    ax = plot_balls(MODEL, GRAPH, margin=1)
    assert squared_radii(ax, "score −1") == pytest.approx([11, 1.5, 0.25])
    assert squared_radii(ax, None) == pytest.approx([10, 0.5])
    assert squared_radii(ax, "score +1") == pytest.approx([9])
    assert "Empty: faint" in ax.get_xlabel()
    assert ax.get_xlim()[0] < -(11**0.5) < 5.5 < ax.get_xlim()[1]


def test_each_label_may_have_margins_of_its_own():
    ax = plot_balls(MODEL, GRAPH, X=X, margin=Margins(true=0.25, false=[2, 1, 0.5]))
    assert squared_radii(ax, "score −δ") == pytest.approx([12, 1.5])
    assert squared_radii(ax, "score +0.25") == pytest.approx([9.75, 0.25])


def test_a_wide_ring_does_not_pass_for_a_ball_that_holds_the_view():
    ax = plot_balls(MODEL, GRAPH, labels=["child", "faint"], margin=Margins(true=0, false=[0, 0, 400]))
    assert "whole view" not in ax.get_xlabel()


def test_by_default_there_is_no_ring_cross_or_key():
    ax = plot_balls(MODEL, GRAPH, X=X)
    assert (len(ax.patches), len(ax.collections), ax.get_legend()) == (2, 1, None)


@pytest.mark.parametrize(
    ("Y", "labels", "wrong"),
    [
        ([[1, 1, 0], [1, 0, 0], [0, 0, 0]], None, []),
        ([[1, 0, 0], [1, 0, 0], [1, 0, 0]], None, [0, 2]),
        ([[1, 0, 0], [1, 0, 0], [1, 0, 0]], ["parent"], [2]),
        ([[0, 1, 0], [1, 0, 0], [0, 0, 0]], None, []),
        ([[1, np.nan, 0], [1, 0, 1], [np.nan, 0, 0]], None, [1]),
    ],
    ids=["right", "wrong", "chosen labels", "implied label left out", "unknown, and an empty ball"],
)
def test_crosses_mark_the_wrong_rows(Y, labels, wrong):
    ax = plot_balls(MODEL, GRAPH, X=X, Y=Y, labels=labels)
    assert crosses(ax) == X[wrong].tolist()
    assert ax.get_legend().get_texts()[0].get_text() == f"wrong: {len(wrong)} of 3 rows"


@pytest.mark.parametrize(
    ("options", "message"),
    [({"Y": np.zeros((3, 3))}, "pass X too"), ({"X": X, "Y": np.zeros((2, 3))}, "rows"), ({"margin": -1}, "margin")],
)
def test_bad_options_are_refused_before_a_figure_opens(options, message):
    with pytest.raises(InputError, match=message):
        plot_balls(MODEL, GRAPH, **options)
    assert not plt.get_fignums()
