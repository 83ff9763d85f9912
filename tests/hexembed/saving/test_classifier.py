"""A fitted classifier as plain values."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC

from hexembed import HexClassifier, InferenceClassifier, InputError, LabelGraph, TangentConstraints
from hexembed.estimators import auto_regularization
from hexembed.saving.classifier import classifier_state, restore_classifier


def assert_restores(clf, X):
    meta, arrays = classifier_state(clf)
    assert all(array.dtype.kind in "if" for array in arrays.values())
    twin = restore_classifier(json.loads(json.dumps(meta, allow_nan=False)), arrays)
    assert twin.graph_ == clf.graph_
    for method in ("predict", "predict_proba", "decision_function"):
        assert_array_equal(getattr(twin, method)(X), getattr(clf, method)(X))
    return twin


@pytest.mark.parametrize(
    "clf",
    [
        HexClassifier(constraints=TangentConstraints(margin=0.5), fit_intercept=False, loss="logistic"),
        HexClassifier(constraints=None, regularization="auto"),
        HexClassifier(solver="exact", tighten=0),
        HexClassifier(estimator=LinearSVC(C=3, class_weight={0: 1, 1: 2})),
        HexClassifier(estimator=OneVsRestClassifier(LogisticRegression())),
        InferenceClassifier(),
    ],
)
def test_a_restored_classifier_is_the_same(animals, clf):
    X = pd.DataFrame(animals.X[:48], columns=["east", "north"])
    clf = clone(clf).set_params(graph=animals.graph).fit(X, animals.Y[:48])
    twin = assert_restores(clf, X)
    assert repr(twin) == repr(clf)
    assert_array_equal(twin.label_frequencies_, clf.label_frequencies_)
    if isinstance(clf, HexClassifier):
        assert (twin.solution_.to_dict(), twin.regularization_) == (clf.solution_.to_dict(), clf.regularization_)
        assert twin.solution_.history == clf.solution_.history


def test_a_stretch_is_restored(animals, monkeypatch):
    monkeypatch.setattr(auto_regularization, "_held_out_error", lambda folds, stretch: 1 / stretch)
    clf = HexClassifier(animals.graph, regularization="auto", tighten=0).fit(animals.X[:32], animals.Y[:32])
    assert assert_restores(clf, animals.X).stretch_ == 1.5


@pytest.mark.parametrize(("graph", "y"), [(LabelGraph([7, "7"], implies=[(7, "7")]), [7, "7"]), (None, ["a", "b"])])
def test_names_keep_their_types_and_a_callback_is_left_out(graph, y):
    X = [[0.0], [1.0]]
    assert assert_restores(HexClassifier(graph, callback=lambda _: False).fit(X, y), X).callback is None


def test_other_wrapped_classifiers_are_sent_to_joblib(animals):
    with pytest.raises(InputError, match=r"GaussianNB.*joblib"):
        classifier_state(InferenceClassifier(animals.graph, estimator=GaussianNB()).fit(animals.X, animals.Y))


def test_a_damaged_record_is_refused(fitted):
    meta, arrays = classifier_state(fitted)
    records = [(meta | {name: {"x": 1}}, arrays) for name in meta]
    records += [(meta | {"settings": {"estimator": {"class": "eval", "settings": {}}}}, arrays)]
    records += [(meta, arrays | {"implications": arrays["implications"] - 9})]
    for name, array in arrays.items():
        records += [(meta, arrays | {name: bad}) for bad in (array[..., 1:], array * np.nan, array.astype(str))]
    for record in records:
        with pytest.raises(InputError, match="damaged"):
            restore_classifier(*record)
