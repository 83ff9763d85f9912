"""The training rows in blocks. Everything that a solver needs of them is a sum over blocks."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import Any

import numpy as np
from scipy import sparse

from hexmodel.arrays import Floats, Matrix
from hexmodel.rows.threads import in_order
from hexmodel.targets import Signs

#: A block holds about this many targets, which keeps its temporaries in cache.
BLOCK_ENTRIES = 2**17
#: Half this many rows are enough work for what a block returns of the labels, however many those are.
_ROWS_FOR_LABELS = 512
#: From this many targets and sparse features' entries in all, compiled loops repay the wait for them.
COMPILED_FROM = 100_000
#: The square of a smaller value could underflow.
_SQUARABLE = 1e-100


@dataclass(frozen=True, eq=False)
class Block:
    """Consecutive rows: features, σ, row weights and, once a solver has them, the duals w of the loss."""

    X: Matrix
    signs: Signs
    weights: Floats
    #: Xᵀ, which for sparse features is a copy stored by rows.
    XT: Matrix
    #: Whether to use compiled loops.
    large: bool
    duals: Any = None
    #: What the duals are a combination of, if the loss keeps that.
    working_set: Any = None
    #: The duals of the round before, if the solver extrapolates from them.
    earlier_duals: Any = None

    def embed(self, U: Floats) -> Floats:
        """Return X @ U."""
        return self.times(self.X, U)

    def gather(self, per_row: Floats) -> Floats:
        """Return Xᵀ @ per_row."""
        return self.times(self.XT, per_row)

    def slopes(self) -> Matrix:
        """Return E = −weight·σ·w, the derivatives in the scores that the duals stand for. It is sparse if they are."""
        if sparse.issparse(w := self.duals):
            rows = np.repeat(np.arange(w.shape[0]), np.diff(w.indptr))
            entries = -self.weights[rows] * self.signs[rows, w.indices] * w.data
            return sparse.csr_array((entries, w.indices, w.indptr), shape=w.shape)
        E = self.duals * self.signs
        E *= -self.weights[:, None]
        return E

    def times(self, A: Matrix, M: Floats) -> Floats:
        """Return A @ M in the precision of M, for a dense or CSR matrix of about this block's size."""
        if self.large and M.shape[1] > 1 and sparse.issparse(A):
            from hexmodel.rows.products import times

            return times(A, M)
        return A.astype(M.dtype, copy=False) @ M

    def nonzeros(self, E: Floats) -> Matrix:
        """Return a dense matrix of about this block's size in CSR form."""
        if self.large and E.size < 2**30:
            from hexmodel.rows.products import compressed

            return compressed(E)
        places = np.flatnonzero(E != 0)
        starts = np.searchsorted(places, E.shape[1] * np.arange(len(E) + 1))
        return sparse.csr_array((E.ravel()[places], places % E.shape[1], starts), shape=E.shape)

    def both_products(self, E: Floats, by_label: Floats, by_row: Floats) -> tuple[Floats, Floats]:
        """Return E @ by_label and Eᵀ @ by_row in the precision of `by_row`, skipping E's zeros if it has many."""
        E = E.astype(by_row.dtype, copy=False)
        by_label = by_label.astype(by_row.dtype, copy=False)
        if self.large:
            from hexmodel.rows.products import both_products_if_sparse

            if products := both_products_if_sparse(E, by_label, by_row):
                return products
        return E @ by_label, E.T @ by_row


