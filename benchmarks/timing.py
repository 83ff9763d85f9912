"""Clocks for the benchmarks."""

import os
import platform
import time
from collections.abc import Callable
from importlib.metadata import version
from typing import Any


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    """Return the seconds that one call takes, and its result."""
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def best_times(*works: Callable[[], Any], repeats: int = 20) -> list[float]:
    """Return each function's shortest time. They take turns, so that a busy moment falls on all alike."""
    rounds = [[timed(work)[0] for work in works] for _ in range(repeats)]
    return [min(times) for times in zip(*rounds, strict=True)]


def machine() -> str:
    """Describe what the figures were measured on."""
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "scikit-learn", "scs", "numba"))
    return f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}, {libraries}"
