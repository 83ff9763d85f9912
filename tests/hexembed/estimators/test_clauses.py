"""The estimators under rules that no balls can keep."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from hexembed import HexClassifier, InferenceClassifier, InputError, LabelGraph, LabelGraphError, load, save, verify
from hexembed.saving.classifier import classifier_state, restore_classifier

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


@pytest.mark.parametrize("clauses", [[[[], [-1]]], [[[], [7]]], [[[0]]], [[[], [True]]], [[[], []]], None])
def test_damaged_clauses_are_refused(clauses):
    record, arrays = classifier_state(InferenceClassifier(SHOP).fit(*shop_rows(30, 0)))
    with pytest.raises(InputError, match="damaged"):
        restore_classifier(record | {"clauses": clauses}, arrays)
