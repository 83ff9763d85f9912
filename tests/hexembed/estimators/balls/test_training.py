"""Tightening, the automatic regularization, and stopping short."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import exceptions

import hexembed
from hexembed import HexClassifier, InputError, LabelGraph, Problem, Status, exact, verify
from hexembed.estimators.fitted.predictors import stretched
from hexembed.estimators.inputs.rows import Rows


@pytest.mark.parametrize("solver", ["scalable", "exact"])
def test_tightening_lowers_the_objective(animals, solver):
    plain, tight = (
        HexClassifier(animals.graph, solver=solver, tighten=rounds).fit(animals.X[:48], animals.Y[:48]).solution_
        for rounds in (0, 3)
    )
    assert tight.status is Status.OPTIMAL
    assert tight.objective < plain.lower_bound


def test_the_papers_setting_solves_the_papers_problem(animals):
    X, Y = animals.X[:40], animals.Y[:40]
    clf = HexClassifier(animals.graph, loss="hinge", constraints="paper", fit_intercept=False, tol=1e-3).fit(X, Y)
    assert clf.solution_.objective == pytest.approx(exact.solve(Problem(X, Y, animals.graph)).objective, rel=2e-3)
    assert verify(clf.model_, animals.graph, margin=1)


def test_an_unconstrained_structured_model_predicts_by_inference(animals):
    clf = HexClassifier(animals.graph, loss="structured_hinge", constraints=None).fit(animals.X[:40], animals.Y[:40])
    predicted = clf.predict(3 * animals.X)
    assert_array_equal(predicted, hexembed.map_inference(clf.decision_function(3 * animals.X), animals.graph))
    assert_array_equal(clf.predict_proba(3 * animals.X) > 0.5, predicted)


def test_a_weight_is_a_repeated_row_and_an_unknown_row_is_no_row(animals):
    counts = np.random.default_rng(0).integers(3, size=len(animals.Y))
    weighted = HexClassifier(animals.graph).fit(animals.X, animals.Y, sample_weight=counts)
    X = np.vstack([animals.X.repeat(counts, axis=0), [[50, 50]]])
    Y = np.vstack([animals.Y.repeat(counts, axis=0), np.full(8, np.nan)])
    assert_array_equal(HexClassifier(animals.graph).fit(X, Y).predict_proba(X), weighted.predict_proba(X))


def test_sparse_features_give_the_same_optimum(animals, fitted):
    clf = HexClassifier(animals.graph).fit(sparse.csc_matrix(animals.X), animals.Y)
    assert clf.solution_.objective == pytest.approx(fitted.solution_.objective, rel=0.02)


@pytest.mark.parametrize("scale", [1e-2, 1e2])
def test_auto_follows_the_scale_of_the_features(animals, new_animals, scale):
    clf = HexClassifier(animals.graph, regularization="auto").fit(scale * animals.X, animals.Y)
    assert clf.score(scale * new_animals.X, new_animals.Y) > 0.9


def test_auto_regularizes_noise_more_than_signal():
    rng = np.random.default_rng(0)
    X, graph = rng.normal(size=(150, 40)) / 6, LabelGraph("abc"[k] for k in range(3))
    clean = X[:, :3] > 0.1
    noisy = clean ^ (rng.random(clean.shape) < 0.25)
    weak, strong = (HexClassifier(graph, regularization="auto").fit(X, Y).regularization_ for Y in (clean, noisy))
    assert weak < strong


def test_folds_in_parallel_give_the_same_model(animals):
    one, two = (HexClassifier(animals.graph, regularization="auto", n_jobs=n).fit(animals.X, animals.Y) for n in (1, 2))
    assert_allclose(one.predict_proba(animals.X), two.predict_proba(animals.X))


def test_a_stretch_spreads_the_rows_and_moves_no_ball(animals, fitted):
    model = fitted.model_
    pivot = model.embed(Rows(animals.X, animals.Y, np.ones(len(animals.Y))).mean())[0]
    wide = stretched(model, pivot, 1.5)
    assert_allclose(pivot, model.embed(animals.X).mean(axis=0), atol=1e-12)
    assert_allclose(wide.embed(animals.X) - pivot, 1.5 * (model.embed(animals.X) - pivot), atol=1e-12)
    assert verify(wide, animals.graph)


@pytest.mark.parametrize("regularization", [1.0, "auto"])
@pytest.mark.parametrize("share", [0, 0.3, 0.6, 0.9])
def test_one_request_to_stop_ends_the_whole_fit(animals, regularization, share):
    X, Y, rounds, heard = animals.X[:32], animals.Y[:32], [], []
    clf = HexClassifier(animals.graph, regularization=regularization, callback=rounds.append).fit(X, Y)
    last = max(1, int(share * len(rounds)))
    clf.set_params(callback=lambda progress: heard.append(progress) or len(heard) == last)
    with pytest.warns(hexembed.ConvergenceWarning, match="interrupted") as caught:
        clf.fit(X, Y)
    assert (len(heard), len(caught), clf.solution_.status) == (last, 1, Status.INTERRUPTED)
    assert verify(clf.model_, animals.graph)
    assert clf.solution_.lower_bound <= clf.solution_.objective


@pytest.mark.parametrize("regularization", [1.0, "auto"])
@pytest.mark.parametrize(("limit", "status"), [({"time_limit": 1e-9}, "time_limit"), ({"max_iter": 1}, "max_iter")])
def test_a_limit_warns_in_scikit_learns_terms_too(animals, regularization, limit, status):
    with pytest.warns(exceptions.ConvergenceWarning, match=f"Raise {status}"):
        clf = HexClassifier(animals.graph, regularization=regularization, **limit).fit(animals.X, animals.Y)
    assert clf.solution_.status.value == status
    assert verify(clf.model_, animals.graph)


@pytest.mark.parametrize(
    "setting",
    [
        {"regularization": "best"},
        {"regularization": 0},
        {"constraints": "tight"},
        {"loss": "hing"},
        {"solver": "scs"},
        {"tighten": -1},
        {"tol": None},
        {"time_limit": -1},
        {"n_jobs": 0},
        {"callback": 3},
        {"on_conflict": "ignore"},
        {"estimator": "svm"},
        {"graph": ["cat"]},
    ],
)
def test_a_bad_setting_is_named(animals, setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        HexClassifier(animals.graph).set_params(**setting).fit(animals.X, animals.Y)


def test_a_missing_feature_is_named(fitted):
    with pytest.raises(InputError, match="Row 1, column 0 of X is NaN"):
        fitted.predict([[0, 0], [np.nan, 0]])
