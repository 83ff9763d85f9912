"""Every method obeys clauses, and finds the best of the sets that do."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from hexmodel.graph import LabelGraph, rules_of
from hexmodel.graph.toy_graphs import random_graph_with_clauses, tree
from hexmodel.inference import METHODS, junction_tree, legal_sets, map_inference, narrowing, tree_decomposition
from hexmodel.inference.best_path import BestPath
from hexmodel.inference.best_sets import solvers
from hexmodel.inference.junction_tree import JunctionTree

SHOP = LabelGraph(
    ["pets", "cats", "dogs", "home"],
    implies=[("cats", "pets"), ("dogs", "pets")],
    excludes=[("pets", "home"), ("cats", "dogs")],
    clauses=[(["pets"], ["cats", "dogs"]), ([], ["pets", "home"])],
)


@st.composite
def cases(draw):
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


def brute_force(graph):
    every = np.array(list(product([0, 1], repeat=len(graph))))
    return every[obeys(graph, every)]


@pytest.mark.parametrize("method", METHODS)
def test_by_hand(method):
    Y = map_inference([[-1, -2, -3, -4], [5, -9, -8, -1], [1, 1, -1, -1]], SHOP, method=method)
    assert SHOP.decode(Y) == [["pets", "cats"], ["home"], ["pets", "cats"]]


@given(cases())
def test_legal_sets_are_those_of_brute_force(case):
    graph, _ = case
    assert sorted(legal_sets(graph).astype(int).tolist()) == brute_force(graph).tolist()


@pytest.mark.parametrize("method", METHODS[1:])
@given(case=cases(), scale=st.sampled_from([1, 2.0**-1060, 2.0**1021]))
def test_the_best_total_with_ties_at_any_scale(method, case, scale):
    graph, rng = case
    sets = brute_force(graph)
    scores = rng.integers(-3, 3, size=(6, len(graph)))
    scores[0] = sets[rng.integers(len(sets))]
    Y = map_inference(scores * scale, graph, method=method)
    assert obeys(graph, Y).all()
    assert_array_equal((Y * scores).sum(axis=1), (scores @ sets.T).max(axis=1))
    settled = obeys(graph, (scores > 0).astype(int))
    assert_array_equal(Y[settled], scores[settled] > 0)
    for row, label in np.argwhere((Y == 1) & (scores <= 0)):
        assert not obeys(graph, Y[[row]] - np.eye(len(graph), dtype=int)[label]).any()


@pytest.mark.parametrize("method", METHODS[1:])
@given(case=cases())
def test_huge_negative_scores_forbid_labels_and_drown_nothing(method, case):
    graph, rng = case
    sets = brute_force(graph)
    forbidden = (sets[rng.integers(len(sets), size=4)] == 0) & (rng.random((4, len(graph))) < 0.5)
    scores = np.where(forbidden, -(10.0 ** rng.choice([30, 300], forbidden.shape)), rng.normal(size=forbidden.shape))
    assert_array_equal(map_inference(scores, graph, method=method), sets[(scores @ sets.T).argmax(axis=1)])


@given(cases(), st.sampled_from([0, 2, 32]))
def test_auxiliary_labels_and_triangulation_change_nothing(case, states_per_label):
    graph, rng = case
    labels = rng.permutation(len(graph)).tolist()
    wide = [(labels[2:], labels[:2])] if len(graph) > 2 else []
    rooted = [(label, len(graph)) for label in graph.labels]
    try:
        graph = LabelGraph(
            range(len(graph) + 1),
            implies=[*graph.implies, *rooted],
            excludes=graph.excludes,
            clauses=[*graph.clauses, *wide],
        )
    except ValueError:
        return
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tree_decomposition, "STATES_PER_LABEL", states_per_label)
        patch.setattr(narrowing, "FAN_IN", 2)
        solve = JunctionTree(rules_of(graph).sparsest)
    sets = brute_force(graph)
    scores = rng.normal(size=(50, len(graph))) + rng.normal(size=(50, 1))
    assert_array_equal(solve(scores), sets[(scores @ sets.T).argmax(axis=1)])


@pytest.mark.parametrize("seed", range(4))
def test_the_tree_and_the_program_agree_on_larger_graphs(seed):
    rng = np.random.default_rng(seed)
    graph = random_graph_with_clauses(50, rng, max_parents=1, exclusion_rate=0.005, n_clauses=8, max_conclusions=6)
    scores = rng.normal(loc=-0.3, size=(8, 50))
    assert_array_equal(
        map_inference(scores, graph, method="junction_tree"), map_inference(scores, graph, method="milp")
    )


@pytest.mark.parametrize("has_parent", [False, True])
def test_a_wide_any_of_has_states_linear_in_its_labels(monkeypatch, has_parent):
    monkeypatch.setattr(junction_tree, "MAX_TOTAL_STATES", 8_000)
    implies = [(child, 1000) for child in range(1000)] if has_parent else []
    graph = LabelGraph(range(1001), implies=implies, clauses=[([1000] if has_parent else [], range(1000))])
    scores = np.random.default_rng(0).normal(loc=-3.3, size=(40, 1001))
    scores[:, 1000] = 9
    expected = scores > 0
    expected[np.arange(40), scores[:, :1000].argmax(axis=1)] = True
    assert (expected != (scores > 0)).any()
    assert_array_equal(map_inference(scores, graph, method="junction_tree"), expected)


def test_a_wide_all_of_gives_up_its_cheapest_label():
    graph = LabelGraph(range(200), clauses=[(range(200), [])])
    scores = np.random.default_rng(0).uniform(1, 2, size=(10, 200))
    assert_array_equal(map_inference(scores, graph, method="junction_tree"), scores > scores.min(axis=1)[:, None])


def test_exactly_one_on_a_tree_is_the_best_path():
    pairs = tree(6, 3)
    paths = pairs.close(np.eye(len(pairs))[-216:])
    graph = pairs.with_exactly_one(paths)
    scores = np.random.default_rng(0).normal(size=(30, len(graph)))
    for method in "auto", "junction_tree":
        assert_array_equal(map_inference(scores, graph, method=method), paths[(scores @ paths.T).argmax(axis=1)])
    assert [type(solve) for _, _, solve in solvers(graph, "auto")] == [BestPath]
