"""Graphs past the reach of brute force, and the choice between methods."""

from itertools import product

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import optimize

from hexmodel.errors import ProblemTooLargeError, SolverError
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.graph.toy_graphs import exclusive_group, random_graph, tree
from hexmodel.inference import junction_tree, map_inference, tree_decomposition
from hexmodel.inference.best_path import BestPath
from hexmodel.inference.best_sets import solvers
from hexmodel.inference.enumeration import Enumeration
from hexmodel.inference.integer_program import IntegerProgram
from hexmodel.inference.junction_tree import JunctionTree

#: Two camps of 20 labels, each at odds with all of the other, and a pair apart from them.
CAMPS = LabelGraph(range(42), implies=[(41, 40)], excludes=product(range(20), range(20, 40)))


def rooted(graph):
    """The same rules under a new top label, which connects them."""
    implies = [*graph.implies, *((label, "top") for label in graph.labels)]
    return LabelGraph([*graph.labels, "top"], implies=implies, excludes=graph.excludes)


@given(st.integers(3, 14), st.integers(0, 2), st.sampled_from([0.1, 0.3, 0.6]), st.integers(0, 2**32))
def test_triangulated_blocks_agree_with_enumeration(n_labels, max_parents, rate, seed):
    rng = np.random.default_rng(seed)
    graph = rooted(random_graph(n_labels, rng, max_parents=max_parents, exclusion_rate=rate))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tree_decomposition, "STATES_PER_LABEL", 0)
        solve = JunctionTree(rules_of(graph).sparsest)
    scores = rng.normal(loc=0.5, size=(50, len(graph)))
    assert_array_equal(solve(scores), Enumeration(rules_of(graph))(scores))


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


def test_auto_chooses_for_each_component():
    chosen = {len(labels): type(solve) for labels, _, solve in solvers(CAMPS, "auto")}
    assert chosen == {40: IntegerProgram, 2: BestPath}
    assert [type(solve) for _, _, solve in solvers(rooted(LabelGraph([0, 1])), "auto")] == [JunctionTree]
    scores = [[1] * 20 + [-1] * 10 + [3] * 10 + [-1, 2]]
    assert CAMPS.decode(map_inference(scores, CAMPS)) == [list(range(30, 42))]


@pytest.mark.parametrize("method", ["enumeration", "junction_tree"])
def test_a_method_past_its_limit_refuses_whatever_the_scores(method):
    with pytest.raises(ProblemTooLargeError, match=r'more than 100,000 legal states.*"milp"'):
        map_inference(np.zeros((1, 42)), CAMPS, method=method)


def test_the_whole_tree_has_a_limit_too(monkeypatch):
    monkeypatch.setattr(junction_tree, "MAX_TOTAL_STATES", 10)
    with pytest.raises(ProblemTooLargeError, match="more than 10 states"):
        JunctionTree(rules_of(tree(3, 2)))


def test_equal_graphs_share_what_was_built():
    assert solvers(tree(2, 3), "auto") is solvers(tree(2, 3), "auto")


def test_a_failure_of_highs_is_reported(monkeypatch):
    failure = optimize.OptimizeResult(success=False, message="Out of memory.")
    monkeypatch.setattr(optimize, "milp", lambda *args, **kwargs: failure)
    with pytest.raises(SolverError, match="Out of memory"):
        map_inference([[1, 2]], exclusive_group(2), method="milp")
