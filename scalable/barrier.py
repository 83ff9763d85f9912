"""A barrier that keeps the short columns of B alive, so that the lower bound need not wait for them.

At an optimum with many labels, Z + λI has dozens of eigenvalues at or near 0, most of them along directions in which θ
has next to no mass. Any error in the duals turns some negative, and the lowest costs the bound its share of all of
λ·tr θ. So, as an interior point method would, the solver subtracts κ·log det(I + Q/e) from its Lagrangian, where
Q = VVᵀ is the labels' block of θ. At the minimum Z + λI is at least κ·(Q + eI)⁻¹ on that block: the shorter a column
is, the more room it has for error. That costs the gap at most κ a column. The objective and the bound that are
reported are those of the program, which has no barrier.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve

from hexmodel.arrays import Floats

#: This share of the Gram matrix's diagonal is added to it, or rounding could leave it indefinite.
_JITTER = 1e-12


class Barrier(NamedTuple):
    """The weight κ, and the squared length e below which a column may vanish. The default is no barrier."""

    weight: float = 0.0
    short: float = 1.0

    def __call__(self, V: Floats) -> tuple[Floats, Floats]:
        """Return what each column of V adds to the barrier of those before it, and the gradient of their sum."""
        if not self.weight:
            return np.zeros(V.shape[1]), np.zeros_like(V)
        V = V.astype(np.float64, copy=False)
        gram = V.T @ V / self.short
        if not np.isfinite(gram).all():  # a trial step has overflowed, and so has its trace
            return np.zeros(V.shape[1]), np.zeros_like(V)
        root = np.linalg.cholesky(gram + np.diag(1 + _JITTER * gram.diagonal()))
        inverse = cho_solve((root, True), np.eye(len(root)))
        return 2 * self.weight * np.log(root.diagonal()), V @ (2 * self.weight / self.short * inverse)
