"""The plots draw what the objects hold, keep names readable, and leave matplotlib as they found it."""

from dataclasses import replace
from io import BytesIO
from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import pdist

import hexembed as hx
from hexembed import LabelGraph, ScoreModel, plot_balls, plot_convergence, plot_graph, plot_spectrum
from hexembed.plots.layers import lay_out
from hexmodel.graph import rules_of
from hexmodel.graph.toy_graphs import animal_graph, chain, exclusive_group, random_graph
from hexmodel.solution import Progress

ABC = LabelGraph(["a", "b", "c"])
AWKWARD = ["_hidden", "$5 to $10", r"$\nonsense$", "50% & up"]
MODEL = ScoreModel(np.eye(2), [[0, 0], [1, 0], [5, 0]], [9, 1, 0.25])


@pytest.fixture(autouse=True)
def no_windows():
    plt.switch_backend("Agg")
    yield
    plt.close("all")


def solution_with(*rounds):
    """A solution whose history has these (lower bound, estimated gap), under an objective of 10."""
    common = {"seconds": 0.0, "objective": 10.0, "violation": 0.0, "rank": 2}
    history = [
        Progress(iteration=5 * k, lower_bound=bound, estimated_gap=gap, **common)
        for k, (bound, gap) in enumerate(rounds, 1)
    ]
    return hx.Solution(
        model=MODEL, status=hx.Status.OPTIMAL, objective=10, lower_bound=0, history=tuple(history), constrained=True
    )


def random_model(n_labels, rank):
    rng = np.random.default_rng(0)
    return ScoreModel(rng.normal(size=(3, rank)), rng.normal(size=(n_labels, rank)), rng.random(n_labels))


def names(ax):
    return [text.get_text() for text in ax.texts]


def paths(ax, kind):
    return next(lines for lines in ax.collections if lines.get_gid() == kind).get_paths()


def assert_readable(ax):
    ax.figure.draw_without_rendering()
    boxes, page = [text.get_window_extent() for text in ax.texts], ax.figure.bbox
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    assert all(page.contains(*box.min) and page.contains(*box.max) for box in boxes)
    assert min(text.get_size() for text in ax.texts) >= 6


def drawn_rules(ax, graph):
    """Read the rules back from the picture: the labels at the ends of each line, and those in each frame."""
    places = np.array([text.get_position() for text in ax.texts])
    boxes = [patch.get_bbox() for patch in ax.patches if patch.get_linewidth() == 0.7]
    frames = [patch.get_bbox() for patch in ax.patches if patch.get_linestyle() != "solid"]

    def ends(path):
        tips = path.vertices[[-1, 0]]
        return [next(k for k, box in enumerate(boxes) if box.padded(0.8, 0).contains(*tip)) for tip in tips]

    groups = [[k for k, place in enumerate(places) if frame.contains(*place)] for frame in frames]
    implies, excludes = map(ends, paths(ax, "implies")), [*map(ends, paths(ax, "excludes")), *groups]
    return LabelGraph(range(len(graph)), implies=implies, excludes=excludes)


PLOTS = [
    (plot_graph, (animal_graph(),)),
    (plot_balls, (MODEL, ABC)),
    (plot_convergence, (solution_with((9, 0.01)),)),
    (plot_spectrum, (MODEL,)),
]


@pytest.mark.parametrize(("plot", "arguments"), PLOTS)
def test_a_plot_uses_the_given_axes_and_changes_nothing_else(plot, arguments, monkeypatch):
    monkeypatch.setattr(plt, "show", lambda: pytest.fail("show was called"))
    figure = plt.figure()
    ax, other = (part.subplots() for part in figure.subfigures(1, 2))
    settings = dict(plt.rcParams)
    assert plot(*arguments, ax=ax) is ax
    assert ax.has_data()
    assert not other.has_data()
    assert plt.gca() is other
    assert plt.get_fignums() == [figure.number]
    assert plot(*arguments).figure is not figure
    assert dict(plt.rcParams) == settings


@pytest.mark.parametrize(("plot", "arguments"), PLOTS)
def test_bad_input_is_refused_before_a_figure_opens(plot, arguments):
    with pytest.raises(hx.InputError, match="got str"):
        plot("model.hex", *arguments[1:])
    with pytest.raises(hx.InputError, match="one matplotlib Axes"):
        plot(*arguments, ax=[])
    assert not plt.get_fignums()


