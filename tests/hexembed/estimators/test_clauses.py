"""The estimators under rules that no balls can keep."""

from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from hexembed import (
    HexClassifier,
    InferenceClassifier,
    LabelGraph,
    LabelGraphError,
    load,
    metrics,
    save,
    verify,
)

LEAVES = ["pets > cats", "pets > dogs", "home > kitchen", "home > garden", "books"]
TREE = LabelGraph.from_paths(LEAVES)
SHOP = TREE.with_exactly_one(TREE.encode(LEAVES))
MAKERS = {
    "linear": HexClassifier,
    "auto": lambda graph: HexClassifier(graph, regularization="auto", tighten=0),
    "structured": lambda graph: HexClassifier(graph, loss="structured_hinge", tighten=0, tol=0.1),
    "svm": lambda graph: HexClassifier(graph, estimator=LinearSVC()),
    "logistic": lambda graph: HexClassifier(graph, estimator=LogisticRegression()),
    "inference": InferenceClassifier,
    "multiclass": lambda graph: HexClassifier(graph, estimator=LinearSVC(), multiclass=True),
}


def shop_rows(n_rows, seed):
    rng = np.random.default_rng(seed)
    leaf = rng.integers(len(LEAVES), size=n_rows)
    return np.eye(len(LEAVES))[leaf] + 0.5 * rng.normal(size=(n_rows, len(LEAVES))), np.array(LEAVES)[leaf]


@pytest.mark.parametrize("name", MAKERS)
def test_every_row_gets_one_path_also_from_a_saved_model(tmp_path, name):
    clf = MAKERS[name](SHOP).fit(*shop_rows(100, 0))
    X, y = shop_rows(500, 1)
    assert clf.score(X, y) > 0.65
    X = X * np.resize([1, 0, 1e-3, 1e6, 1e200], len(X))[:, None]
    assert not SHOP.violations(clf.predict(X)).any()
    probabilities = dict(zip(SHOP.labels, clf.predict_proba(X).T, strict=True))
    for parent, family in SHOP.clauses:
        assert_allclose(sum(map(probabilities.get, family)), probabilities[parent[0]] if parent else 1, atol=1e-9)
    save(clf, tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert loaded.graph_ == SHOP
    assert_array_equal(loaded.predict(X), clf.predict(X))
    assert_array_equal(loaded.predict_proba(X), clf.predict_proba(X))


def test_the_decoder_changes_only_the_rows_whose_balls_break_a_clause():
    X, y = shop_rows(100, 0)
    clf = HexClassifier(SHOP).fit(X, y)
    thresholded = clf.model_.predict(X)
    assert verify(clf.model_, SHOP)
    assert 0 < SHOP.violations(thresholded).mean() < 1
    assert_array_equal((clf.predict(X) != thresholded).any(axis=1), SHOP.violations(thresholded))


@pytest.mark.parametrize("kind", [HexClassifier, InferenceClassifier])
def test_a_training_row_that_breaks_a_clause_is_a_conflict(kind):
    X, y = shop_rows(30, 0)
    y[4] = "pets"
    with pytest.raises(LabelGraphError, match=r"Row 4 of Y has 'pets' but no label that meets the clause.*'drop'"):
        kind(SHOP).fit(X, y)
    with pytest.warns(UserWarning, match="Left out 1 row for breaking a rule. Row 4"):
        kind(SHOP, on_conflict="drop").fit(X, y)


@pytest.mark.parametrize("name", ["linear", "svm", "logistic", "inference", "multiclass"])
def test_the_best_leaf_is_right_as_often_as_its_probability_says(name):
    clf = MAKERS[name](SHOP).fit(*shop_rows(1500, 0))
    X, y = shop_rows(4000, 1)
    assert metrics.leaf_calibration_error(y, clf.predict_proba(X), SHOP) < 0.05
    best_sets = [names for ((names, _),) in clf.top_sets(X[:300], 1)]
    assert np.mean([best == given for best, given in zip(best_sets, clf.predict_labels(X[:300]), strict=True)]) > 0.95


@pytest.mark.parametrize("kind", [HexClassifier, InferenceClassifier])
def test_a_tangled_graph_gives_a_part_to_the_probabilities_and_all_to_the_predictions(tmp_path, kind):
    rng = np.random.default_rng(0)
    pairs = [pair for pair in combinations(range(1, 90), 2) if rng.random() < 0.08]
    graph = LabelGraph(range(90), excludes=pairs, clauses=[([], [0, 1])])
    X = rng.normal(size=(12, 3))
    Y = np.eye(90)[(X[:, 0] > 0) * 1]
    with pytest.warns(UserWarning, match="too tangled.*Predictions obey all") as caught:
        clf = kind(graph, estimator=LogisticRegression()).fit(X, Y)
    assert [warning.filename for warning in caught] == [__file__]
    assert not graph.violations(clf.predict(X)).any()
    save(clf, tmp_path / "model")
    assert_array_equal(load(tmp_path / "model").predict_proba(X), clf.predict_proba(X))
