"""Compile a loop with numba, through its cache on disk as long as that works."""

from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any

import numba

_OPTIONS: dict[str, Any] = {
    "nogil": True,
    # Sums may be reordered and fused, so that they vectorise. NaN and infinity keep their meaning.
    "fastmath": {"reassoc", "contract", "nsz"},
    "error_model": "numpy",
}


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `function` on its first call. A cache that is damaged or cannot be written costs only time."""
    uncached = numba.njit(**_OPTIONS)(function)
    try:
        dispatcher = numba.njit(cache=True, **_OPTIONS)(function)
    except (RuntimeError, OSError):  # There is no folder to keep the machine code in.
        return uncached

    @wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal dispatcher
        tried = dispatcher
        n_ready = len(tried.overloads)
        try:
            return tried(*arguments)
        except Exception:  # Unpickling a damaged file can raise almost anything.
            # With machine code at hand the cache had no part, and the loop may have changed its arguments.
            if tried is uncached or tuple(map(numba.typeof, arguments)) in tried.signatures[:n_ready]:
                raise
        dispatcher = uncached
        _clear_cache(function)
        return uncached(*arguments)

    return call


def _clear_cache(function: Callable[..., Any]) -> None:
    """Let the next process fill the cache afresh. With nothing compiled yet, `recompile` only empties the index."""
    with suppress(RuntimeError, OSError):
        numba.njit(cache=True, **_OPTIONS)(function).recompile()
