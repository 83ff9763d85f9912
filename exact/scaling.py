"""The units in which a conic solver sees the program, since it cannot rescale within one cone."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from exact.sdp import Coefficients
from hexmodel.arrays import Floats
from hexmodel.balls.model import ScoreModel
from hexmodel.program import Program, gap_scale

#: Easing λ may cost this share of `tol`, and takes at most the second share off it.
_FOR_EASING = 1 / 4
_MOST_EASING = 1 / 2
#: Rows with this share of nonzero entries have no sparsity for a rotation to spoil.
_DENSE_FROM = 0.8
#: One rescaling takes no size in a block of θ′ to be below this share of the largest, or beyond these limits.
_LEAST_SHARE = 1e-2
_SIZE_LIMITS = (1e-4, 1e4)
#: A row's weight is capped at this multiple of its slopes.
_CAP = 100


@dataclass(frozen=True, eq=False)
class Scaling:
    """The solver's variable is θ′ with θ = Tθ′Tᵀ, and it minimises the objective at `regularization` over `cost`."""

    T: Floats
    cost: float
    regularization: float
    #: For each row, a weight that its slopes stay far below. A conic solver's errors grow with the largest weight.
    caps: Floats | float = np.inf

    def applied_to(self, given: Coefficients) -> Coefficients:
        """Return the coefficients of the same program in θ′."""
        n = given.phi.shape[1]
        return replace(
            given,
            phi=given.phi @ self.T[:n, :n],
            psi=given.psi @ self.T[n:, n:],
            weights=given.weights / self.cost,
            capped=np.minimum(given.weights, self.caps) / self.cost,
            regularizer=self.regularization / self.cost * (self.T.T @ self.T),
        )


class LastAnswer(NamedTuple):
    """The last attempt's units, θ′ and weighted slopes, and the best model so far with its objective."""

    scaling: Scaling
    theta: Floats
    slopes: Floats
    model: ScoreModel
    objective: float


def first_scaling(program: Program, given: Coefficients) -> Scaling:
    """Shrink large features, and take the mean weight as the unit of cost."""
    T = block_diag(_shrinking(given.phi), _shrinking(given.psi))
    return Scaling(T, program.mean_weight or 1.0, program.regularization)


def next_scaling(program: Program, last: LastAnswer, tol: float, *, turn_labels: bool) -> Scaling:
    """Bring θ′ near the identity and the objective near the number of rows, ease λ, and cap the weights.

    Turning the labels to the axes of Q helps where the centres lie far out and close together, but makes ψ dense.
    """
    n = program.basis.shape[0] + program.fit_intercept
    Q = last.theta[n:, n:]
    blocks = last.theta[:n, :n], Q if turn_labels else np.diag(Q.diagonal())
    T = last.scaling.T @ block_diag(*(_root(block, turn_labels) for block in blocks))
    cost = gap_scale(program, last.objective) / program.n_rows
    regularization = _eased_regularization(program, last.objective, last.model.trace(), tol)
    return Scaling(T, cost, regularization, _CAP * np.maximum(np.abs(last.slopes).sum(axis=1), cost))


def _root(block: Floats, only_large: bool) -> Floats:
    """R with RRᵀ about the block, but for its small eigenvalues, which are raised."""
    sizes, axes = np.linalg.eigh(block)
    largest = sizes.max(initial=0)
    least = min(largest, 1) if only_large else _LEAST_SHARE * largest
    return axes * np.sqrt(np.clip(np.maximum(sizes, least), *_SIZE_LIMITS))


def _shrinking(rows: Floats) -> Floats:
    """Scale each column to a mean square of at most 1, or each principal axis if the rows are dense anyway."""
    by_column = np.diag(np.maximum(np.mean(rows**2, axis=0), 1) ** -0.5)
    if np.count_nonzero(rows) < _DENSE_FROM * rows.size:
        return by_column
    # This whitens the moments plus the identity. Scaling the columns first keeps the small ones' digits.
    stacked = np.vstack([rows / np.sqrt(len(rows)), np.eye(rows.shape[1])])
    _, sizes, axes = np.linalg.svd(stacked @ by_column, full_matrices=False)
    return by_column @ axes.T / sizes


def _eased_regularization(program: Program, objective: float, trace: float, tol: float) -> float:
    """Return a λ′ < λ to solve with, given a good model's objective and tr θ.

    Its duals have Z + λI ⪰ (λ − λ′)I, which leaves room for their errors, and bound the optimum (λ − λ′)·tr θ lower.
    That is far cheaper than scaling the duals where λ·tr θ is a small part of the objective.
    """
    affordable = _FOR_EASING * tol * gap_scale(program, objective)
    most = _MOST_EASING * program.regularization
    return program.regularization - (most if most * trace <= affordable else affordable / trace)
