"""What a user of a release kept with `joblib.dump` opens whole. The makers in tests/fixtures wrote the files."""

import io
import json
import pickle
import subprocess
import sys
from dataclasses import replace

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import f1_score

import hexembed as hx
from hexembed.pickling import RELEASED
from tests.fixtures.answers import (
    FIXTURES,
    assert_answers,
    assert_attributes,
    assert_holds,
    assert_settings,
    classifier,
    expected_of,
    rows_of,
    settings_of,
    stored,
)

FIRST = FIXTURES / "release"
ESTIMATORS = stored("release*/*.joblib")
#: The first release's files do not record the settings, or what a second fit gave.
LATER_ESTIMATORS = stored("release?*/*.joblib")
#: One of each kind. Fitting the others again is left to the slow tests.
QUICK_TO_FIT = ("crf_one_path", "crf_number", "balls_clauses", "wrapped_multiclass", "frozen_classes", "command_crf")
PROBLEMS = ("hinge", "smooth_hinge", "logistic", "separation_ranking", "structured_hinge", "tightened", "unconstrained")

# The files hold some of scikit-learn's own objects, and it warns if another of its versions made them.
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def opened(path):
    return joblib.load(path), expected_of(path)


@pytest.fixture(params=sorted(FIXTURES.glob("release*/objects.joblib")), ids=lambda path: path.parent.name)
def kept(request):
    return opened(request.param)


def best(estimator):
    return getattr(estimator, "best_estimator_", estimator)


def targets(expected):
    y = np.array(expected["y"])
    return y.astype(float) if y.dtype == object else y  # null stands for NaN


def can_be_saved(path):
    return path.stem != "wrapped_other" if path.parent == FIRST else path.with_suffix(".model").exists()


def for_fitting(params):
    """Add the marks that fitting these models again needs."""
    for param in params:
        (path,) = param.values
        is_slow = path.stem == "stretched" if path.parent == FIRST else path.stem not in QUICK_TO_FIT
        marks = [pytest.mark.torch] * path.stem.startswith("neural") + [pytest.mark.slow] * is_slow
        yield pytest.param(path, id=param.id, marks=[*param.marks, *marks])


@pytest.mark.parametrize("path", ESTIMATORS)
def test_an_estimator_answers_the_same_also_when_pickled_again(path):
    estimator, expected = opened(path)
    assert len(np.unique(expected["predict"], axis=0)) > 1 or path.stem == "wrapped_one_class"
    for model in estimator, pickle.loads(pickle.dumps(estimator)):
        assert_answers(model, path)
        assert_attributes(model, expected)


@pytest.mark.parametrize("path", stored("release/*.joblib"))
def test_an_estimator_of_the_first_release_has_every_documented_attribute(path):
    estimator, expected = opened(path)
    clf, name = classifier(estimator), path.stem
    assert len(clf.graph_) == len(clf.link_.slope) == len(clf.classes_)
    assert hasattr(clf, "feature_names_in_") == (name == "multiclass")
    assert (clf.estimator_ is not None) == (name in ("wrapped_linear", "wrapped_other", "inference"))
    if clf.estimator_ is not None:
        assert clf.estimator_.scores(rows_of(path, estimator)).shape == np.shape(expected["y"])
    assert hasattr(clf, "solution_") == ("solution_" in expected["attributes"])
    if hasattr(clf, "solution_"):
        assert_allclose(clf.model_.U, clf.stretch_ * clf.solution_.model.U)
        assert name == "structured" or hx.verify(clf.model_, clf.graph_)


@pytest.mark.parametrize("path", LATER_ESTIMATORS)
def test_an_estimator_and_its_clone_have_the_same_settings(path):
    estimator, expected = opened(path)
    assert_settings(estimator, expected["settings"])
    assert_settings(clone(classifier(estimator)), expected["settings"])


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("release*/unfitted.joblib")), ids=lambda path: path.parent.name)
def test_an_unfitted_estimator_has_the_same_settings(path):
    estimators, expected = opened(path)
    for estimator, settings in zip(estimators, expected, strict=True):
        assert_settings(clone(estimator), settings)


@pytest.mark.parametrize("path", list(for_fitting(ESTIMATORS)))
def test_an_estimator_can_be_cloned_and_fitted_again(path):
    estimator, expected = opened(path)
    X, y = rows_of(path, estimator), targets(expected)
    before = expected.get("refitted", estimator.predict(X))
    twin = clone(estimator).fit(X, y)
    assert_array_equal(estimator.fit(X, y).predict_proba(X), twin.predict_proba(X))
    assert np.mean(twin.predict(X) == before) > 0.95


@pytest.mark.parametrize("path", [param for param in ESTIMATORS if can_be_saved(*param.values)])
def test_an_estimator_can_be_saved(tmp_path, path):
    estimator, expected = opened(path)
    hx.save(best(estimator), tmp_path / "model")
    loaded = hx.load(tmp_path / "model")
    assert_answers(loaded, path)
    assert_settings(loaded, expected.get("saved_settings") or settings_of(estimator))


