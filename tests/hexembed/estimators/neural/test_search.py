"""The search, the scaling and the noise, which need no PyTorch."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from hexembed.estimators.neural.network import MANY_FEATURES, Scaling
from hexembed.estimators.neural.search import STRENGTHS, Candidates, NoisyRows, Recipe


@pytest.mark.parametrize("noise", [noise for _, noise, _ in STRENGTHS])
@pytest.mark.parametrize(("gain", "epochs"), [(1, 80), (-1, 20)])
def test_the_search_finds_the_peak(noise, gain, epochs):
    def judge(recipe):
        return 0.5 - abs(recipe.noise - noise) / 10 + gain * recipe.epochs / 1000

    recipe, trials = Candidates({}, 80, can_vary=False).search(judge)
    assert (recipe.noise, recipe.epochs) == (noise, epochs)
    assert len({trial.recipe for trial in trials}) == len(trials) <= 5


@pytest.mark.parametrize(("loss", "variation"), [(-0.1, 1), (0.01, 1), (0.1, 0)])
def test_variation_is_taken_unless_it_clearly_harms(loss, variation):
    recipe, _ = Candidates({}, 80, can_vary=True).search(lambda recipe: 0.5 - loss * recipe.variation)
    assert recipe.variation == variation


def test_what_is_fixed_is_not_tried():
    fixed = {"hidden_layer_sizes": (8,), "noise": 0.0, "dropout": 0.1, "variation": 0.5, "epochs": 7}
    assert Candidates(fixed, 80, can_vary=True).search(pytest.fail) == (Recipe(**fixed), ())
    _, trials = Candidates({"noise": 0.0, "epochs": 7}, 80, can_vary=True).search(lambda recipe: recipe.dropout)
    assert {(trial.recipe.noise, trial.recipe.epochs) for trial in trials} == {(0, 7)}


def test_with_no_time_for_a_trial_the_usual_recipe_stands():
    candidates = Candidates({}, 80, can_vary=True)
    assert candidates.search(lambda recipe: None) == (candidates.usual, ())


@given(st.integers(0, 1000), st.sampled_from([1e-200, 1.0, 1e200]), st.sampled_from([0.1, 1.0]))
def test_scaled_features_have_unit_variance_in_any_unit_and_container(seed, unit, density):
    X = sparse.random_array((40, 6), density=density, rng=seed).toarray()
    X[:, 0] = 0
    scaled = Scaling.learn(unit * X)(unit * X)
    assert scaled.var(axis=0)[X.any(axis=0)].mean() == pytest.approx(1)
    np.testing.assert_allclose(Scaling.learn(sparse.csr_array(X))(sparse.csr_array(X)), scaled, atol=1e-9)
    assert (Scaling.learn(X)(np.full((1, 6), 1e308))[0, 0]) == 0


def test_wide_rows_stay_sparse_under_scaling_and_noise():
    X = sparse.random_array((20, MANY_FEATURES + 1), density=0.01, rng=0, format="csr")
    scaled = Scaling.learn(X)(X)
    noisy = NoisyRows(scaled, np.ones((20, 1), np.int8), Recipe((1,), 0.5, 0, 1, 1), np.random.default_rng(0))
    first, second = noisy[np.arange(20)], noisy[np.arange(20)]
    assert first.nnz == X.nnz
    assert np.std(first.data / scaled.data) == pytest.approx(0.5, abs=0.1)
    assert np.std(second.data / scaled.data) == pytest.approx(0.5, abs=0.1)


def test_variation_has_the_directions_in_which_rows_with_equal_labels_differ():
    X = np.array([[0.0, -1], [0, 1], [5, 3], [5, 3]])
    signs = np.array([[1], [1], [-1], [-1]], np.int8)
    drawn = NoisyRows(X, signs, Recipe((1,), 0, 0, 2, 1), np.random.default_rng(0))[np.full(100, 3)]
    assert set(map(tuple, drawn.tolist())) == {(5, 1), (5, 3), (5, 5)}
