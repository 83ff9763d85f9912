import numpy as np
import pytest
from hypothesis import given

from hexembed import LabelGraph
from hexembed.decisions.beliefs import above_threshold, backed_off
from hexmodel.graph import without_clauses
from tests.hexembed.decisions.graphs import any_probabilities, seeds, tangle

SHOP = LabelGraph(
    ["pets", "cats", "dogs", "home", "garden"],
    implies=[("cats", "pets"), ("dogs", "pets"), ("garden", "home")],
    excludes=[("pets", "home"), ("cats", "dogs")],
)
ONE_PATH = SHOP.with_exactly_one(SHOP.encode(["cats", "dogs", "garden"]))
P = np.array([[0.55, 0.3, 0.25, 0.45, 0.45]])


@given(seeds)
def test_a_higher_threshold_never_adds_a_label(seed):
    rng = np.random.default_rng(seed)
    graph = tangle(rng)
    P = any_probabilities(rng, graph)
    sets = [above_threshold(P, graph, threshold) for threshold in (0, 0.2, 0.5, 0.7, 1)]
    assert not graph.violations(np.vstack(sets)).any()
    assert (np.diff(sets, axis=0) <= 0).all()
    assert not sets[-1].any()
    legal = ~graph.violations(P > 0.5)
    assert np.array_equal(sets[2][legal], P[legal] > 0.5)


@given(seeds)
def test_a_threshold_meets_every_clause_and_backing_off_every_pair(seed):
    rng = np.random.default_rng(seed)
    graph = tangle(rng, n_clauses=2)
    P = any_probabilities(rng, graph)
    assert not graph.violations(above_threshold(P, graph, rng.random())).any()
    least = rng.random()
    Y = backed_off(rng.integers(2, size=P.shape), P, graph, least)
    assert not without_clauses(graph).violations(Y).any()
    assert (P[Y > 0] >= least).all()


@pytest.mark.parametrize(("threshold", "names"), [(0.1, ["pets", "cats"]), (0.4, ["pets"]), (0.6, [])])
def test_a_threshold_by_hand(threshold, names):
    assert SHOP.decode(above_threshold(P, SHOP, threshold)) == [names]


@pytest.mark.parametrize(("least", "names"), [(0, ["home", "garden"]), (0.45, ["home", "garden"]), (0.5, ["pets"])])
def test_backing_off_finds_a_sure_label_beside_the_predicted_path(least, names):
    predicted = ONE_PATH.encode([["home", "garden"]])
    assert ONE_PATH.decode(backed_off(predicted, P, ONE_PATH, least)) == [names]
