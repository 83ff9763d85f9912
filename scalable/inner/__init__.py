"""The inner solvers, which minimise the augmented Lagrangian at fixed multipliers, and their preconditioner."""

from collections.abc import Callable, Iterator
from typing import Protocol

from hexmodel.arrays import Floats
from scalable.lagrangian import Lagrangian


class InnerSolver(Protocol):
    """A way to minimise the Lagrangian."""

    #: How many of its iterations count as one of `Schedule.length`.
    stride: int
    #: The floating-point type that was enough for its last run.
    precision: type

    def run(
        self, lagrangian: Lagrangian, point: Floats, precondition: Callable[[Floats], Floats], accuracy: float
    ) -> Iterator[Floats]:
        """Yield each iterate, until it expects less than `accuracy` times what a multiplier update would gain."""

    def updated(self, point: Floats) -> Lagrangian:
        """Return the Lagrangian with the multipliers that the last run has found."""