def test_names_stay_text():
    graph, model = LabelGraph(AWKWARD), random_model(4, 2)
    empty = plot_balls(replace(model, gamma=-model.gamma), graph)
    empty.figure.canvas.draw()
    assert empty.get_xlabel() == "Empty: " + ", ".join(AWKWARD)
    for ax in (plot_graph(graph), plot_balls(model, graph)):
        assert_readable(ax)
        assert names(ax) == AWKWARD


@pytest.mark.filterwarnings("ignore:Glyph")
@pytest.mark.parametrize("form", ["png", "svg", "pdf", "ps"])
def test_names_with_characters_of_no_shape_are_drawn_in_every_format(form):
    graph = LabelGraph(["\ufeffcat", "d\ufeffog", "\u200b", "\u202eb\u05d0", "\u0301e\u00ad", "\x00\ud800"])
    model = random_model(len(graph), 2)
    drawn = plot_graph(graph), plot_balls(model, graph)
    for ax in *drawn, plot_balls(replace(model, gamma=-model.gamma), graph):
        ax.figure.savefig(BytesIO(), format=form)
    assert [names(ax)[0] for ax in drawn] == [r"\ufeffcat"] * 2


def test_a_long_name_keeps_both_ends():
    (name,) = names(plot_graph(LabelGraph(["start\n" + "x" * 500 + " end"])))
    assert (name[:7], name[-5:], len(name)) == ("start x", "x end", 40)


GRAPHS = [chain(1), chain(6), exclusive_group(5), *(random_graph(12, np.random.default_rng(k)) for k in range(8))]


@pytest.mark.parametrize("graph", GRAPHS)
def test_the_picture_of_a_graph_states_exactly_its_rules(graph):
    ax = plot_graph(graph)
    assert drawn_rules(ax, graph).densest() == graph.densest()
    assert all(
        ax.texts[parent].get_position()[0] < ax.texts[child].get_position()[0] for child, parent in graph.implies
    )
    assert_readable(ax)


def test_an_exclusive_group_is_one_frame():
    ax = plot_graph(exclusive_group(10))
    assert not paths(ax, "excludes")
    assert [text.get_text() for text in ax.get_legend().texts] == ["at most one"]


@pytest.mark.parametrize("seed", range(5))
def test_a_forest_has_no_crossing(seed):
    rules = rules_of(random_graph(40, np.random.default_rng(seed), max_parents=1, exclusion_rate=0.05))
    layers = lay_out(rules)
    for a, b in combinations(rules.implications, 2):
        assert layers.depths[a[0]] != layers.depths[b[0]] or np.prod(layers.rows[a] - layers.rows[b]) >= 0


def test_enron_is_readable(real_data):
    data = hx.read_dataset(real_data / "enron" / "Enron_corr_trainvalid.arff")
    graph = data.graph.with_sibling_exclusions(data.Y)
    ax = plot_graph(graph)
    assert_readable(ax)
    assert len(drawn_rules(ax, graph).excludes) == len(graph.excludes) == 208


@pytest.mark.parametrize("graph", [chain(201), exclusive_group(64)])
def test_a_graph_past_the_limit_is_refused(graph):
    with pytest.raises(hx.ProblemTooLargeError, match="at most 200 labels and 2,000 rules"):
        plot_graph(graph)


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_rank_two_is_drawn_as_it_is(container):
    X = [[-2.0, 0], [1, 0], [5, 0], [9, 9]]
    ax = plot_balls(MODEL, ABC, X=container(X))
    assert [(*circle.center, circle.radius) for circle in ax.patches] == [(0, 0, 3), (1, 0, 1), (5, 0, 0.5)]
    assert_allclose(ax.collections[0].get_offsets(), X)
    colors = ax.collections[0].get_facecolors()
    assert_allclose(colors[:3], [circle.get_edgecolor() for circle in ax.patches])
    assert np.ptp(colors[3, :3]) == 0
    assert ax.get_xlabel() == ""


def test_a_projection_says_so_and_keeps_the_distances_that_fit_in_a_plane():
    model = random_model(3, 5)
    ax = plot_balls(model, ABC, X=np.eye(3))
    assert "projection from rank 5: disjoint balls may overlap" in ax.get_xlabel()
    assert_allclose(pdist([circle.center for circle in ax.patches]), pdist(model.centers), rtol=1e-6)


