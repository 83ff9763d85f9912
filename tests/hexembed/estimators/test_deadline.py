"""Time limits, on a clock that moves only when the tests say that work was done."""

import time
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.svm import LinearSVC

from hexembed import ConvergenceWarning, CRFClassifier, HexClassifier, LabelGraph, Status, make_dataset
from hexembed.estimators import held_out
from hexembed.estimators.balls import fitting
from hexembed.estimators.calibration import fit_curve
from hexembed.estimators.deadline import Deadline, Stage
from hexembed.estimators.families import Family
from hexembed.estimators.inputs.rows import Rows
from hexembed.io.clock import timed_as_command
from hexmodel.graph import toy_graphs
from hexmodel.inference.crf import each_alone

TREE = toy_graphs.tree(3, 2)
DATA = make_dataset(TREE, n_samples=150, n_features=6)


@pytest.fixture
def clock(monkeypatch):
    """`charge` makes each call of a function take so many seconds. Nothing else takes any."""
    clock = SimpleNamespace(now=1.0, calls=0)

    def charge(owner, name, seconds):
        work = getattr(owner, name)

        def charged(*arguments, **options):
            clock.now += seconds
            clock.calls += 1
            return work(*arguments, **options)

        monkeypatch.setattr(owner, name, charged)

    clock.charge = charge
    monkeypatch.setattr(time, "perf_counter", lambda: clock.now)
    return clock


def fitted_short(classifier, X=DATA.X, Y=DATA.Y):
    with pytest.warns(ConvergenceWarning, match="time_limit"):
        classifier.fit(X, Y)
    assert classifier.solution_.status is Status.TIME_LIMIT
    assert not classifier.graph.violations(classifier.predict(X)).any()
    assert np.isfinite(classifier.predict_proba(X)).all()
    return classifier


@pytest.mark.parametrize("kind", [HexClassifier, CRFClassifier])
def test_reading_the_rows_counts(clock, kind):
    class SlowRows:
        def __array__(self, dtype=None, copy=None):
            clock.now += 10
            return DATA.X

    fitted_short(kind(TREE, time_limit=10), SlowRows())


@pytest.mark.parametrize(
    "classifier",
    [HexClassifier(TREE), HexClassifier(TREE, estimator=LinearSVC()), CRFClassifier(TREE, regularization="auto")],
)
def test_a_limit_that_is_not_reached_changes_nothing(classifier):
    expected = classifier.set_params(time_limit=None).fit(DATA.X, DATA.Y).predict_proba(DATA.X)
    assert_allclose(classifier.set_params(time_limit=1e6).fit(DATA.X, DATA.Y).predict_proba(DATA.X), expected)


@pytest.mark.parametrize("kind", [HexClassifier, CRFClassifier])
@pytest.mark.parametrize("regularization", [0.01, "auto"])
def test_the_solves_leave_time_to_calibrate(clock, kind, regularization):
    def step(progress):
        clock.now += 1

    fitted_short(kind(TREE, regularization=regularization, tol=1e-12, time_limit=5.5, callback=step))
    assert 4 <= clock.now - 1 <= 5.5 * 1.2


def test_calibration_stops_in_time_and_says_so_after_a_finished_solve(clock, monkeypatch):
    monkeypatch.setattr(fitting, "_LABELS_AT_ONCE", 4)
    clock.charge(fitting, "_regressions", 4)
    classifier = fitted_short(HexClassifier(TREE, time_limit=10))
    assert classifier.solution_.gap <= classifier.tol
    assert clock.calls == 2
    calibrated = classifier.link_.intercept != 0
    assert calibrated.sum() == 8
    assert DATA.Y.sum(axis=0)[calibrated].min() >= DATA.Y.sum(axis=0)[~calibrated].max()


def test_a_wrapped_classifier_gets_to_the_commonest_labels(clock):
    clock.charge(LinearSVC, "fit", 1)
    with pytest.warns(UserWarning, match="ran out before LinearSVC was fitted to every label"):
        classifier = fitted_short(HexClassifier(TREE, estimator=LinearSVC(), time_limit=7))
    trained = classifier.estimator_.coef.any(axis=0)
    assert 4 <= trained.sum() == clock.calls < 7
    assert DATA.Y.sum(axis=0)[trained].min() >= DATA.Y.sum(axis=0)[~trained].max()
    assert not classifier.predict(DATA.X)[:, ~trained].any()


def test_a_second_fit_is_left_out_if_it_would_not_end_in_time(clock):
    expected = HexClassifier(TREE, estimator=LinearSVC()).fit(DATA.X, DATA.Y).estimator_.coef
    clock.charge(LinearSVC, "fit", 1)
    classifier = fitted_short(HexClassifier(TREE, estimator=LinearSVC(), time_limit=1.9 * len(TREE)))
    assert clock.calls == len(TREE)
    assert_allclose(classifier.estimator_.coef, expected)


@pytest.mark.parametrize("wrapped", [True, False])
def test_a_fit_by_family_gets_to_the_largest_families(clock, wrapped):
    paths = np.repeat(["a > x", "a > y", "b > x", "b > y"], [5, 5, 20, 20])
    graph = LabelGraph.from_paths(paths)
    Y = graph.close(graph.encode(paths))
    graph = graph.with_exactly_one(Y)
    clock.charge(Family, "rows", 1)  # the CRF spends three of these on held-out rows
    classifier = HexClassifier(graph, estimator=LinearSVC()) if wrapped else CRFClassifier(graph)
    fitted_short(classifier.set_params(by_family=True, time_limit=3 if wrapped else 6), Y.astype(float), Y)
    trained = abs(classifier.estimator_.coef).sum(axis=0) > 0
    assert sorted(np.array(graph.labels)[trained]) == ["a", "b", "b > x", "b > y"]
    if not wrapped:
        assert classifier.solution_.objective - classifier.solution_.lower_bound >= 10 * np.log(2)


def test_a_curve_is_fitted_for_as_many_steps_as_there_is_time_for(clock):
    def sum_product(potentials):
        clock.now += 1
        return each_alone(potentials)

    rows = Rows(5.0 * DATA.Y - 3, 2 * DATA.Y - 1, np.ones(len(DATA.Y)))
    for seconds, is_short in (3, True), (1000, False):
        deadline = Deadline(seconds)
        fit_curve(rows, np.arange(len(TREE)), sum_product, deadline)
        assert deadline.was_felt == is_short == (deadline.elapsed <= 4)


def test_in_a_command_the_limit_counts_from_its_start_and_leaves_time_to_save(clock):
    with timed_as_command():
        clock.now += 4
        assert Deadline(10).left(Stage.FIT) == 5
    assert Deadline(10).left(Stage.FIT) == 10


def test_the_search_for_near_twins_leaves_most_of_the_time_to_the_solve(clock, monkeypatch):
    monkeypatch.setattr(held_out, "_ENTRIES_AT_ONCE", 1)
    X = sparse.eye_array(200, format="csr")
    clock.charge(type(X), "__matmul__", 1)
    deadline = Deadline(100)
    held_out._have_near_twins(X[:100], X[100:], deadline)
    assert 5 < deadline.elapsed <= 10
    assert deadline.was_felt
