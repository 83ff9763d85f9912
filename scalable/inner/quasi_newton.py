"""One round of minimising the Lagrangian by L-BFGS."""

from collections.abc import Callable, Iterator
from typing import Protocol

from hexmodel.arrays import Floats
from hexmodel.losses.structured_hinge import StructuredHinge
from scalable.inner.lbfgs import descend
from scalable.lagrangian import Lagrangian
from scalable.schedule import Pace

#: The structured hinge runs inference once in this many steps.
INFERENCE_EVERY = 4


class Inner(Protocol):
    """A way to minimise the Lagrangian."""

    #: How many of its iterations count as one of `Pace.length`.
    stride: int

    def run(
        self, lagrangian: Lagrangian, point: Floats, precondition: Callable[[Floats], Floats], pace: Pace
    ) -> Iterator[Floats]:
        """Yield the point after each iteration, until more accuracy would be wasted on these multipliers."""

    def updated(self, point: Floats) -> Lagrangian:
        """Return the Lagrangian with the multipliers that the last run has found."""


class QuasiNewton:
    """L-BFGS, with the hinges smoothed by multipliers of their own."""

    stride = 1

    def run(
        self, lagrangian: Lagrangian, point: Floats, precondition: Callable[[Floats], Floats], pace: Pace
    ) -> Iterator[Floats]:
        self._lagrangian, self._taken, floor = lagrangian, 0, None
        for step in descend(lagrangian, point, precondition, self._revise):
            self._taken += 1
            yield step.point
            floor = floor or 1e-6 * step.expected
            due = self._taken >= 10 and self._taken % 5 == 0
            if due and step.expected <= max(floor, pace.accuracy * self._lagrangian.distance_moved(step.point)):
                return

    def updated(self, point: Floats) -> Lagrangian:
        return self._lagrangian.updated(point)

    def _revise(self, point: Floats) -> Lagrangian | None:
        if not isinstance(self._lagrangian.program.loss, StructuredHinge) or (self._taken + 1) % INFERENCE_EVERY:
            return None
        self._lagrangian = self._lagrangian.with_rivals(point)
        return self._lagrangian
