"""One round of minimising the Lagrangian by L-BFGS, which the paper uses for its smooth objectives."""

from collections.abc import Callable, Iterator

import numpy as np

from hexmodel.arrays import Floats
from hexmodel.program import Program
from scalable.inner.lbfgs import Iterate, descend
from scalable.lagrangian import Lagrangian

#: A loss's working set is extended once in this many steps, since that takes inference.
WORKING_SET_EVERY = 4
#: Whether to end the round is asked after the first of these many steps, and then at intervals of the second.
_FIRST_CHECK = 10
_CHECK_EVERY = 5
#: A round also ends once it expects this share of what its first step expected.
_CONVERGED = 1e-6
#: Single precision is given up once a step expects less than this share of the value.
_SINGLE_RESOLVES = 1e-7
#: It is not tried if λ or the weights are further than this factor from 1, since their products could leave its range.
_SINGLE_RANGE = 1e12


class QuasiNewton:
    """L-BFGS. It can take a loss with kinks too, since the Lagrangian smooths that by a proximal step."""

    stride = 1
    #: It becomes double for good once single is not enough.
    precision: type = np.float32

    def run(
        self, lagrangian: Lagrangian, point: Floats, precondition: Callable[[Floats], Floats], accuracy: float
    ) -> Iterator[Floats]:
        self._lagrangian = lagrangian
        self._steps = 0
        negligible = None
        for iterate in self._descent(point, precondition):
            self._steps += 1
            yield iterate.point
            negligible = negligible or _CONVERGED * iterate.expected
            if self._steps < _FIRST_CHECK or self._steps % _CHECK_EVERY:
                continue
            if iterate.expected <= max(negligible, accuracy * self._lagrangian.gain_from_update(iterate.point)):
                return

    def updated(self, point: Floats) -> Lagrangian:
        return self._lagrangian.updated(point)

    def _descent(self, point: Floats, precondition: Callable[[Floats], Floats]) -> Iterator[Iterate]:
        """Descend in single precision while the problem is large and that gets anywhere, and then in double."""
        if self.precision is np.float32 and _suits_single(self._lagrangian.program):
            with np.errstate(all="ignore"):
                iterates = descend(self._lagrangian, point.astype(np.float32), precondition, self._revised)
            while iterate := _next_in_single(iterates):
                point = iterate.point
                yield iterate
        self.precision = np.float64
        yield from descend(self._lagrangian, point.astype(np.float64, copy=False), precondition, self._revised)

    def _revised(self, point: Floats) -> Lagrangian | None:
        if not self._lagrangian.program.loss.has_working_set or (self._steps + 1) % WORKING_SET_EVERY:
            return None
        self._lagrangian = self._lagrangian.with_working_set(point)
        return self._lagrangian


def _suits_single(program: Program) -> bool:
    sizes = program.regularization, program.mean_weight
    return program.blocks.large and all(1 / _SINGLE_RANGE < size < _SINGLE_RANGE for size in sizes)


def _next_in_single(iterates: Iterator[Iterate]) -> Iterate | None:
    """Return the next iterate, unless it is lost in rounding. What overflows here only ends the descent."""
    with np.errstate(all="ignore"):
        iterate = next(iterates, None)
    return iterate if iterate and _SINGLE_RESOLVES * abs(iterate.value) < iterate.expected < np.inf else None
