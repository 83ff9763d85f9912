import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from hexembed import InputError, ScoreModel
from tests.problems import generators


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
