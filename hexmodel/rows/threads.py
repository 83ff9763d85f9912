"""Run blocks of rows on the threads that BLAS would use, which they keep busier than our thin matrices do."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cached_property
from threading import Lock
from typing import Any

from threadpoolctl import ThreadpoolController

_pool: ContextVar[tuple[ThreadPoolExecutor, int] | None] = ContextVar("pool", default=None)


class _Blas:
    """BLAS's thread count belongs to the process, so the first solve in lowers it and the last one out restores it."""

    def __init__(self) -> None:
        self._lock, self._users = Lock(), 0

    @cached_property
    def _libraries(self) -> Any:
        return ThreadpoolController().select(user_api="blas")

    def __enter__(self) -> int:
        with self._lock:
            if not self._users:
                # The largest, since SCS brings a BLAS of its own that never has more than one thread.
                self._count = max((library.num_threads for library in self._libraries.lib_controllers), default=1)
                self._limit = self._libraries.limit(limits=1)
            self._users += 1
            return self._count

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.restore_original_limits()


_blas = _Blas()


@contextmanager
def threads_over_blocks() -> Iterator[None]:
    """Give BLAS one thread, and `in_order` as many as BLAS had."""
    with _blas as count, ThreadPoolExecutor(count) as pool:
        token = _pool.set((pool, count) if count > 1 else None)
        try:
            yield
        finally:
            _pool.reset(token)


def in_order(function: Callable[..., Any], items: Sequence[Any], arguments: tuple[Any, ...]) -> Iterator[Any]:
    """Yield ``function(item, *arguments)`` in order, whatever the number of threads, with few results held at once."""
    if (threads := _pool.get()) is None or len(items) == 1:
        yield from (function(item, *arguments) for item in items)
        return
    (pool, count), running = threads, deque[Future[Any]]()
    for item in items:
        running.append(pool.submit(copy_context().run, function, item, *arguments))
        if len(running) > 2 * count:
            yield running.popleft().result()
    while running:
        yield running.popleft().result()
