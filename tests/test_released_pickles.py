"""What a user of release 0.1.0 kept with `joblib.dump` opens whole. tests/fixtures/make_pickles.py wrote the files."""

import json
import pickle
from dataclasses import replace
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import hexembed as hx

FOLDER = Path(__file__).parent / "fixtures" / "release"
OUTPUTS = ("predict", "predict_proba", "decision_function")
ESTIMATORS = (
    "text",
    "stretched",
    "wrapped_linear",
    "wrapped_other",
    "inference",
    "paper",
    "tangent",
    "structured",
    "search",
    "multiclass",
)
PROBLEMS = ("hinge", "smooth_hinge", "logistic", "separation_ranking", "structured_hinge", "tightened", "unconstrained")

# The files hold some of scikit-learn's own objects, and it warns if another of its versions made them.
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def opened(name):
    return joblib.load(FOLDER / f"{name}.joblib"), json.loads((FOLDER / f"{name}.json").read_text())


def features(expected):
    return pd.DataFrame(**expected["X"]) if isinstance(expected["X"], dict) else np.array(expected["X"])


def best(estimator):
    return getattr(estimator, "best_estimator_", estimator)


def classifier(estimator):
    return estimator[-1] if hasattr(estimator, "steps") else best(estimator)


def assert_gives(estimator, expected):
    X = features(expected)[: len(expected["predict"])]
    assert_array_equal(estimator.predict(X), expected["predict"])
    for call in OUTPUTS[1:]:
        assert_allclose(getattr(estimator, call)(X), expected[call], rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_an_estimator_predicts_the_same_also_when_pickled_again(name):
    estimator, expected = opened(name)
    assert len(np.unique(expected["predict"], axis=0)) > 1
    assert_gives(estimator, expected)
    assert_gives(pickle.loads(pickle.dumps(estimator)), expected)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_an_estimator_has_every_documented_attribute(name):
    estimator, expected = opened(name)
    clf, attributes = classifier(estimator), expected["attributes"]
    solution = attributes.pop("solution_", None)
    for attribute, value in attributes.items():
        assert_array_equal(getattr(clf, attribute), value)
    assert len(clf.graph_) == len(clf.link_.slope) == len(clf.classes_)
    assert hasattr(clf, "feature_names_in_") == (name == "multiclass")
    assert (clf.estimator_ is not None) == (name in ("wrapped_linear", "wrapped_other", "inference"))
    if clf.estimator_ is not None:
        assert clf.estimator_.scores(features(expected)).shape == np.shape(expected["y"])
    assert hasattr(clf, "solution_") == (solution is not None)
    if solution is not None:
        assert solution.items() <= clf.solution_.to_dict().items()
        assert_allclose(clf.model_.U, clf.stretch_ * clf.solution_.model.U)
        assert name == "structured" or hx.verify(clf.model_, clf.graph_)


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] if name == "stretched" else []) for name in ESTIMATORS]
)
def test_an_estimator_can_be_cloned_and_fitted_again(name):
    estimator, expected = opened(name)
    X, y = features(expected), np.array(expected["y"])
    before = estimator.predict(X)
    twin = clone(estimator).fit(X, y)
    assert_array_equal(estimator.fit(X, y).predict_proba(X), twin.predict_proba(X))
    assert np.mean(twin.predict(X) == before) > 0.95


@pytest.mark.parametrize("name", sorted(set(ESTIMATORS) - {"wrapped_other"}))
def test_an_estimator_can_be_saved(tmp_path, name):
    estimator, expected = opened(name)
    hx.save(best(estimator), tmp_path / "model")
    loaded = hx.load(tmp_path / "model")
    assert_gives(loaded, expected)
    assert repr(classifier(loaded)) == repr(classifier(estimator))


def test_a_pipeline_still_reads_files_as_its_training_file_was_read():
    pipeline, expected = opened("text")
    data = hx.read_dataset(FOLDER.parent / "version1" / "shop.csv", like=pipeline)
    assert pipeline.schema_.label_columns == ("department", "aisle")
    assert_array_equal(data.Y, expected["y"])
    assert "review=puppy" in pipeline[0].get_feature_names_out()


def test_a_search_still_scores():
    search, expected = opened("search")
    assert search.score(features(expected), expected["y"]) > 0.9


def test_an_unfitted_estimator_can_be_fitted():
    objects, _ = opened("objects")
    clf, data = objects["unfitted"], objects["dataset"]
    with pytest.raises(NotFittedError):
        clf.predict(data.X)
    assert clf.fit(data.X, data.Y).score(data.X, data.Y) > 0.8
    assert hx.verify(clf.model_, data.graph, margin=1)


def test_a_dataset_a_proof_and_an_error_are_whole():
    objects, _ = opened("objects")
    data, animals = objects["dataset"], hx.load_animals(n_samples=48)
    assert (data.graph, data.schema, data.groups, data.lines) == (animals.graph, animals.schema, None, None)
    assert_allclose(data.X, animals.X)
    assert_array_equal(data.Y, animals.Y)
    assert objects["proof"] == hx.verify(objects["solution"].model, data.graph, margin=1)
    assert str(objects["error"]) == "Row 3 of Y has both 'cat' and 'dog'."


@pytest.mark.parametrize("name", ["solution", "metrics", "comparison", "validation"])
def test_a_result_reports_the_same(name):
    objects, expected = opened("objects")
    assert_holds(json.loads(json.dumps(objects[name].to_dict())), expected[name])
    assert str(objects[name])


def assert_holds(found, expected):
    """Reports may gain keys."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_holds(found[key], value)
    elif isinstance(expected, list):
        for item, value in zip(found, expected, strict=True):
            assert_holds(item, value)
    else:
        assert found == pytest.approx(expected)


@pytest.mark.parametrize("name", PROBLEMS)
def test_a_problem_has_the_same_objective_and_can_be_varied_and_solved(name):
    objects, expected = opened("objects")
    problem, model = objects["problems"][name], objects["solution"].model
    objective = expected["objectives"][name]
    assert problem.objective(model) == pytest.approx(objective, rel=1e-12)
    assert replace(problem, regularization=2).objective(model) == pytest.approx(objective + model.trace())
    assert hx.scalable.solve(pickle.loads(pickle.dumps(problem)), tol=0.05).lower_bound <= objective


def test_a_solution_still_gives_a_warm_start():
    objects, _ = opened("objects")
    problem, solution = objects["problems"]["hinge"], objects["solution"]
    warm = hx.scalable.solve(problem, warm_start=solution)
    assert warm.objective == pytest.approx(solution.objective, rel=1e-3)
    assert warm.history[-1].iteration < solution.history[-1].iteration
