import pickle
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

from hexembed import InputError, LabelGraph, ScoreModel, verify
from tests.problems import PETS, generators, random_model

NESTED = LabelGraph([0, 1], implies=[(0, 1)])


@given(generators)
def test_the_distance_form_is_the_quadratic_form(rng):
    U, V, psi, X = (rng.normal(size=shape) for shape in [(4, 3), (2, 3), (5, 2), (6, 4)])
    model = ScoreModel(U, psi @ V, rng.normal(size=5), offset=rng.normal(size=3), V=V)
    theta = model.theta()
    stacked = np.array([[np.concatenate([x, [1], -label]) for label in psi] for x in X])
    assert_allclose(model.scores(X), model.gamma - np.einsum("ika,ab,ikb->ik", stacked, theta, stacked), atol=1e-10)
    assert_allclose(model.scores(sparse.csc_matrix(X)), model.scores(X), atol=1e-10)
    assert model.trace() == pytest.approx(np.trace(theta))


def test_a_score_of_zero_is_not_a_prediction():
    assert ScoreModel([[1]], [[0]], [4]).predict([[2], [1.999], [-2]]).tolist() == [[0], [1], [0]]


@given(generators, st.sampled_from([0, 1e3, 1e8, 1e12]))
def test_signs_are_exact_on_the_surface_of_a_distant_ball(rng, shift):
    model = random_model(PETS, rng, rank=3, shift=shift)
    directions = rng.normal(size=(10, 3))
    points = model.centers[0] + np.sqrt(model.gamma[0]) * directions / np.linalg.norm(directions, axis=1)[:, None]
    distances = [
        sum((Fraction(a) - Fraction(b)) ** 2 for a, b in zip(p, model.centers[0], strict=True)) for p in points
    ]
    assert model.predict(points)[:, 0].tolist() == [distance < model.gamma[0] for distance in distances]


def test_an_overflowing_input_is_in_no_ball():
    model = ScoreModel([[1e10, 1], [-1e10, 1]], [[1e10, 0], [-1, 1]], [1, 1])
    assert (model.scores([[1e300, 0], [1e300, 1e300], [1e160, 0]]) == -np.inf).all()


def test_a_centre_whose_square_overflows_still_has_exact_signs():
    assert ScoreModel([[1]], [[0.6e154], [1.35e154]], [1, 1e308]).predict([[0.6e154]]).tolist() == [[1, 1]]


def test_rank_zero_and_no_rows():
    model = ScoreModel(np.zeros((2, 0)), np.zeros((2, 0)), [1, -1])
    assert model.predict([[5, 5]]).tolist() == [[1, 0]]
    assert model.predict(np.zeros((0, 2))).shape == (0, 2)


def test_a_model_cannot_be_changed_under_its_proof():
    gamma = np.ones(1)
    model = ScoreModel([[1]], [[0]], gamma)
    gamma[0] = 9
    assert model.gamma[0] == 1
    for copy in model, pickle.loads(pickle.dumps(model)):
        with pytest.raises(ValueError, match="read-only"):
            copy.gamma[0] = 9


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda model: replace(model, gamma=[1, 2]), r"gamma must have shape \(1,\)"),
        (lambda model: replace(model, centers=[[0, 0]]), "as many columns as U"),
        (lambda model: replace(model, gamma=[np.inf]), r"gamma\[0\] is inf"),
        (lambda model: model.scores([[1, 2]]), "X has 2 features, but the model takes 1"),
        (lambda model: model.scores([1]), "reshape"),
        (lambda model: model.predict([[0], [np.nan]]), "Row 1, column 0 of X is NaN"),
        (lambda model: model.predict(sparse.csr_array([[0], [np.inf]])), "Row 1, column 0 of X is inf"),
        (lambda model: model.predict([["a"]]), "real numbers"),
    ],
)
def test_bad_input_is_refused(use, message):
    with pytest.raises(InputError, match=message):
        use(ScoreModel([[1]], [[0]], [1]))


