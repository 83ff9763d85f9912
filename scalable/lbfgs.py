"""Preconditioned L-BFGS.

SciPy's takes no preconditioner, and spends longer on its own bookkeeping than our gradient takes.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy.linalg import solve_triangular

from hexmodel.arrays import Floats

Function: TypeAlias = Callable[[Floats], tuple[float, Floats]]

MEMORY = 20
#: The pairs of past steps take no more than this, unless that leaves fewer than four.
MEMORY_BYTES = 2**26


@dataclass(frozen=True, eq=False)
class Iterate:
    """A point, and the decrease that the quadratic model still expects from it."""

    point: Floats
    value: float
    expected: float


def descend(
    function: Function,
    point: Floats,
    precondition: Callable[[Floats], Floats],
    revise: Callable[[Floats], Function | None] = lambda point: None,
) -> Iterator[Iterate]:
    """Yield the iterates after `point`, until rounding leaves no step to take.

    After each step, `revise` may return a slightly different function to go on with.
    """
    value, gradient = function(point)
    memory, scaled = _Memory(len(point)), precondition(gradient)
    direction = -scaled
    while True:
        step = _line_search(function, point, value, float(gradient @ direction), direction)
        if step is None:
            if not memory.count:
                return
            memory, direction = _Memory(len(point)), -scaled
            continue
        new_point, value, new_gradient = step
        new_scaled = precondition(new_gradient)
        memory.add(new_point - point, new_gradient - gradient, new_scaled - scaled)
        point, gradient, scaled = new_point, new_gradient, new_scaled
        if revised := revise(point):
            function, (value, gradient) = revised, revised(point)
            scaled = precondition(gradient)
        direction = -memory.solve(gradient, scaled)
        yield Iterate(point, value, -float(gradient @ direction) / 2)


class _Memory:
    """The inverse Hessian estimate in the compact form of Byrd, Nocedal and Schnabel (1994).

    It keeps s and H₀y in single precision: they only shape the direction, and reading them is the main cost.
    """

    def __init__(self, size: int) -> None:
        self.length = int(np.clip(MEMORY_BYTES // (8 * size), 4, MEMORY))
        self.pairs = np.zeros((self.length, 2, size), dtype=np.float32)
        self.sy, self.yy = np.zeros((2, self.length, self.length))
        self.count = 0

    def _products(self, vector: Floats) -> Floats:
        kept = self.pairs[: self.count].reshape(-1, len(vector))
        return (kept @ vector.astype(np.float32)).astype(np.float64).reshape(-1, 2).T

    def add(self, s: Floats, y: Floats, scaled_y: Floats) -> None:
        sy, yy = s @ y, y @ scaled_y
        if not (sy > 0 and yy > 0):
            return
        slot, norm = self.count % self.length, np.sqrt(sy)
        self.pairs[slot, 0], self.pairs[slot, 1] = s / norm, scaled_y / norm
        self.count += 1
        with_s, with_y = self._products(y / norm)
        used = len(with_s)
        self.sy[:used, slot], self.yy[:used, slot], self.yy[slot, :used] = with_s, with_y, with_y
        self.sy[slot, slot], self.yy[slot, slot] = 1, yy / sy

    def solve(self, gradient: Floats, scaled: Floats) -> Floats:
        if not self.count:
            return scaled
        order = np.arange(max(0, self.count - self.length), self.count) % self.length
        R, yy = np.triu(self.sy[np.ix_(order, order)]), self.yy[np.ix_(order, order)]
        size = 1 / yy[-1, -1]
        with_s, with_y = self._products(gradient)[:, order]
        p = solve_triangular(R, with_s, check_finite=False)
        q = solve_triangular(R, p + size * (yy @ p - with_y), trans="T", check_finite=False)
        weights = np.zeros((len(order), 2), dtype=np.float32)
        weights[order] = np.column_stack([q, -size * p])
        return size * scaled + weights.ravel() @ self.pairs[: self.count].reshape(-1, len(gradient))


def _line_search(
    function: Function, point: Floats, value: float, slope: float, direction: Floats
) -> tuple[Floats, float, Floats] | None:
    """Find a step that meets the weak Wolfe conditions, or failing that, any that descends."""
    if not slope < 0:
        return None
    low, high, length, found = 0.0, np.inf, 1.0, None
    for _ in range(40):
        trial = point + length * direction
        with np.errstate(over="ignore", invalid="ignore"):
            new_value, gradient = function(trial)
            new_slope = float(gradient @ direction)
        # Close to a minimum the values differ only by rounding, and the slope is the better witness.
        level = new_value <= value + 1e-14 * abs(value) and new_slope <= -0.8 * slope
        if not (new_value <= value + 1e-4 * length * slope or level):
            high = length
            rise = new_value - value - slope * length
            share = np.clip(-slope * length / (2 * rise), 0.1, 0.5) if 0 < rise < np.inf else 0.1
            length = low + (high - low) * (0.5 if low else float(share))
            continue
        found = trial, new_value, gradient
        if new_slope >= 0.9 * slope or high < np.inf:
            break
        low, length = length, 4 * length
    return None if found is None or np.array_equal(found[0], point) else found
