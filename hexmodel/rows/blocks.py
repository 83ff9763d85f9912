"""The training rows in blocks. Everything that a solver needs of them is a sum over blocks.

Our matrices are too thin for BLAS to keep its threads busy. So BLAS runs on one, and the blocks get as many as it had.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import repeat
from operator import attrgetter
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from threadpoolctl import ThreadpoolController

from hexmodel.arrays import Floats, Matrix
from hexmodel.targets import Signs

#: A block holds about this many targets, which keeps its temporaries in cache.
BLOCK_ENTRIES = 2**17
#: Half this many rows are enough work for what a block returns of the labels, however many those are.
_ROWS_FOR_LABELS = 512
#: From this many targets and sparse features' entries in all, compiled loops repay the wait for them.
COMPILED_FROM = 100_000
#: The square of a smaller value could underflow.
_SQUARABLE = 1e-100
#: How many blocks for each thread may be under way, or done and waiting for their turn.
PENDING_PER_THREAD = 2
#: A slice of work has at least this many numbers, or handing it to a thread would cost more than it saves.
_SLICE_SIZE = 100_000
_MOST_SLICES = 8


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
    #: Under a loss over legal sets: the flow through each term of its circuit, and each term's share of its node.
    flows: Any = None
    shares: Any = None

    def embed(self, U: Floats) -> Floats:
        """Return X @ U."""
        return self.times(self.X, U)

    def gather(self, per_row: Floats) -> Floats:
        """Return Xᵀ @ per_row."""
        return self.times(self.XT, per_row)

    def tiles(self) -> Iterator[tuple[slice, "Block"]]:
        """Yield runs of rows whose scores fit in cache, as blocks without features. Wide data has larger blocks."""
        count = self.signs.size // BLOCK_ENTRIES
        if count < 2:
            yield slice(None), self
            return
        for rows in _slices(len(self.signs), min(count, len(self.signs))):
            duals = None if self.duals is None else self.duals[rows]
            flows, shares = (None if part is None else part[:, rows] for part in (self.flows, self.shares))
            yield rows, Block(None, self.signs[rows], self.weights[rows], None, self.large, duals, flows, shares)

    def slopes(self) -> Matrix:
        """Return E = −weight·σ·w, the derivatives in the scores that the duals stand for. It is sparse if they are."""
        if sparse.issparse(w := self.duals):
            rows = np.repeat(np.arange(w.shape[0]), np.diff(w.indptr))
            entries = -self.weights[rows] * self.signs[rows, w.indices] * w.data
            return sparse.csr_array((entries, w.indices, w.indptr), shape=w.shape)
        E = self.duals * self.signs
        E *= -self.weights.astype(E.dtype, copy=False)[:, None]
        return E

    def times(self, A: Matrix, M: Floats) -> Floats:
        """Return A @ M in the precision of M, for a dense or CSR matrix of about this block's size."""
        if self.large and M.shape[1] > 1 and sparse.issparse(A):
            from hexmodel.rows.compiled import times

            return times(A, M)
        return A.astype(M.dtype, copy=False) @ M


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
        return reduce(_add_into, in_order(function, self.parts, arguments))


def add_up(terms: Iterable[Any]) -> Any:
    """Sum numbers, arrays or tuples of them, in order and into the first term."""
    return reduce(_add_into, terms)


def _add_into(total: Any, term: Any) -> Any:
    if isinstance(term, tuple):
        return tuple(_add_into(*pair) for pair in zip(total, term, strict=True))
    total += term
    return total


def compressed(E: Floats, most_share: float = 1.0) -> Matrix:
    """Return a dense matrix in CSR form, sooner than SciPy does; or as it is, if over this share of it is not zero."""
    is_entry = E != 0
    if np.count_nonzero(is_entry) > most_share * E.size:
        return E
    rows, columns = np.divmod(np.flatnonzero(is_entry), E.shape[1])
    starts = np.concatenate([[0], np.bincount(rows, minlength=len(E)).cumsum()])
    index = np.int32 if E.size < 2**31 else np.int64  # as in `with_intercept`
    return sparse.csr_array((E[rows, columns], columns.astype(index), starts.astype(index)), E.shape)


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
    large = signs.size + (X.nnz if sparse.issparse(X) else 0) >= COMPILED_FROM
    parts = _slices(n_rows, count)
    return Blocks(tuple(make_block(X[part], signs[part], weights[part], basis, fit_intercept, large) for part in parts))


class _Pool(NamedTuple):
    executor: ThreadPoolExecutor
    n_threads: int


_pool: ContextVar[_Pool | None] = ContextVar("pool", default=None)


class _SingleThreadedBlas:
    """Limits BLAS to one thread, and gives the number that it had.

    The limit belongs to the whole process, so of solves that overlap the first sets it and the last lifts it.
    """

    def __init__(self) -> None:
        self._lock = Lock()
        self._users = 0

    @cached_property
    def _libraries(self) -> Any:
        return ThreadpoolController().select(user_api="blas")

    def __enter__(self) -> int:
        with self._lock:
            if not self._users:
                # The largest, since SCS brings a BLAS of its own that never has more than one thread.
                self._n_threads = max((blas.num_threads for blas in self._libraries.lib_controllers), default=1)
                self._limit = self._libraries.limit(limits=1)
            self._users += 1
            return self._n_threads

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.restore_original_limits()


_single_threaded_blas = _SingleThreadedBlas()


@contextmanager
def threads_over_blocks() -> Iterator[None]:
    """Give BLAS one thread, and `in_order` as many as BLAS had."""
    with _single_threaded_blas as n_threads, ThreadPoolExecutor(n_threads) as executor:
        token = _pool.set(_Pool(executor, n_threads) if n_threads > 1 else None)
        try:
            yield
        finally:
            _pool.reset(token)


def in_order(function: Callable[..., Any], items: Sequence[Any], arguments: tuple[Any, ...]) -> Iterator[Any]:
    """Yield ``function(item, *arguments)`` in order, whatever the number of threads, with few results held at once."""
    pool = _pool.get()
    if pool is None or len(items) == 1:
        return map(function, items, *map(repeat, arguments))
    return _on_threads(pool, function, items, arguments)


def _on_threads(
    pool: _Pool, function: Callable[..., Any], items: Sequence[Any], arguments: tuple[Any, ...]
) -> Iterator[Any]:
    if len(items) <= pool.n_threads:  # this thread takes the first, which saves waking one and being woken
        others = [pool.executor.submit(copy_context().run, function, item, *arguments) for item in items[1:]]
        yield function(items[0], *arguments)
        yield from (future.result() for future in others)
        return
    pending: deque[Future[Any]] = deque()
    for item in items:
        # The copy carries the caller's context, such as NumPy's error state, to the thread.
        pending.append(pool.executor.submit(copy_context().run, function, item, *arguments))
        if len(pending) > PENDING_PER_THREAD * pool.n_threads:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def over_slices(function: Callable[[slice], Any], length: int, size: int) -> Iterator[Any]:
    """Yield `function` of consecutive slices of range(length), for work on about `size` numbers in all.

    The slices do not depend on the threads, so neither does any rounding.
    """
    count = max(1, min(2 * (size // (2 * _SLICE_SIZE)), _MOST_SLICES, length))
    return in_order(function, _slices(length, count), ())


def _slices(length: int, count: int) -> list[slice]:
    """Cut range(length) into so many runs of about equal size."""
    edges = [length * k // count for k in range(count + 1)]
    return list(map(slice, edges[:-1], edges[1:]))
