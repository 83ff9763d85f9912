"""One round of minimising the Lagrangian by L-BFGS, which the paper uses for its smooth objectives."""

from collections.abc import Callable, Iterator

from hexmodel.arrays import Floats
from scalable.inner.lbfgs import descend
from scalable.lagrangian import Lagrangian

#: A loss's working set is extended once in this many steps, since that takes inference.
WORKING_SET_EVERY = 4
#: Whether to end the round is asked after the first of these many steps, and then at intervals of the second.
_FIRST_CHECK = 10
_CHECK_EVERY = 5
#: A round also ends once it expects this share of what its first step expected.
_CONVERGED = 1e-6


class QuasiNewton:
    """L-BFGS. It can take a loss with kinks too, since the Lagrangian smooths that by a proximal step."""

    stride = 1

    def run(
        self, lagrangian: Lagrangian, point: Floats, precondition: Callable[[Floats], Floats], accuracy: float
    ) -> Iterator[Floats]:
        self._lagrangian = lagrangian
        self._steps = 0
        negligible = None
        for iterate in descend(lagrangian, point, precondition, self._revised):
            self._steps += 1
            yield iterate.point
            negligible = negligible or _CONVERGED * iterate.expected
            if self._steps < _FIRST_CHECK or self._steps % _CHECK_EVERY:
                continue
            if iterate.expected <= max(negligible, accuracy * self._lagrangian.gain_from_update(iterate.point)):
                return

    def updated(self, point: Floats) -> Lagrangian:
        return self._lagrangian.updated(point)

    def _revised(self, point: Floats) -> Lagrangian | None:
        if not self._lagrangian.program.loss.has_working_set or (self._steps + 1) % WORKING_SET_EVERY:
            return None
        self._lagrangian = self._lagrangian.with_working_set(point)
        return self._lagrangian
