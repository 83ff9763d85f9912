"""Clauses in a graph: what is refused, and which rows break them. Brute force is the judge."""

import pickle
from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import optimize

from hexmodel.balls.model import ScoreModel
from hexmodel.balls.proof import verify
from hexmodel.errors import LabelGraphError, SolverError
from hexmodel.graph import LabelGraph, broken_rule, describe, rules_of, satisfiability, without_clauses
from hexmodel.graph.toy_graphs import random_graph, random_graph_with_clauses, sample_rows
from hexmodel.graph.violations import ContradictionError

SHOP = LabelGraph(
    ["pets", "cats", "dogs", "home"],
    implies=[("cats", "pets"), ("dogs", "pets")],
    excludes=[("pets", "home"), ("cats", "dogs")],
    clauses=[(["pets"], ["dogs", "cats"]), ([], ["pets", "home"])],
)
RNGS = st.integers(0, 2**32).map(np.random.default_rng)
#: The usual allowance of dead ends, and one that sends every question to HiGHS.
ALLOWANCES = st.sampled_from([satisfiability.SPARE_DEAD_ENDS] * 3 + [-(10**6)])


def legal(n_labels, implies, excludes, clauses):
    Y = np.array(list(product([False, True], repeat=n_labels)))
    for A, B in [*(([child], [parent]) for child, parent in implies), *((pair, []) for pair in excludes), *clauses]:
        Y = Y[~Y[:, list(A)].all(axis=1) | Y[:, list(B)].any(axis=1)]
    return Y


def pigeons(n_pigeons, n_holes):
    places = np.arange(n_pigeons * n_holes).reshape(n_pigeons, n_holes)
    return LabelGraph(range(places.size), excludes=places.T, clauses=[([], row) for row in places])


def test_clauses_are_kept_in_order_and_count_in_equality():
    assert SHOP.clauses == (((), ("pets", "home")), (("pets",), ("cats", "dogs")))
    assert describe(SHOP) == "4 labels, 2 implications, 2 exclusions, 2 clauses"
    again = LabelGraph(SHOP.labels, implies=SHOP.implies, excludes=SHOP.excludes, clauses=SHOP.clauses[::-1] * 2)
    assert len({SHOP, again, pickle.loads(pickle.dumps(SHOP)), LabelGraph.from_networkx(SHOP.to_networkx())}) == 1
    assert SHOP.sparsest().clauses == SHOP.densest().clauses == SHOP.clauses
    pairs = without_clauses(SHOP)
    assert pairs == LabelGraph(SHOP.labels, implies=SHOP.implies, excludes=SHOP.excludes) != SHOP
    assert without_clauses(pairs) is pairs


@pytest.mark.parametrize(
    ("clauses", "message"),
    [
        ("ab", "clauses must be a list"),
        ([("a", "b")], "pair of lists"),
        ([("a", ["b"])], "pair of lists"),
        ((["a"], ["b"]), "pair of lists"),
        ([(["a"], ["b"], ["c"])], "pair of lists"),
        ([None], "pair of lists"),
        ([([], [])], "two empty lists"),
        ([(["a"], ["B"])], "unknown label 'B' .did you mean 'b'"),
        ([(["a"], [["b"]])], "unknown label"),
        ([(["a"], ["a", "b"])], "'a' on both sides"),
        ([(["a"], [])], r"'a' can never be true under these rules: \[not all of: 'a'\]"),
    ],
)
def test_malformed_clauses_are_refused(clauses, message):
    with pytest.raises(LabelGraphError, match=message):
        LabelGraph(["a", "b", "c"], clauses=clauses)


