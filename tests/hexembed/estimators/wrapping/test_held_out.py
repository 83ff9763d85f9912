"""The rows that calibrate."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.svm import LinearSVC

from hexembed import InferenceClassifier, LabelGraph, metrics
from hexembed.estimators.inputs.rows import Rows
from hexembed.estimators.wrapping.held_out import hold_out


def grouped(groups):
    """Rows with a strong word for their group and a weak one of their own."""
    X = np.hstack([2 * np.eye(200)[groups], np.eye(200)])
    return Rows(X, np.ones((200, 1), dtype=np.int8), np.ones(200), places=np.arange(200))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_row_with_a_near_twin_in_training_does_not_calibrate(form):
    groups = np.r_[np.arange(100) // 10, np.arange(100, 200)]
    rows = grouped(groups)
    kept, held = hold_out(Rows(form(rows.X), rows.signs, rows.weights, rows.places), np.random.default_rng(0))
    assert set(held.places) == set(range(100, 200)) - set(kept.places)
    assert 0 < len(held) < 200 - len(kept)


def test_where_all_have_one_all_calibrate():
    kept, held = hold_out(grouped(np.arange(200) // 10), np.random.default_rng(0))
    assert (len(kept), len(held)) == (160, 40)


def test_labels_with_one_row_do_not_flatten_the_probabilities():
    rng = np.random.default_rng(0)
    graph = LabelGraph(range(43), excludes=[range(43)], clauses=[([], range(43))])
    y = np.r_[np.arange(3, 43), rng.integers(3, size=2500)]
    X = np.eye(43)[y] + 0.3 * rng.normal(size=(len(y), 43))
    clf = InferenceClassifier(graph, estimator=LinearSVC()).fit(X[:800], y[:800])
    assert metrics.leaf_calibration_error(y[800:], clf.predict_proba(X[800:]), graph) < 0.04
