import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from hexmodel.graph import LabelGraph, rules_of
from hexmodel.inference import legal_sets, map_inference
from hexmodel.inference.best_path import BestPath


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


@given(exclusive_forests(), st.integers(0, 2**32))
def test_it_finds_a_best_legal_set_and_stops_where_going_on_gains_nothing(graph, seed):
    scores = np.random.default_rng(seed).integers(-2, 3, size=(30, len(graph))).astype(float)
    found = BestPath.of(rules_of(graph).sparsest)(scores)
    legal = legal_sets(graph).astype(bool)
    totals = scores @ legal.T
    assert not graph.violations(found).any()
    assert_array_equal((scores * found).sum(axis=1), totals.max(axis=1))
    for row, total in zip(found, totals, strict=True):
        assert (legal[total == total.max()] <= row).all(axis=1).sum() == 1


def test_a_huge_score_hides_no_small_one_below_it():
    graph = LabelGraph(list("abc"), implies=[("b", "a"), ("c", "a")], excludes=[("b", "c")])
    assert map_inference([[1e30, 1, 2]], graph).tolist() == [[1, 0, 1]]


@pytest.mark.parametrize(
    "rules",
    [
        {"excludes": [("a", "b")]},
        {"implies": [("b", "a"), ("c", "a")], "excludes": [("b", "c")], "clauses": [([], ["b", "c"])]},
        {"implies": [("c", "a"), ("c", "b")]},
    ],
    ids=["a free sibling", "a clause that skips a level", "two parents"],
)
def test_other_graphs_are_left_to_the_junction_tree(rules):
    assert BestPath.of(rules_of(LabelGraph(list("abc"), **rules))) is None
