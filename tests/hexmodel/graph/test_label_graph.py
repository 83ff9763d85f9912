import itertools
import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from numpy.testing import assert_array_equal
from scipy import sparse

from hexembed import InputError, LabelGraph, LabelGraphError
from hexmodel.graph import toy_graphs
from tests.problems import PETS, generators, graphs


def all_rows(graph):
    return np.array(list(itertools.product([0, 1], repeat=len(graph))))


def breaks(graph, row):
    true = dict(zip(graph.labels, row, strict=True))
    return any(true[a] > true[b] for a, b in graph.implies) or any(true[a] and true[b] for a, b in graph.excludes)


def test_a_group_excludes_every_pair_in_it():
    graph = LabelGraph(["a", "b", "c"], excludes=[("c", "a", "b"), ("b", "a")])
    assert graph.excludes == (("a", "b"), ("a", "c"), ("b", "c"))


@pytest.mark.parametrize(
    ("labels", "rules", "message"),
    [
        ("abc", {"implies": [("a", "b"), ("b", "c"), ("c", "a")]}, "cycle: 'a' => 'b' => 'c' => 'a'"),
        ("ab", {"implies": [("b", "b")]}, "cycle: 'b' => 'b'"),
        (["cat", "dog"], {"implies": [("cat", "dgo")]}, r"unknown label 'dgo' \(did you mean 'dog'\?\)"),
        ("ab", {"excludes": [("a", "z")]}, "unknown label 'z'"),
        ("aba", {}, "'a' is repeated"),
        ("ab", {"excludes": [("a", "b", "a")]}, "'a' is repeated"),
        ("ab", {"implies": [("a", "b")], "excludes": [("a", "b")]}, "'a' can never be true.*excludes 'b'"),
        (
            "dabc",
            {"implies": [("d", "a"), ("a", "b"), ("a", "c")], "excludes": [("b", "c")]},
            "'a' can never be true: it implies both 'b' and 'c'",
        ),
        ("ab", {"implies": ("ab",)}, "must be a list or tuple"),
        ("abc", {"implies": [("a", "b", "c")]}, r"\(child, parent\) pair"),
        ("ab", {"implies": [{"a", "b"}]}, r"\(child, parent\) pair"),
        ("ab", {"excludes": None}, "excludes must be a list"),
        ("ab", {"excludes": [("a",)]}, "two or more"),
        ([1.5], {}, "neither a string nor an integer"),
        ([], {}, "at least one label"),
        (range(9000), {"excludes": [range(6000), range(3000, 9000)]}, "overlap so much.*the limit is 5,000,000"),
    ],
)
def test_bad_graphs_are_refused_by_name(labels, rules, message):
    with pytest.raises(LabelGraphError, match=message):
        LabelGraph(list(labels), **rules)


@pytest.mark.parametrize("labels", ["cat", {"cat", "dog"}])
def test_labels_need_an_order(labels):
    with pytest.raises(LabelGraphError, match="labels"):
        LabelGraph(labels)


def test_encode_and_decode():
    Y = PETS.encode([["cat", "siamese"], [], "dog"])
    assert Y.tolist() == [[1, 1, 0], [0, 0, 0], [0, 0, 1]]
    assert PETS.decode(Y) == [["siamese", "cat"], [], ["dog"]]
    with pytest.raises(LabelGraphError, match=r"Row 1 names the unknown label 'Cat'.*'cat'"):
        PETS.encode([["dog"], ["Cat"]])
    with pytest.raises(LabelGraphError, match="not a table"):
        PETS.encode(pd.DataFrame(Y, columns=PETS.labels))


@pytest.mark.parametrize(
    "form",
    [
        lambda Y: Y.tolist(),
        lambda Y: Y.astype(bool),
        lambda Y: 2 * Y - 1,
        sparse.csr_matrix,
        pd.DataFrame,
        lambda Y: pd.DataFrame(Y, columns=PETS.labels)[["dog", "siamese", "cat"]].astype("Int64"),
    ],
)
def test_every_form_of_indicators_reads_alike(form):
    assert PETS.close(form(np.array([[1, 0, 0], [0, 0, 1]]))).tolist() == [[1, 1, 0], [0, 0, 1]]


