"""What holds for every graph, every data set and every input."""

from itertools import combinations

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import mean_squared_error
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from hexembed import (
    CRFClassifier,
    FeatureEncoder,
    HexClassifier,
    InferenceClassifier,
    LabelGraph,
    load_digits,
    map_inference,
    verify,
)
from hexembed.decisions.coherence import as_probabilities, on_side

MAKERS = {
    "linear": HexClassifier,
    "auto": lambda graph: HexClassifier(graph, regularization="auto"),
    "paper": lambda graph: HexClassifier(graph, loss="hinge", constraints="paper", fit_intercept=False),
    "ridge": lambda graph: HexClassifier(graph, estimator=RidgeClassifier()),
    "tree": lambda graph: HexClassifier(graph, estimator=DecisionTreeClassifier(max_depth=2, random_state=0)),
    "inference": InferenceClassifier,
}


def random_task(seed):
    """A DAG with exclusions, and a few rows that obey it, perhaps with unknown entries and constant labels."""
    rng = np.random.default_rng(seed)
    n_labels, n_rows = rng.integers(1, 7), rng.integers(1, 25)
    graph = LabelGraph(
        range(n_labels), implies=[(j, i) for i, j in combinations(range(n_labels), 2) if rng.random() < 0.3]
    )
    graph = graph.with_sibling_exclusions(rng.random((2, n_labels)) < 0.3)
    X = rng.normal(size=(n_rows, 3))
    Y = map_inference(X @ rng.normal(size=(3, n_labels)), graph).astype(float)
    Y[1:][rng.random(Y[1:].shape) < rng.choice([0, 0.3])] = np.nan
    return graph, X, Y, rng.normal(size=(200, 3)) * rng.choice([1e-3, 1, 3, 1e6, 1e200], size=(200, 1))


@pytest.mark.parametrize("name", [pytest.param(name, marks=[pytest.mark.slow] * (name == "auto")) for name in MAKERS])
@settings(max_examples=8)
@given(seed=st.integers(0, 10**6))
def test_decisions_and_probabilities_obey_the_graph(name, seed):
    graph, X, Y, anywhere = random_task(seed)
    anywhere = anywhere.clip(-1e30, 1e30) if name == "tree" else anywhere  # trees take float32
    clf = MAKERS[name](graph).fit(X, Y)
    predicted, probabilities = clf.predict(anywhere), clf.predict_proba(anywhere)
    assert not graph.violations(predicted).any()
    assert_array_equal(np.sign(probabilities - 0.5), 2 * predicted - 1)
    assert all((probabilities[:, child] <= probabilities[:, parent]).all() for child, parent in graph.implies)
    assert_allclose(clf.predict_proba(anywhere[:1]), probabilities[:1], atol=1e-9)
    if name in ("ridge", "tree", "inference"):
        assert all(
            probabilities[:, group].sum(axis=1).max() <= 1 + 1e-9 for group in nx.find_cliques(nx.Graph(graph.excludes))
        )
    if name != "inference":
        assert verify(clf.model_, graph)
        assert_array_equal(clf.decision_function(anywhere) > 0, predicted)


@given(st.lists(st.floats(-1e15, 1e15), min_size=2, max_size=8), st.booleans())
def test_moving_to_one_side_keeps_the_order(values, decision):
    probabilities = as_probabilities(on_side(np.sort(values), np.full(len(values), decision)))
    assert (probabilities > 0.5 if decision else probabilities < 0.5).all()
    assert (np.diff(probabilities) >= 0).all()


@pytest.mark.parametrize(
    "make",
    [
        lambda graph: CRFClassifier(graph, regularization="auto"),
        lambda graph: HexClassifier(graph, estimator=LinearSVC()),
    ],
    ids=["crf", "wrapping"],
)
def test_the_brier_score_on_the_digits_is_near_logistic_regressions(make):
    digits = load_digits()
    X, Y = FeatureEncoder().fit_transform(digits.X), digits.Y
    ours, peer = make(digits.graph), OneVsRestClassifier(LogisticRegression(C=10))
    ours, peer = (mean_squared_error(Y[1::2], clf.fit(X[::2], Y[::2]).predict_proba(X[1::2])) for clf in (ours, peer))
    assert ours < 1.1 * peer
