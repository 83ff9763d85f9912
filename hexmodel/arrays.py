"""Array types, and the checks that turn what a user passes into them."""

import math
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from hexmodel.errors import InputError, counting_from

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]
#: A two-dimensional NumPy array or SciPy sparse array. SciPy ships no types to say so.
Matrix: TypeAlias = Any

#: Training takes fourth powers of the features, which must not overflow.
MAX_FEATURE = 1e50


def frozen(array: NDArray[Any]) -> NDArray[Any]:
    """Mark an array read-only and return it."""
    array.flags.writeable = False
    return array


def dense(matrix: Matrix) -> NDArray[Any]:
    """Return a matrix as a NumPy array."""
    return matrix.toarray() if sparse.issparse(matrix) else np.asarray(matrix)


def is_dask(values: Any) -> bool:
    """Whether `values` is a Dask collection, without importing Dask."""
    return hasattr(values, "__dask_graph__")


def by_rows(array: Any, name: str) -> Any:
    """Return a Dask matrix in chunks of whole rows."""
    if not (is_dask(array) and hasattr(array, "rechunk")) or array.ndim != 2:
        raise InputError(f"{name} must be a Dask array with two dimensions. For a DataFrame, use to_dask_array.")
    if np.isnan(array.shape).any():
        raise InputError(f"The chunks of {name} have unknown sizes. Call {name}.compute_chunk_sizes() first.")
    return array.rechunk({1: -1})


def map_rows(function: Callable[[Any], Any], X: Any, width: int, dtype: Any = np.float64) -> Any:
    """Apply a function lazily to each chunk of rows, giving a dense Dask array with `width` columns."""
    X = by_rows(X, "X")
    return X.map_blocks(_mapped, function, chunks=(X.chunks[0], (width,)), meta=np.empty((0, 0), dtype=dtype))


def _mapped(chunk: Any, function: Callable[[Any], Any], block_info: Any = None) -> Any:
    (first_row, _), _ = block_info[0]["array-location"]
    with counting_from(first_row):
        return function(chunk)


def squared_norms(rows: Floats) -> Floats:
    """Return the squared length of each row."""
    return np.einsum("ij,ij->i", rows, rows)


def orthonormal(M: Floats) -> Floats:
    """Return orthonormal columns that span those of a tall M, less any direction that is lost in rounding.

    Two passes through the Gram matrix are several times as fast as Householder's QR, and as orthogonal.
    """
    for _ in range(2):
        M = M @ whitening(M.T @ M)
    return M


def whitening(gram: Floats) -> Floats:
    """Return the combinations of some columns, dependent or not, that are orthonormal, given their Gram matrix."""
    limits = np.finfo(gram.dtype)
    lengths = np.sqrt(gram.diagonal().astype(np.float64))
    unit = np.divide(1, lengths, out=np.zeros(len(gram)), where=lengths**2 > limits.tiny / limits.eps)
    sizes, axes = np.linalg.eigh(gram * np.outer(unit, unit))
    independent = sizes > limits.eps ** (2 / 3)
    return unit[:, None] * axes[:, independent] / np.sqrt(sizes[independent])


def sums_by(index: Ints, values: Floats, length: int) -> Floats:
    """Return, for each of 0 … length − 1, the sum of the values with that index."""
    return np.bincount(index, values, length).astype(np.float64, copy=False)


def as_floats(values: Any, name: str) -> Floats:
    """Convert to a float64 array, refusing text, ragged rows and complex numbers."""
    try:
        array = np.ma.filled(values.astype(np.float64), np.nan) if np.ma.isMaskedArray(values) else np.asarray(values)
        if array.dtype.kind == "c":
            raise TypeError("it has complex values")
        return array.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must be a rectangular array of real numbers: {error}.") from None


