"""A lower bound on the semidefinite program's optimum, from any duals of the loss and of the constraints.

With E = −weight·σ·w, the Lagrangian is linear in γ and θ:

    Σ weight · (Σw − conjugate(w)) + zᵀh  +  γᵀ(Eᵀ1 + Gᵀz)  +  ⟨Z + λI, θ⟩.

Its first part bounds the optimum once the second vanishes (`balance`) and Z + λI ⪰ 0 (`DualPoint.bound`).
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import LinAlgError, cholesky, eigvalsh, solve_triangular

from hexmodel.arrays import Floats, Matrix, dense, orthonormal
from hexmodel.losses import RowLoss
from hexmodel.program import Program
from hexmodel.rows.blocks import Block, Blocks

#: Up to this side Z is formed, and its lowest eigenvalue is computed outright.
DENSE_SIDE = 400
#: Taken off every bound, relative to its terms, for the rounding in their sums.
ROUNDING = 1e-12
#: A loss's imbalance grows with all the weight, however small the bound is. This share of that weight stands for it.
_OF_WEIGHT = 1e-3
#: The duals may shrink by up to this multiple of the share that the bound may lose.
_CHORD = 4
#: The chance that one test accepts a floor above the lowest eigenvalue.
FAILURE_PROBABILITY = 1e-6
_MAX_STEPS = 3000
_MAX_TESTS = 60
_EPS = np.finfo(np.float64).eps
#: An allowance for rounding of this share of the eigenvalue is not worth a second computation.
_NEGLIGIBLE = 1e-9


def balance(program: Program, blocks: Blocks, z: Floats) -> "DualPoint":
    """Move any duals a little, so that they are valid and γ drops out of the Lagrangian."""
    return DualPoint(program, *program.loss.balance(program, blocks, z))


@dataclass(frozen=True, eq=False)
class DualPoint:
    """Valid duals, w in the blocks and z ≥ 0, under which γ drops out of the Lagrangian."""

    program: Program
    blocks: Blocks
    z: Floats

    @property
    def is_dense(self) -> bool:
        """Whether Z is small enough to be formed."""
        return self.program.side <= DENSE_SIDE

    def bound(self, lowest: float) -> float:
        """Return the bound that holds if no eigenvalue of Z is below `lowest`. No objective is below 0."""
        program = self.program
        scale = program.regularization / max(program.regularization, -lowest)  # makes Z + λI ⪰ 0
        of_loss = self.blocks.sum(_block_dual_objective, program.loss, scale)
        of_constraints = scale * (self.z @ program.rows.h)
        bound = float(of_loss + of_constraints)
        size = max(bound, _OF_WEIGHT * program.mean_weight * program.n_rows)
        return max(0.0, bound * (1 - ROUNDING) - program.loss.imbalance_allowance * size)

    def floor(
        self, rng: np.random.Generator, *, guess: float | None = None, accuracy: float = 1e-3, deadline: float = np.inf
    ) -> float:
        """Return a number below Z's eigenvalues; see `probable_floor` for how sure that is when Z is large.

        A `guess` at the lowest one, and the relative `accuracy` wanted, affect only time and tightness.
        """
        if self.is_dense:
            return dense_floor(self.matrix, self.program.regularization)
        at_optimum = -self.program.regularization
        start = at_optimum if guess is None else min(guess, at_optimum)
        return probable_floor(self.apply, self.diagonal, start, accuracy, rng, deadline)

    def lowest_allowed(self, lowest: float, bound: float, wanted: float) -> float:
        """Return how far below `lowest`, which gives `bound`, Z's eigenvalues may be for a bound of at least `wanted`.

        The bound is concave in the scale of the duals, so it lies above any chord.
        """
        regularization = self.program.regularization
        size = max(regularization, -lowest)
        if not 0 < wanted < bound:
            return -size
        shrinking = min(_CHORD * (1 - wanted / bound), 1 / 2)
        fall = bound - self.bound(-size / (1 - shrinking))
        return -size / (1 - shrinking * (bound - wanted) / max(fall, bound - wanted))

    def apply(self, vectors: Floats) -> Floats:
        """Multiply columns by Z = [[−Xᵀdiag(E1)X, XᵀEΨ], [ΨᵀEᵀX, Ψᵀ(Laplacian(z·a) − diag(Eᵀ1))Ψ]]."""
        U, centers = self.program.split(vectors)
        top, bottom = self._derivatives.sum(_block_apply, U, centers)
        bottom += self._laplacian @ centers - self._column_sums[:, None] * centers
        return self.program.join(top, bottom).astype(vectors.dtype, copy=False)

    @cached_property
    def matrix(self) -> Floats:
        """Z itself."""
        psi = self.program.label_features
        top, across = self._derivatives.sum(_block_matrix)
        across = self.program.onto_label_features(across)
        of_labels = self._laplacian - sparse.diags_array(self._column_sums)  # Ψ may stand for very many labels
        bottom = of_labels.toarray() if psi is None else psi.T @ (of_labels @ psi)
        Z = np.block([[top, across.T], [across, bottom]])
        return (Z + Z.T) / 2

    @cached_property
    def diagonal(self) -> Floats:
        """The diagonal of Z."""
        psi = self.program.label_features
        if psi is None:
            bottom = self._laplacian.diagonal() - self._column_sums
        else:
            bottom = (psi * (self._laplacian @ psi - self._column_sums[:, None] * psi)).sum(axis=0)
        return np.concatenate([self._derivatives.sum(_block_diagonal), bottom])

    @cached_property
    def _derivatives(self) -> Blocks:
        """The blocks with `_Derivatives` in place of w."""
        return self.blocks.map(_with_derivatives)

    @cached_property
    def _laplacian(self) -> Matrix:
        return self.program.rows.laplacian(self.z)

    @cached_property
    def _column_sums(self) -> Floats:
        """Eᵀ1."""
        return self._derivatives.sum(_block_column_sums)


class Evidence(NamedTuple):
    """A balanced dual point, a number below the eigenvalues of its Z, and the bound that they give."""

    dual: DualPoint
    floor: float
    bound: float

    @classmethod
    def of(cls, dual: DualPoint, floor: float) -> "Evidence":
        return cls(dual, floor, dual.bound(floor))


class _Derivatives(NamedTuple):
    """E, Eᵀ and the column E1, made once for all the products with Z."""

    E: Matrix
    ET: Matrix
    row_sums: Floats


def _block_dual_objective(block: Block, loss: RowLoss, scale: float) -> float:
    return loss.dual_objective(loss.shrunk(block, scale))


def _with_derivatives(block: Block) -> Block:
    E = block.slopes()
    ET = E.T.tocsr() if sparse.issparse(E) else E.T
    return replace(block, duals=_Derivatives(E, ET, E.sum(axis=1)[:, None]))


def _block_column_sums(block: Block) -> Floats:
    return block.duals.E.sum(axis=0)


def _block_apply(block: Block, U: Floats, centers: Floats) -> tuple[Floats, Floats]:
    E, ET, row_sums = block.duals
    mu = block.embed(U)
    return block.gather(block.times(E, centers) - row_sums.astype(mu.dtype) * mu), block.times(ET, mu)


def _block_matrix(block: Block) -> tuple[Floats, Floats]:
    X = dense(block.X)
    return -block.gather(block.duals.row_sums * X), block.times(block.duals.ET, X)


def _block_diagonal(block: Block) -> Floats:
    return -((block.XT * block.XT) @ block.duals.row_sums[:, 0])


# Lower bounds on the lowest eigenvalue of a symmetric matrix.


def dense_floor(Z: Floats, size: float) -> float:
    """Return the lowest eigenvalue, less an allowance for its rounding error. It is expected to be about −`size`."""
    eigenvalues = eigvalsh(Z)
    allowance = len(Z) * _EPS * np.abs(eigenvalues).max()
    floor = float(eigenvalues[0] - allowance)
    return floor if allowance <= _NEGLIGIBLE * size else max(floor, _graded_floor(Z, size))


def _graded_floor(Z: Floats, size: float) -> float:
    """The same by Cholesky's factorisation, whose rounding is relative to each diagonal entry and not to the largest.

    With large features Z has a few huge rows, beside which an eigenvalue of about −λ would be lost.
    """
    lowered = Z - np.diag(len(Z) * _EPS * np.abs(Z.diagonal()))
    for shift in 2 * size * 4.0 ** np.arange(_MAX_TESTS):
        try:
            factor = cholesky(lowered + shift * np.eye(len(Z)))
        except LinAlgError:
            continue
        inverse = solve_triangular(factor, np.eye(len(Z)))
        return float(np.linalg.norm(inverse, 2) ** -2 - shift * (1 + len(Z) * _EPS))
    return -np.inf


def probable_floor(
    apply: Callable[[Floats], Floats],
    diagonal: Floats,
    start: float,
    accuracy: float,
    rng: np.random.Generator,
    deadline: float = np.inf,
) -> float:
    """Return a number below every eigenvalue of Z, given only its products, or −∞ if none is found in time.

    Floors are tested from just under `start` < 0 downwards. Whatever Z is, a wrong one passes its test with
    probability at most `FAILURE_PROBABILITY`, over the random vector that the test starts from.
    """
    for _ in range(_MAX_TESTS):
        floor = start * (1 + accuracy)
        if (vector := refutation(apply, diagonal, floor, rng, deadline)) is None:
            return floor
        if time.perf_counter() >= deadline:
            break
        start = min(floor, float(np.vdot(vector, apply(vector))))
        accuracy = min(2 * accuracy, 1.0)
    return -np.inf


def refutation(
    apply: Callable[[Floats], Floats],
    diagonal: Floats,
    floor: float,
    rng: np.random.Generator,
    deadline: float = np.inf,
    low: Floats | None = None,
) -> Floats | None:
    """Return None if Z − floor·I passes as positive definite, and otherwise the unit vector at which the test ended.

    This is Lanczos in the form of conjugate gradients, on the matrix scaled to a unit diagonal, from a
    standard normal vector. While every curvature is positive, the residual polynomial has only positive roots,
    so it shrinks no component along an eigenvalue ≤ 0. A residual below ε therefore means that such a
    component began below ε, which has probability less than ε. A small Ritz residual would show less: that
    some eigenvalue is near, not that it is the lowest, and near an optimum the lowest ones are clustered.

    Columns `low`, on which Z is known to be low, shorten the test. The matrix is scaled along their span as well,
    until it is the identity there. No scaling changes whether it is positive definite.
    """
    if diagonal.min() <= floor:
        return np.eye(1, len(diagonal), int(diagonal.argmin())).T
    scale = (diagonal - floor)[:, None] ** -0.5

    def scaled(vectors: Floats) -> Floats:
        vectors = scale * vectors
        return scale * (apply(vectors) - floor * vectors)

    def in_Z(vector: Floats) -> Floats:
        return scale * vector / np.linalg.norm(scale * vector)

    axes, curvatures = np.zeros((0, len(scale))), np.ones(0)
    if low is not None and (basis := orthonormal(low / scale)).size:
        curvatures, rotation = np.linalg.eigh(basis.T @ scaled(basis))
        axes = rotation.T @ basis.T
        if not curvatures[0] > 0:
            return in_Z(axes[:1].T)
        # A unit diagonal allows no eigenvalue above the side. Rounding would swamp the scaling along such an axis.
        is_possible = curvatures <= len(scale)
        axes, curvatures = axes[is_possible], curvatures[is_possible]

    def along_axes(vector: Floats, power: float) -> Floats:
        """Multiply by a power of the matrix as it is within the span, and leave the rest of the vector alone."""
        return vector + axes.T @ ((curvatures[:, None] ** power - 1) * (axes @ vector))

    # The second scaling takes the form of a preconditioner, whose `size` is the squared length of the scaled residual.
    residual = along_axes(rng.standard_normal(scale.shape), 1 / 2)
    direction = along_axes(residual, -1)
    size = np.vdot(residual, direction)
    for _ in range(_MAX_STEPS):
        image = scaled(direction)
        curvature = np.vdot(direction, image)
        if not curvature > 0 or time.perf_counter() >= deadline:
            break
        residual -= size / curvature * image
        preconditioned = along_axes(residual, -1)
        previous = size
        size = np.vdot(residual, preconditioned)
        if 0 <= size < FAILURE_PROBABILITY**2:
            return None
        direction = preconditioned + size / previous * direction
    return in_Z(direction)
