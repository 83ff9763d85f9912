"""A change of basis for θ that shrinks large features, since a conic solver cannot rescale within one cone."""

import numpy as np
from scipy.linalg import block_diag

from exact.sdp import features_of
from hexmodel.arrays import Floats
from hexmodel.problem import Problem

#: Rows with this share of nonzero entries have no sparsity for a rotation to spoil.
_DENSE_FROM = 0.8


def change_of_basis(problem: Problem) -> Floats:
    """Return the T of θ = Tθ′Tᵀ."""
    return block_diag(*map(_shrinking, features_of(problem)))


def _shrinking(rows: Floats) -> Floats:
    """Scale each column to a mean square of at most 1, or each principal axis if the rows are dense anyway."""
    moments = rows.T @ rows / len(rows)
    if np.count_nonzero(rows) < _DENSE_FROM * rows.size:
        return np.diag(np.maximum(moments.diagonal(), 1) ** -0.5)
    sizes, axes = np.linalg.eigh(moments)
    return axes / np.sqrt(np.maximum(sizes, 1))
