"""Every method against brute force."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import optimize, sparse

from hexembed import InputError, LabelGraph, LabelGraphError, SolverError, map_inference
from hexmodel.graph.toy_graphs import animal_graph, diamond, exclusive_group, random_graph, random_graph_with_clauses
from hexmodel.inference import METHODS, legal_sets

SHOP = LabelGraph(
    ["pets", "cats", "dogs", "home"],
    implies=[("cats", "pets"), ("dogs", "pets")],
    excludes=[("pets", "home"), ("cats", "dogs")],
    clauses=[(["pets"], ["cats", "dogs"]), ([], ["pets", "home"])],
)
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


@st.composite
def graphs_with_clauses(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    graph = random_graph_with_clauses(
        int(rng.integers(1, 12)),
        rng,
        max_parents=draw(st.integers(0, 2)),
        exclusion_rate=draw(st.sampled_from([0, 0.1, 0.4])),
        n_clauses=int(rng.integers(1, 9)),
        max_conclusions=draw(st.sampled_from([2, 9])),
    )
    return graph, rng


def obeys(graph, Y):
    legal = np.ones(len(Y), dtype=bool)
    for child, parent in graph.implies:
        legal &= Y[:, child] <= Y[:, parent]
    for i, j in graph.excludes:
        legal &= Y[:, i] + Y[:, j] < 2
    for A, B in graph.clauses:
        legal &= ~Y[:, list(A)].all(axis=1) | Y[:, list(B)].any(axis=1)
    return legal


def is_legal_with_no_label_to_spare(graph, Y, scores):
    """Switching off a label that scores 0 or less must break a rule."""
    rows, labels = np.nonzero(Y * (scores <= 0))
    return obeys(graph, Y).all() and not obeys(graph, Y[rows] - np.eye(len(graph), dtype=int)[labels]).any()


def brute_force(graph):
    every = np.array(list(product([0, 1], repeat=len(graph))))
    return every[obeys(graph, every)]


@st.composite
def exclusive_forests(draw):
    """Labels in any order, and a clause for some families."""
    labels = draw(st.permutations(range(draw(st.integers(1, 14)))))
    families = {}
    for place, label in enumerate(labels):
        families.setdefault(draw(st.sampled_from([(), *zip(labels[:place])])), []).append(label)
    return LabelGraph(
        range(len(labels)),
        implies=[(child, *parent) for parent, children in families.items() if parent for child in children],
        excludes=[children for children in families.values() if len(children) > 1],
        clauses=[family for family in families.items() if draw(st.booleans())],
    )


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


@given(small_graphs())
def test_the_result_is_the_best_legal_set(case):
    graph, rng = case
    scores, sets = rng.normal(loc=[[-0.5], [0], [0.5], [3]], size=(4, len(graph))), brute_force(graph)
    for method in METHODS:
        assert_array_equal(map_inference(scores, graph, method=method), sets[(scores @ sets.T).argmax(axis=1)], method)


@given(small_graphs())
def test_ties_leave_off_what_is_not_needed(case):
    graph, rng = case
    scores, sets = rng.integers(-1, 3, size=(3, len(graph))), brute_force(graph)
    for method in METHODS:
        Y = map_inference(scores, graph, method=method)
        assert obeys(graph, Y).all(), method
        assert_array_equal((Y * scores).sum(axis=1), (scores @ sets.T).max(axis=1), method)
        assert_array_equal(Y, graph.close(Y * (scores > 0)), method)


@each_method
def test_legal_thresholds_are_kept_however_faint(method):
    graph = animal_graph()
    sets = legal_sets(graph)
    sizes = 10.0 ** np.random.default_rng(0).integers(-300, 300, size=sets.shape)
    assert_array_equal(map_inference(sets * sizes, graph, method=method), sets)


@each_method
def test_a_row_does_not_depend_on_its_batch(method):
    rng = np.random.default_rng(0)
    graph = random_graph(12, rng)
    scores = rng.integers(-2, 4, size=(70, 12)) / 10  # ties, which rounding decides
    scores[0] *= 1e308
    alone = np.vstack([map_inference([row], graph, method=method) for row in scores])
    copies = 1 if method == "milp" else 2000  # enough for several blocks of rows
    together = map_inference(np.tile(scores, (copies, 1)), graph, method=method)
    assert_array_equal(together, np.tile(alone, (copies, 1)))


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


@each_method
def test_clauses_worked_by_hand(method):
    Y = map_inference([[-1, -2, -3, -4], [5, -9, -8, -1], [1, 1, -1, -1]], SHOP, method=method)
    assert SHOP.decode(Y) == [["pets", "cats"], ["home"], ["pets", "cats"]]


@given(graphs_with_clauses())
def test_legal_sets_are_those_of_brute_force(case):
    graph, _ = case
    assert sorted(legal_sets(graph).astype(int).tolist()) == brute_force(graph).tolist()


@given(case=graphs_with_clauses(), scale=st.sampled_from([1, 2.0**-1060, 2.0**1021]))
def test_the_best_total_with_ties_at_any_scale(case, scale):
    graph, rng = case
    sets = brute_force(graph)
    scores = rng.integers(-3, 3, size=(6, len(graph)))
    scores[0] = sets[rng.integers(len(sets))]
    settled = obeys(graph, (scores > 0).astype(int))
    for method in METHODS[1:]:
        Y = map_inference(scores * scale, graph, method=method)
        assert is_legal_with_no_label_to_spare(graph, Y, scores), method
        assert_array_equal((Y * scores).sum(axis=1), (scores @ sets.T).max(axis=1), method)
        assert_array_equal(Y[settled], scores[settled] > 0, method)


@given(graphs_with_clauses())
def test_huge_negative_scores_forbid_labels_and_drown_nothing(case):
    graph, rng = case
    sets = brute_force(graph)
    forbidden = (sets[rng.integers(len(sets), size=4)] == 0) & (rng.random((4, len(graph))) < 0.5)
    scores = np.where(forbidden, -(10.0 ** rng.choice([30, 300], forbidden.shape)), rng.normal(size=forbidden.shape))
    for method in METHODS[1:]:
        assert_array_equal(map_inference(scores, graph, method=method), sets[(scores @ sets.T).argmax(axis=1)], method)


@given(exclusive_forests(), st.integers(0, 2**32))
def test_a_path_stops_where_going_on_gains_nothing(graph, seed):
    scores = np.random.default_rng(seed).integers(-2, 3, size=(30, len(graph))).astype(float)
    found = map_inference(scores, graph)
    legal = legal_sets(graph).astype(bool)
    totals = scores @ legal.T
    assert not graph.violations(found).any()
    assert_array_equal((scores * found).sum(axis=1), totals.max(axis=1))
    for row, total in zip(found, totals, strict=True):
        assert (legal[total == total.max()] <= row).all(axis=1).sum() == 1


def test_a_huge_score_hides_no_small_one_below_it():
    graph = LabelGraph(list("abc"), implies=[("b", "a"), ("c", "a")], excludes=[("b", "c")])
    assert map_inference([[1e30, 1, 2]], graph).tolist() == [[1, 0, 1]]


@given(graphs_with_clauses())
def test_rounding_switches_on_no_label_that_adds_nothing(case):
    graph, rng = case
    scores = rng.choice([0, -1e-20, 0.1, 0.2, 0.3, 0.7, -0.1], size=(20, len(graph)))
    for method in METHODS[1:]:
        assert is_legal_with_no_label_to_spare(graph, map_inference(scores, graph, method=method), scores), method


def test_any_of_takes_no_label_that_scores_zero_beside_a_positive_one():
    graph = LabelGraph(["top", "a", "b"], implies=[("a", "top"), ("b", "top")], clauses=[(["top"], ["a", "b"])])
    assert map_inference([[-1, 0, 2], [-1, 2, 0]], graph).tolist() == [[1, 0, 1], [1, 1, 0]]


def test_a_failure_of_highs_is_reported(monkeypatch):
    failure = optimize.OptimizeResult(success=False, message="Out of memory.")
    monkeypatch.setattr(optimize, "milp", lambda *args, **kwargs: failure)
    with pytest.raises(SolverError, match="Out of memory"):
        map_inference([[1, 2]], exclusive_group(2), method="milp")
