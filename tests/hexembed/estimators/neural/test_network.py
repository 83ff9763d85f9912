"""The scaling of a network's features."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from hexembed.estimators.neural.network import MANY_FEATURES, Scaling
from hexmodel.arrays import dense


@pytest.mark.parametrize("n_indicators", [12, MANY_FEATURES])
def test_the_unit_of_one_large_column_does_not_drown_the_indicators(n_indicators):
    rng = np.random.default_rng(0)
    indicators, income = np.eye(n_indicators)[rng.integers(n_indicators, size=200)], rng.normal(5, 2, 200)
    tables = [np.column_stack([indicators, unit * income]) for unit in (1e4, 1e250)]
    first, second = (dense(Scaling.learn(X)(X)) for X in (tables[0], sparse.csr_array(tables[1])))
    assert_allclose(first, second, atol=1e-9)
    assert np.ptp(first[:, :-1], axis=0).max() > 0.5


def test_columns_of_like_size_share_one_scale():
    X = sparse.random_array((50, 20), density=0.3, rng=0, format="csr")
    assert np.ptp(Scaling.learn(X).scale) == 0
