"""Equation (2) against a list of all legal sets."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit, logsumexp, softmax

from hexembed import InputError, LabelGraph, ProblemTooLargeError, load_digits, map_inference, marginals, read_graph
from hexmodel.graph import rules_of, toy_graphs
from hexmodel.inference.crf import circuit_of, top_sets, tractable_part
from tests.problems import PETS, generators


@st.composite
def forests(draw):
    """Families cut into exclusive groups, some of them under a clause."""
    rng = draw(generators)
    n_labels = draw(st.integers(1, 11))
    parents = np.array([rng.integers(-1, min(label, 3)) for label in range(n_labels)])
    groups = rng.integers(3, size=n_labels)
    excludes, clauses = [], []
    for parent in np.unique(parents).tolist():
        family = parents == parent
        excludes += [np.flatnonzero(family & (groups == group)).tolist() for group in range(3)]
        if len(covered := np.flatnonzero(family & (groups < rng.integers(4)))):
            clauses.append(([parent] * (parent >= 0), covered.tolist()))
    implies = [(child, parent) for child, parent in enumerate(parents.tolist()) if parent >= 0]
    return LabelGraph(range(n_labels), implies=implies, excludes=[g for g in excludes if len(g) > 1], clauses=clauses)


any_graphs = st.one_of(
    forests(),
    st.builds(toy_graphs.random_graph, st.integers(1, 10), generators, max_parents=st.integers(1, 3)),
    st.builds(
        toy_graphs.random_graph_with_clauses, st.integers(2, 9), generators, exclusion_rate=st.sampled_from([0, 0.3])
    ),
)


def all_legal(graph):
    sets = np.array(list(product([0, 1], repeat=len(graph))))
    return sets[~graph.violations(sets)]


def tangle(n_labels=60):
    """Labels that exclude each other at random, and a family of the first."""
    rng = np.random.default_rng(0)
    pairs = [pair for pair in np.column_stack(np.triu_indices(n_labels, 1)).tolist() if rng.random() < 0.1]
    return LabelGraph(
        [*range(n_labels), "a", "b"],
        implies=[("a", 0), ("b", 0)],
        excludes=[*pairs, ("a", "b")],
        clauses=[([0], ["a", "b"]), ([], [1, 2, 3, "a"])],
    )


@settings(max_examples=200)
@given(any_graphs, generators, st.sampled_from([0, 1, 30, 1e4]))
def test_log_z_and_the_marginals_are_those_of_enumeration(graph, rng, scale):
    scores, legal = scale * rng.normal(size=(4, len(graph))), all_legal(graph)
    assert_allclose(circuit_of(graph).marginals(scores)[0], logsumexp(scores @ legal.T, axis=1), atol=1e-10)
    found = marginals(scores, graph)
    assert_allclose(found, softmax(scores @ legal.T, axis=1) @ legal, rtol=1e-9, atol=1e-300)
    assert found.max() <= 1
    assert all((found[:, child] <= found[:, parent]).all() for child, parent in graph.implies)


@given(any_graphs, generators, st.sampled_from([1e20, 1e300, 1.7e308]))
def test_huge_scores_give_the_best_set(graph, rng, scale):
    scores = scale * rng.uniform(-1, 1, size=(4, len(graph)))
    assert_allclose(marginals(scores, graph), map_inference(scores, graph))


def test_a_huge_score_drowns_no_other_choice():
    graph = LabelGraph(["p", "a", "b", "z"], implies=[("a", "p"), ("b", "p")], clauses=[(["p"], ["a", "b"])])
    found = marginals([[1.7e308, -800, -800 + np.log(3), 1]], graph)
    assert_allclose(found, [[1, 0.25, 0.75, expit(1)]])


@given(any_graphs, generators, st.sampled_from([1e12, 1e30, 1e300]))
def test_labels_that_are_forced_or_forbidden_leave_the_others_exact(graph, rng, huge):
    legal = all_legal(graph)
    scores = rng.normal(size=len(graph))
    for size, label in zip([huge, huge / 1e5], rng.permutation(len(graph)), strict=False):
        scores[label] = size * rng.choice([-1, 1])
        gains = legal[:, label] * scores[label]
        legal = legal[gains == gains.max()]
    expected = softmax(legal @ np.where(np.abs(scores) < 100, scores, 0))
    assert_allclose(marginals([scores], graph), [expected @ legal], atol=1e-10)
    assert top_sets([scores], graph, 1)[0][0][1] == pytest.approx(expected.max())


def test_sets_whose_probabilities_round_to_zero_are_still_in_order():
    (found,) = top_sets([[1000, 2000, 3000]], toy_graphs.exclusive_group(3), 9)
    assert found == [([2], 1), ([1], 0), ([0], 0), ([], 0)]


@settings(max_examples=100)
@given(any_graphs, generators, st.integers(1, 12))
def test_the_top_sets_are_those_of_enumeration(graph, rng, k):
    scores, legal = 2 * rng.normal(size=(2, len(graph))), all_legal(graph)
    for found, probabilities in zip(top_sets(scores, graph, k), softmax(scores @ legal.T, axis=1), strict=True):
        expected = {tuple(np.flatnonzero(row)): p for row, p in zip(legal, probabilities, strict=True)}
        assert len({tuple(labels) for labels, _ in found}) == min(k, len(legal))
        assert_allclose([p for _, p in found], np.sort(probabilities)[::-1][:k])
        assert_allclose([p for _, p in found], [expected[tuple(labels)] for labels, _ in found])


@pytest.mark.parametrize("family", ["free", "any of", "chain"])
def test_the_circuit_of_a_tree_is_linear_in_its_labels(family):
    n = 1500 if family == "chain" else 5000
    implies = [(k, k - 1 if family == "chain" else 0) for k in range(1, n)]
    graph = LabelGraph(range(n), implies=implies, clauses=[([0], range(1, n))] * (family == "any of"))
    assert circuit_of(graph).factors.nnz < 6 * n
    expected = {"free": 0.5, "any of": 0.5, "chain": 1 / (n + 1)}[family]
    assert marginals(np.zeros((1, n)), graph)[0, -1] == pytest.approx(expected)


def test_a_long_ladder_of_diamonds_is_linear_too():
    implies = [pair for k in range(0, 600, 3) for pair in [(k + 1, k), (k + 2, k), (k + 3, k + 1), (k + 3, k + 2)]]
    circuit = circuit_of(LabelGraph(range(601), implies=implies))
    assert np.exp(circuit.marginals(np.zeros((1, 601)))[0]) == pytest.approx(4 * 200 + 2)


def test_a_group_across_several_parents():
    digits = load_digits().graph
    assert_allclose(marginals(np.zeros((1, 15)), digits)[0], all_legal(digits).mean(axis=0))


@pytest.mark.parametrize("name", ["audioset_ontology.json", "openimages_v2_bbox_hierarchy.json", "goslim_generic.obo"])
def test_real_graphs_with_several_parents(real_data, name):
    graph = read_graph(real_data / "hierarchies" / name)
    scores = 1e6 * np.random.default_rng(0).normal(size=(3, len(graph)))
    assert_allclose(marginals(scores, graph), map_inference(scores, graph), atol=1e-9)


@pytest.mark.slow
def test_a_graph_that_is_too_tangled_is_refused():
    graph = tangle(200)
    with pytest.raises(ProblemTooLargeError, match=r"too tangled.*CRFClassifier"):
        marginals(np.zeros((1, len(graph))), graph)


def test_the_tractable_part_allows_all_that_the_graph_does():
    graph = tangle()
    part = tractable_part(graph)
    assert 0 < len(part.excludes) < len(graph.excludes)
    assert part.clauses == (((0,), ("a", "b")),)
    assert not part.violations(map_inference(np.random.default_rng(0).normal(size=(20, 62)), graph)).any()
    assert circuit_of(part).factors.nnz < 4 * len(graph)
    assert tractable_part(PETS) is PETS


@given(any_graphs)
def test_any_graphs_forest_is_a_relaxation(graph):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("hexmodel.inference.crf.circuit_within", lambda *_: None)
        part = tractable_part(graph)
    assert not part.violations(all_legal(graph)).any()
    assert np.bincount(rules_of(part).implications[:, 0]).max(initial=0) <= 1


def test_scores_are_read_as_inference_reads_them():
    by_name = pd.DataFrame({"dog": [50.0], "siamese": [0.0], "cat": [0.0]})
    assert_allclose(marginals(by_name, PETS), [[0, 0, 1]], atol=1e-12)
    assert marginals(np.zeros((0, 3)), PETS).shape == (0, 3)
    with pytest.raises(InputError, match="finite"):
        marginals([[0, np.inf, 0]], PETS)
