"""Run blocks of rows on several threads, while BLAS runs on one.

Our matrices are too thin for BLAS to keep its threads busy, so the blocks get as many threads as it had.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cached_property
from threading import Lock
from typing import Any, NamedTuple

from threadpoolctl import ThreadpoolController

#: How many blocks for each thread may be under way, or done and waiting for their turn.
PENDING_PER_THREAD = 2
#: A slice of work has at least this many numbers, or handing it to a thread would cost more than it saves.
_SLICE_SIZE = 100_000
_MOST_SLICES = 8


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
        yield from (function(item, *arguments) for item in items)
        return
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
    edges = [length * k // count for k in range(count + 1)]
    return in_order(function, list(map(slice, edges[:-1], edges[1:])), ())
