"""After `fit`, only the record counts."""

import copy
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC

from hexembed import HexClassifier, InferenceClassifier, InputError, LabelGraph, load, save
from hexembed.cli.model_summary import of_model

OUTPUTS = ("predict", "predict_proba", "decision_function")
OTHER_SETTINGS = {
    "graph": LabelGraph(["a"]),
    "loss": "structured_hinge",
    "constraints": "paper",
    "regularization": 5,
    "fit_intercept": False,
    "estimator": None,
    "random_state": 1,
    "verbose": True,
}


@pytest.mark.parametrize(
    "clf",
    [
        HexClassifier(),
        HexClassifier(estimator=LinearSVC()),
        HexClassifier(constraints=None),
        HexClassifier(constraints=None, loss="structured_hinge"),
        InferenceClassifier(estimator=LinearSVC()),
    ],
)
def test_set_params_after_fit_changes_no_prediction_no_file_and_no_report(tmp_path, animals, clf):
    X = animals.X[:32] @ np.random.default_rng(0).normal(size=(2, len(animals.graph)))  # as many features as labels
    clf = clone(clf).set_params(graph=animals.graph).fit(X, animals.Y[:32])
    expected = [getattr(clf, call)(3 * X) for call in OUTPUTS]
    report = of_model(clf)
    save(clf, tmp_path / "before")

    if clf.estimator is not None:
        clf.set_params(estimator__C=7)
    others = {name: value for name, value in OTHER_SETTINGS.items() if name in clf.get_params()}
    for settings in others, {"estimator": GaussianNB()} | ({"loss": "hinge"} if "loss" in others else {}):
        save(clf.set_params(**settings), tmp_path / "after")
        assert (tmp_path / "after").read_bytes() == (tmp_path / "before").read_bytes()
        assert of_model(clf) == report
        for model in clf, load(tmp_path / "after"), pickle.loads(pickle.dumps(clf)):
            for call, output in zip(OUTPUTS, expected, strict=True):
                assert_array_equal(getattr(model, call)(3 * X), output)


def test_a_callback_that_was_taken_away_does_not_stop_a_pickle(animals):
    clf = HexClassifier(animals.graph, tighten=0, callback=lambda _: False).fit(animals.X, animals.Y)
    twin = pickle.loads(pickle.dumps(clf.set_params(callback=None)))
    assert_array_equal(twin.predict(animals.X), clf.predict(animals.X))


def test_a_fit_that_fails_late_leaves_no_attribute(animals, fitted):
    def fail(progress):
        raise ZeroDivisionError

    clf = copy.copy(fitted).set_params(callback=fail)
    with pytest.raises(ZeroDivisionError):
        clf.fit(animals.X, animals.Y)
    assert not [name for name in dir(fitted) if name.endswith("_") and name[0] != "_" and hasattr(clf, name)]
    with pytest.raises(NotFittedError, match="no model_ yet"):
        clf.model_ = fitted.model_


def test_an_assigned_model_predicts_and_is_saved_only_with_its_solution(tmp_path, animals, fitted):
    clf = copy.copy(fitted)
    clf.model_ = replace(fitted.model_, gamma=np.full(len(animals.graph), -1.0))
    assert not clf.predict(animals.X).any()
    assert fitted.predict(animals.X).any()
    with pytest.raises(InputError, match=r"model_ is no longer solution_\.model"):
        save(clf, tmp_path / "m")
    clf.solution_ = replace(clf.solution_, model=clf.model_)
    save(clf, tmp_path / "m")
    assert not load(tmp_path / "m").predict(animals.X).any()


@pytest.mark.filterwarnings("error")
def test_the_names_of_the_features_may_be_deleted_but_not_the_graph(animals):
    frame = pd.DataFrame(animals.X, columns=["east", "north"])
    clf = InferenceClassifier(animals.graph).fit(frame, animals.Y)
    expected = clf.predict(frame)
    del clf.feature_names_in_
    assert_array_equal(clf.predict(animals.X), expected)
    with pytest.raises(AttributeError, match="needs graph_"):
        del clf.graph_