def as_matrix(values: Any, name: str, *, remedy: str = "Replace it with a finite number.") -> Matrix:
    """Check that `values` is a finite matrix. Return it as float64: CSR if sparse, else an array."""
    matrix = values if sparse.issparse(values) else as_floats(values, name)
    if matrix.ndim != 2:
        raise InputError(
            f"{name} must have two dimensions, but its shape is {matrix.shape}. "
            "Use reshape(1, -1) for a single row, or reshape(-1, 1) for a single column."
        )
    data = matrix
    if sparse.issparse(matrix):
        matrix = sparse.csr_array(matrix)
        data = as_floats(matrix.data, name)
        if data is not matrix.data:
            # SciPy sorts rows in place when it sees fit, so new values must not share their indices with the old.
            matrix = sparse.csr_array((data, matrix.indices, matrix.indptr), shape=matrix.shape, copy=True)
    if not np.isfinite(data).all():
        entries = sparse.coo_array(matrix)
        bad = np.argmin(np.isfinite(entries.data))
        value = "NaN" if np.isnan(entries.data[bad]) else entries.data[bad]
        raise InputError.at_row(entries.row[bad], f", column {entries.col[bad]} of {name} is {value}. {remedy}")
    return matrix


def own_copy(matrix: Matrix) -> Matrix:
    """Return a read-only copy of a checked matrix, with its entries sorted and merged if it is sparse."""
    matrix = matrix.copy()
    if not sparse.issparse(matrix):
        return frozen(matrix)
    matrix.sum_duplicates()
    frozen(matrix.data)
    return matrix


def with_narrow_indices(matrix: Any) -> Any:
    """Return a CSR matrix with 32-bit indices if they suffice, as many of scikit-learn's classifiers demand."""
    if not sparse.issparse(matrix) or max(matrix.nnz, *matrix.shape) > np.iinfo(np.int32).max:
        return matrix
    if matrix.indices.dtype == matrix.indptr.dtype == np.int32:
        return matrix
    layout = matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)
    return type(matrix)((matrix.data.copy(), *layout), shape=matrix.shape)


def count_rows(X: Any) -> int:
    """Return the length of an array, a sparse matrix, a DataFrame or a list."""
    return X.shape[0] if hasattr(X, "shape") else len(X)


def check_magnitude(matrix: Matrix, name: str) -> None:
    """Refuse features whose powers would overflow in training."""
    if max(matrix.max(), -matrix.min()) > MAX_FEATURE:
        raise InputError.at_row(
            abs(matrix).argmax() // matrix.shape[1],
            f" of {name} has a value beyond ±{MAX_FEATURE:g}, too large to train on since scores are quadratic in it. "
            "Scale the features (FeatureEncoder does).",
        )


def as_features(X: Any) -> Matrix:
    """Check a feature matrix, one row per sample."""
    return as_matrix(X, "X", remedy="Features must be finite: impute it (FeatureEncoder does) or drop the row.")


def as_number(value: Any, name: str, *, allow_zero: bool = False) -> float:
    """Check a setting that must be a finite positive number."""
    is_number = isinstance(value, Real) and not isinstance(value, bool) and _is_finite(value)
    if not is_number or value < 0 or (value == 0 and not allow_zero):
        least = "0 or more" if allow_zero else "above 0"
        raise InputError(f"{name} must be a finite number, {least}; got {value!r}.")
    return float(value)


def as_count(value: Any, name: str, *, least: int = 1) -> int:
    """Check a setting that must be a whole number."""
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise InputError(f"{name} must be a whole number, {least} or more; got {value!r}.")
    return int(value)


def as_generator(random_state: Any) -> np.random.Generator:
    """Check a seed, or pass a generator through."""
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**31))
    if random_state is None or isinstance(random_state, np.random.Generator):
        return np.random.default_rng(random_state)
    return np.random.default_rng(as_count(random_state, "random_state", least=0))


def _is_finite(value: Any) -> bool:
    try:
        return math.isfinite(value)
    except OverflowError:  # an integer that no float holds
        return False
