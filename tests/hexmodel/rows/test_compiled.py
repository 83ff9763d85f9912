"""The compiled loops agree with NumPy and SciPy, and numba's cache only ever saves time."""

import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from hexmodel.arrays import orthonormal
from hexmodel.rows.blocks import compressed
from hexmodel.rows.compiled import add_sparse_products, compiled, times

PROGRAM = """
import numpy as np
from hexmodel.rows.compiled import hinge_slopes
for _ in range(2):
    assert hinge_slopes(np.array([[-2.0]]), np.ones((1, 1), np.int8), np.ones(1), None, 1.0) == 2.5
"""


def run(cache, before=""):
    settings = {"NUMBA_CACHE_DIR": str(cache), "NUMBA_DEBUG_CACHE": "1", "PYTHONDONTWRITEBYTECODE": "1"}
    return subprocess.check_output([sys.executable, "-c", before + PROGRAM], env=os.environ | settings, text=True)


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on the size of files")
def test_a_cache_that_cannot_be_written(tmp_path):
    run(tmp_path, before="import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))")
    assert not list(tmp_path.rglob("*.nbc"))


@pytest.mark.slow
@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_cache_is_passed_over_and_then_filled_again(tmp_path, suffix):
    run(tmp_path)
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(b"")
    run(tmp_path)
    run(tmp_path)
    assert "data loaded" in run(tmp_path)


def test_a_loop_that_fails_is_not_run_again():
    @compiled
    def count(calls):
        calls[0] += 1
        if calls[0] > 1:
            raise ValueError

    calls = np.zeros(1)
    count(calls)
    with pytest.raises(ValueError):  # noqa: PT011
        count(calls)
    assert calls == [2]


def strided(array):
    return np.repeat(array, 2, axis=-1)[..., ::2]


def mostly_zero(rng, shape, density):
    return rng.normal(size=shape) * (rng.random(shape) < density)


@pytest.mark.parametrize(("dtype", "atol"), [(np.float64, 1e-13), (np.float32, 1e-5)])
def test_every_width_gives_scipys_product(dtype, atol):
    rng = np.random.default_rng(0)
    A = sparse.csr_array(mostly_zero(rng, (9, 12), 0.3) * (np.arange(9) % 4 > 0)[:, None])
    for width in range(140):
        M = rng.normal(size=(12, width)).astype(dtype)
        product = times(A, M)
        assert product.dtype == dtype
        assert_allclose(product, A @ M, atol=atol)


@pytest.mark.parametrize("width", [3, 20, 70])
@pytest.mark.parametrize("layout", [np.asfortranarray, strided, lambda M: M[::-1, ::-1]])
def test_the_product_does_not_depend_on_how_arrays_lie_in_memory(layout, width):
    rng = np.random.default_rng(0)
    dense = mostly_zero(rng, (9, 12), 0.3)
    A = sparse.csr_array(dense)
    A.data, A.indices, A.indptr = map(strided, (A.data, A.indices, A.indptr))
    M = layout(rng.normal(size=(12, width)))
    assert_allclose(times(A, M), dense @ M, atol=1e-13)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(1, 30), st.integers(1, 30), st.floats(0, 0.4))
def test_compressing_keeps_every_entry(seed, n_rows, n_labels, density):
    E = mostly_zero(np.random.default_rng(seed), (n_rows, n_labels), density)
    for laid_out in E, np.asfortranarray(E), strided(E):
        assert_array_equal(compressed(laid_out).toarray(), E)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(0, 6), st.integers(0, 3))
def test_orthonormal_columns_span_dependent_and_unequal_ones(seed, rank, n_dependent):
    rng = np.random.default_rng(seed)
    M = rng.normal(size=(40, rank))
    M = np.hstack([M, M @ rng.normal(size=(rank, n_dependent))]) * 10.0 ** rng.integers(-30, 30, rank + n_dependent)
    Q = orthonormal(M)
    assert_allclose(Q.T @ Q, np.eye(rank), atol=1e-12)
    assert (np.linalg.norm(M - Q @ (Q.T @ M), axis=0) <= 1e-10 * np.linalg.norm(M, axis=0)).all()


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(1, 30), st.integers(1, 30), st.integers(2, 40), st.floats(0, 1))
def test_sparse_products_are_added_whole_or_not_at_all(seed, n_rows, n_labels, width, density):
    rng = np.random.default_rng(seed)
    E = mostly_zero(rng, (n_rows, n_labels), density)
    points, labels = rng.normal(size=(n_rows, width)), rng.normal(size=(n_labels, width))
    by_row, by_label = np.ones_like(points), np.ones_like(labels)
    was_added = add_sparse_products(E, 0.8, points, labels, by_row, by_label)
    assert was_added == (np.count_nonzero(E) <= 0.8 * E.size)
    assert_allclose(by_row, 1 + was_added * E @ labels, atol=1e-12)
    assert_allclose(by_label, 1 + was_added * E.T @ points, atol=1e-12)