def test_a_proved_model_predicts_legally_under_underflow():
    model = ScoreModel([[1.0]], [[8.993146337427251e-162], [4.207156812503281e-162]], [5e-324, 5.4e-323])
    assert verify(model, NESTED)
    assert not NESTED.violations(model.predict([[1.1432305470461544e-161]])).any()


@given(generators, st.integers(1, 3), st.sampled_from([3e-162, 1e-160, 1e-154, 1e-146, 1e153, 1.34e154]))
def test_signs_are_exact_at_the_ends_of_the_floats(rng, rank, scale):
    model = ScoreModel(np.eye(rank), scale * rng.uniform(-1, 1, (4, rank)), scale**2 * rng.uniform(-0.1, 1, 4))
    directions = rng.normal(size=(6, rank))
    on_surface = (
        model.centers[0] + np.sqrt(abs(model.gamma[0])) * directions / np.linalg.norm(directions, axis=1)[:, None]
    )
    points = np.vstack([on_surface, model.centers, scale * rng.uniform(-2, 2, (10, rank))])
    expected = [
        [
            Fraction(gamma) - sum((Fraction(a) - Fraction(b)) ** 2 for a, b in zip(point, center, strict=True))
            for center, gamma in zip(model.centers, model.gamma, strict=True)
        ]
        for point in points
    ]
    assert np.sign(model.scores(points)).tolist() == np.sign(expected).tolist()


def test_a_proved_model_predicts_legally_where_only_rounding_takes_a_distance_past_the_largest_float():
    angles = np.linspace(0.1, 1.4, 200)
    points = 2.0**512 * np.column_stack([np.cos(angles), np.sin(angles)])
    models = [ScoreModel(np.eye(2), [point, [0, 0]], [1, np.finfo(np.float64).max]) for point in points]
    proved = [model for model in models if verify(model, NESTED)]
    assert proved
    assert all(model.predict(model.centers[:1]).tolist() == [[1, 1]] for model in proved)


@given(generators, st.integers(0, 3), st.booleans(), st.booleans())
def test_a_model_comes_back_from_its_theta(rng, rank, fit_intercept, has_label_features):
    psi = rng.normal(size=(4, 2)) if has_label_features else np.eye(4)
    V = rng.normal(size=(psi.shape[1], rank))
    offset = rng.normal(size=rank) if fit_intercept else None
    model = ScoreModel(rng.normal(size=(3, rank)), psi @ V, rng.normal(size=4), offset=offset, V=V)
    options = {"fit_intercept": fit_intercept, "label_features": psi if has_label_features else None}
    again = ScoreModel.from_theta(model.theta(), model.gamma, **options)
    X = rng.normal(size=(5, 3))
    assert again.rank == rank
    assert_allclose(again.theta(), model.theta(), atol=1e-12)
    assert_allclose(again.scores(X), model.scores(X), atol=1e-10)


def test_a_slightly_negative_eigenvalue_counts_as_zero():
    assert ScoreModel.from_theta(np.diag([4, -1e-7]), [1]).theta().tolist() == [[4, 0], [0, 0]]


@pytest.mark.parametrize(
    ("theta", "gamma", "options", "message"),
    [
        ([[1, 1], [0, 1]], [1], {}, "not symmetric"),
        ([[1, 2], [2, 1]], [1], {}, "eigenvalue -1"),
        ([[1, 0], [0, np.nan]], [1], {}, "NaN"),
        (np.ones((3, 2)), [1], {}, "square"),
        (np.eye(2), [1], {"fit_intercept": True}, "3 or more"),
        (np.eye(2), [1], {"fit_intercept": "no"}, "True or False"),
        (np.eye(2), 1, {}, "gamma must have shape"),
        (np.eye(2), [1], {"label_features": [[1], [2]]}, "2 rows"),
    ],
)
def test_refusals(theta, gamma, options, message):
    with pytest.raises(InputError, match=message):
        ScoreModel.from_theta(theta, gamma, **options)
