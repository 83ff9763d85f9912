"""A group that stays a group must behave as its pairs do. Tiny limits make groups of a few labels count as large."""

import pickle
import tracemalloc
from contextlib import contextmanager
from itertools import combinations
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import assume, given, settings
from sklearn.svm import LinearSVC

from hexembed import (
    HexClassifier,
    LabelGraph,
    LabelGraphError,
    PaperConstraints,
    ScoreModel,
    TangentConstraints,
    load,
    map_inference,
    marginals,
    repair,
    save,
    verify,
)
from hexembed.data.pruning import subgraph
from hexembed.decisions.beliefs import above_threshold
from hexembed.decisions.coherence import agreeing, within_groups
from hexembed.saving.codec import decode, encode
from hexmodel.balls import proof
from hexmodel.graph import rivals, rules_of, toy_graphs
from hexmodel.graph.hex_format import format_graph, parse_graph
from hexmodel.graph.label_graph import NamedPairs
from hexmodel.graph.rules import Rules
from hexmodel.inference import best_sets, legal_sets
from hexmodel.inference.crf import circuit_within, tractable_part
from tests.problems import constraint_sets, generators, random_model

N = 10


@contextmanager
def tiny_limits():
    with (
        patch.multiple(rivals, SMALL_GROUP=2, SMALL_TANGLED_GROUP=2),
        patch.object(proof, "PAIRS_AT_ONCE", 8),
    ):
        best_sets.solvers.cache_clear()
        circuit_within.cache_clear()
        yield


def drawn_rules(rng):
    """Groups that may overlap or cross levels, a few pairs, and clauses. They may contradict each other."""
    hierarchy = toy_graphs.random_graph(N, rng, max_parents=rng.integers(1, 3), exclusion_rate=0.05)
    implies = [pair for pair in hierarchy.implies if rng.random() < 0.7]
    ancestors = rules_of(LabelGraph(range(N), implies=implies)).ancestors.toarray()
    related = ancestors.T @ ancestors & (rng.random() < 0.9)
    groups = []
    for _ in range(rng.integers(1, 4)):
        group = []
        for label in rng.permutation(N)[: rng.integers(3, N + 1)].tolist():
            group += [] if related[label, group].any() else [label]
        groups += [group] * (len(group) > 1)
    clauses = [([], group[rng.integers(2) :]) for group in groups[:1] if rng.random() < 0.5]
    return {"labels": range(N), "implies": implies, "excludes": [*groups, *hierarchy.excludes], "clauses": clauses}


def built(rules):
    try:
        return LabelGraph(**rules)
    except LabelGraphError as error:
        return str(error)


def both_forms(rng):
    """The same graph as pairs and with groups."""
    for _ in range(50):
        rules = drawn_rules(rng)
        paired = built(rules)
        with tiny_limits():
            grouped = built(rules)
        assert grouped == paired  # or else the same refusal
        if isinstance(paired, LabelGraph) and rules_of(grouped).rivals.groups:
            return paired, grouped
    return assume(False)


@settings(max_examples=15)
@given(generators)
def test_a_group_has_the_rules_of_its_pairs(rng):
    paired, grouped = both_forms(rng)
    Y = rng.choice([0, 1, np.nan], size=(40, N), p=[0.6, 0.2, 0.2])
    legal = rng.permutation(legal_sets(paired))[:4]
    kept = np.flatnonzero(paired.close([rng.random(N) < 0.6])[0])

    def results(graph):
        made = [graph.sparsest(), graph.densest(), graph.with_sibling_exclusions(legal), graph.with_exactly_one(legal)]
        made += [subgraph(graph, kept, lambda _: None)] if len(kept) else []
        return [(one.excludes, one.clauses, repr(one)) for one in (graph, *made)], graph.violations(Y).tolist()

    expected = results(paired)
    with tiny_limits():
        assert results(grouped) == expected
        assert hash(grouped) == hash(paired)
        assert grouped != LabelGraph(range(N), implies=paired.implies, excludes=paired.excludes[1:])
        assert rules_of(parse_graph(format_graph(grouped))).rivals == rules_of(paired).rivals
        assert decode(encode(grouped)) == paired
        pairs = NamedPairs(rules_of(grouped).rivals, {k: k for k in range(N)})
        assert tuple(pairs) == pairs[:] == paired.excludes
        assert tuple(pair for pair in np.ndindex(N, N) if pair in pairs) == paired.excludes


@settings(max_examples=15)
@given(generators)
def test_a_group_is_decoded_as_its_pairs_are(rng):
    paired, grouped = both_forms(rng)
    scores = rng.normal(0.5, 1, size=(6, N))
    probabilities = rng.random((6, N))
    best = map_inference(scores, paired, method="enumeration")
    expected = (
        marginals(scores, paired),
        above_threshold(probabilities, paired, 0.3),
        agreeing(scores, best > 0, paired),
    )
    with tiny_limits():
        for method in "enumeration", "junction_tree", "milp":
            np.testing.assert_array_equal(map_inference(scores, grouped, method=method), best)
        np.testing.assert_allclose(marginals(scores, grouped), expected[0], atol=1e-12)
        np.testing.assert_array_equal(above_threshold(probabilities, grouped, 0.3), expected[1])
        np.testing.assert_allclose(agreeing(scores, best > 0, grouped), expected[2])
        lowered = 1 / (1 + np.exp(-within_groups(scores, grouped)))
    for clique in combinations(range(N), 3):
        if set(combinations(clique, 2)) <= set(paired.excludes):
            assert lowered[:, clique].sum(axis=1).max() <= 1 + 1e-12


