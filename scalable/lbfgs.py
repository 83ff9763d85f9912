"""Preconditioned L-BFGS, which the paper uses for its smooth objectives.

SciPy's takes no preconditioner, and spends longer on its own bookkeeping than our gradient takes.
"""

from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy.linalg.blas import dtrsv

from hexmodel.arrays import Floats
from hexmodel.program import Program
from hexmodel.rows.blocks import add_up, over_slices
from scalable.lagrangian import Lagrangian
from scalable.settings import ACCELERATIONS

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
#: Whether to end the round is asked after the first of these many steps, and then at intervals of the second.
_FIRST_CHECK = 10
_CHECK_EVERY = 5
#: A round also ends once it expects this share of what its first step expected.
_CONVERGED = 1e-6


@dataclass(frozen=True, eq=False)
class Iterate:
    """A point, and the decrease that the quadratic model still expects from it."""

    point: Floats
    value: float
    expected: float


class QuasiNewton:
    """L-BFGS on the Lagrangian. It can take a loss with kinks too, which that smooths by a proximal step."""

    stride = 1
    #: It becomes double for good once single is not enough.
    precision: type = np.float32

    def run(
        self, lagrangian: Lagrangian, point: Floats, precondition: Callable[[Floats], Floats], accuracy: float
    ) -> Generator[Floats, None, None]:
        """Yield each iterate, until it expects less than `accuracy` times what a multiplier update would gain."""
        self._lagrangian = lagrangian
        n_steps = 0
        negligible = None
        starts_single = self.precision is np.float32 and _suits_single(lagrangian.program)
        for self.precision in (np.float32, np.float64) if starts_single else (np.float64,):
            # What overflows in single precision only ends that descent.
            on_error: Any = "ignore" if self.precision is np.float32 else None
            with np.errstate(all=on_error):
                descent = _Descent(lagrangian, point.astype(self.precision, copy=False), precondition)
            while True:
                with np.errstate(all=on_error):
                    if not (step := descent.line_search() or descent.afresh()):
                        break
                    descent.take(step)
                if descent.is_lost_in_single:
                    break
                point = descent.point
                n_steps += 1
                yield point
                negligible = negligible or _CONVERGED * descent.expected
                is_due = n_steps >= _FIRST_CHECK and n_steps % _CHECK_EVERY == 0
                if is_due and descent.expected <= max(negligible, accuracy * lagrangian.gain_from_update(point)):
                    return

    def updated(self, point: Floats) -> Lagrangian:
        """Return the Lagrangian with the multipliers that the last run has found."""
        return self._lagrangian.updated(point)


def _suits_single(program: Program) -> bool:
    """Whether single precision pays, and the products of λ and the weights stay within its range."""
    sizes = program.regularization, program.mean_weight
    limit = ACCELERATIONS.single_range
    return program.blocks.large and all(1 / limit < size < limit for size in sizes)


def descend(function: Function, point: Floats, precondition: Callable[[Floats], Floats]) -> Iterator[Iterate]:
    """Yield the iterates of any smooth function after `point`, until rounding leaves no step to take."""
    descent = _Descent(function, point, precondition)
    while step := descent.line_search() or descent.afresh():
        descent.take(step)
        yield Iterate(descent.point, descent.value, descent.expected)


def precision(size: int) -> type:
    """Long vectors that only shape a direction are kept in single precision: reading them is the main cost."""
    return np.float32 if size >= SINGLE_FROM else np.float64


class _Step(NamedTuple):
    length: float
    point: Floats
    value: float
    gradient: Floats


class _Descent:
    """A point and its value, with the direction in which to search from it."""

    def __init__(self, function: Function, point: Floats, precondition: Callable[[Floats], Floats]) -> None:
        self._function = function
        self._precondition = precondition
        self._dtype = np.float32 if point.dtype == np.float32 else precision(len(point))
        self.point = point
        self.value, gradient = function(point)
        gradient = gradient.astype(self._dtype, copy=False)
        self._memory = _Memory(gradient, precondition(gradient))
        self._direction, self._slope = self._memory.direction()

    @property
    def expected(self) -> float:
        """The decrease that the quadratic model still expects."""
        return -self._slope / 2

    @property
    def is_lost_in_single(self) -> bool:
        """Whether the point is in single precision, which cannot resolve that decrease."""
        least = ACCELERATIONS.single_resolves * abs(self.value)
        return self.point.dtype == np.float32 and not least < self.expected < np.inf

    def line_search(self) -> _Step | None:
        """Find a step that meets the weak Wolfe conditions, or failing that, any that descends."""
        point, value, direction, slope = self.point, self.value, self._direction, self._slope
        if not slope < 0:
            return None
        low, high = 0.0, np.inf
        length = 1.0
        found = None
        for _ in range(_MAX_TRIALS):
            trial = point + (direction if length == 1 else length * direction)
            with np.errstate(over="ignore", invalid="ignore"):
                new_value, gradient = self._function(trial)
                gradient = gradient.astype(self._dtype, copy=False)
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

    def afresh(self) -> _Step | None:
        """Forget the past steps, if there are any, and search again."""
        if not self._memory.count:
            return None
        self._memory = _Memory(self._memory.gradient, self._memory.scaled)
        self._direction, self._slope = self._memory.direction()
        return self.line_search()

    def take(self, step: _Step) -> None:
        """Move to the end of a step, and learn from it."""
        self.point = step.point
        self.value = step.value
        self._memory.advance(step.length * self._direction, step.gradient, self._precondition(step.gradient))
        self._direction, self._slope = self._memory.direction()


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

    def advance(self, s: Floats, gradient: Floats, scaled: Floats) -> None:
        """Move to a new gradient, learning from the step s if the function curved upwards along it."""
        y = gradient - self.gradient
        scaled_y = scaled - self.scaled
        sy = float(s @ y)
        yy = float(scaled_y @ y)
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


def _cut(value: float, slope: float, length: float, new_value: float) -> float:
    """The share of a step at which the parabola through both values, with the first slope, is lowest."""
    above_tangent = new_value - value - slope * length
    if not 0 < above_tangent < np.inf:
        return _SHORTEST_CUT
    return float(np.clip(-slope * length / (2 * above_tangent), _SHORTEST_CUT, _LONGEST_CUT))
