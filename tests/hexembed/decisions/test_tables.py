import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal

from hexembed import LabelGraph, ProblemTooLargeError, map_inference
from hexembed.decisions.tables import made_consistent, of_probabilities, of_scores, potentials_of
from hexmodel.graph import rules_of
from hexmodel.graph.satisfiability import inequalities
from hexmodel.inference import crf
from hexmodel.inference.crf import marginals
from tests.hexembed.decisions.graphs import any_probabilities, seeds, tangle, tree

PETS = LabelGraph(["pets", "cats", "dogs"], implies=[("cats", "pets"), ("dogs", "pets")], excludes=[("cats", "dogs")])
ONE_PET = LabelGraph(PETS.labels, implies=PETS.implies, excludes=PETS.excludes, clauses=[(["pets"], ["cats", "dogs"])])


def excess(P, graph):
    A, b = inequalities(rules_of(graph).sparsest)
    return (P @ A.T - b).max(initial=0)


@pytest.mark.slow
@given(seeds)
def test_any_table_becomes_consistent(seed):
    rng = np.random.default_rng(seed)
    for graph in tree(rng), tangle(rng), tangle(rng, n_clauses=2):
        beliefs = of_probabilities(any_probabilities(rng, graph), graph)
        P = beliefs.probabilities
        assert 0 <= P.min() <= P.max() <= 1
        assert excess(P, graph) < 1e-9
        assert not graph.violations(beliefs.decide()).any()


@given(seeds)
def test_consistent_probabilities_come_back_unchanged(seed):
    rng = np.random.default_rng(seed)
    graph = tangle(rng, n_clauses=2)
    P = marginals(rng.normal(0, 3, (10, len(graph))), graph)
    assert_array_equal(made_consistent(P, graph), P)


@given(seeds)
def test_on_a_tree_the_probabilities_give_back_the_distribution(seed):
    rng = np.random.default_rng(seed)
    graph = tree(rng)
    scores = rng.normal(0, 2, (10, len(graph)))
    P = marginals(scores, graph)
    assert_allclose(marginals(potentials_of(P, graph), graph), P, atol=1e-9)
    assert_array_equal(map_inference(potentials_of(P, graph), graph), map_inference(scores, graph))
    assert_allclose(made_consistent(P.round(4), graph), P, atol=1e-3)
    extreme = made_consistent(any_probabilities(rng, graph), graph)
    assert_allclose(marginals(potentials_of(extreme, graph), graph), extreme, atol=1e-9)


@pytest.mark.parametrize(
    ("graph", "row", "expected"),
    [
        (PETS, [0.3, 1, 0.6], [1, 1, 0]),
        (PETS, [0, 0.9, 0.2], [0, 0, 0]),
        (PETS, [0, 1, 0], [1, 1, 0]),
        (PETS, [1, 1, 1], [1, 0.5, 0.5]),
        (PETS, [0.8, 0.6, 0.6], [0.8, 0.4, 0.4]),
        (ONE_PET, [1, 0, 0], [1, 0.5, 0.5]),
        (ONE_PET, [0.9, 0.1, 0], [0.9, 0.9, 0]),
    ],
)
def test_a_certainty_gives_way_only_to_another(graph, row, expected):
    assert_allclose(made_consistent(np.array([row], dtype=float), graph), [expected], atol=1e-9)


def test_likely_rivals_give_the_likeliest_and_not_none():
    graph = LabelGraph(["a", "b", "c"], excludes=[("a", "b", "c")])
    beliefs = of_probabilities(np.array([[0.8, 0.82, 0.8]]), graph)
    assert beliefs.probabilities.max() < 0.5
    assert graph.decode(beliefs.decide()) == [["b"]]


def test_labels_follow_the_probabilities_where_those_move():
    graph = LabelGraph(
        ["pets", "cats", "dogs", "home"], implies=PETS.implies, excludes=[*PETS.excludes, ("pets", "home")]
    )
    beliefs = of_probabilities(np.array([[0.55, 0.6, 0.45, 0.5]]), graph)
    assert graph.decode(beliefs.decide()) == [beliefs.top_sets(1)[0][0][0]] == [["home"]]


def test_a_tangled_graph_has_labels_and_paths_but_no_sets(monkeypatch):
    rng = np.random.default_rng(0)
    pairs = [(child, parent) for child in range(30, 90) for parent in rng.choice(30, 5, replace=False)]
    graph = LabelGraph(range(90), implies=pairs)
    monkeypatch.setattr(crf, "MAX_TANGLE", 100)
    beliefs = of_scores(rng.normal(size=(2, 90)), graph)
    with pytest.warns(UserWarning, match="too tangled"):
        assert excess(beliefs.probabilities, graph) <= 0
    assert not graph.violations(graph.encode([names for names, _ in beliefs.top_paths(2)[0]])).any()
    with pytest.raises(ProblemTooLargeError, match="top paths instead"):
        beliefs.top_sets(2)


def test_sure_labels_with_several_parents_are_not_lost_to_the_empty_set():
    aisles = ["audio", "phones", "gifts"]
    pairs = [(aisle, "shop") for aisle in aisles] + [("earbuds", aisle) for aisle in aisles]
    graph = LabelGraph(["shop", *aisles, "earbuds", "case"], implies=[*pairs, ("case", "earbuds")])
    beliefs = of_probabilities(np.array([[0.99, 0.98, 0.98, 0.98, 0.97, 0.01], [1, 1, 1, 1, 0.4, 1]]), graph)
    assert_array_equal(beliefs.decide(), [[1, 1, 1, 1, 1, 0], [1, 1, 1, 1, 1, 1]])
    for [(names, probability)], decided in zip(beliefs.top_sets(1), graph.decode(beliefs.decide()), strict=True):
        assert names == decided
        assert probability > 0.9


@given(seeds)
def test_a_legal_row_of_zeros_and_ones_is_its_own_certain_set(seed):
    rng = np.random.default_rng(seed)
    graph = tangle(rng, n_clauses=1)
    Y = map_inference(rng.normal(size=(10, len(graph))), graph)
    assert_allclose(marginals(potentials_of(Y.astype(float), graph), graph), Y, atol=1e-9)
