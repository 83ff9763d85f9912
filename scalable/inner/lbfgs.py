"""Preconditioned L-BFGS.

SciPy's takes no preconditioner, and spends longer on its own bookkeeping than our gradient takes.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.linalg.blas import dtrsv

from hexmodel.arrays import Floats
from hexmodel.rows.blocks import add_up
from hexmodel.rows.threads import over_slices

Function: TypeAlias = Callable[[Floats], tuple[float, Floats]]

#: The pairs of past steps to keep, as (most pairs, most bytes). Small problems can afford many, and ill-conditioned
#: ones need them. Very large ones keep `FEWEST_PAIRS`, whatever they take.
MEMORIES = [(100, 2**20), (20, 2**24)]
FEWEST_PAIRS = 5
#: Vectors of this length or more are kept in single precision.
SINGLE_FROM = 20_000

#: The constants of the Wolfe conditions: sufficient decrease, and curvature.
_ARMIJO = 1e-4
_CURVATURE = 0.9
#: Where two values agree to this, a step is accepted unless its slope has turned up by this share of the first.
_ROUNDING = {np.float64: 1e-14, np.float32: 1e-6}
_OVERSHOOT = 0.8
#: A step that is too long is cut to between these shares, and one that is too short grows by this factor.
_SHORTEST_CUT = 0.1
_LONGEST_CUT = 0.5
_GROWTH = 4
_MAX_TRIALS = 40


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
    dtype = np.float32 if point.dtype == np.float32 else precision(len(point))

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
        self.length = max(FEWEST_PAIRS, *(min(pairs, room // (2 * gradient.nbytes)) for pairs, room in MEMORIES))
        self.count = 0
        self.gradient = gradient
        #: H₀ times the gradient.
        self.scaled = scaled
        #: A ring of rows s, H₀y, s, H₀y, …, and each pair's products with the gradient.
        self.pairs = np.empty((2 * self.length, len(gradient)), dtype=gradient.dtype)
        self.products = np.zeros((self.length, 2))
        #: SᵀY and YᵀH₀Y.
        self.sy = np.zeros((self.length, self.length))
        self.yy = np.zeros((self.length, self.length))

    def advance(self, s: Floats | None, gradient: Floats, scaled: Floats) -> None:
        """Move to a new gradient, learning from the step s if the function curved upwards along it."""
        y = gradient - self.gradient
        scaled_y = scaled - self.scaled
        sy = 0.0 if s is None else float(s @ y)
        yy = 0.0 if s is None else float(scaled_y @ y)
        slot = self.count % self.length
        if learn := sy > 0 and yy > 0:
            self.pairs[2 * slot] = s
            self.pairs[2 * slot + 1] = scaled_y
            self.count += 1
        used = min(self.count, self.length)
        before = self.products.copy()
        parts = over_slices(lambda part: self.pairs[: 2 * used, part] @ gradient[part], len(gradient), gradient.size)
        self.products[:used] = add_up(parts).reshape(-1, 2)
        if learn:
            with_s, with_y = (self.products - before).T
            self.sy[:, slot] = with_s
            self.yy[:, slot] = self.yy[slot] = with_y
            self.sy[slot, slot] = sy
            self.yy[slot, slot] = yy
        self.gradient = gradient
        self.scaled = scaled

    def direction(self) -> tuple[Floats, float]:
        """Return the quasi-Newton direction, and the slope along it."""
        if not self.count:
            return -self.scaled, -float(self.gradient @ self.scaled)
        oldest_first = np.arange(max(0, self.count - self.length), self.count) % self.length
        R = self.sy[oldest_first][:, oldest_first]  # only its upper triangle is read
        yy = self.yy[oldest_first][:, oldest_first]
        with_s, with_y = self.products[oldest_first].T
        scale = float(R[-1, -1] / yy[-1, -1])  # of H₀, from the latest pair
        p = dtrsv(R, with_s)
        weights = np.empty((len(oldest_first), 2), dtype=self.pairs.dtype)
        weights[oldest_first, 0] = -dtrsv(R, R.diagonal() * p + scale * (yy @ p - with_y), trans=1)
        weights[oldest_first, 1] = scale * p
        direction = np.empty_like(self.scaled)

        def fill(part: slice) -> float:
            np.matmul(weights.ravel(), self.pairs[: weights.size, part], out=direction[part])
            direction[part] -= scale * self.scaled[part]
            return float(self.gradient[part] @ direction[part])

        return direction, sum(over_slices(fill, len(direction), direction.size))


class _Step(NamedTuple):
    length: float
    point: Floats
    value: float
    gradient: Floats


def _line_search(function: Function, point: Floats, value: float, slope: float, direction: Floats) -> _Step | None:
    """Find a step that meets the weak Wolfe conditions, or failing that, any that descends."""
    if not slope < 0:
        return None
    low, high = 0.0, np.inf
    length = 1.0
    found = None
    for _ in range(_MAX_TRIALS):
        trial = point + (direction if length == 1 else length * direction)
        with np.errstate(over="ignore", invalid="ignore"):
            new_value, gradient = function(trial)
            new_slope = float(gradient @ direction)
        decreases = new_value <= value + _ARMIJO * length * slope
        # Close to a minimum the values differ only by rounding, and the slope is the better test.
        level = new_value <= value + _ROUNDING[point.dtype.type] * abs(value) and new_slope <= -_OVERSHOOT * slope
        if not (decreases or level):
            high = length
            length = low + (high - low) * (_LONGEST_CUT if low else _cut(value, slope, length, new_value))
            continue
        found = _Step(length, trial, new_value, gradient)
        if new_slope >= _CURVATURE * slope or high < np.inf:
            break
        low = length
        length *= _GROWTH
    stuck = found is None or (found.value == value and np.array_equal(found.point, point))
    return None if stuck else found


def _cut(value: float, slope: float, length: float, new_value: float) -> float:
    """The share of a step at which the parabola through both values, with the first slope, is lowest."""
    above_tangent = new_value - value - slope * length
    if not 0 < above_tangent < np.inf:
        return _SHORTEST_CUT
    return float(np.clip(-slope * length / (2 * above_tangent), _SHORTEST_CUT, _LONGEST_CUT))
