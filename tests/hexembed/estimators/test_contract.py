"""The estimators as scikit-learn sees them."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.special import expit
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import check_scoring
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from hexembed import CRFClassifier, FeatureEncoder, HexClassifier, InferenceClassifier, InputError, metrics

FOLDS = KFold(2, shuffle=True, random_state=0)


@parametrize_with_checks(
    [HexClassifier(), HexClassifier(estimator=LogisticRegression()), InferenceClassifier(), CRFClassifier()]
)
def test_estimator_contract(estimator, check):
    check(estimator)


def test_scikit_learns_scorers_work(animals):
    scoring = {name: name for name in ("f1_micro", "accuracy", "average_precision", "roc_auc")}
    scoring["default"] = check_scoring(HexClassifier())
    found = cross_validate(HexClassifier(animals.graph), animals.X, animals.Y, cv=FOLDS, scoring=scoring)
    assert all(found[f"test_{name}"].min() > 0.8 for name in scoring)


def test_grid_search_over_a_pipeline_with_unknown_labels(animals):
    Y = np.where(np.random.default_rng(0).random(animals.Y.shape) < 0.2, np.nan, animals.Y)
    pipeline = make_pipeline(FeatureEncoder(), HexClassifier(animals.graph))
    grid = {"hexclassifier__regularization": [1000, 0.3]}
    search = GridSearchCV(pipeline, grid, cv=FOLDS, scoring=metrics.scorer("hamming_loss")).fit(animals.X, Y)
    assert search.best_params_ == {"hexclassifier__regularization": 0.3}
    assert -0.05 < search.best_score_ <= 0
    assert metrics.scorer("average_precision")(search, animals.X, Y) > 0.95


def test_cross_val_predict(animals):
    found = cross_val_predict(HexClassifier(animals.graph), animals.X, animals.Y, cv=FOLDS, method="predict_proba")
    assert np.mean((found > 0.5) == animals.Y) > 0.95


def test_clone_and_pickle(animals, fitted):
    for twin in (pickle.loads(pickle.dumps(fitted)), clone(fitted).fit(animals.X, animals.Y)):
        assert_array_equal(twin.predict_proba(animals.X), fitted.predict_proba(animals.X))


@pytest.mark.parametrize("kind", [HexClassifier, InferenceClassifier, CRFClassifier])
def test_one_class_a_row_with_no_graph_is_an_ordinary_problem(kind):
    iris = load_iris()
    y = iris.target_names[iris.target]
    clf = kind().fit(iris.data, y)
    assert clf.score(iris.data, y) > 0.93
    assert_array_equal(clf.classes_[clf.predict_proba(iris.data).argmax(axis=1)], clf.predict(iris.data))
    assert clf.predict_labels(iris.data[:1]) == [["setosa"]]


def test_feature_names_are_checked(animals):
    frame = pd.DataFrame(animals.X, columns=["east", "north"])
    clf = HexClassifier(animals.graph).fit(frame, animals.Y)
    with pytest.raises(InputError, match="same order"):
        clf.predict(frame[["north", "east"]])


def test_a_failed_fit_leaves_nothing_to_predict_with(animals):
    clf = HexClassifier(animals.graph).fit(animals.X, animals.Y)
    with pytest.raises(InputError, match="160 rows and Y has 159"):
        clf.fit(animals.X, animals.Y[1:])
    with pytest.raises(NotFittedError):
        clf.predict(animals.X)


@pytest.mark.parametrize("clf", [HexClassifier(tighten=0), InferenceClassifier(), CRFClassifier(regularization=1)])
def test_a_dict_is_a_row(animals, clf):
    frame = pd.DataFrame(animals.X, columns=["east", "north"])
    rows = frame[["north", "east"]].to_dict("records")
    clf = clone(clf).set_params(graph=animals.graph)
    for model in clf, make_pipeline(FeatureEncoder(), clone(clf)):
        model.fit(frame, animals.Y)
        assert_array_equal(model.predict(rows), model.predict(frame))


def test_a_number_past_the_floats_is_refused(animals, fitted):
    with pytest.raises(InputError, match="too large"):
        fitted.predict([[10**400, 0]])
    with pytest.raises(InputError, match="too large"):
        HexClassifier(animals.graph).fit([[10**400, 0]], animals.Y[:1])


@pytest.mark.filterwarnings("error")
def test_the_default_logistic_regression_has_c_of_10_and_no_deprecated_setting(animals):
    scorer = InferenceClassifier(animals.graph).fit(animals.X, animals.Y).estimator_
    residuals = animals.Y - expit(scorer.scores(animals.X))
    C = np.linalg.norm(scorer.coef) / np.linalg.norm(animals.X.T @ residuals)  # at the optimum, coef = C · Xᵀ residuals
    assert pytest.approx(10, rel=0.02) == C