@given(generators, constraint_sets)
def test_a_group_is_proved_and_repaired_as_its_pairs_are(rng, constraints):
    paired, grouped = both_forms(rng)
    model = random_model(paired, rng, spread=10.0 ** rng.integers(-3, 4), shift=rng.choice([0, 1e6]))
    model = ScoreModel(model.U, model.centers, model.gamma / 30 * rng.choice([-1, 1, 1, 1], N))

    def results(graph):
        mended = repair(model, graph, constraints)
        proofs = [verify(one, graph, margin=constraints.margin) for one in (model, mended)]
        return mended.gamma.tolist(), [
            (proof.unproved, proof.n_rules, proof.n_vacuous, proof.slack) for proof in proofs
        ]

    expected = results(paired)
    with tiny_limits():
        assert results(grouped) == expected


@pytest.mark.parametrize("scale", [2.0**-520, 1.0, 2.0**500])
def test_balls_of_a_group_that_just_touch_are_not_proved_apart(scale):
    graph = LabelGraph(range(40), excludes=[range(40)])
    gamma = np.ones(40)
    gamma[[30, 31]] = 4  # the centres are 4 apart
    model = ScoreModel([[1.0]], scale * (1000 + 4.0 * np.arange(40))[:, None], scale**2 * gamma)
    assert verify(model, graph).unproved == ((30, "excludes", 31),)


@pytest.mark.slow
@pytest.mark.parametrize("exactly_one", [False, True])
def test_a_group_of_thousands_is_never_written_out(exactly_one):
    n = 4000
    scores = np.random.default_rng(0).normal(size=(5, n))
    model = ScoreModel([[1.0]], 4.0 * np.arange(n)[:, None], np.where(np.arange(n) == 7, 10.0, 1.0))
    tracemalloc.start()
    graph = LabelGraph(range(n), excludes=[range(n)], clauses=[([], range(n))] * exactly_one)
    decoded = map_inference(scores, graph)
    totals = marginals(scores, graph).sum(axis=1)
    unproved = verify(model, graph).unproved
    mended = verify(repair(model, graph, TangentConstraints()), graph)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert peak < 16 * len(graph.excludes) / 2  # half of the pairs as two integers each
    assert graph.decode(decoded) == scores.argmax(axis=1)[:, None].tolist()
    np.testing.assert_allclose(totals, 1, atol=1e-3)
    assert unproved == ((6, "excludes", 7), (7, "excludes", 8))
    assert mended
    assert mended.n_rules == len(graph.excludes) == 7_998_000
    assert (graph.excludes[n - 1], graph.excludes[-1]) == ((1, 2), (n - 2, n - 1))
    assert len(format_graph(graph)) < 15 * n
    encode(graph, arrays := {})
    assert sum(array.nbytes for array in arrays.values()) == 8 * n
    assert LabelGraph.from_networkx(graph.to_networkx()) == graph


@pytest.mark.slow
def test_a_classifier_is_wrapped_and_saved_under_a_group_with_too_many_pairs_to_write_out(tmp_path):
    graph = LabelGraph(range(3200), excludes=[range(3200)])
    y = 300 * (np.arange(40) % 4)
    X = np.eye(4)[np.arange(40) % 4]
    save(HexClassifier(graph, estimator=LinearSVC()).fit(X, y), tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert loaded.predict_labels(X) == y[:, None].tolist()
    assert verify(loaded.model_, graph)

    class RowForEachPair(PaperConstraints):
        def separation(self):
            return None

    with pytest.raises(LabelGraphError, match=r"5,118,400 pairs.*--method crf"):
        HexClassifier(graph, constraints=RowForEachPair()).fit(X, y)


def test_a_group_with_a_stray_exclusion_is_summed_over_as_a_group():
    graph = LabelGraph(range(1001), excludes=[range(1000), (0, 1000)])
    assert tractable_part(graph) == LabelGraph(range(1001), excludes=[range(1000)])


def test_a_family_with_rows_of_its_own_has_them_all_repaired():
    class Wider(PaperConstraints):
        def inequalities(self, graph):
            return PaperConstraints(margin=3).inequalities(graph)

    graph = LabelGraph(range(40), excludes=[range(40)])
    model = ScoreModel([[1.0]], 4.0 * np.arange(40)[:, None], np.full(40, 2.0))
    assert verify(repair(model, graph, Wider()), graph, margin=3)


def test_rules_pickled_as_pairs_become_a_group():
    rules = Rules.__new__(Rules)
    pairs = np.array(list(combinations(range(40), 2)))
    vars(rules).update(n_labels=40, implications=np.zeros((0, 2), dtype=np.int64), exclusions=pairs)
    (group,) = pickle.loads(pickle.dumps(rules)).rivals.groups
    assert group.tolist() == list(range(40))
