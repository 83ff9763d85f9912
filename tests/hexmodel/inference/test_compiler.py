"""Graphs of every shape, most of them past the reach of brute force, and the choice between methods."""

import subprocess
import sys
from contextlib import suppress
from itertools import product
from unittest.mock import patch

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp

from hexembed import LabelGraph, LabelGraphError, ProblemTooLargeError, map_inference, read_dataset
from hexmodel.graph import rules_of
from hexmodel.graph.toy_graphs import exclusive_group, random_graph, random_graph_with_clauses, tree
from hexmodel.inference import best_sets, compiler, legal_sets
from hexmodel.inference.circuit import Builder
from hexmodel.inference.compiler import compile_rules
from hexmodel.inference.integer_program import IntegerProgram
from tests.problems import generators

TRAINING_FILES = {
    "enron": "Enron_corr_trainvalid.arff",
    "rcv1": "rcv1subset1_train.svm",
    "diatoms": "Diatoms_train.arff",
    "eisen_FUN": "eisen_FUN.train.arff",
    "eisen_GO": "eisen_GO.train.arff",
}
#: Two camps of 20 labels, each at odds with all of the other, and a pair apart from them.
CAMPS = LabelGraph(range(42), implies=[(41, 40)], excludes=product(range(20), range(20, 40)))


def rooted(graph):
    """The same rules under a new top label, which connects them."""
    implies = [*graph.implies, *((label, "top") for label in graph.labels)]
    return LabelGraph([*graph.labels, "top"], implies=implies, excludes=graph.excludes)


def with_twins(graph, rng):
    """Give a few labels a twin, with the same parents and rivals, which meets the same clauses and may be a rival."""
    twin = {label: len(graph) + k for k, label in enumerate(rng.permutation(len(graph))[:4].tolist())}

    def both(label):
        return [label, twin[label]] if label in twin else [label]

    excludes = [pair for first, second in graph.excludes for pair in product(both(first), both(second))]
    return LabelGraph(
        range(len(graph) + len(twin)),
        implies=[(label, parent) for child, parent in graph.implies for label in both(child)],
        excludes=excludes + [pair for pair in twin.items() if rng.random() < 0.5],
        clauses=[(A, [label for original in B for label in both(original)]) for A, B in graph.clauses],
    )


def graph_and_targets(folder):
    beside = {"graph": folder / "hierarchy_edges.tsv", "label_names": folder / "labels.txt"}
    train = read_dataset(folder / TRAINING_FILES[folder.name], **(beside if folder.name == "rcv1" else {}))
    return train.graph.with_sibling_exclusions(train.Y), train.Y


@given(st.integers(3, 14), st.integers(0, 2), st.sampled_from([0.1, 0.3, 0.6]), generators)
def test_tangles_agree_with_enumeration(n_labels, max_parents, rate, rng):
    graph = rooted(random_graph(n_labels, rng, max_parents=max_parents, exclusion_rate=rate))
    scores = rng.normal(loc=0.5, size=(50, len(graph)))
    assert_array_equal(map_inference(scores, graph), map_inference(scores, graph, method="enumeration"))


@settings(max_examples=100)
@given(st.integers(2, 8), st.sampled_from([0, 0.3]), generators)
def test_twins_and_wide_clauses_leave_each_legal_set_in_the_circuit_once(n_labels, rate, rng):
    graph = random_graph_with_clauses(n_labels, rng, exclusion_rate=rate)
    with suppress(LabelGraphError):  # the new rules may contradict the old
        graph = with_twins(graph, rng)
        labels = rng.permutation(len(graph)).tolist()
        clauses = [*graph.clauses, *[(labels[2:], labels[:2])] * (rng.random() < 0.3)]
        graph = LabelGraph(graph.labels, implies=graph.implies, excludes=graph.excludes, clauses=clauses)
    circuit = compile_rules(rules_of(graph).sparsest, 10_000, for_maxima=True)
    scores, sets = rng.normal(size=(20, len(graph))) + rng.normal(size=(20, 1)), legal_sets(graph)
    assert_allclose(circuit.marginals(scores)[0], logsumexp(scores @ sets.T, axis=1), atol=1e-10)
    assert_array_equal(map_inference(scores, graph), sets[(scores @ sets.T).argmax(axis=1)])


@pytest.mark.parametrize("seed", range(6))
def test_the_tree_and_the_program_agree_on_larger_graphs(seed):
    rng = np.random.default_rng(seed)
    graph = random_graph(60, rng, max_parents=1 + seed % 2, exclusion_rate=0.015)
    scores = rng.normal(loc=0.5, size=(8, 60))
    assert_array_equal(
        map_inference(scores, graph, method="junction_tree"), map_inference(scores, graph, method="milp")
    )