@pytest.mark.parametrize(
    ("Y", "message"),
    [
        ([[0, 1]], "one column per label, 3 in all"),
        ([[0, 2, 0]], "Row 0 of Y has 2 for label 'cat'"),
        ([[0, 1, 0], [-1, 1, 0]], "Row 1 of Y has -1 for label 'siamese'"),
        ([["cat"], ["dog", "cat"]], "graph.encode"),
        (pd.DataFrame([[0, 0, 0]], columns=["siamese", "cats", "dog"]), "no column for label 'cat'.*'cats'"),
        (pd.DataFrame([[0] * 4], columns=[*PETS.labels, "id"]), "Column 'id'"),
    ],
)
def test_bad_indicators_are_refused(Y, message):
    with pytest.raises(InputError, match=message):
        PETS.close(Y)


def test_unknown_entries_break_a_rule_only_if_no_filling_helps():
    nan = np.nan
    assert PETS.violations([[1, nan, 0], [1, nan, 1], [nan, 0, nan]]).tolist() == [False, True, False]
    assert_array_equal(PETS.close([[1, nan, nan]]), [[1, 1, nan]])


@given(graphs())
def test_violations_follow_the_definition(graph):
    rows = all_rows(graph)
    assert graph.violations(rows).tolist() == [breaks(graph, row) for row in rows]


@given(graphs())
def test_closure_adds_exactly_the_ancestors(graph):
    digraph = graph.to_networkx()
    for label, names in zip(graph.labels, graph.decode(graph.close(np.eye(len(graph)))), strict=True):
        assert set(names) == {label} | nx.descendants(digraph, label)


@given(graphs())
def test_sparsest_is_equivalent_and_has_no_rule_to_spare(graph):
    rows, sparsest = all_rows(graph), graph.sparsest()
    assert_array_equal(sparsest.violations(rows), graph.violations(rows))
    for rule in sparsest.implies + sparsest.excludes:
        rest = {key: set(getattr(sparsest, key)) - {rule} for key in ("implies", "excludes")}
        assert LabelGraph(graph.labels, **rest).violations(rows).sum() < graph.violations(rows).sum()


@given(graphs())
def test_densest_has_every_rule_that_holds(graph):
    legal = all_rows(graph)[~graph.violations(all_rows(graph))]
    pairs = list(itertools.permutations(graph.labels, 2))
    assert set(graph.densest().implies) == {(a, b) for a, b in pairs if (legal[:, a] <= legal[:, b]).all()}
    assert set(graph.densest().excludes) == {(a, b) for a, b in pairs if a < b and not legal[:, a] @ legal[:, b]}
    assert graph.densest().sparsest() == graph.sparsest()


@given(graphs())
def test_round_trips(graph):
    assert LabelGraph.from_networkx(graph.to_networkx()) == graph == pickle.loads(pickle.dumps(graph))


def test_sibling_exclusions():
    graph = LabelGraph(list("ABabcd"), implies=[("a", "A"), ("b", "A"), ("c", "A"), ("d", "B")])
    Y = graph.encode([["a", "b"], ["a"], ["b"], ["c"], ["d"], ["d"]])
    assert graph.with_sibling_exclusions(Y).excludes == (("A", "B"), ("a", "c"), ("b", "c"))
    assert graph.with_sibling_exclusions(Y, min_support=2).excludes == (("A", "B"),)
    assert toy_graphs.diamond().with_sibling_exclusions([[1, 1, 0, 0], [1, 0, 1, 0]]).excludes == ()


@given(graphs(), generators)
def test_sibling_exclusions_keep_the_data_legal_and_every_label_alive(graph, rng):
    _, Y = toy_graphs.sample_rows(graph, 5, 1, rng)
    stricter = graph.with_sibling_exclusions(Y)
    assert not stricter.violations(Y).any()
    assert not stricter.violations(stricter.close(np.eye(len(graph)))).any()
