"""A barrier that keeps the short columns of B alive, so that the lower bound need not wait for them.

At an optimum with many labels, Z + λI has dozens of eigenvalues at or near 0, most of them along directions in which θ
has next to no mass. Any error in the duals turns some negative, and the lowest costs the bound its share of all of
λ·tr θ. So, as an interior point method would, the solver subtracts κ·log det(I + θ/e) from its Lagrangian. Where that
is stationary, a column of squared length q is an eigenvector of Z + λI with the eigenvalue κ / (q + e): the shorter it
is, the more room it has for error. That costs the gap at most κ a column. The objective and the bound that are
reported are those of the program, which has no barrier.

A barrier on the labels' block alone would be cheaper. But the columns are then no eigenvectors, and a solve can stall.
"""

from typing import NamedTuple

import numpy as np

from hexmodel.arrays import Floats


class Barrier(NamedTuple):
    """The weight κ, and the squared length e below which a column may vanish. The default is no barrier."""

    weight: float = 0.0
    short: float = 1.0

    def value(self, squared_lengths: Floats) -> Floats:
        """Return what it takes off the Lagrangian for each of some orthogonal columns."""
        return self.weight * np.log1p(squared_lengths / self.short)

    def lift(self, squared_lengths: Floats) -> Floats:
        """Return the eigenvalue of Z + λI at which each of those columns is stationary."""
        return self.weight / (squared_lengths + self.short)

    def off_trace(self, B: Floats, regularization: float, gradient: Floats) -> float:
        """Return λ‖B‖² less the barrier, and fill in its gradient."""
        trace = regularization * float(np.vdot(B, B))
        if not (self.weight and np.isfinite(trace)):
            np.multiply(2 * regularization, B, out=gradient)
            return trace
        squared_lengths, axes = np.linalg.eigh((B.T @ B).astype(np.float64))
        squared_lengths = np.maximum(squared_lengths, 0)
        slopes = 2 * (regularization - self.lift(squared_lengths))
        np.matmul(B, ((axes * slopes) @ axes.T).astype(B.dtype), out=gradient)
        return trace - float(self.value(squared_lengths).sum())
