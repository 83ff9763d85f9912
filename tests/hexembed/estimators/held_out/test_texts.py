"""The rows that calibrate."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer, TfidfVectorizer
from sklearn.svm import LinearSVC

from hexembed import InferenceClassifier, LabelGraph, metrics
from hexembed.estimators.deadline import Deadline
from hexembed.estimators.held_out import encoded_as_new, novel
from hexembed.estimators.inputs.rows import Rows
from hexmodel.arrays import dense


def rows_of(X):
    return Rows(X, np.ones((X.shape[0], 1), dtype=np.int8), np.ones(X.shape[0]))


def grouped(groups, form=np.asarray):
    """Rows with a strong word for their group and a weak one of their own."""
    return rows_of(form(np.hstack([2 * np.eye(200)[groups], np.eye(200)])))


def texts():
    return [" ".join(f"w{word}" for word in words) for words in np.random.default_rng(0).zipf(1.3, size=(200, 12))]


HELD = np.arange(200) % 5 == 0


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_row_with_a_near_twin_in_training_does_not_calibrate(form):
    rows = grouped(np.r_[np.arange(100) // 10, np.arange(100, 200)], form)
    assert_array_equal(novel(rows[HELD], rows[~HELD], Deadline()), np.arange(40) >= 20)


def test_where_all_have_one_all_calibrate():
    rows = grouped(np.arange(200) // 10)
    assert novel(rows[HELD], rows[~HELD], Deadline()).all()


@pytest.mark.parametrize("form", [dense, sparse.csr_array])
def test_a_held_out_text_is_encoded_as_by_a_vocabulary_that_never_saw_it(form):
    everything = TfidfVectorizer(use_idf=False).fit(texts())
    rows = rows_of(form(everything.transform(texts())))
    without = TfidfVectorizer(use_idf=False).fit(np.array(texts())[~HELD])
    columns = [everything.vocabulary_[word] for word in without.get_feature_names_out()]
    expected = without.transform(np.array(texts())[HELD]).toarray()
    assert not np.allclose(dense(rows[HELD].X)[:, columns], expected)
    assert_allclose(dense(encoded_as_new(rows[HELD], rows[~HELD]).X)[:, columns], expected)


@pytest.mark.parametrize("vectorizer", [HashingVectorizer(), TfidfVectorizer(norm=None)])
def test_rows_whose_length_no_vocabulary_changes_are_left_alone(vectorizer):
    rows = rows_of(sparse.csr_array(vectorizer.fit_transform(texts())))
    held = rows[HELD]
    assert encoded_as_new(held, rows[~HELD]) is held


def test_labels_with_one_row_do_not_flatten_the_probabilities():
    rng = np.random.default_rng(0)
    graph = LabelGraph(range(43), excludes=[range(43)], clauses=[([], range(43))])
    y = np.r_[np.arange(3, 43), rng.integers(3, size=2500)]
    X = np.eye(43)[y] + 0.3 * rng.normal(size=(len(y), 43))
    clf = InferenceClassifier(graph, estimator=LinearSVC()).fit(X[:800], y[:800])
    assert metrics.leaf_calibration_error(y[800:], clf.predict_proba(X[800:]), graph) < 0.04
