"""Rules from data: exactly one, paths, and any pairs."""

from itertools import combinations, permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import sparse

from hexembed import InputError, LabelGraph, LabelGraphError, load_digits, read_graph
from hexmodel.graph import rules_of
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


SHAPES = array_shapes(min_dims=2, max_dims=2, max_side=7)
PATHS = LabelGraph(
    ["cats", "cats > food", "dogs", "dogs > food"], implies=[("cats > food", "cats"), ("dogs > food", "dogs")]
)


@pytest.mark.parametrize(
    "paths",
    [
        ["cats > food", "dogs>food", "cats", ""],
        [["cats", "food"], ("dogs", "food"), []],
        np.array([["cats", "food", ""], ["dogs", "food", ""]]),
        pd.DataFrame({"top": ["cats", "dogs", "dogs"], "next": ["food", None, " food "]}),
        ["Root > cats > food", "Root > dogs > food"],
    ],
)
def test_a_name_under_two_parents_is_two_labels(paths):
    assert LabelGraph.from_paths(paths) == PATHS


def test_separators_and_numbers():
    assert LabelGraph.from_paths(["1/2", "1/3"]).labels == ("1", "1/2", "1/3")
    assert LabelGraph.from_paths(["net > TCP/IP"]).labels == ("net", "net > TCP/IP")
    assert LabelGraph.from_paths(["1.2"], separator=".").implies == (("1.2", "1"),)
    assert LabelGraph.from_paths([[1, 2.0], [3, np.nan]]).labels == ("1", "1 > 2", "3")


def test_paths_are_named_as_in_a_file(tmp_path):
    lines = ["root > a > b", "root > a > c > b", "root > d"]
    (tmp_path / "paths.txt").write_text("\n".join(lines))
    assert LabelGraph.from_paths(lines) == read_graph(tmp_path / "paths.txt")


@pytest.mark.parametrize(
    ("paths", "message"),
    [("a > b", "list of paths"), ([["a"], ["a", "", "b"]], "Path 1"), ([["a", 1.5]], "1.5"), ([], "at least one")],
)
def test_bad_paths_are_named(paths, message):
    with pytest.raises(LabelGraphError, match=message):
        LabelGraph.from_paths(paths)


@given(arrays(bool, SHAPES), st.integers(1, 3))
def test_the_rules_found_are_those_that_hold_with_enough_support(Y, support):
    graph = LabelGraph.from_data(Y, min_support=support).densest()
    labels = np.flatnonzero(Y.sum(axis=0) >= support)
    inside = {(i, j) for i, j in permutations(labels, 2) if (Y[:, i] <= Y[:, j]).all()}
    assert set(graph.implies) == {(i, j) for i, j in inside if (j, i) not in inside or i > j}
    assert set(graph.excludes) == {(i, j) for i, j in combinations(labels, 2) if not (Y[:, i] & Y[:, j]).any()}


@given(arrays(float, SHAPES, elements=st.sampled_from([0.0, 1.0, np.nan]), fill=st.nothing()))
def test_with_unknown_entries_the_graph_is_sound_and_fits_the_data(Y):
    graph = LabelGraph.from_data(Y)
    assert graph == LabelGraph(graph.labels, implies=graph.implies, excludes=graph.excludes)
    assert not graph.violations(Y).any()


def test_known_rules_are_recovered_through_missing_entries():
    data = load_digits()
    Y = np.where(np.random.default_rng(0).random(data.Y.shape) < 0.2, np.nan, data.Y)
    found, known = LabelGraph.from_data(Y, data.graph.labels, min_support=20).densest(), data.graph.densest()
    assert set(found.implies) == set(known.implies)
    assert set(found.excludes) >= set(known.excludes)


def test_forms_of_the_matrix():
    Y = np.array([[1, 1], [0, 1]])
    assert LabelGraph.from_data(pd.DataFrame(Y, columns=["a", "b"])).implies == (("a", "b"),)
    assert LabelGraph.from_data(sparse.csr_array(Y)).implies == ((0, 1),)
    with pytest.raises(InputError, match="one column per label"):
        LabelGraph.from_data([1, 0])
    with pytest.raises(InputError, match="min_support"):
        LabelGraph.from_data(Y, min_support=0)