def test_a_grid_of_exclusions_is_a_chessboard():
    grid = nx.convert_node_labels_to_integers(nx.grid_2d_graph(7, 7))
    graph = LabelGraph(grid.nodes, excludes=grid.edges)
    Y = map_inference(np.ones((1, 49)), graph, method="junction_tree")
    assert graph.decode(Y) == [list(range(0, 49, 2))]


@pytest.mark.parametrize("method", ["auto", "junction_tree"])
def test_a_large_exclusive_group_is_an_argmax(method):
    scores = np.random.default_rng(0).normal(size=(40, 300))
    assert_array_equal(map_inference(scores, exclusive_group(300), method=method), np.eye(300)[scores.argmax(axis=1)])


@pytest.mark.parametrize("seed", range(4))
def test_the_tree_and_the_program_agree_under_clauses(seed):
    rng = np.random.default_rng(seed)
    graph = random_graph_with_clauses(50, rng, max_parents=1, exclusion_rate=0.005, n_clauses=8, max_conclusions=6)
    scores = rng.normal(loc=-0.3, size=(8, 50))
    assert_array_equal(
        map_inference(scores, graph, method="junction_tree"), map_inference(scores, graph, method="milp")
    )


@pytest.mark.parametrize("has_parent", [False, True])
def test_a_wide_any_of_has_a_circuit_linear_in_its_labels(has_parent):
    implies = [(child, 1000) for child in range(1000)] if has_parent else []
    graph = LabelGraph(range(1001), implies=implies, clauses=[([1000] if has_parent else [], range(1000))])
    scores = np.random.default_rng(0).normal(loc=-3.3, size=(40, 1001))
    scores[:, 1000] = 9
    expected = scores > 0
    expected[np.arange(40), scores[:, :1000].argmax(axis=1)] = True
    assert (expected != (scores > 0)).any()
    assert compile_rules(rules_of(graph), 0).n_terms < 8_000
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


def test_a_large_group_across_free_parents_takes_the_best_child_and_every_positive_parent():
    parents = 5000 + np.arange(5000) // 100
    graph = LabelGraph(range(5050), implies=enumerate(parents), excludes=[range(5000)])
    scores = np.random.default_rng(0).normal(size=(10, 5050))
    best = (scores[:, :5000] + np.minimum(scores[:, parents], 0)).argmax(axis=1)
    expected = (scores > 0) & (np.arange(5050) >= 5000)
    expected[np.arange(10), best] = expected[np.arange(10), parents[best]] = True
    assert_array_equal(map_inference(scores, graph, method="junction_tree"), expected)


@pytest.mark.parametrize("method", ["auto", "junction_tree"])
def test_the_better_camp_wins(method):
    scores = [[1] * 20 + [-1] * 10 + [3] * 10 + [-1, 2]]
    assert CAMPS.decode(map_inference(scores, CAMPS, method=method)) == [list(range(30, 42))]


def test_enumeration_past_its_limit_refuses_whatever_the_scores():
    with pytest.raises(ProblemTooLargeError, match=r'more than 100,000 legal states.*"milp"'):
        map_inference(np.zeros((1, 42)), CAMPS, method="enumeration")


def test_past_the_limit_auto_takes_the_program_and_the_tree_refuses_a_tangle():
    pairs = nx.gnp_random_graph(200, 0.1, seed=0).edges
    tangle = LabelGraph(range(202), implies=[(201, 200)], excludes=pairs)
    with pytest.raises(ProblemTooLargeError, match=r'more than 500,000 steps.*"milp"'):
        map_inference(np.zeros((1, 202)), tangle, method="junction_tree")
    assert [isinstance(solve, IntegerProgram) for _, _, solve in best_sets.solvers(tangle, "auto")] == [True, False]
    few = LabelGraph(range(15), excludes=[pair for pair in pairs if max(pair) < 15])
    scores = np.where(np.arange(202) < 15, np.random.default_rng(0).random((3, 202)), -1)
    best = map_inference(scores[:, :15], few, method="enumeration")
    assert tangle.decode(map_inference(scores, tangle)) == few.decode(best)


def test_past_the_limit_the_tree_takes_the_program_for_a_small_treewidth():
    grid = nx.convert_node_labels_to_integers(nx.grid_2d_graph(15, 15))
    graph = LabelGraph(grid.nodes, excludes=grid.edges)
    assert graph.decode(map_inference(np.ones((1, 225)), graph, method="junction_tree")) == [list(range(0, 225, 2))]
    ((_, _, solve),) = best_sets.solvers(graph, "junction_tree")
    assert isinstance(solve, IntegerProgram)


