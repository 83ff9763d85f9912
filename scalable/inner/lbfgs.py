"""Preconditioned L-BFGS.

SciPy's takes no preconditioner, and spends longer on its own bookkeeping than our gradient takes.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy.linalg.blas import dtrsv

from hexmodel.arrays import Floats

Function: TypeAlias = Callable[[Floats], tuple[float, Floats]]

#: The pairs of past steps to keep, as (most pairs, most bytes). Small problems can afford many, and ill-conditioned
#: ones need them. Very large ones keep five, whatever they take.
MEMORIES = [(100, 2**20), (20, 2**25)]
SINGLE_FROM = 20_000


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
    dtype = precision(len(point))

    def evaluate(point: Floats) -> tuple[float, Floats]:
        value, gradient = function(point)
        return value, gradient.astype(dtype, copy=False)

    value, gradient = evaluate(point)
    memory = _Memory(gradient, precondition(gradient))
    direction, slope = memory.direction()
    while True:
        step = _line_search(evaluate, point, value, slope, direction)
        if step is not None:
            length, point, value, gradient = step
            memory.advance(length * direction, gradient, precondition(gradient))
            if revised := revise(point):
                function = revised
                value, gradient = evaluate(point)
                memory.advance(None, gradient, precondition(gradient))
        elif memory.count:
            memory = _Memory(gradient, precondition(gradient))
        else:
            return
        direction, slope = memory.direction()
        if step is not None:
            yield Iterate(point, value, -slope / 2)


def precision(size: int) -> type:
    """Long vectors that only shape a direction are kept in single precision: reading them is the main cost."""
    return np.float32 if size >= SINGLE_FROM else np.float64


class _Memory:
    """The inverse Hessian estimate in the compact form of Byrd, Nocedal and Schnabel (1994), and the gradient.

    It keeps the pairs (s, H₀y), and reads them twice an iteration: their products with y are the difference
    of those with the last two gradients.
    """

    def __init__(self, gradient: Floats, scaled: Floats) -> None:
        self.length = max(5, *(min(pairs, room // (2 * gradient.nbytes)) for pairs, room in MEMORIES))
        self.pairs = np.empty((2 * self.length, len(gradient)), dtype=gradient.dtype)
        self.sy, self.yy = np.zeros((2, self.length, self.length))
        self.gradient, self.scaled, self.products, self.count = gradient, scaled, np.zeros((self.length, 2)), 0

    def advance(self, s: Floats | None, gradient: Floats, scaled: Floats) -> None:
        """Move to a new gradient, learning from the step s if the function curved upwards along it."""
        y, slot = gradient - self.gradient, self.count % self.length
        scaled_y = scaled - self.scaled
        sy, yy = (0.0, 0.0) if s is None else (float(s @ y), float(scaled_y @ y))
        if learn := sy > 0 and yy > 0:
            self.pairs[2 * slot], self.pairs[2 * slot + 1] = s, scaled_y
            self.count += 1
        used, before = min(self.count, self.length), self.products.copy()
        self.products[:used] = (self.pairs[: 2 * used] @ gradient).reshape(-1, 2)
        if learn:
            with_s, with_y = (self.products - before).T
            self.sy[:, slot], self.yy[:, slot], self.yy[slot] = with_s, with_y, with_y
            self.sy[slot, slot], self.yy[slot, slot] = sy, yy
        self.gradient, self.scaled = gradient, scaled

    def direction(self) -> tuple[Floats, float]:
        """Return the quasi-Newton direction, and the slope along it."""
        if not self.count:
            return -self.scaled, -float(self.gradient @ self.scaled)
        order = np.arange(max(0, self.count - self.length), self.count) % self.length
        R, yy = self.sy[order][:, order], self.yy[order][:, order]  # only R's upper triangle is read
        size, (with_s, with_y) = float(R[-1, -1] / yy[-1, -1]), self.products[order].T
        p = dtrsv(R, with_s)
        weights = np.empty((len(order), 2), dtype=self.pairs.dtype)
        weights[order, 0], weights[order, 1] = -dtrsv(R, R.diagonal() * p + size * (yy @ p - with_y), trans=1), size * p
        direction = weights.ravel() @ self.pairs[: weights.size]
        direction -= size * self.scaled
        return direction, float(self.gradient @ direction)


def _line_search(
    function: Function, point: Floats, value: float, slope: float, direction: Floats
) -> tuple[float, Floats, float, Floats] | None:
    """Find a step that meets the weak Wolfe conditions, or failing that, any that descends."""
    if not slope < 0:
        return None
    low, high, length, found = 0.0, np.inf, 1.0, None
    for _ in range(40):
        trial = point + (direction if length == 1 else length * direction)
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
        found = length, trial, new_value, gradient
        if new_slope >= 0.9 * slope or high < np.inf:
            break
        low, length = length, 4 * length
    stuck = found is None or (found[2] == value and np.array_equal(found[1], point))
    return None if stuck else found
