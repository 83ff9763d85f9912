import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from hexmodel.losses.structured_hinge import _lowered_into_kernel


@pytest.mark.parametrize("seed", range(10))
def test_balancing_keeps_nearly_balanced_shares_where_a_parent_is_the_sum_of_its_children(seed):
    rng = np.random.default_rng(seed)
    children = rng.integers(-1, 2, size=(2, 45))
    half = np.vstack([children, children.sum(axis=0)]) * rng.uniform(0.5, 2, 45)
    A = sparse.csr_array(np.hstack([half, -half]))
    amounts = np.tile(rng.uniform(0.1, 1, 45), 2) + 1e-11 * rng.random(90)
    lowered = _lowered_into_kernel(A, amounts)
    assert_allclose(lowered, amounts, atol=1e-9)
    assert_allclose(A @ lowered, 0, atol=1e-12)