@dataclass(frozen=True, eq=False)
class Blocks:
    """All the rows. Functions passed here must leave their block unchanged."""

    parts: tuple[Block, ...]

    @property
    def local(self) -> bool:
        """Whether `parts` are in this process, and may be read directly."""
        return isinstance(self.parts[0], Block)

    @cached_property
    def large(self) -> bool:
        """Whether compiled loops and single precision pay."""
        return bool(self.sum(attrgetter("large")))

    def map(self, function: Callable[..., Block], *arguments: Any) -> "Blocks":
        """Return the blocks ``function(block, *arguments)``."""
        return Blocks(tuple(in_order(function, self.parts, arguments)))

    def sum(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Add up ``function(block, *arguments)``: a number, a new array, or a tuple of those."""
        return add_up(in_order(function, self.parts, arguments))


def add_up(terms: Iterable[Any]) -> Any:
    """Sum numbers, arrays or tuples of them, in order and into the first term."""
    terms = iter(terms)
    total = next(terms)
    for term in terms:
        if isinstance(term, tuple):
            total = tuple(add_up(pair) for pair in zip(total, term, strict=True))
        else:
            total += term
    return total


def feature_basis(X: Matrix) -> Matrix:
    """Return sparse orthonormal columns whose span holds every row of X, and so holds U at an optimum.

    Features that no row uses are left out. Those that only one row of a sparse X uses, as most words of a
    vocabulary are, merge into a single feature for that row.
    """
    if not sparse.issparse(X):
        return selection(X.any(axis=0))
    entries = X.tocoo()
    uses = np.bincount(entries.col[entries.data != 0], minlength=X.shape[1])
    lone = (uses[entries.col] == 1) & (np.abs(entries.data) > _SQUARABLE)
    features = entries.col[lone]
    values = entries.data[lone]
    rows, merged = np.unique_inverse(entries.row[lone])
    lengths = np.sqrt(np.bincount(merged, values**2, len(rows)))
    uses[features] = 0
    directions = sparse.csr_array((values / lengths[merged], (features, merged)), shape=(X.shape[1], len(rows)))
    return sparse.hstack([selection(uses > 0), directions], format="csr")


def selection(used: Any) -> Matrix:
    """Return the columns of the identity for which `used` is true."""
    return sparse.eye_array(len(used), format="csc")[:, np.flatnonzero(used)].tocsr()


def with_intercept(X: Matrix, fit_intercept: bool) -> Matrix:
    """Return X, followed by a constant 1 if there is an offset."""
    ones = np.ones((X.shape[0], int(fit_intercept)))
    if not sparse.issparse(X):
        return np.hstack([X, ones])
    X = sparse.hstack([X, sparse.csr_array(ones)], format="csr")
    if X.nnz < 2**31:  # one index type, so that the compiled product is compiled once
        X.indices = X.indices.astype(np.int32)
        X.indptr = X.indptr.astype(np.int32)
    return X


def make_block(X: Matrix, signs: Signs, weights: Floats, basis: Matrix, fit_intercept: bool, large: bool) -> Block:
    """Return a block with its features in the given basis, and the constant if there is an offset."""
    X = with_intercept(X @ basis, fit_intercept)
    if sparse.issparse(X):
        X.sort_indices()
        return Block(X, np.ascontiguousarray(signs), weights, X.T.tocsr(), large)
    X = np.ascontiguousarray(X)
    return Block(X, np.ascontiguousarray(signs), weights, X.T, large)


def split_rows(X: Matrix, signs: Signs, weights: Floats, basis: Matrix, fit_intercept: bool) -> Blocks:
    """Cut the rows into blocks of equal size."""
    n_rows, n_labels = signs.shape
    wanted = signs.size // BLOCK_ENTRIES
    # Each block returns a gradient with a row for every feature and label, so wide data wants few blocks.
    affordable = max(2, 2 * n_rows // (basis.shape[1] + min(2 * n_labels, _ROWS_FOR_LABELS)))
    count = min(wanted, affordable, n_rows)
    count = max(1, count - count % 2)  # an even number shares out evenly over two threads
    edges = np.linspace(0, n_rows, count + 1).astype(int)
    large = signs.size + (X.nnz if sparse.issparse(X) else 0) >= COMPILED_FROM
    parts = map(slice, edges[:-1], edges[1:])
    return Blocks(tuple(make_block(X[part], signs[part], weights[part], basis, fit_intercept, large) for part in parts))