@pytest.mark.parametrize("rank", [0, 1])
def test_lower_ranks_lie_on_a_line(rank):
    ax = plot_balls(random_model(3, rank), ABC, X=np.eye(3))
    assert [circle.center[1] for circle in ax.patches] == [0, 0, 0]
    assert ax.get_xlabel().startswith(f"Rank {rank}")
    assert_readable(ax)


def test_empty_and_huge_balls_are_named_and_do_not_set_the_view():
    ax = plot_balls(replace(MODEL, gamma=[1e8, 1, 0]), ABC)
    assert names(ax) == ["b"]
    assert ax.get_xlabel() == "Holds the whole view: a\nEmpty: c"
    assert np.ptp(ax.get_xlim()) < 3


def test_a_huge_ball_that_leaves_a_row_out_is_drawn():
    assert names(plot_balls(replace(MODEL, gamma=[1e4, 1, 1]), ABC, X=[[101, 0]])) == ["a", "b", "c"]


@pytest.mark.parametrize("rank", [0, 2, 4])
def test_a_model_with_only_empty_balls_is_drawn(rank):
    ax = plot_balls(replace(random_model(6, rank), gamma=np.zeros(6)), chain(6), X=np.eye(3))
    assert not ax.patches
    assert ax.get_xlabel().endswith("Empty: 0, 1, 2, 3 and 2 more")


@pytest.mark.parametrize(("n_labels", "rank", "length"), [(60, 5, 8), (20, 2, 40), (20, 0, 10)])
def test_crowded_names_stay_apart(n_labels, rank, length):
    ax = plot_balls(random_model(n_labels, rank), LabelGraph([str(k).rjust(length, "n") for k in range(n_labels)]))
    assert len(ax.texts) == n_labels
    assert_readable(ax)


def test_labels_choose_among_too_many_balls():
    model, graph = random_model(61, 2), chain(61)
    with pytest.raises(hx.ProblemTooLargeError, match="labels="):
        plot_balls(model, graph)
    with pytest.raises(hx.InputError, match="labels names the unknown label 'x'"):
        plot_balls(model, graph, labels=["x"])
    with pytest.raises(hx.InputError, match="labels is empty"):
        plot_balls(model, graph, labels=[])
    assert names(plot_balls(model, graph, labels=[7, 3])) == ["3", "7"]


def test_convergence_tells_certified_from_estimated():
    certified, estimated = plot_convergence(solution_with((0, 0.5), (9, 0.01))).lines
    assert_allclose(certified.get_xydata(), [[5, 1], [10, 0.1]])
    assert_allclose(estimated.get_xydata(), [[5, 0.5], [10, 0.01]])
    assert [(line.get_label(), line.get_linestyle()) for line in (certified, estimated)] == [
        ("certified", "-"),
        ("estimated", "--"),
    ]


def test_a_gap_of_zero_is_marked():
    certified, _, zeros = plot_convergence(solution_with((9, 0.1), (10, 0))).lines
    assert_allclose(certified.get_ydata(), [0.1, 0.01])
    assert_allclose(zeros.get_xydata(), [[10, 0.01]])


def test_convergence_needs_a_history():
    with pytest.raises(hx.InputError, match="no history"):
        plot_convergence(solution_with())


@pytest.mark.parametrize("extra", [{}, {"offset": [1, 2, 3]}, {"V": np.ones((2, 3))}])
def test_the_spectrum_is_that_of_theta(extra):
    model = replace(random_model(4, 3), **extra)
    assert_allclose(plot_spectrum(model).lines[0].get_ydata(), np.linalg.eigvalsh(model.theta())[:-4:-1])


def test_the_spectrum_of_a_theta_too_large_to_form():
    (line,) = plot_spectrum(ScoreModel(np.ones((499_999, 2)), [[1, 1]], [1])).lines
    assert_allclose(line.get_ydata(), [1e6])
    assert line.get_label() == "rank 1 of 500,000"


def test_spectra_share_axes_even_with_rank_zero():
    ax = plot_spectrum(random_model(3, 0))
    ax.figure.canvas.draw()
    plot_spectrum(MODEL, ax=ax)
    assert [line.get_label() for line in ax.lines] == ["rank 0 of 6", "rank 2 of 5"]
    assert len({line.get_marker() for line in ax.lines}) == 2
    assert ax.get_ylim()[1] > 27
