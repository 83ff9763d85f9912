from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse

from hexmodel.errors import InputError, LabelGraphError
from hexmodel.graph import LabelGraph
from hexmodel.graph.toy_graphs import animal_graph, diamond, random_graph
from hexmodel.inference import METHODS, map_inference, row_blocks

PETS = LabelGraph(["siamese", "cat", "dog"], implies=[("siamese", "cat")], excludes=[("cat", "dog")])
each_method = pytest.mark.parametrize("method", METHODS)


@st.composite
def small_graphs(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    shape = {
        "max_parents": draw(st.integers(0, 3)),
        "exclusion_rate": draw(st.sampled_from([0, 0.15, 0.4, 0.9])),
    }
    return random_graph(draw(st.integers(1, 11)), rng, **shape), rng


def brute_force(graph):
    every = np.array(list(product([0, 1], repeat=len(graph))))
    return every[~graph.violations(every)]


@each_method
@pytest.mark.parametrize(
    ("scores", "best"),
    [
        ([3, -1, 1], [1, 1, 0]),  # the siamese pays for the cat, and beats the dog
        ([3, -1, 4], [0, 0, 1]),
        ([3, -4, -1], [0, 0, 0]),
        ([3, -3, -1], [0, 0, 0]),  # a tie with the empty set
        ([0, 2, 1], [0, 1, 0]),  # a zero is off
        ([1, 0, 0], [1, 1, 0]),  # unless it is needed
        ([0, 0, 0], [0, 0, 0]),
    ],
)
def test_rows_worked_by_hand(scores, best, method):
    Y = map_inference([scores], PETS, method=method)
    assert Y.tolist() == [best]
    assert Y.dtype == np.int64


@each_method
def test_a_shared_ancestor_is_paid_for_once(method):
    assert map_inference([[-3, 2, 2, -1], [-3, -1, -1, 6]], diamond(), method=method).tolist() == [
        [1, 1, 1, 0],
        [1, 1, 1, 1],
    ]


@each_method
def test_an_odd_cycle_has_no_fractional_answer(method):
    ring = LabelGraph(range(5), excludes=[(k, (k + 1) % 5) for k in range(5)])
    assert map_inference([[11, 10, 12, 10, 10]], ring, method=method).tolist() == [[1, 0, 1, 0, 0]]


@each_method
@given(small_graphs())
def test_the_result_is_the_best_legal_set(method, case):
    graph, rng = case
    scores, sets = rng.normal(loc=[[-0.5], [0], [0.5], [3]], size=(4, len(graph))), brute_force(graph)
    assert_array_equal(map_inference(scores, graph, method=method), sets[(scores @ sets.T).argmax(axis=1)])


@each_method
@given(small_graphs())
def test_ties_leave_off_what_is_not_needed(method, case):
    graph, rng = case
    scores = rng.integers(-1, 3, size=(3, len(graph)))
    Y = map_inference(scores, graph, method=method)
    assert not graph.violations(Y).any()
    assert_array_equal((Y * scores).sum(axis=1), (scores @ brute_force(graph).T).max(axis=1))
    assert_array_equal(Y, graph.close(Y * (scores > 0)))


@each_method
def test_legal_thresholds_are_kept_however_faint(method):
    graph = animal_graph()
    sets = brute_force(graph)
    sizes = 10.0 ** np.random.default_rng(0).integers(-300, 300, size=sets.shape)
    assert_array_equal(map_inference(sets * sizes, graph, method=method), sets)


@each_method
def test_a_row_does_not_depend_on_its_batch(method, monkeypatch):
    monkeypatch.setattr(row_blocks, "BLOCK_ENTRIES", 1)
    rng = np.random.default_rng(0)
    graph = random_graph(12, rng)
    scores = rng.integers(-2, 4, size=(70, 12)) / 10  # ties, which rounding decides
    scores[0] *= 1e308
    alone = np.vstack([map_inference([row], graph, method=method) for row in scores])
    assert_array_equal(map_inference(scores, graph, method=method), alone)


@each_method
@pytest.mark.parametrize("scale", [1e-310, 1e-12, 1e12, 1.7e308])
def test_the_scale_of_a_row_does_not_matter(method, scale):
    rng = np.random.default_rng(1)
    graph = random_graph(12, rng)
    scores = rng.uniform(-0.5, 1, size=(10, 12))
    assert_array_equal(map_inference(scores * scale, graph, method=method), map_inference(scores, graph))


@each_method
def test_narrow_wins_are_seen(method):
    rng = np.random.default_rng(2)
    graph = random_graph(12, rng, max_parents=0)
    scores, sets = 1 + 1e-10 * rng.normal(size=(20, 12)), brute_force(graph)
    assert_array_equal(map_inference(scores, graph, method=method), sets[(scores @ sets.T).argmax(axis=1)])


@each_method
def test_a_huge_negative_score_only_rules_its_label_out(method):
    rng = np.random.default_rng(3)
    graph = random_graph(12, rng)
    scores, banned = rng.normal(loc=1, size=(12, 12)), np.eye(12, dtype=bool)
    expected = map_inference(np.where(banned, -100, scores), graph)
    assert_array_equal(map_inference(np.where(banned, -1e300, scores), graph, method=method), expected)


def test_scores_may_be_empty_or_sparse_and_are_not_changed():
    assert map_inference(np.zeros((0, 3)), PETS).shape == (0, 3)
    scores = np.asfortranarray([[3.0, -1, 1], [-2, 1, 4]])
    assert_array_equal(map_inference(sparse.csr_array(scores), PETS), map_inference(scores, PETS))
    assert scores.tolist() == [[3, -1, 1], [-2, 1, 4]]


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        ([[1, np.nan, 0]], "Row 0, column 1 of scores is NaN"),
        ([[1, 0, 0], [0, 0, -np.inf]], "Row 1, column 2 of scores is -inf"),
        ([1, 2, 3], "two dimensions"),
        ([[1, 2]], r"one column per label, 3 in all, but its shape is \(1, 2\)"),
        ([["a", "b", "c"]], "real numbers"),
    ],
)
def test_bad_scores_are_named(scores, message):
    with pytest.raises(InputError, match=message):
        map_inference(scores, PETS)


def test_a_bad_method_or_graph_is_named():
    with pytest.raises(InputError, match="did you mean 'junction_tree'"):
        map_inference([[1, 1, 1]], PETS, method="junction-tree")
    with pytest.raises(LabelGraphError, match="must be a LabelGraph"):
        map_inference([[1, 1, 1]], PETS.to_networkx())
