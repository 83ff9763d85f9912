"""Exactly one, from data."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hexmodel.graph import LabelGraph, rules_of
from hexmodel.graph.from_rows import are_single_paths
from hexmodel.graph.toy_graphs import random_graph, random_graph_with_clauses
from hexmodel.inference import legal_sets
from hexmodel.targets import as_signs

TREE = LabelGraph(
    ["pets", "cats", "dogs", "home", "garden"], implies=[("cats", "pets"), ("dogs", "pets"), ("garden", "home")]
)
TOP = ((), ("pets", "home"))
PETS = (("pets",), ("cats", "dogs"))
HOME = (("home",), ("garden",))
BOTH_PAIRS = (("pets", "home"), ("cats", "dogs"))
RNGS = st.integers(0, 2**32).map(np.random.default_rng)


def rows(*names, graph=TREE):
    return graph.close(graph.encode(names))


def are_paths(graph, Y):
    return are_single_paths(rules_of(graph), as_signs(Y, graph.labels))


@pytest.mark.parametrize(
    ("names", "clauses", "excludes"),
    [
        (["cats", "dogs", "garden"], (TOP, PETS, HOME), BOTH_PAIRS),
        (["cats"], (TOP, PETS, HOME), BOTH_PAIRS),
        (["cats", "pets", "home"], (TOP,), BOTH_PAIRS),
        (["cats", []], (PETS, HOME), BOTH_PAIRS),
        ([["cats", "dogs"], "garden"], (TOP, HOME), BOTH_PAIRS[:1]),
        ([["cats", "garden"]], (PETS, HOME), BOTH_PAIRS[1:]),
    ],
)
def test_each_family_gets_what_no_row_refutes(names, clauses, excludes):
    graph = TREE.with_exactly_one(rows(*names))
    assert (graph.clauses, graph.excludes) == (clauses, excludes)
    assert TREE.with_exactly_one(TREE.encode(names)) == graph


def test_an_unknown_entry_refutes_nothing_by_itself():
    assert TREE.with_exactly_one([[1, np.nan, 0, 0, 0]]).clauses == (TOP, PETS, HOME)


def test_of_two_clauses_that_together_break_a_row_the_better_supported_stays():
    Y = np.vstack([rows("cats", "garden"), [np.nan, 0, 0, 0, 0]])
    assert TREE.with_exactly_one(Y).clauses == (TOP, HOME)


def test_labels_with_a_common_descendant_stay_compatible():
    graph = LabelGraph(["a", "b", "c", "ab"], implies=[("ab", "a"), ("ab", "b")])
    assert graph.with_exactly_one(rows("a", "b", "c", graph=graph)).excludes == (("a", "c"), ("b", "c"))


def test_an_exclusion_that_a_clause_would_make_fatal_is_left_out():
    graph = LabelGraph(["a", "b"], clauses=[(["a"], ["b"])])
    assert graph.with_sibling_exclusions([[0, 1]]) == graph


@given(RNGS, st.booleans(), st.sampled_from([0, 0.3, 0.7]), st.sampled_from(["exactly_one", "sibling_exclusions"]))
def test_rows_stay_legal_labels_alive_and_rules_in_place(rng, has_clauses, unknown, what):
    graph = (random_graph_with_clauses if has_clauses else random_graph)(8, rng, exclusion_rate=0.1)
    Y = rng.choice(legal_sets(graph), size=rng.integers(5))
    Y = np.where(rng.random(Y.shape) < unknown, np.nan, Y)
    found = getattr(graph, f"with_{what}")(Y)
    assert not found.violations(Y).any()
    assert legal_sets(found).any(axis=0).all()
    assert set(graph.clauses) <= set(found.clauses)
    assert set(graph.excludes) <= set(found.excludes)


@given(RNGS)
def test_paths_in_a_tree_leave_just_the_paths_legal(rng):
    graph = random_graph(9, rng, max_parents=1, exclusion_rate=0)
    leaves = sorted(set(graph.labels) - {parent for _, parent in graph.implies})
    paths = rows(*leaves, graph=graph)
    Y = rng.choice(paths, size=3)
    found = graph.with_exactly_one(Y)
    assert sorted(legal_sets(found).tolist()) == sorted(paths.tolist())
    assert are_paths(graph, Y)


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ([1, 0, 0, 0, 0], True),
        ([1, np.nan, np.nan, 0, 0], True),
        ([np.nan] * 5, True),
        ([0, 0, 0, 0, 0], False),
        ([1, 1, 1, 0, 0], False),
        ([0, 1, 0, 0, 1], False),
    ],
    ids=["stops early", "known in part", "unlabelled", "no label", "two children", "two paths"],
)
def test_which_rows_are_single_paths(row, expected):
    assert are_paths(TREE, [[1, 1, 0, 0, 0], row]) is expected


def test_rows_of_which_only_one_true_label_was_noted_are_not():
    assert not are_paths(TREE, np.where(np.eye(5), 1, np.nan))
