from itertools import combinations, permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import sparse

from hexembed import InputError, LabelGraph, LabelGraphError, load_digits, read_graph

SHAPES = array_shapes(min_dims=2, max_dims=2, max_side=7)
PETS = LabelGraph(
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
    assert LabelGraph.from_paths(paths) == PETS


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