@given(RNGS, ALLOWANCES)
def test_refusal_is_exact_and_names_an_irreducible_set(rng, allowance):
    n = int(rng.integers(3, 7))
    pairs = random_graph(n, rng)
    sides = [(rng.permutation(n).tolist(), rng.integers(3), rng.integers(1, 3)) for _ in range(rng.integers(1, 5))]
    clauses = [(labels[:a], labels[a : a + b]) for labels, a, b in sides]
    sets = legal(n, pairs.implies, pairs.excludes, clauses)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(satisfiability, "SPARE_DEAD_ENDS", allowance)
        if sets.any(axis=0).all():
            assert LabelGraph(range(n), implies=pairs.implies, excludes=pairs.excludes, clauses=clauses).clauses
            return
        with pytest.raises(ContradictionError, match="never be true" if len(sets) else "No label set") as caught:
            LabelGraph(range(n), implies=pairs.implies, excludes=pairs.excludes, clauses=clauses)
    blamed = caught.value.rules
    named = [label for label in range(n) if f"Label {label} " in str(caught.value)]

    def refuses(rules):
        return not legal(n, *rules)[:, named].all(axis=1).any()

    assert refuses(blamed)
    for kind, rules in enumerate(blamed):
        for fewer in combinations(rules, len(rules) - 1) if rules else ():
            assert not refuses([*blamed[:kind], fewer, *blamed[kind + 1 :]])


def test_what_the_search_cannot_settle_highs_does():
    assert len(pigeons(8, 8).clauses) == 8
    with pytest.raises(ContradictionError, match=r"No label set obeys .* more") as caught:
        pigeons(6, 5)
    assert (len(caught.value.rules.clauses), len(caught.value.rules.excludes)) == (6, 75)


def test_a_failure_of_highs_is_no_verdict(monkeypatch):
    failure = optimize.OptimizeResult(success=False, status=4, message="Out of memory.")
    monkeypatch.setattr(optimize, "milp", lambda *args, **kwargs: failure)
    with pytest.raises(SolverError, match="Out of memory"):
        pigeons(8, 7)


@given(RNGS, ALLOWANCES)
def test_a_row_is_broken_only_if_no_filling_in_is_legal(rng, allowance):
    graph = random_graph_with_clauses(int(rng.integers(1, 8)), rng, n_clauses=5)
    signs = rng.choice([-1, 0, 1], size=(25, len(graph)), p=[0.45, 0.4, 0.15]).astype(np.int8)
    sets = np.where(legal(len(graph), graph.implies, graph.excludes, graph.clauses), 1, -1)
    expected = (signs[:, None] * sets < 0).any(axis=2).all(axis=1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(satisfiability, "SPARE_DEAD_ENDS", allowance)
        assert_array_equal(graph.violations(np.where(signs == 0, np.nan, signs > 0)), expected)
    assert all("drop" in broken_rule(graph, row) for row in signs[expected])


@pytest.mark.parametrize(
    ("signs", "words"),
    [
        ([1, -1, -1, -1], "has 'pets' but no label that meets the clause ['pets' => any of: 'cats', 'dogs']. Add one"),
        ([-1, -1, -1, -1], "has no label that meets the clause [any of: 'pets', 'home']"),
        ([0, -1, -1, -1], "filled in: [any of: 'pets', 'home'], ['pets' => any of: 'cats', 'dogs']. Correct"),
    ],
)
def test_the_broken_clause_is_named(signs, words):
    assert words in broken_rule(SHOP, np.array(signs, dtype=np.int8))


def test_no_rows_break_nothing():
    assert SHOP.violations(np.zeros((0, 4))).shape == (0,)


def test_close_adds_only_what_implications_do():
    graph = LabelGraph(["a", "b", "c"], clauses=[(["a", "b"], ["c"])])
    assert graph.decode(graph.close([[1, 1, 0]])) == [["a", "b"]]


@given(RNGS)
def test_random_graphs_have_clauses_and_legal_rows(rng):
    graph = random_graph_with_clauses(6, rng)
    assert rules_of(graph).clauses
    assert not graph.violations(sample_rows(graph, 20, 2, rng)[1]).any()


def test_a_proof_says_what_is_left_to_decoding():
    model = ScoreModel([[1.0]], centers=[[0.0], [-1.0], [1.0], [9.0]], gamma=[9, 0.25, 0.25, 1])
    proof = verify(model, SHOP)
    of_pairs = verify(model, without_clauses(SHOP))
    assert proof
    assert (proof.decoded, of_pairs.decoded) == (SHOP.clauses, ())
    assert str(proof).startswith(f"{of_pairs}; 2 clauses are not proved by the balls and are kept by decoding")
    assert "[any of: 'pets', 'home']" in str(proof)
    assert not verify(ScoreModel([[1.0]], model.centers, gamma=[9, 4, 4, 1]), SHOP)
