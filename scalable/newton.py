"""One round of minimising the Lagrangian by a semismooth Newton method, for small problems on which L-BFGS is slow.

Its steps do not depend on how features or weights are scaled. With J the Jacobian of the scores (9) and of the
constraint rows, and H the second derivative of the loss and of the penalty in those, the Hessian in B and b is

    JᵀHJ + 2(Z + λI) ⊗ I.

docs/low-rank.md says how it is made positive definite, and why each step follows a parabola.
"""

from collections.abc import Callable, Generator
from dataclasses import replace
from functools import cache
from operator import itemgetter

import numpy as np
from scipy import linalg, optimize

from hexmodel.arrays import Floats, dense, squared_norms
from hexmodel.balls.model import expanded_scores
from hexmodel.program import Program
from hexmodel.rows.blocks import Block
from scalable.lagrangian import Lagrangian, unpack
from scalable.settings import ACCELERATIONS

#: The loss's slopes are differenced over this much of a score, divided by the proximal step if that is above 1.
_DIFFERENCE = 1e-5
#: Each score gets this much curvature beside its own, at first and at the least and most, times its row's weight.
_FIRST_DAMPING = 1e-3
_LEAST_DAMPING = 1e-14
_MOST_DAMPING = 1e8
#: It falls after a long step and rises after a short one or none, by these factors.
_LONG_STEP = 0.5
_SHORT_STEP = 0.01
_EASING = 5
_STIFFENING = 3
_AFTER_FAILURE = 1e4
#: This share of the Hessian's diagonal is added to it, and a hundred times more until it can be factored.
_JITTER = 1e-14
#: The constants of the strong Wolfe conditions.
_ARMIJO = 1e-4
_FLAT = 0.3
_MAX_TRIALS = 40
#: Values that agree to this share cannot tell which point is the better.
_ROUNDING = 1e-11


def suits(program: Program, point: Floats) -> bool:
    """Whether the Hessian is cheap enough to form."""
    rows_of_J = program.n_rows * program.n_labels + len(program.rows) + len(point)
    return program.blocks.local and rows_of_J * len(point) ** 2 <= ACCELERATIONS.newton_work


class Newton:
    """Damped Newton steps, until rounding is all that is left."""

    stride = 1
    precision: type = np.float64

    def __init__(self) -> None:
        self._damping = _FIRST_DAMPING

    def run(
        self, lagrangian: Lagrangian, point: Floats, precondition: Callable[[Floats], Floats], accuracy: float
    ) -> Generator[Floats, None, None]:
        self._lagrangian = lagrangian
        last_expected = np.inf
        while True:
            value, gradient = lagrangian(point)
            model = _QuadraticModel(lagrangian, point, self._damping)
            direction = -model.solve(gradient)
            expected = -float(gradient @ direction)
            noise = _ROUNDING * abs(value)
            if not expected > 0 or noise >= expected >= last_expected / 2:
                return
            found = _along_parabola(lagrangian, point, value + noise, expected, direction, model.bend(direction))
            if found is None:
                if self._damping >= _FIRST_DAMPING:
                    return
                self._damping = min(self._damping * _AFTER_FAILURE, _FIRST_DAMPING)
                continue
            last_expected = expected
            length, point = found
            if length > _LONG_STEP:
                self._damping = max(self._damping / _EASING, _LEAST_DAMPING)
            elif length < _SHORT_STEP:
                self._damping = min(self._damping * _STIFFENING, _MOST_DAMPING)
            yield point

    def updated(self, point: Floats) -> Lagrangian:
        return self._lagrangian.updated(point)


class _QuadraticModel:
    """The Hessian at one point, factored."""

    def __init__(self, lagrangian: Lagrangian, point: Floats, damping: float) -> None:
        program = lagrangian.program
        self._lagrangian = lagrangian
        balls = lagrangian.balls(point)
        psi = np.eye(program.n_labels) if program.label_features is None else program.label_features
        z = lagrangian.next_multipliers(point)
        J = [_jacobian_of_rows(lagrangian, balls.centers, psi)]
        HJ = [(lagrangian.penalties * ((z > 0) + damping))[:, None] * J[0]]

        n = program.n_inputs
        slack = program.regularization * np.eye(program.side)  # Z + λI
        of_rows = lagrangian.rows.laplacian_times(z, psi) + lagrangian.rows.column_sums(z)[:, None] * psi
        slack[n:, n:] += psi.T @ of_rows
        spread = np.zeros_like(slack)
        for block in lagrangian.blocks.parts:
            X = dense(block.X)
            mu, scores = balls.embed_and_score(block)
            E, H = _derivatives(lagrangian, block, scores)
            weights = min(1, lagrangian.proximal_step) * block.weights
            H += damping * weights[:, None, None] * np.eye(program.n_labels)
            by_row = _jacobian_of_scores(X, mu, balls.centers, psi)
            J.append(by_row.reshape(-1, len(point)))
            HJ.append((H @ by_row).reshape(-1, len(point)))
            slack[:n, :n] -= (X.T * E.sum(axis=1)) @ X
            spread[:n, :n] += (X.T * weights) @ X
            spread[n:, n:] += weights.sum() * psi.T @ psi
            slack[:n, n:] += X.T @ E @ psi
        slack[n:, :n] = slack[:n, n:].T

        self._HJ = np.vstack(HJ)
        hessian = np.vstack(J).T @ self._HJ
        rank = balls.centers.shape[1]
        in_B = slice(program.side * rank)
        sizes = hessian.diagonal()[in_B].reshape(program.side, rank).sum(axis=1) + program.regularization
        hessian[in_B, in_B] += 2 * np.kron(_absolute(slack, sizes) + damping * spread, np.eye(rank))
        self.solve = _solver(hessian)

    def bend(self, direction: Floats) -> Floats:
        """Return the step that undoes, as far as one can, what is quadratic in the change along `direction`."""
        lagrangian = self._lagrangian
        B, bias = unpack(lagrangian.program, direction)
        U, centers = lagrangian.program.split(B)
        changes = [replace(lagrangian.rows, h=0 * lagrangian.rows.h).residuals(centers, squared_norms(centers))]
        changes += [expanded_scores(block.embed(U), centers, 0 * bias).ravel() for block in lagrangian.blocks.parts]
        return -self.solve(np.concatenate(changes) @ self._HJ)


