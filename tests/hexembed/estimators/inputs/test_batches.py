"""Outputs and metrics by batches of rows are those of all rows at once, and hold nothing more of their size."""

import tracemalloc
from dataclasses import astuple

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.metrics import average_precision_score, brier_score_loss
from sklearn.svm import LinearSVC

from hexembed import CRFClassifier, HexClassifier, InputError, LabelGraph, make_dataset, metrics
from hexmodel.graph import toy_graphs
from tests.problems import generators

TREE = toy_graphs.tree(3, 2)
DATA = make_dataset(TREE, n_samples=60, n_features=5)


@pytest.mark.parametrize("form", [np.asarray, sparse.coo_array, pd.DataFrame])
@pytest.mark.parametrize(
    "classifier", [CRFClassifier(TREE, regularization=1), HexClassifier(TREE, estimator=LinearSVC())]
)
def test_batches_change_no_output(classifier, form, batches_of):
    X = form(DATA.X)
    classifier.fit(X, DATA.Y)

    def outputs():
        numbers = [classifier.predict(X, back_off=0.7), classifier.predict_proba(X), classifier.decision_function(X)]
        paths = [[path for path, _ in row] for row in classifier.top_paths(X) + classifier.top_sets(X, 1)]
        return numbers, (paths, classifier.predict_labels(X), classifier.score(X, DATA.Y))

    expected = outputs()
    with batches_of(7):
        numbers, others = outputs()
    assert_allclose(numbers, expected[0])
    assert others == expected[1]


def test_an_error_in_a_later_batch_names_its_row(batches_of):
    classifier = CRFClassifier(TREE, regularization=1).fit(DATA.X, DATA.Y)
    spoil = np.where(np.arange(60) == 45, np.nan, 1)[:, None]
    with batches_of(7):
        with pytest.raises(InputError, match="Row 45, column 0 of X"):
            classifier.predict(DATA.X * spoil)
        with pytest.raises(InputError, match="Row 45, column 0 of probabilities"):
            metrics.evaluate(DATA.Y, DATA.Y, TREE, probabilities=DATA.Y * spoil)
        with pytest.raises(InputError, match="Row 45 of Y has 2"):
            metrics.evaluate(np.nan_to_num(DATA.Y * spoil, nan=2), DATA.Y, TREE)


@settings(max_examples=25)
@given(generators)
def test_metrics_by_batches_are_scikit_learns_and_those_of_one_batch(batches_of, rng):
    Y = np.where((DATA.Y == 0) & (rng.random(DATA.Y.shape) < 0.2), np.nan, DATA.Y)
    probabilities = rng.random(Y.shape).round(1)  # with many ties
    frequencies = rng.random(len(TREE)).round(1)
    weights = rng.integers(0, 3, len(Y)) if rng.random() < 0.5 else np.full(len(Y), 2)

    def report(Y):
        options = {"probabilities": probabilities, "baseline": frequencies, "sample_weight": weights, "by_label": True}
        return metrics.evaluate(Y, probabilities > 0.7, TREE, **options)

    whole = report(Y)
    with batches_of(int(rng.integers(1, 30))):
        found = report(sparse.csr_array(Y))
    assert (found.by_label, found.conflicting_rows) == (whole.by_label, whole.conflicting_rows)
    assert_allclose(*(np.concatenate(astuple(each.model), axis=None) for each in (found, whole)))
    known = ~np.isnan(Y)
    pooled = {"sample_weight": np.broadcast_to(weights[:, None], Y.shape)[known]}
    for figures, stated in (found.model, probabilities), (found.baseline, np.broadcast_to(frequencies, Y.shape)):
        assert figures.average_precision == pytest.approx(average_precision_score(Y[known], stated[known], **pooled))
        assert figures.brier_score == pytest.approx(brier_score_loss(Y[known], stated[known], **pooled))


def test_nothing_else_is_as_large_as_a_result(batches_of):
    n_rows, n_labels = 4000, 200
    graph = LabelGraph(range(n_labels), excludes=[range(n_labels)])
    X = Y = sparse.eye_array(n_labels, format="csr")[np.arange(n_rows) % n_labels]
    classifier = CRFClassifier(graph, regularization=0.01, tol=0.5).fit(X[:n_labels], Y[:n_labels])
    probabilities = classifier.predict_proba(X)
    for results, work in (
        (1, lambda: classifier.predict(X, threshold=0.3)),
        (1, lambda: classifier.predict_proba(X)),
        (0, lambda: classifier.score(X, Y)),
        (0, lambda: metrics.evaluate(Y, Y, graph, probabilities=probabilities, baseline=probabilities[0])),
        (0, lambda: metrics.leaf_calibration_error(Y, probabilities, graph)),
    ):
        tracemalloc.start()
        with batches_of(100):
            work()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < (results + 0.3) * probabilities.nbytes
