import matplotlib.pyplot as plt
import numpy as np
import pytest

from hexembed import LabelGraph, ProblemTooLargeError, plot_graph
from hexmodel.graph.hex_format import parse_graph
from hexmodel.graph.toy_graphs import random_graph_with_clauses

SHOP = parse_graph("""
    cats, dogs => pets
    radio, audio, headphones => home
    one of: pets, home
    pets => one of: cats, dogs
    home => any of: radio, audio, headphones
    all of: radio, audio => headphones
""")


@pytest.fixture(autouse=True)
def no_windows():
    plt.switch_backend("Agg")
    yield
    plt.close("all")


def rows_at_ends(ax, kind):
    (lines,) = (lines for lines in ax.collections if lines.get_gid() == kind)
    return sorted(path.vertices[0, 1] for path in lines.get_paths())


def test_badges_and_lines_stand_at_their_labels():
    ax = plot_graph(SHOP)
    row = {text.get_text(): text.get_position()[1] for text in ax.texts}
    badges = {(line.get_gid(), line.get_ydata()[0]) for line in ax.lines}
    middle = (row["pets"] + row["home"]) / 2
    assert {("exactly one", row["pets"]), ("at least one", row["home"]), ("exactly one", middle)} < badges
    assert rows_at_ends(ax, "premises") == pytest.approx(sorted([row["radio"], row["audio"]]), abs=0.6)
    assert rows_at_ends(ax, "conclusions") == pytest.approx([row["headphones"]], abs=0.6)
    assert len(rows_at_ends(ax, "implies")) == 5
    key = {text.get_text() for text in ax.get_legend().get_texts()}
    assert {"exactly one", "at least one", "together imply", "if all of these"} <= key


@pytest.mark.parametrize("seed", range(8))
def test_every_clause_has_a_badge_inside_the_picture(seed):
    graph = random_graph_with_clauses(1 + seed, np.random.default_rng(seed), n_clauses=5)
    ax = plot_graph(graph)
    assert len(ax.lines) == len(graph.clauses)
    assert all(ax.viewLim.contains(*line.get_xydata()[0]) for line in ax.lines)


def test_the_lines_of_clauses_count_towards_the_limit():
    graph = LabelGraph(range(100), clauses=[([k], range(50, 100)) for k in range(50)])
    with pytest.raises(ProblemTooLargeError, match="50 clauses"):
        plot_graph(graph)