def _jacobian_of_scores(X: Floats, mu: Floats, centers: Floats, psi: Floats) -> Floats:
    """Of shape (n_rows, n_labels, n_variables), from ∂s/∂μ = 2(ν − μ), ∂s/∂ν = 2μ and ∂s/∂b = 1."""
    shape = len(X), len(psi), -1
    in_U = X[:, None, :, None] * (2 * (centers - mu[:, None]))[:, :, None]
    in_V = psi[:, :, None] * (2 * mu)[:, None, None]
    in_bias = np.broadcast_to(np.eye(len(psi)), (len(X), len(psi), len(psi)))
    return np.concatenate([in_U.reshape(shape), in_V.reshape(shape), in_bias], axis=2)


def _jacobian_of_rows(lagrangian: Lagrangian, centers: Floats, psi: Floats) -> Floats:
    """The rows depend on the centres through D of (10), and through γ = b + ‖ν‖²."""
    rows = lagrangian.rows
    of_D = rows.a[:, None] * (centers[rows.i] - centers[rows.j])
    in_i = 2 * (rows.g_i[:, None] * centers[rows.i] + of_D)
    in_j = 2 * (rows.g_j[:, None] * centers[rows.j] - of_D)
    in_V = psi[rows.i, :, None] * in_i[:, None] + psi[rows.j, :, None] * in_j[:, None]
    rank = centers.shape[1]
    in_U = np.zeros((len(rows), lagrangian.program.n_inputs * rank))
    return np.hstack([in_U, in_V.reshape(len(rows), psi.shape[1] * rank), dense(rows.G)])


def _derivatives(lagrangian: Lagrangian, block: Block, scores: Floats) -> tuple[Floats, Floats]:
    """The weighted loss's first derivatives in the scores, and each row's matrix of second ones, by differences."""
    loss = lagrangian.program.loss
    step = lagrangian.proximal_step
    distance = _DIFFERENCE / (1 if loss.smooth else max(1, step))

    def slopes(shift: Floats | float) -> Floats:
        return loss.value_and_derivatives(block, scores + shift, step)[1]

    E = slopes(0.0)
    H = np.stack([slopes(shift) - E for shift in distance * np.eye(scores.shape[1])], axis=1) / distance
    return E, (H + H.transpose(0, 2, 1)) / 2


def _absolute(matrix: Floats, sizes: Floats) -> Floats:
    """Turn the negative eigenvalues positive, in the basis in which `sizes` are 1. That leads away from saddles."""
    scale = np.sqrt(np.outer(sizes, sizes))
    eigenvalues, vectors = np.linalg.eigh(matrix / scale)
    return matrix - 2 * scale * ((vectors * np.minimum(eigenvalues, 0)) @ vectors.T)


def _solver(hessian: Floats) -> Callable[[Floats], Floats]:
    """Rotating B changes nothing, so the Hessian is singular at the optimum but for the jitter."""
    scale = 1 / np.sqrt(np.maximum(hessian.diagonal(), np.finfo(np.float64).tiny))
    scaled = scale[:, None] * hessian * scale
    jitter = _JITTER
    while True:
        try:
            factor = linalg.cho_factor(scaled + jitter * np.eye(len(scaled)))
        except linalg.LinAlgError:
            jitter *= 100
        else:
            return lambda vector: scale * linalg.cho_solve(factor, scale * vector, check_finite=False)


def _along_parabola(
    lagrangian: Lagrangian, point: Floats, value: float, expected: float, direction: Floats, bend: Floats
) -> tuple[float, Floats] | None:
    """Return a t ≤ 1 at which point + t·direction + t²·bend meets the strong Wolfe conditions, and that point.

    Merely backtracking would stop short of each kink, and the next Hessian would again know nothing of it.
    """
    descents: list[tuple[float, float, Floats]] = []

    @cache
    def steepness(length: float) -> float:
        """The slope as a share of the first, or 0 if this length will do."""
        trial = point + length * (direction + length * bend)
        with np.errstate(over="ignore", invalid="ignore"):
            new_value, gradient = lagrangian(trial)
            slope = float(np.nan_to_num(gradient @ (direction + 2 * length * bend) / expected, nan=1.0))
        if not new_value <= value - _ARMIJO * length * expected:
            return max(slope, 1.0)
        descents.append((new_value, length, trial))
        return 0.0 if abs(slope) <= _FLAT else slope

    if steepness(1.0) > 0:
        optimize.brentq(lambda length: steepness(length) if length else -1, 0, 1, maxiter=_MAX_TRIALS, disp=False)
    return min(descents, key=itemgetter(0))[1:] if descents else None
