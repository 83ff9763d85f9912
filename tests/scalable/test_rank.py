from types import SimpleNamespace

import numpy as np
import pytest

from scalable.rank import lowest_directions


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("seed", range(3))
def test_labels_without_duals_do_not_hide_a_negative_direction(seed, dtype):
    rng = np.random.default_rng(seed)
    axes = np.linalg.qr(rng.normal(size=(100, 100))).Q
    Z = np.zeros((400, 400))
    Z[:100, :100] = (axes * np.r_[-5, rng.uniform(100, 2000, 99)]) @ axes.T
    program = SimpleNamespace(side=400, n_inputs=50, regularization=1.0)
    dual = SimpleNamespace(program=program, diagonal=Z.diagonal(), apply=lambda V: (Z @ V).astype(V.dtype))
    found = lowest_directions(dual, np.zeros((400, 0)), 4, np.zeros((400, 0)), 0.0, dtype, rng)
    assert found[:, 0] @ Z @ found[:, 0] < -4.5
