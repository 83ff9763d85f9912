"""The benchmark of the accelerations. Nothing here judges a time."""

import numpy as np
import pytest
from scipy import sparse

from benchmarks import ablation
from hexembed import scalable
from tests.problems import small_problem


@pytest.mark.parametrize("name", ablation.WITHOUT)
def test_each_acceleration_can_be_left_out(name):
    problem = small_problem(n_samples=15, n_labels=4, fit_intercept=True)
    plain = ablation.without(name, lambda: scalable.solve(problem))
    assert plain.objective == pytest.approx(scalable.solve(problem).objective, rel=1e-3)


@pytest.mark.slow
def test_the_plain_product_is_scipys():
    rng = np.random.default_rng(0)
    A = sparse.random_array((30, 20), density=0.3, format="csr", rng=rng)
    M = rng.normal(size=(20, 7))
    np.testing.assert_allclose(ablation.plain_product(A.indptr, A.indices, A.data, M), A @ M, atol=1e-13)