def test_a_pipeline_still_reads_files_as_its_training_file_was_read():
    pipeline, expected = opened(FIRST / "text.joblib")
    data = hx.read_dataset(FIXTURES / "version1" / "shop.csv", like=pipeline)
    assert pipeline.schema_.label_columns == ("department", "aisle")
    assert_array_equal(data.Y, expected["y"])
    assert "review=puppy" in pipeline[0].get_feature_names_out()


@pytest.mark.parametrize("name", ["command_crf", "command_balls"])
def test_a_pipeline_that_was_loaded_still_takes_rows_by_name(name):
    path = FIXTURES / "release2" / f"{name}.joblib"
    pipeline, expected = opened(path)
    row = rows_of(path, pipeline).iloc[0, ::-1].to_dict()
    assert pipeline.predict_labels(row) == expected["decisions"]["predict_labels"][:1]


@pytest.mark.parametrize("path", stored("release*/search.joblib"))
def test_a_search_still_scores(path):
    search, expected = opened(path)
    X, Y = rows_of(path, search), targets(expected)
    assert search.score(X, Y) == pytest.approx(f1_score(Y, search.predict(X), average="micro"))


def test_an_unfitted_estimator_can_be_fitted(kept):
    objects, _ = kept
    clf, data = objects["unfitted"], objects["dataset"]
    with pytest.raises(NotFittedError):
        clf.predict(data.X)
    assert clf.fit(data.X, data.Y).score(data.X, data.Y) > 0.8
    assert hx.verify(clf.model_, data.graph, margin=1)


def test_a_dataset_a_proof_and_an_error_are_whole(kept):
    objects, _ = kept
    data, animals = objects["dataset"], hx.load_animals(n_samples=48)
    assert (data.graph, data.schema, data.groups, data.lines) == (animals.graph, animals.schema, None, None)
    assert_allclose(data.X, animals.X)
    assert_array_equal(data.Y, animals.Y)
    assert objects["proof"] == hx.verify(objects["solution"].model, data.graph, margin=1)
    assert str(objects["error"]) == "Row 3 of Y has both 'cat' and 'dog'."


@pytest.mark.parametrize("name", ["solution", "metrics", "comparison", "validation"])
def test_a_result_reports_the_same(kept, name):
    objects, expected = kept
    assert_holds(json.loads(json.dumps(objects[name].to_dict())), expected[name])
    assert str(objects[name])


@pytest.mark.parametrize("name", PROBLEMS)
def test_a_problem_has_the_same_objective_and_can_be_varied_and_solved(kept, name):
    objects, expected = kept
    problem, model = objects["problems"][name], objects["solution"].model
    objective = expected["objectives"][name]
    assert problem.objective(model) == pytest.approx(objective, rel=1e-12)
    assert replace(problem, regularization=2).objective(model) == pytest.approx(objective + model.trace())
    assert hx.scalable.solve(pickle.loads(pickle.dumps(problem)), tol=0.05).lower_bound <= objective


def test_a_solution_still_gives_a_warm_start(kept):
    objects, _ = kept
    problem, solution = objects["problems"]["hinge"], objects["solution"]
    warm = hx.scalable.solve(problem, warm_start=solution)
    assert warm.objective == pytest.approx(solution.objective, rel=1e-3)
    assert warm.history[-1].iteration < solution.history[-1].iteration


@pytest.mark.parametrize(
    "module", [pytest.param(name, marks=[pytest.mark.torch] * (".nn." in name)) for name in RELEASED]
)
def test_every_name_in_a_released_pickle_is_found(module):
    for name in RELEASED[module].split():
        assert callable(pickle.Unpickler(io.BytesIO()).find_class(module, name))


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("hexmodel.constraints.inequalities", "Inequality"),
        ("hexmodel.constraints.family", "ConstraintFamily"),
        ("hexmodel.losses.user_loss", "Loss"),
    ],
)
def test_a_public_class_that_a_users_own_object_may_hold_is_found_where_it_was_released(module, name):
    assert pickle.Unpickler(io.BytesIO()).find_class(module, name) is getattr(hx, name)


def in_new_process(code):
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("name", ["release/text", "release2/command_crf"])
def test_a_pipeline_opens_with_no_import_first(name):
    in_new_process(f"import joblib; joblib.load({str(FIXTURES / f'{name}.joblib')!r})[-1].graph_")


def test_the_second_releases_problems_solutions_and_graphs_open_with_no_import_first():
    names = {
        "hexmodel.problem": ["Problem"],
        "hexmodel.solution": ["Solution", "Progress", "Status", "Multipliers"],
        "hexmodel.certificate.record": ["Certificate", "Residuals"],
        "hexmodel.balls.model": ["ScoreModel"],
        "hexmodel.margins": ["Margins"],
        "hexmodel.constraints.paper": ["PaperConstraints"],
        "hexmodel.constraints.tangent": ["TangentConstraints"],
        "hexmodel.graph.label_graph": ["LabelGraph", "FormerNames"],
        "hexmodel.graph.rules": ["Rules"],
        "hexmodel.graph.rivals": ["Rivals"],
    }
    imports = [f"from {module} import {', '.join(classes)}" for module, classes in names.items()]
    in_new_process("; ".join([*imports, "import sys", "assert 'hexembed' not in sys.modules"]))