FEW_STATES = {
    "path": lambda: LabelGraph(range(3000), excludes=nx.path_graph(3000).edges),
    "grid": lambda: LabelGraph(
        range(1200), excludes=nx.convert_node_labels_to_integers(nx.grid_2d_graph(4, 300)).edges
    ),
    "dense": lambda: LabelGraph(range(70), excludes=nx.gnp_random_graph(70, 0.5, seed=0).edges),
    "not all": lambda: LabelGraph(range(1000), clauses=[(range(1000), [])]),
    "many parents": lambda: LabelGraph(range(1600), implies=enumerate(range(800, 1600)), excludes=[range(800)]),
}


@pytest.mark.parametrize("name", FEW_STATES)
def test_a_large_graph_whose_cliques_have_few_states_has_a_circuit(name):
    graph = FEW_STATES[name]()
    scores = np.random.default_rng(0).normal(loc=[[0], [5]], size=(2, len(graph)))
    ((_, _, solve),) = best_sets.solvers(graph, "auto")
    assert not isinstance(solve, IntegerProgram)
    assert_array_equal(map_inference(scores, graph), map_inference(scores, graph, method="milp"))


@settings(max_examples=100)
@given(st.integers(2, 14), st.sampled_from([0.05, 0.2]), st.sampled_from([0, 4]), generators)
def test_subtrees_and_their_halves_leave_each_legal_set_in_the_circuit_once(n_labels, rate, few_labels, rng):
    graph = random_graph_with_clauses(n_labels, rng, exclusion_rate=rate)
    with patch.multiple(compiler, _FEW_LABELS=few_labels, _LABELS_PER_DECIDED=0, _FEW_SUBTREES=1):
        circuit = compile_rules(rules_of(graph).sparsest, 100_000, for_maxima=True)
    scores, sets = rng.normal(size=(70, len(graph))), legal_sets(graph)
    assert_allclose(circuit.marginals(scores)[0], logsumexp(scores @ sets.T, axis=1), atol=1e-10)
    assert_array_equal(circuit.best_sets(scores), sets[(scores @ sets.T).argmax(axis=1)])


def test_too_many_states_end_the_search_before_it_begins():
    grid = nx.convert_node_labels_to_integers(nx.grid_2d_graph(14, 14))
    with patch.object(Builder, "node") as node:
        assert compile_rules(rules_of(LabelGraph(grid.nodes, excludes=grid.edges)), 50_000, for_maxima=True) is None
    node.assert_not_called()


def test_equal_graphs_share_what_was_built():
    assert best_sets.solvers(tree(2, 3), "auto") is best_sets.solvers(tree(2, 3), "auto")


DEEP = """
import resource
resource.setrlimit(resource.RLIMIT_AS, (4 * 2**30, 4 * 2**30))
import numpy as np, pytest
from hexembed import LabelGraph, ProblemTooLargeError, map_inference, marginals

n = 10_000
chain = [(k + 1, k) for k in range(n - 1)]
scores = np.random.default_rng(0).normal(loc=0.01, size=(1, n))
best = np.arange(n) <= scores.cumsum().argmax()
graph = LabelGraph(range(n), implies=chain)
with_shortcuts = LabelGraph(range(n), implies=chain + [(k + 2, k) for k in range(n - 2)])
assert (map_inference(scores, graph) == best).all()
assert (map_inference(scores, graph, method="milp") == best).all()
assert (map_inference(scores, with_shortcuts) == best).all()
assert np.allclose(marginals(1e9 * scores, graph), best)
with pytest.raises(ProblemTooLargeError):
    map_inference(scores, graph, method="enumeration")
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces a cap on memory.")
def test_a_chain_of_10_000_labels_fits_in_4_gb():
    result = subprocess.run([sys.executable, "-c", DEEP], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("name", ["enron", "rcv1", "diatoms", "eisen_FUN"])
def test_the_junction_tree_fits_and_agrees_with_the_program(real_data, name):
    graph, Y = graph_and_targets(real_data / name)
    noise = np.random.default_rng(0).normal(size=Y.shape)
    for scores in (2 * Y - 1 + noise / 2, noise, np.abs(noise)):
        best = map_inference(scores, graph, method="junction_tree")
        assert graph.violations(scores > 0).any()
        assert not graph.violations(best).any()
        assert (((best - Y) * scores).sum(axis=1) >= 0).all()
        assert_array_equal(best[:5], map_inference(scores[:5], graph, method="milp"))


@pytest.mark.slow
def test_the_gene_ontology_is_solved_by_the_fallback(real_data):
    graph, Y = graph_and_targets(real_data / "eisen_GO")
    scores = 2 * Y[:3] - 1 + np.random.default_rng(0).normal(size=(3, len(graph))) * 0.7
    best = map_inference(scores, graph)
    assert graph.violations(scores > 0).all()
    assert not graph.violations(best).any()
    assert (((best - Y[:3]) * scores).sum(axis=1) > 0).all()
    assert_array_equal(best, map_inference(scores, graph, method="milp"))
