"""Only the ratio of the weights to λ counts, and a weight stands for repeated rows."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from hexembed import HexClassifier, InferenceClassifier, Problem, Status, TangentConstraints, load_animals
from hexembed.estimators.inputs.rows import in_units, weight_unit

DATA = load_animals(n_samples=48)
WEIGHTS = {
    "equal": np.ones(48),
    "counts": 1.0 + np.arange(48) % 3,
    "any": np.random.default_rng(0).lognormal(size=48),
}


def fit(weights, **settings):
    return HexClassifier(DATA.graph, **settings).fit(DATA.X, DATA.Y, sample_weight=weights)


@pytest.mark.parametrize("kind", WEIGHTS)
def test_scaling_weights_and_regularization_together_changes_only_the_objective(kind):
    plain = fit(WEIGHTS[kind], regularization=0.3)
    for scale in 1 / 600, 1e-5, 1000, 1e8:
        heard = []
        scaled = fit(scale * WEIGHTS[kind], regularization=scale * 0.3, callback=heard.append)
        assert_array_equal(scaled.predict_proba(DATA.X), plain.predict_proba(DATA.X))
        assert scaled.regularization_ == scale * 0.3
        assert scaled.solution_.objective == pytest.approx(scale * plain.solution_.objective)
        assert scaled.solution_.lower_bound == pytest.approx(scale * plain.solution_.lower_bound)
        assert heard[-1].objective == scaled.solution_.history[-1].objective


def test_auto_follows_the_scale_of_the_weights():
    plain, scaled = (fit(weights, regularization="auto", tighten=0) for weights in (None, np.full(48, 1 / 600)))
    assert_array_equal(scaled.predict_proba(DATA.X), plain.predict_proba(DATA.X))
    assert scaled.regularization_ == pytest.approx(plain.regularization_ / 600)


@pytest.mark.parametrize("scale", [1 / 600, 1000])
def test_behind_a_classifier_whose_own_regularization_is_scaled_too(scale):
    plain = fit(None, estimator=LinearSVC())
    scaled = fit(np.full(48, scale), regularization=scale, estimator=LinearSVC(C=1 / scale))
    assert_array_equal(scaled.model_.gamma, plain.model_.gamma)
    assert_allclose(scaled.predict_proba(DATA.X), plain.predict_proba(DATA.X), atol=1e-6)


def test_light_weights_do_not_keep_the_balls_from_imitating():
    clf = fit(np.full(48, 1e-6), estimator=DecisionTreeClassifier(random_state=0))
    assert_array_equal(clf.predict(DATA.X), DATA.Y)


@pytest.mark.parametrize("scale", [1e-5, 1e4])
@pytest.mark.parametrize("regularization", [1e-3, 1])
def test_the_certificate_is_that_of_the_users_problem(scale, regularization):
    X = [[0.0], [1.0], [2.0]]
    Y = DATA.graph.close(DATA.graph.encode(["poodle", "poodle", []]))
    weights = scale * np.array([1, 1.7, 2.3])
    settings = {"loss": "smooth_hinge", "regularization": scale * regularization, "fit_intercept": True}
    solution = HexClassifier(DATA.graph, tighten=0, **settings).fit(X, Y, sample_weight=weights).solution_
    problem = Problem(X, Y, DATA.graph, constraints=TangentConstraints(), sample_weight=weights, **settings)
    assert solution.status is Status.OPTIMAL
    assert 0 <= solution.gap <= 1e-2
    assert solution.objective == pytest.approx(problem.objective(solution.model), rel=1e-8)


@pytest.mark.parametrize("kind", [HexClassifier, InferenceClassifier])
def test_behind_a_classifier_with_no_probabilities_a_weight_is_a_repeated_row(kind):
    counts = np.random.default_rng(0).integers(4, size=48)
    clf = kind(DATA.graph, estimator=LinearSVC(tol=1e-10))
    weighted = clf.fit(DATA.X, DATA.Y, sample_weight=counts).predict_proba(DATA.X)
    repeated = clf.fit(DATA.X.repeat(counts, axis=0), DATA.Y.repeat(counts, axis=0)).predict_proba(DATA.X)
    assert_allclose(weighted, repeated, atol=1e-5)


def test_so_it_is_for_rows_of_text():
    texts = np.array([f"{' '.join(names)} row{k}" for k, names in enumerate(DATA.graph.decode(DATA.Y))])
    counts = 1 + np.arange(48) % 2
    clf = InferenceClassifier(DATA.graph, estimator=make_pipeline(TfidfVectorizer(use_idf=False), LinearSVC(tol=1e-10)))
    weighted = clf.fit(texts, DATA.Y, sample_weight=counts).predict_proba(texts)
    repeated = clf.fit(texts.repeat(counts).tolist(), DATA.Y.repeat(counts, axis=0)).predict_proba(texts)
    assert_allclose(weighted, repeated, atol=1e-5)


@pytest.mark.parametrize(
    ("weights", "unit"),
    [
        ([1, 1, 2], 1),
        ([480, 501, 520], 1),
        ([0, 1000, 3000], 1000),
        ([0.1, 0.3, 0.3], 0.1),
        ([1e-3, 1, 1], 1),
        ([0.5, 0.7, 1e9], 0.7),
        ([1e30, 1e30], 1e30),
    ],
)
def test_the_unit(weights, unit):
    assert weight_unit(np.array(weights, dtype=float)) == unit


@given(st.lists(st.integers(1, 8), max_size=9), st.floats(1e-100, 1e100))
def test_counts_are_recovered_exactly_from_any_scale(counts, scale):
    counts = np.array([1.0, *counts])
    assert_array_equal(in_units(scale * counts, weight_unit(scale * counts)), counts)
